"""Runs, checkpoints and an experiment's curves on disk. Nothing here loads torch."""
