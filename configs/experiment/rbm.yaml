# @package _global_
# Collins (2015), the left panel of Figure 1. The other two panels extend this one
defaults:
  - override /dataset: silhouettes
  - override /net: rbm
  - override /task: density
  - override /schedule: fixed

name: rbm
methods: [sgd, adagrad, rmsprop, ssd, adaspectral, rmsspectral, muon]
trial_rates: [0.1, 0.3, 1, 3, 10]
timed: true
seeds: 1
dataset: {reshuffle: true}
solver:
  momentum: 0
  weight_decay: 0
  max_iter: 5000
  test_interval: 50
method:
  sgd: {lr: 0.1, schedule: &slowly {policy: inv, gamma: 1, power: 0.2}}
  adagrad: {lr: 0.03}
  rmsprop: {lr: 0.003}
  ssd: {lr: 0.01, schedule: *slowly}
  adaspectral: {lr: 0.005}
  rmsspectral: {lr: 3e-4}
  muon: {lr: 0.02}
figures: []
claims: rbm
