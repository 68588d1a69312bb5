# A classifier, judged by how well it fits its training images
loss: {_target_: torch.nn.functional.cross_entropy}
metrics:
  log_likelihood: {_target_: pcgd.metrics.log_likelihood, better: higher, split: train, examples: 2000}
  accuracy: {_target_: pcgd.metrics.accuracy, better: higher, examples: 2000}
