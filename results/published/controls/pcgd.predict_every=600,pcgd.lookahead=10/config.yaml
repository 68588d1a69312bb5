name: controls
methods:
- sgd
- pcgd
method:
  sgd:
    label: SGD
  pcgd:
    label: PCGD
    predict: true
  reshuffled:
    label: Reshuffled
    reshuffle: true
  higher_rate:
    label: Rate x 1.5
    lr: 0.0015
  earlier_drop:
    label: Earlier drop
    schedule:
      policy: multistep
      stepvalue:
      - 30000
      - 125000
  snapshot_mean:
    label: Snapshot mean
    predict: true
    degree: 0
  no_lookahead:
    label: No lookahead
    predict: true
    lookahead: 0
solver:
  lr: 0.001
  momentum: 0.9
  weight_decay: 0.004
  batch_size: 32
  max_iter: 195000
  test_interval: 250
drops:
- 60000
- 125000
pcgd:
  predict_every: 600
  snapshot_every: 15
  degree: 1
  lookahead: 10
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
seeds: 1
scale: 0.025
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
out: results/controls
cache: ~/.cache/pcgd
net:
  name: narrow
  layers:
  - name: conv1
    type: conv
    outputs: 16
    kernel: 5
    pad: 2
    std: 0.0001
    lr_mult:
    - 1
    - 2
  - name: pool1
    type: max_pool
    kernel: 3
    stride: 2
  - name: relu1
    type: relu
  - name: conv2
    type: conv
    outputs: 16
    kernel: 5
    pad: 2
    std: 0.01
    lr_mult:
    - 1
    - 2
  - name: relu2
    type: relu
  - name: pool2
    type: average_pool
    kernel: 3
    stride: 2
  - name: conv3
    type: conv
    outputs: 32
    kernel: 5
    pad: 2
    std: 0.01
    lr_mult:
    - 1
    - 2
  - name: relu3
    type: relu
  - name: pool3
    type: average_pool
    kernel: 3
    stride: 2
  - name: ip1
    type: inner_product
    outputs: 64
    std: 0.1
    lr_mult:
    - 1
    - 2
  - name: ip2
    type: inner_product
    std: 0.1
    lr_mult:
    - 1
    - 2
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
  reshuffle: false
  size: 16
  validation: null
  normalise: false
  crop: 0
  flip: false
schedule:
  policy: multistep
  gamma: 0.1
  stepvalue:
  - 60000
  - 125000
