# Predictions around AdamW
defaults:
  - adamw
  - _self_

label: AdamW-PCGD
predict: true
