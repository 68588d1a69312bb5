# For nets whose output is each example's log-likelihood, in nats. Labels are ignored
loss: {_target_: pcgd.metrics.negated_output}
metrics:
  log_likelihood: {_target_: pcgd.metrics.output, better: higher, split: train, examples: 1000}
  test_log_likelihood: {_target_: pcgd.metrics.output, better: higher, examples: 1000}
