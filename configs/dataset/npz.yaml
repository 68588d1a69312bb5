# Your own arrays: numpy.savez(<path>, x_train=..., y_train=..., x_test=..., y_test=...)
name: Images
source: npz
path: null
note: null
reshuffle: false
size: null
validation: null
normalise: false
crop: 0
flip: false
