name: cifar10
methods:
- sgd
method:
  sgd:
    label: SGD
solver:
  lr: 0.001
  momentum: 0.9
  weight_decay: 0.004
  batch_size: 100
  max_iter: 65000
  test_interval: 1000
drops:
- 60000
- 125000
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
seeds: null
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
figures:
- figure1
reference:
  dataset: CIFAR-10
  source: paper
  accuracy: 81.7
claims: null
out: results/full_net
cache: ~/.cache/pcgd
net:
  name: full
  layers:
  - name: conv1
    type: conv
    outputs: 32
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
  - name: norm1
    type: within_channel_lrn
    size: 3
    alpha: 5.0e-05
    beta: 0.75
  - name: conv2
    type: conv
    outputs: 32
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
  - name: norm2
    type: within_channel_lrn
    size: 3
    alpha: 5.0e-05
    beta: 0.75
  - name: conv3
    type: conv
    outputs: 64
    kernel: 5
    pad: 2
    std: 0.01
  - name: relu3
    type: relu
  - name: pool3
    type: average_pool
    kernel: 3
    stride: 2
  - name: ip1
    type: inner_product
    std: 0.01
    lr_mult:
    - 1
    - 2
    decay_mult:
    - 250
    - 0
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
  size: null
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
