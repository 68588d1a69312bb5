# Section VI claims an order of magnitude in time, the SVD included. Fivefold counts as one.
source: Collins (2015)
dataset: Caltech-101 Silhouettes
recipe: rbm
list:
  - claim: "AdaSpectral's speed-up to SGD's best"
    <<: &tenfold {measure: speed_up, side: at_least, paper: 10, tolerance: 5}
    method: adaspectral
    against: [sgd]
  - claim: "AdaSpectral's speed-up to AdaGrad's best"
    <<: *tenfold
    method: adaspectral
    against: [adagrad]
  - claim: "AdaSpectral's speed-up to RMSprop's best"
    <<: *tenfold
    method: adaspectral
    against: [rmsprop]
  - claim: "RMSspectral's speed-up to SGD's best"
    <<: *tenfold
    method: rmsspectral
    against: [sgd]
  - claim: "RMSspectral's speed-up to AdaGrad's best"
    <<: *tenfold
    method: rmsspectral
    against: [adagrad]
  - claim: "RMSspectral's speed-up to RMSprop's best"
    <<: *tenfold
    method: rmsspectral
    against: [rmsprop]
