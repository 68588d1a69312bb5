# @package _global_
# Nesky and Stout (2018), section 5.1
defaults:
  - override /dataset: svhn

name: svhn
solver:
  max_iter: 9000
  test_interval: 50
drops: [4000]
pcgd:
  growth: 6
figures: [figure1]
reference: {dataset: SVHN, source: paper, accuracy: 92.06}
claims: svhn
