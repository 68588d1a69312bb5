# @package _global_
# Collins (2015), the left panel of Figure 1
defaults:
  - override /dataset: silhouettes
  - override /net: rbm
  - override /task: density
  - override /schedule: fixed

name: rbm
methods: [sgd, adam]
dataset: {reshuffle: true}
solver: {lr: 0.1, momentum: 0, weight_decay: 0, max_iter: 1000, test_interval: 100}
timed: true
figures: []
