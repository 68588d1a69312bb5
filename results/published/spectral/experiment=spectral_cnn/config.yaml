name: spectral
methods:
- sgd
- adagrad
- rmsprop
- ssd
- adaspectral
- rmsspectral
- muon
method:
  sgd:
    label: SGD
    lr: 0.01
    schedule:
      policy: inv
      gamma: 1
      power: 0.2
  adagrad:
    label: AdaGrad
    _target_: torch.optim.Adagrad
    lr: 0.003
  rmsprop:
    label: RMSprop
    _target_: torch.optim.RMSprop
    lr: 0.0003
    alpha: 0.95
    eps: 0.001
  ssd:
    label: SSD
    _target_: pcgd.optim.SSD
    lr: 0.001
    sharp: exact
    schedule:
      policy: inv
      gamma: 1
      power: 0.2
  adaspectral:
    label: AdaSpectral
    _target_: pcgd.optim.AdaSpectral
    lr: 0.0001
    eps: 0.001
    sharp: exact
  rmsspectral:
    label: RMSspectral
    _target_: pcgd.optim.RMSspectral
    lr: 3.0e-05
    alpha: 0.95
    eps: 0.001
    sharp: exact
  muon:
    label: Muon
    _target_: pcgd.optim.Muon
    lr: 0.003
solver:
  lr: 0.001
  momentum: 0
  weight_decay: 0
  batch_size: 100
  max_iter: 5000
  test_interval: 25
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
seeds: 1
scale: 0.1
trial_rates:
- 0.1
- 0.3
- 1
- 3
- 10
timed: true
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
claims: spectral_cnn
out: results/spectral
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
    log_likelihood:
      _target_: pcgd.metrics.log_likelihood
      better: higher
      split: train
      examples: 2000
    accuracy:
      _target_: pcgd.metrics.accuracy
      better: higher
      examples: 200
dataset:
  name: CIFAR-10
  source: cifar10
  path: data/cifar10.npz
  note: lossless PNG copy
  reshuffle: true
  size: null
  validation: null
  normalise: false
  crop: 0
  flip: false
schedule:
  policy: fixed
