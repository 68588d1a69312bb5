name: alexnet
methods:
- sgd
method:
  sgd:
    label: SGD
solver:
  lr: 0.005
  momentum: 0.9
  weight_decay: 0.0005
  batch_size: 64
  max_iter: 1000
  test_interval: 125
drops:
- 875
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
checkpoint_seconds: 600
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
reference: null
claims: null
out: results/published/alexnet
cache: data/cache
net:
  name: AlexNet
  layers:
  - name: conv1
    type: conv
    outputs: 96
    kernel: 11
    stride: 4
    std: 0.01
    lr_mult:
    - 1
    - 2
    decay_mult:
    - 1
    - 0
  - name: relu1
    type: relu
  - name: norm1
    type: across_channel_lrn
    size: 5
    alpha: 0.0001
    beta: 0.75
  - name: pool1
    type: max_pool
    kernel: 3
    stride: 2
  - name: conv2
    type: conv
    outputs: 256
    kernel: 5
    pad: 2
    groups: 2
    std: 0.01
    bias: 0.1
    lr_mult:
    - 1
    - 2
    decay_mult:
    - 1
    - 0
  - name: relu2
    type: relu
  - name: norm2
    type: across_channel_lrn
    size: 5
    alpha: 0.0001
    beta: 0.75
  - name: pool2
    type: max_pool
    kernel: 3
    stride: 2
  - name: conv3
    type: conv
    outputs: 384
    kernel: 3
    pad: 1
    std: 0.01
    lr_mult:
    - 1
    - 2
    decay_mult:
    - 1
    - 0
  - name: relu3
    type: relu
  - name: conv4
    type: conv
    outputs: 384
    kernel: 3
    pad: 1
    groups: 2
    std: 0.01
    bias: 0.1
    lr_mult:
    - 1
    - 2
    decay_mult:
    - 1
    - 0
  - name: relu4
    type: relu
  - name: conv5
    type: conv
    outputs: 256
    kernel: 3
    pad: 1
    groups: 2
    std: 0.01
    bias: 0.1
    lr_mult:
    - 1
    - 2
    decay_mult:
    - 1
    - 0
  - name: relu5
    type: relu
  - name: pool5
    type: max_pool
    kernel: 3
    stride: 2
  - name: fc6
    type: inner_product
    outputs: 4096
    std: 0.005
    bias: 0.1
    lr_mult:
    - 1
    - 2
    decay_mult:
    - 1
    - 0
  - name: relu6
    type: relu
  - name: drop6
    type: dropout
    ratio: 0.5
  - name: fc7
    type: inner_product
    outputs: 4096
    std: 0.005
    bias: 0.1
    lr_mult:
    - 1
    - 2
    decay_mult:
    - 1
    - 0
  - name: relu7
    type: relu
  - name: drop7
    type: dropout
    ratio: 0.5
  - name: fc8
    type: inner_product
    std: 0.01
    lr_mult:
    - 1
    - 2
    decay_mult:
    - 1
    - 0
task:
  loss:
    _target_: torch.nn.functional.cross_entropy
  metrics:
    top1_error:
      _target_: pcgd.metrics.top_error
      k: 1
      better: lower
    top5_error:
      _target_: pcgd.metrics.top_error
      k: 5
      better: lower
    loss:
      better: lower
dataset:
  name: CIFAR-10
  source: folders
  path: data/cifar10
  note: a PNG copy with every 20th test image
  reshuffle: true
  stream: true
  size: 76
  keep_aspect: true
  window: 67
  validation: null
  normalise: false
  crop: 0
  flip: true
  colour_noise: 0.1
  ten_crop: true
schedule:
  policy: multistep
  gamma: 0.1
  stepvalue:
  - 875
