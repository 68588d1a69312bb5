# The best of three lengths, the snapshots' average and no jump, on two training batches
label: PCGD-guarded
predict: true
guard: 2
