# A straight rise over this share of the run, then a cosine over the rest
policy: warmup_cosine
warmup: 0.05
