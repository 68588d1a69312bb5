# A sigmoid belief net, for task=density
name: sigmoid belief
_target_: pcgd.nets.latent.BeliefNet
in_features: null # the data's
hidden: 100
visible: binary # or softmax, for word counts
sweeps: 3 # of Gibbs sampling, for each batch
temperatures: 100 # of annealed importance sampling
chains: 1 # likewise, for each example
