# @package _global_
# A character-level transformer on the text file at dataset.path
defaults:
  - override /dataset: text
  - override /net: transformer
  - override /task: next_token
  - override /schedule: cosine

name: text
methods: [adamw, adamw_pcgd]
solver:
  batch_size: 32
  max_iter: 1500
  test_interval: 50
