# For nets of a few thousand weights at most
label: Full AdaGrad
_target_: pcgd.optim.FullAdaGrad
lr: 0.01
