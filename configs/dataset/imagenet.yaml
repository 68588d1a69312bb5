# ImageNet, or any photographs in <path>/train/<class>/* and <path>/val/<class>/*, treated as AlexNet treats them
name: Photographs
source: folders
path: null
note: null
reshuffle: true
stream: true
size: 256
keep_aspect: true
window: 227
validation: null
normalise: false
crop: 0
flip: true
colour_noise: 0.1
ten_crop: true
