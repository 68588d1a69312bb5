# @package _global_
# AlexNet's recipe: 90 passes over ImageNet, with Caffe's fixed drops in place of the authors' drops by hand
defaults:
  - override /dataset: imagenet
  - override /net: alexnet
  - override /task: top5

name: alexnet
methods: [sgd]
solver:
  lr: 0.01
  momentum: 0.9
  weight_decay: 0.0005
  batch_size: 256
  max_iter: 450000
  test_interval: 5000
drops: [100000, 200000, 300000, 400000]
checkpoint_seconds: 600 # a checkpoint is 730 MB
