defaults:
  - _self_
  - net: quick
  - task: classify
  - dataset: digits
  - schedule: multistep
  - experiment: demo

name: experiment
methods: [sgd, nag, pcgd, nag_pcgd]
method: {} # method.<name>.<key> gives one method its own value for a key of solver or pcgd

solver: # Caffe's CIFAR-10 "quick" solver
  lr: 0.001
  momentum: 0.9
  weight_decay: 0.004
  batch_size: 100
  max_iter: 5000
  test_interval: 500
drops: [4000] # where the step and multistep schedules lower the rate

pcgd:
  predict_every: 150
  snapshot_every: 15
  degree: 1
  lookahead: [5, 10]
  growth: 4
  skip_last: 2
  # Past the paper; all are off.
  fit: polynomial # or exponential, or rna
  ridge: 1e-5 # of rna
  stretch: 1 # the last period's length over the first's
  adapt: none # a length for the net, or for each weight
  adapt_rate: 0.2
  adapt_limit: 4
  guard: 0 # training batches on which each candidate jump is judged
  guard_scales: [0.5, 1, 2]

seeds: null # 10 on the fused engine, otherwise 1
scale: 1
trial_rates: [1] # factors on each method's lr; the reports show each method at its best
timed: false # true trains each run alone, and compares the methods in seconds
device: auto
engine: auto
precision: null # float16 on the fused engine, otherwise float32

checkpoint_seconds: 30
launcher: here # or slurm; submitit_local rehearses Slurm's jobs on this machine
workers: null # processes that share the runs: one for each GPU, otherwise 1
slurm:
  jobs: 4 # at most
  minutes: 240 # a job that reaches this limit is queued again
  cpus: 4
  memory_gb: 16
  sbatch: {} # slurm.sbatch.<option> passes any option to sbatch, such as partition

save_weights: false # the final and the best, in each run's folder
figures: [figure1, figure2]
reference: null # a published accuracy, which becomes a level of the tables
claims: null # a file of configs/claims, to be judged
out: results/${name}
cache: ${oc.env:PCGD_CACHE,'~/.cache/pcgd'}
