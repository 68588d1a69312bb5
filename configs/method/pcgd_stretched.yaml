# A period that grows fourfold during training
label: PCGD-stretched
predict: true
stretch: 4
