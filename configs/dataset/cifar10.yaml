# Krizhevsky (2009)
name: CIFAR-10
source: cifar10
path: null # the official files, or train/ and test/ class folders, in place of the download
note: null # how the data at `path` differs from the original; figures and tables repeat it
reshuffle: false
