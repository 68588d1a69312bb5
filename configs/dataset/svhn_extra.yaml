# Netzer et al. (2011), with the `extra` images added to the training set; for non-commercial use only
name: SVHN with extra
source: svhn_extra
path: null # the official files, class folders or an .npz file, in place of the download
note: null # how the data at `path` differs from the original; figures and tables repeat it
reshuffle: false
size: null
validation: null
normalise: false
crop: 0
flip: false
