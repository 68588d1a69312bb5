name: caffe
methods:
- baseline
- control
- adaptive
method:
  baseline:
    label: AdamW, tuned
    _target_: torch.optim.AdamW
    lr: 0.0115
    weight_decay: 0.01
    groups:
    - rank:
      - 0
      - 1
      weight_decay: 0
    betas:
    - 0.8
    - 0.999
    schedule:
      policy: poly
      power: 1.2
  control:
    label: AdamW, tuned to be early
    _target_: torch.optim.AdamW
    lr: 0.01
    weight_decay: 0.01
    groups:
    - rank:
      - 0
      - 1
      weight_decay: 0
    betas:
    - 0.9
    - 0.999
    schedule:
      policy: poly
      power: 0.429
  adaptive:
    label: Adaptive jumps
    _target_: torch.optim.AdamW
    lr: 0.0115
    weight_decay: 0.01
    groups:
    - rank:
      - 0
      - 1
      weight_decay: 0
    betas:
    - 0.8
    - 0.999
    schedule:
      policy: poly
      power: 1.2
    predict: true
    predict_every: 50
    snapshot_every: 5
    lookahead: 3.88
    adapt: net
solver:
  lr: 0.001
  momentum: 0.9
  weight_decay: 0.004
  batch_size: 32
  max_iter: 1200
  test_interval: 100
drops:
- 4000
pcgd:
  predict_every: 150
  snapshot_every: 15
  degree: 1
  lookahead:
  - 5
  - 10
  growth: 4
  skip_last: 2
  fit: polynomial
  ridge: 1.0e-05
  stretch: 1
  adapt: none
  adapt_rate: 0.2
  adapt_limit: 4
  guard: 0
  guard_scales:
  - 0.5
  - 1
  - 2
seeds: 5
scale: 1
trial_rates:
- 1
timed: false
device: auto
engine: auto
precision: null
checkpoint_seconds: 30
launcher: here
workers: null
slurm:
  jobs: 4
  minutes: 240
  cpus: 4
  memory_gb: 16
  sbatch: {}
save_weights: false
figures: []
reference: null
claims: null
out: results/predictor/batch_norm
cache: ~/.cache/pcgd
net:
  name: batch-norm
  _target_: pcgd.nets.batch_norm.BatchNormNet
  num_classes: null
  in_channels: null
  widths:
  - 8
  - 16
  - 32
task:
  loss:
    _target_: torch.nn.functional.cross_entropy
  metrics:
    accuracy:
      _target_: pcgd.metrics.accuracy
      better: higher
dataset:
  name: CIFAR-10
  source: cifar10
  path: data/cifar10.npz
  note: lossless PNG copy
  reshuffle: true
  size: 16
  validation: 2000
  normalise: true
  crop: 0
  flip: false
schedule:
  policy: multistep
  gamma: 0.1
  stepvalue:
  - 4000
