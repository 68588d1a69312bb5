# A parabola through the snapshots, followed less far than a line
label: PCGD-quadratic
predict: true
degree: 2
lookahead: 2
