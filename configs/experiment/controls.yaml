# @package _global_
# Cheap explanations of PCGD's gain, beside it, in the paper's CIFAR-10 experiment
defaults:
  - cifar10

name: controls
methods: [sgd, pcgd, reshuffled, higher_rate, earlier_drop, snapshot_mean, no_lookahead]
method:
  reshuffled: {like: sgd, label: Reshuffled, reshuffle: true}
  higher_rate: {like: sgd, label: Rate x 1.5, lr: '${pcgd.times:${solver.lr},1.5}'}
  earlier_drop:
    like: sgd
    label: Earlier drop
    schedule: {policy: multistep, stepvalue: '${pcgd.earlier:${drops},0.5}'}
  snapshot_mean: {like: pcgd, label: Snapshot mean, degree: 0}
  no_lookahead: {like: pcgd, label: No lookahead, lookahead: 0}
claims: null
reference: null
