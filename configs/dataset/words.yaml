# Word counts. Each text file in or below the folder is a document
name: Word counts
path: ???
train: {_target_: pcgd.data.words.WordCounts, path: "${..path}", split: train, vocabulary: 2000, encoding: utf-8}
test:
  _target_: pcgd.data.words.WordCounts
  path: ${..path}
  split: test
  vocabulary: ${..train.vocabulary}
  encoding: ${..train.encoding}
note: null
reshuffle: true
validation: null
