# Stochastic spectral descent
label: SSD
_target_: pcgd.optim.SSD
lr: 1e-3
sharp: exact # or randomized, or newton_schulz
