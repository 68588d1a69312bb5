# Predictions around Caffe's Nesterov solver
label: NAG-PCGD
nesterov: true
predict: true
