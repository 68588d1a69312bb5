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
    lr: 0.1
    schedule:
      policy: inv
      gamma: 1
      power: 0.2
  adagrad:
    label: AdaGrad
    _target_: torch.optim.Adagrad
    lr: 0.03
  rmsprop:
    label: RMSprop
    _target_: torch.optim.RMSprop
    lr: 0.003
    alpha: 0.95
    eps: 0.001
  ssd:
    label: SSD
    _target_: pcgd.optim.SSD
    lr: 0.01
    sharp: exact
    schedule:
      policy: inv
      gamma: 1
      power: 0.2
  adaspectral:
    label: AdaSpectral
    _target_: pcgd.optim.AdaSpectral
    lr: 0.005
    eps: 0.001
    sharp: exact
  rmsspectral:
    label: RMSspectral
    _target_: pcgd.optim.RMSspectral
    lr: 0.0003
    alpha: 0.95
    eps: 0.001
    sharp: exact
  muon:
    label: Muon
    _target_: pcgd.optim.Muon
    lr: 0.02
solver:
  lr: 0.001
  momentum: 0
  weight_decay: 0
  batch_size: 100
  max_iter: 5000
  test_interval: 40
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
scale: 0.2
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
claims: rbm
out: results/spectral
cache: ~/.cache/pcgd
net:
  name: RBM
  _target_: pcgd.nets.latent.RBM
  in_features: null
  hidden: 100
  visible: binary
  steps: 10
  persistent: false
  temperatures: 1000
  chains: 20
task:
  loss:
    _target_: pcgd.metrics.negated_output
  metrics:
    log_likelihood:
      _target_: pcgd.metrics.output
      better: higher
      split: train
      examples: 1000
    test_log_likelihood:
      _target_: pcgd.metrics.output
      better: higher
      examples: 1000
dataset:
  name: Caltech-101 Silhouettes
  source: silhouettes
  path: data/caltech101_silhouettes_28_split1.mat
  note: null
  reshuffle: true
  size: null
  validation: null
  binarize: true
schedule:
  policy: fixed
