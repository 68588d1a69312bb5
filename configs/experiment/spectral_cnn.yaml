# @package _global_
# Collins (2015), the right panel of Figure 1
defaults:
  - rbm
  - override /dataset: cifar10
  - override /net: quick
  - override /task: fit

name: spectral_cnn
method:
  sgd: {lr: 0.01}
  adagrad: {lr: 0.003}
  rmsprop: {lr: 3e-4}
  ssd: {lr: 1e-3}
  adaspectral: {lr: 1e-4}
  rmsspectral: {lr: 3e-5}
  muon: {lr: 0.003}
claims: spectral_cnn
