"""Files become tensors, and seeds become batches."""
