# @package _global_
# Collins (2015), the middle panel of Figure 1
defaults:
  - rbm
  - override /dataset: binary_mnist
  - override /net: sbn

name: sbn
method:
  sgd: {lr: 1}
  adagrad: {lr: 0.2}
  rmsprop: {lr: 0.01}
  ssd: {lr: 0.05}
  adaspectral: {lr: 0.01}
  rmsspectral: {lr: 3e-4}
  muon: {lr: 0.03}
claims: sbn
