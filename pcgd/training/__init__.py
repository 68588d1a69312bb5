"""The one loop: step, test, checkpoint, report progress."""
