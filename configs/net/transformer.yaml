# A small causal transformer. A null num_classes is the size of the data's alphabet.
name: transformer
_target_: pcgd.nets.transformer.Transformer
num_classes: null
context: ${oc.select:dataset.train.context,64}
width: 64
depth: 2
heads: 4
dropout: 0.1
