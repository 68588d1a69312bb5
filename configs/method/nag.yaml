# Caffe's Nesterov solver
label: NAG
nesterov: true
