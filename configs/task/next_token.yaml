# For nets whose output is (example, token, position)
loss: {_target_: torch.nn.functional.cross_entropy}
metrics:
  loss: {better: lower}
  accuracy: {_target_: pcgd.metrics.accuracy, better: higher}
