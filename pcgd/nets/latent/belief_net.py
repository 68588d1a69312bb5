"""A sigmoid belief net with one hidden layer."""

import itertools

import torch
from torch import Tensor

from pcgd.nets.latent.base import LatentModel, log_mean_exp, require_counts
from pcgd.nets.latent.posterior import Posterior
from pcgd.nets.latent.visible import Binary

_SCHEDULE_POWER = 2.5  # the posterior moves fastest while the likelihood has little weight


class BeliefNet(LatentModel):
    """The hidden units are independent, with the logits c, and give the visible layer the activations W'h + b.

    Training draws h from the prior, takes `sweeps` Gibbs sweeps of the posterior, and differentiates log p(v, h).
    Testing anneals `chains` chains an example from the prior to the posterior, with a sweep at each of `temperatures`.
    """

    def __init__(
        self,
        in_features: int,
        hidden: int = 100,
        visible: str = "binary",
        sweeps: int = 3,
        temperatures: int = 100,
        chains: int = 1,
        std: float = 0.01,
    ) -> None:
        super().__init__(in_features, hidden, visible, std)
        require_counts(sweeps=sweeps, temperatures=temperatures, chains=chains)
        self.sweeps, self.temperatures, self.chains = sweeps, temperatures, chains

    def objective(self, data: Tensor) -> Tensor:
        with torch.no_grad():
            posterior = Posterior(self, data)
            for _ in range(self.sweeps):
                posterior.sweep()
        hidden = posterior.hidden
        prior = Binary().log_probability(hidden, self.hidden_bias)
        return prior + self.visible.log_probability(data, self.activations(hidden))

    def log_likelihood(self, data: Tensor) -> Tensor:
        posterior = Posterior(self, data.repeat_interleave(self.chains, 0))
        betas = [(step / self.temperatures) ** _SCHEDULE_POWER for step in range(self.temperatures + 1)]
        log_weights = data.new_zeros(len(posterior.hidden))
        for before, after in itertools.pairwise(betas):
            if before:
                posterior.sweep(before)
            log_weights.add_(posterior.log_likelihoods, alpha=after - before)
        return log_mean_exp(log_weights.view(len(data), -1))
