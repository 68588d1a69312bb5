# Your own images: <path>/train/<class>/* and <path>/test/<class>/*
name: Images
source: folders
path: null
note: null
reshuffle: false
size: null
validation: null
normalise: false
crop: 0
flip: false
