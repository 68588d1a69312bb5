"""Caffe's solver and net files become configs. Nothing here loads torch."""
