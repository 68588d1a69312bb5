# One length for the net, which grows while the trend goes on
label: PCGD-adaptive
predict: true
adapt: net
