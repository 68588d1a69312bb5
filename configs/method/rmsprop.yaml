label: RMSprop
_target_: torch.optim.RMSprop
lr: 3e-4
alpha: 0.95
eps: 1e-3
