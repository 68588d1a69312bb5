# torch's Muon for matrices and kernels, and AdamW for vectors
label: Muon
_target_: pcgd.optim.Muon
lr: 0.003
