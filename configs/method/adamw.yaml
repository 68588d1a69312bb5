label: AdamW
_target_: torch.optim.AdamW
lr: 0.001
weight_decay: 0.01
groups:
  - {rank: [0, 1], weight_decay: 0} # biases and normalisation gains
