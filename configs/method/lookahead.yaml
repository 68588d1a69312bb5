# Lookahead around Caffe's SGD solver
label: Lookahead
sync_every: 5
sync_share: 0.5
