# Section 5.2. Tolerances: half a point of accuracy, 10 points of a ratio, a fifth of a count of iterations,
# and a point of a lead. The paper's ratios are at 81.7%, which it gives as SGD's result; these are at SGD's best.
source: Nesky and Stout (2018)
dataset: CIFAR-10
recipe: cifar10
list:
  - {claim: "SGD's best accuracy", measure: best, method: sgd, side: at_least, paper: 81.7, tolerance: 0.5}
  - {claim: "SGD's iterations to 81.7%", measure: iterations, method: sgd, at: 81.7, paper: 114000, tolerance: 22800}
  - claim: "NAG to SGD's best, in % of SGD's iterations"
    <<: &saving {measure: ratio, against: [sgd], side: at_most, tolerance: 10}
    method: nag
    paper: 73
  - claim: "PCGD to SGD's best, in % of SGD's iterations"
    <<: *saving
    method: pcgd
    paper: 56
  - claim: "NAG-PCGD to SGD's best, in % of SGD's iterations"
    <<: *saving
    method: nag_pcgd
    paper: 50
  - claim: "PCGD to SGD's best, in % of NAG's iterations"
    <<: *saving
    method: pcgd
    against: [nag]
    paper: 77
  - claim: "NAG's largest lead over SGD, in points"
    <<: &lead {measure: lead, against: [sgd], side: at_least, tolerance: 1}
    method: nag
    paper: 3.18
  - claim: "PCGD's largest lead over SGD, in points"
    <<: *lead
    method: pcgd
    paper: 3.91
  - claim: "NAG-PCGD's largest lead over SGD, in points"
    <<: *lead
    method: nag_pcgd
    paper: 6.49
