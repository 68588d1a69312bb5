# Marlin, Swersky, Chen and de Freitas (2010)
name: Caltech-101 Silhouettes
source: silhouettes
path: null # caltech101_silhouettes_28_split1.mat, in place of the download
note: null
reshuffle: false
size: null
validation: null
binarize: true # a net gets zeros and ones
