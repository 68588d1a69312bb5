# The quick net at half its width, for studies on a CPU
name: narrow
layers:
  - {name: conv1, type: conv, outputs: 16, kernel: 5, pad: 2, std: 0.0001, lr_mult: [1, 2]}
  - {name: pool1, type: max_pool, kernel: 3, stride: 2}
  - {name: relu1, type: relu}
  - {name: conv2, type: conv, outputs: 16, kernel: 5, pad: 2, std: 0.01, lr_mult: [1, 2]}
  - {name: relu2, type: relu}
  - {name: pool2, type: average_pool, kernel: 3, stride: 2}
  - {name: conv3, type: conv, outputs: 32, kernel: 5, pad: 2, std: 0.01, lr_mult: [1, 2]}
  - {name: relu3, type: relu}
  - {name: pool3, type: average_pool, kernel: 3, stride: 2}
  - {name: ip1, type: inner_product, outputs: 64, std: 0.1, lr_mult: [1, 2]}
  - {name: ip2, type: inner_product, std: 0.1, lr_mult: [1, 2]} # one output per class
