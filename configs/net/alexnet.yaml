# AlexNet (Krizhevsky, Sutskever and Hinton, 2012), with the initial weights and LRN constants of Caffe's version.
# lr_mult and decay_mult are [weight, bias].
name: AlexNet
layers:
  - {name: conv1, type: conv, outputs: 96, kernel: 11, stride: 4, std: 0.01, lr_mult: [1, 2], decay_mult: [1, 0]}
  - {name: relu1, type: relu}
  - {name: norm1, type: across_channel_lrn, size: 5, alpha: 0.0001, beta: 0.75}
  - {name: pool1, type: max_pool, kernel: 3, stride: 2}
  - {name: conv2, type: conv, outputs: 256, kernel: 5, pad: 2, groups: 2, std: 0.01, bias: 0.1, lr_mult: [1, 2], decay_mult: [1, 0]}
  - {name: relu2, type: relu}
  - {name: norm2, type: across_channel_lrn, size: 5, alpha: 0.0001, beta: 0.75}
  - {name: pool2, type: max_pool, kernel: 3, stride: 2}
  - {name: conv3, type: conv, outputs: 384, kernel: 3, pad: 1, std: 0.01, lr_mult: [1, 2], decay_mult: [1, 0]}
  - {name: relu3, type: relu}
  - {name: conv4, type: conv, outputs: 384, kernel: 3, pad: 1, groups: 2, std: 0.01, bias: 0.1, lr_mult: [1, 2], decay_mult: [1, 0]}
  - {name: relu4, type: relu}
  - {name: conv5, type: conv, outputs: 256, kernel: 3, pad: 1, groups: 2, std: 0.01, bias: 0.1, lr_mult: [1, 2], decay_mult: [1, 0]}
  - {name: relu5, type: relu}
  - {name: pool5, type: max_pool, kernel: 3, stride: 2}
  - {name: fc6, type: inner_product, outputs: 4096, std: 0.005, bias: 0.1, lr_mult: [1, 2], decay_mult: [1, 0]}
  - {name: relu6, type: relu}
  - {name: drop6, type: dropout, ratio: 0.5}
  - {name: fc7, type: inner_product, outputs: 4096, std: 0.005, bias: 0.1, lr_mult: [1, 2], decay_mult: [1, 0]}
  - {name: relu7, type: relu}
  - {name: drop7, type: dropout, ratio: 0.5}
  - {name: fc8, type: inner_product, std: 0.01, lr_mult: [1, 2], decay_mult: [1, 0]}
