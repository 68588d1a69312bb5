# A restricted Boltzmann machine, for task=density
name: RBM
_target_: pcgd.nets.latent.RBM
in_features: null # the data's
hidden: 100
visible: binary # or softmax, for word counts
steps: 10 # of contrastive divergence
persistent: false
temperatures: 2000 # of annealed importance sampling
chains: 20 # likewise, for each length of document
