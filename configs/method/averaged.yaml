# Caffe's SGD solver, tested at an average of its weights
label: Averaged SGD
average_steps: 500
