label: PCGD-auto
predict: true
predict_every: 50
snapshot_every: 5
lookahead: 3.88
adapt: net
