name: svhn
methods:
- sgd
- pcgd
method:
  sgd:
    label: SGD
  pcgd:
    label: PCGD
    predict: true
solver:
  lr: 0.001
  momentum: 0.9
  weight_decay: 0.004
  batch_size: 100
  max_iter: 9000
  test_interval: 50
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
figures:
- figure1
reference:
  dataset: SVHN
  source: paper
  accuracy: 92.06
claims: svhn
out: results/svhn_seeds
cache: ~/.cache/pcgd
net:
  name: quick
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
  - name: conv3
    type: conv
    outputs: 64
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
  name: SVHN
  source: svhn
  path: data/svhn-jpeg
  note: JPEG copy, cropped afresh from the photographs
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
  - 4000
