# A small convolutional net with batch norm. A null is filled in from the data.
name: batch-norm
_target_: pcgd.nets.batch_norm.BatchNormNet
num_classes: null
in_channels: null
widths: [16, 32, 64, 128]
