# LeCun, Cortes and Burges. Each pixel is drawn once, as 1 with probability value / 255
defaults:
  - mnist

name: Binarized MNIST
binarize: true
