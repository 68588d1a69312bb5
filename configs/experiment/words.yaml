# @package _global_
# A replicated-softmax RBM on the text files at dataset.path; net=sbn gives the belief net
defaults:
  - override /dataset: words
  - override /net: rbm
  - override /task: density
  - override /schedule: fixed

name: words
methods: [sgd, adam]
net: {hidden: 50, visible: softmax, temperatures: 200, chains: 2}
task:
  metrics: # each length of document needs chains of its own
    log_likelihood: {examples: 100}
    test_log_likelihood: {examples: 100}
solver: {lr: 0.001, momentum: 0, weight_decay: 0, max_iter: 1000, test_interval: 100}
figures: [figure2]
