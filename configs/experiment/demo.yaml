# @package _global_
# The paper's comparison in miniature
defaults:
  - override /dataset: digits

name: demo
seeds: 3
solver:
  batch_size: 50
  max_iter: 600
  test_interval: 10
drops: [450]
pcgd:
  predict_every: 30
  snapshot_every: 3
