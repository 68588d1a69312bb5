name: svhn
methods:
- sgd
- nag
- pcgd
- adam
method:
  sgd:
    label: SGD
    lr: 0.0333
    momentum: 0.8
  nag:
    label: NAG
    nesterov: true
    lr: 0.0252
    momentum: 0.95
  pcgd:
    label: PCGD
    predict: true
    lr: 0.0111
    momentum: 0.9
    lookahead: 1.55
  adam:
    label: Adam
    _target_: torch.optim.Adam
    lr: 0.00252
solver:
  lr: 0.001
  momentum: 0.9
  weight_decay: 0.004
  batch_size: 32
  max_iter: 1500
  test_interval: 75
drops:
- 4000
pcgd:
  predict_every: 150
  snapshot_every: 15
  degree: 1
  lookahead:
  - 5
  - 10
  growth: 6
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
seeds: 8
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
reference: null
claims: null
out: results/compare/svhn
cache: ~/.cache/pcgd
net:
  name: narrow
  layers:
  - name: conv1
    type: conv
    outputs: 16
    kernel: 5
    pad: 2
    std: null
    lr_mult:
    - 1
    - 2
    filler: msra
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
    std: null
    lr_mult:
    - 1
    - 2
    filler: msra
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
    std: null
    lr_mult:
    - 1
    - 2
    filler: msra
  - name: relu3
    type: relu
  - name: pool3
    type: average_pool
    kernel: 3
    stride: 2
  - name: ip1
    type: inner_product
    outputs: 64
    std: null
    lr_mult:
    - 1
    - 2
    filler: msra
  - name: ip2
    type: inner_product
    std: null
    lr_mult:
    - 1
    - 2
    filler: msra
task:
  loss:
    _target_: torch.nn.functional.cross_entropy
  metrics:
    accuracy:
      _target_: pcgd.metrics.accuracy
      better: higher
dataset:
  name: SVHN
  source: svhn
  path: data/svhn-jpeg
  note: JPEG copy, cropped afresh from the photographs
  reshuffle: true
  size: 16
  validation: 2000
  normalise: true
  crop: 0
  flip: false
schedule:
  policy: warmup_cosine
  warmup: 0.05
