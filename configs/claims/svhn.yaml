# Section 5.1. Tolerances: half a point of accuracy, 10 points of a ratio, a fifth of a count of iterations,
# a quarter of a factor, and one period of PCGD.
source: Nesky and Stout (2018)
dataset: SVHN
recipe: svhn
list:
  - {claim: "SGD's best accuracy", measure: best, method: sgd, paper: 92.06, tolerance: 0.5}
  - {claim: "SGD's iterations to its best", measure: iterations, method: sgd, paper: 8600, tolerance: 1720}
  - {claim: "SGD's final accuracy", measure: final, method: sgd, paper: 91.96, tolerance: 0.5}
  - {claim: "NAG's final accuracy", measure: final, method: nag, paper: 92.38, tolerance: 0.5}
  - {claim: "PCGD's final accuracy", measure: final, method: pcgd, paper: 92.42, tolerance: 0.5}
  - {claim: "NAG-PCGD's final accuracy", measure: final, method: nag_pcgd, paper: 92.34, tolerance: 0.5}
  - claim: "NAG to SGD's best, in % of SGD's iterations (4,700 of 8,600)"
    <<: &saving {measure: ratio, against: [sgd], side: at_most, tolerance: 10}
    method: nag
    paper: 54.65
  - claim: "PCGD to SGD's best, in % of SGD's iterations (4,700 of 8,600)"
    <<: *saving
    method: pcgd
    paper: 54.65
  - claim: "NAG-PCGD to SGD's best, in % of SGD's iterations (5,100 of 8,600)"
    <<: *saving
    method: nag_pcgd
    paper: 59.3
  - claim: "NAG's steepest rise, in times SGD's"
    <<: &rise {measure: rise, against: [sgd], side: at_least, paper: 4, tolerance: 1}
    method: nag
  - claim: "NAG-PCGD's steepest rise, in times SGD's"
    <<: *rise
    method: nag_pcgd
  - claim: "The iteration after which PCGD stays ahead of SGD, up to 2,000"
    measure: parting
    method: pcgd
    against: [sgd]
    at: 2000
    side: at_most
    paper: 450
    tolerance: 150
  - claim: "NAG-PCGD is the best at 2,000: its margin in points"
    measure: margin
    method: nag_pcgd
    against: [sgd, nag, pcgd]
    at: 2000
    side: at_least
    paper: 0
    tolerance: 0.5
