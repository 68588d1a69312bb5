# A decaying exponential through the snapshots
label: PCGD-exponential
predict: true
fit: exponential
