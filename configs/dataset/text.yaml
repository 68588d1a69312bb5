# The characters of a UTF-8 text file, whose last tenth is the test split
name: Text
path: ???
train: {_target_: pcgd.data.text.Characters, path: "${..path}", split: train, context: 64}
test: {_target_: pcgd.data.text.Characters, path: "${..path}", split: test, context: "${..train.context}"}
note: null
reshuffle: true
validation: null
