loss: {_target_: torch.nn.functional.cross_entropy}
metrics: # figures and ratios use the first
  accuracy: {_target_: pcgd.metrics.accuracy, better: higher}
