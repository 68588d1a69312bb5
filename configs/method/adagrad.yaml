label: AdaGrad
_target_: torch.optim.Adagrad
lr: 0.003
