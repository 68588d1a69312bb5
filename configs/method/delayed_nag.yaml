# Scheme (3) of Nesky and Stout (2018), section 4. Its momentum grows without end, so it needs a low rate.
label: Delayed NAG
_target_: pcgd.optim.delayed_nag.DelayedNAG
lr: 0.0002
delay: 10
