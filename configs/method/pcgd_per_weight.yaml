# A length for each weight, which grows while its trend goes on
label: PCGD-per-weight
predict: true
adapt: weight
