# pcgd-study predictor: see docs/predictor.md. Change a value with study.<key>=<value>.

overrides: [experiment=caffe, dataset.reshuffle=true, dataset.validation=5000, reference=null, "figures=[]"]
effort: {trials: 16, shortlist: 4, tuning_seeds: 3, seeds: 11} # for each method of a setting

settings: # the first picks the winner
  cifar10:
    label: CIFAR-10
    overrides: []
    iterations: 3000 # the baseline's
    tests: 20 # in those iterations
    below: 0.5 # points from the baseline's best to the lower level
    effort: ${effort}
    solver: ${sgd}
  svhn:
    label: SVHN
    overrides: [dataset=svhn]
    iterations: 2400
    tests: 20
    below: 0.5
    effort: ${effort}
    solver: ${sgd}
  mnist:
    label: MNIST
    overrides: [dataset=mnist]
    iterations: 1200
    tests: 20
    below: 0.1
    effort: ${effort}
    solver: ${sgd}
  batch_norm:
    label: Batch norm
    overrides: [net=batch_norm, "methods=[adamw]", dataset.normalise=true]
    iterations: 900
    tests: 12
    below: 0.5
    effort: {trials: 8, shortlist: 3, tuning_seeds: 2, seeds: 8} # its runs cost ten times as much
    solver:
      lr: {log: [0.002, 0.02]}
      betas: {choice: [[0.8, 0.999], [0.9, 0.999]]}

sgd: # a higher momentum needs a lower rate
  one_of:
    - {momentum: 0.5, lr: {log: [0.003, 0.009]}}
    - {momentum: 0.8, lr: {log: [0.0015, 0.005]}}
    - {momentum: 0.9, lr: {log: [0.0008, 0.003]}}
    - {momentum: 0.95, lr: {log: [0.0004, 0.0015]}}

schedule: # of the baseline and the control
  choice:
    - {policy: cosine}
    - {policy: poly, power: {uniform: [0.3, 0.7]}}
    - {policy: poly, power: {uniform: [0.7, 1.3]}}
slow_decay: {policy: poly, power: {uniform: [0, 0.7]}} # an average does the work of a falling rate

periods:
  - {predict_every: 50, snapshot_every: 5}
  - {predict_every: 150, snapshot_every: 15}

candidates:
  jumps: # the paper's; a lookahead of -4.5 lands on the snapshots' mean
    label: Jumps
    schedule: ${schedule}
    predictor:
      predict: true
      one_of_period: ${periods}
      lookahead: {uniform: [-2, 8]}
  adaptive:
    label: Adaptive jumps
    schedule: ${schedule}
    predictor:
      predict: true
      one_of_period: ${periods}
      lookahead: {uniform: [0, 6]}
      one_of_kind: [{adapt: net}, {adapt: weight}, {fit: exponential}]
  guarded:
    label: Guarded jumps
    schedule: ${schedule}
    predictor:
      predict: true
      one_of_period:
        - {predict_every: 100, snapshot_every: 10, guard: 1}
        - {predict_every: 200, snapshot_every: 20, guard: 2}
      lookahead: {uniform: [0, 6]}
  trend: # a prediction that is only tested, so that training is left alone
    label: Average with trend
    schedule: ${slow_decay}
    predictor:
      average_steps: 5000
      average_share: {log: [0.03, 0.3]}
      average_lead: {uniform: [0.2, 1.2]}
  jumps_averaged:
    label: Jumps, averaged
    schedule: ${slow_decay}
    predictor:
      average_steps: 5000
      average_share: {log: [0.02, 0.2]}
      predict: true
      one_of_period: ${periods}
      lookahead: {uniform: [0, 8]}
  average:
    label: Average
    rival: true # it predicts nothing, so it is measured but cannot win
    schedule: ${slow_decay}
    predictor:
      average_steps: 5000
      average_share: {log: [0.02, 0.2]}
