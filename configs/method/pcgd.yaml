# Predictions around Caffe's SGD solver
label: PCGD
predict: true
