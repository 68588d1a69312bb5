"""Models with one layer of binary hidden units, trained for the likelihood of their data."""

from pcgd.nets.latent.belief_net import BeliefNet
from pcgd.nets.latent.rbm import RBM

__all__ = ["RBM", "BeliefNet"]
