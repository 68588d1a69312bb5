# @package _global_
# The same controls in the paper's SVHN experiment, which is twenty times shorter
defaults:
  - controls
  - override /dataset: svhn

name: controls_svhn
solver:
  max_iter: 9000
  test_interval: 50
drops: [4000]
pcgd:
  growth: 6
