# Alpaydin and Kaynak's 8x8 handwritten digits, as bundled with scikit-learn
name: Digits
source: digits
path: null
note: null
reshuffle: false
size: null
validation: null
normalise: false
crop: 0
flip: false
