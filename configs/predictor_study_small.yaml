# pcgd-study predictor size=small: the same study on 16-pixel images, narrower nets and small batches, for a CPU
defaults:
  - predictor_study
  - _self_

overrides:
  - experiment=caffe
  - net=narrow
  - dataset.reshuffle=true
  - dataset.validation=2000
  - dataset.size=16
  - solver.batch_size=32
  - reference=null
  - figures=[]
effort: {trials: 8, shortlist: 3, tuning_seeds: 2, seeds: 5}

settings:
  cifar10: {iterations: 1200, tests: 12, below: 1}
  svhn: {iterations: 1200, tests: 12, below: 1}
  mnist: {iterations: 1200, tests: 12, below: 0.3}
  batch_norm:
    overrides: [net=batch_norm, "net.widths=[8,16,32]", "methods=[adamw]", dataset.normalise=true]
    iterations: 1200
    tests: 12
    below: 1
    effort: ${effort}
