# Regularized nonlinear acceleration around Caffe's SGD solver
label: RNA
predict: true
fit: rna
adapt: none
