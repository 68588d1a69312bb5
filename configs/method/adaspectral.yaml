# Spectral descent, preconditioned as AdaGrad is
label: AdaSpectral
_target_: pcgd.optim.AdaSpectral
lr: 1e-4
eps: 1e-3
sharp: exact # or randomized, or newton_schulz
