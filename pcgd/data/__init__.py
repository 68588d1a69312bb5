"""Files become tensors, and seeds become the order of batches."""
