defaults:
  - rbm

dataset: Binarized MNIST
recipe: sbn
