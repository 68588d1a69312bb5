loss: {_target_: torch.nn.functional.cross_entropy}
metrics: # figures and ratios use the first
  top1_error: {_target_: pcgd.metrics.top_error, k: 1, better: lower}
  top5_error: {_target_: pcgd.metrics.top_error, k: 5, better: lower}
  loss: {better: lower}
