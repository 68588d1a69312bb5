# The winner of the search for a predictor. docs/predictor.md has its ratios: it is not shown to save work
label: PCGD-auto
predict: true
predict_every: 50
snapshot_every: 5
lookahead: 3.88
adapt: net
