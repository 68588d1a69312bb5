# @package _global_
# Nesky and Stout (2018), section 5.2
defaults:
  - override /dataset: cifar10

name: cifar10
solver:
  max_iter: 195000
  test_interval: 250
drops: [60000, 125000]
pcgd:
  growth: 4
figures: [figure2]
reference: {dataset: CIFAR-10, source: paper, accuracy: 81.7}
claims: cifar10
