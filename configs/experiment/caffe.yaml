# @package _global_
# Caffe's own CIFAR-10 "quick" recipe, a check of the net and solver against an outside number
defaults:
  - override /dataset: cifar10

name: caffe
methods: [sgd]
seeds: 3
solver:
  max_iter: 5000
  test_interval: 500
drops: [4000]
reference: {dataset: CIFAR-10, source: Caffe, accuracy: 75.33}
