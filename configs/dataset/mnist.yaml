# LeCun, Cortes and Burges
name: MNIST
source: mnist
path: null # the official files, class folders or an .npz file, in place of the download
note: null # how the data at `path` differs from the original; figures and tables repeat it
reshuffle: false
size: null
validation: null
normalise: false
crop: 0
flip: false
