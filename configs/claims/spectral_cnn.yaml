defaults:
  - rbm

dataset: CIFAR-10
recipe: spectral_cnn
