# Caffe's SGD solver, with momentum
label: SGD
