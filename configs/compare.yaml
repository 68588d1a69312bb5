# pcgd-compare: see docs/compare.md

# Every method gets this effort. Type these keys as they are.
trials: 16
shortlist: 3
tuning_seeds: 3
seeds: 10

overrides: [dataset.reshuffle=true, schedule=warmup_cosine, claims=null, reference=null, "trial_rates=[1]", timed=false]
validation: 0.1 # unless the experiment has a split of its own
tests_in_a_trial: 20 # at most

rate_factors: [0.1, 10] # times the method's own rate
for_normalised: # where a list of layers was written for raw pixels. Its small first weights would never grow.
  filler: msra # in place of each fixed deviation
  rate_factor: 10 # on the rate of Caffe's solver

spaces: # by what a method has. A key that the method or the command sets is left alone.
  solver: {momentum: {choice: [0.8, 0.9, 0.95]}}
  forecast: {lookahead: {uniform: [0, 10]}}
  slow: {sync_share: {uniform: [0.3, 0.9]}}
  average: {average_share: {log: [0.02, 0.2]}}
