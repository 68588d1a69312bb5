# Spectral descent, preconditioned as RMSprop is
label: RMSspectral
_target_: pcgd.optim.RMSspectral
lr: 1e-5
alpha: 0.95
eps: 1e-3
sharp: exact # or randomized, or newton_schulz
