"""A group's steps from an engine's gradients: Caffe's solver for all runs at once, or an optimizer for each."""
