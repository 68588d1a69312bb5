"""A restricted Boltzmann machine."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from pcgd.errors import require
from pcgd.nets.latent.base import LatentModel, log_mean_exp, require_counts
from pcgd.nets.latent.visible import draw


class RBM(LatentModel):
    """p(v, h) is proportional to exp(h'Wv + b'v + size * c'h), so each size of example has a partition function.

    Training takes `steps` of Gibbs sampling: from the batch, or if `persistent` from where the last batch left off.
    Testing anneals `chains` chains through `temperatures` distributions (Salakhutdinov and Murray, 2008).
    """

    hidden_states: Tensor

    def __init__(
        self,
        in_features: int,
        hidden: int = 100,
        visible: str = "binary",
        steps: int = 10,
        persistent: bool = False,
        temperatures: int = 2000,
        chains: int = 20,
        std: float = 0.01,
    ) -> None:
        super().__init__(in_features, hidden, visible, std)
        require_counts(steps=steps, temperatures=temperatures, chains=chains)
        require(isinstance(persistent, bool), "net.persistent", persistent, "must be true or false")
        self.steps, self.persistent, self.temperatures, self.chains = steps, persistent, temperatures, chains
        self.register_buffer("hidden_states", torch.zeros(0, hidden), persistent=False)
        self._log_partitions: dict[float, Tensor] = {}  # by size, for the weights in `_annealed`
        self._annealed: list[Tensor] = []

    def objective(self, data: Tensor) -> Tensor:
        sizes = self.visible.sizes(data)
        inputs = self._hidden_inputs(data, sizes)
        with torch.no_grad():
            resumes = self.persistent and len(self.hidden_states) == len(data)
            fantasy = self.visible.sample(self.activations(self.hidden_states if resumes else draw(inputs)), sizes)
            for _ in range(self.steps - 1):
                fantasy = self.visible.sample(self.activations(draw(self._hidden_inputs(fantasy, sizes))), sizes)
        fantasy_inputs = self._hidden_inputs(fantasy, sizes)
        if resumes:  # in place, for a CUDA graph
            self.hidden_states.copy_(draw(fantasy_inputs.detach()))
        elif self.persistent:
            self.hidden_states = draw(fantasy_inputs.detach())
        return self._unnormalised(data, inputs) - self._unnormalised(fantasy, fantasy_inputs)

    def log_likelihood(self, data: Tensor) -> Tensor:
        """A test comes in batches, so the partition functions are kept until the weights change."""
        weights = [tensor.detach() for tensor in self.parameters()]
        if not (self._annealed and all(map(torch.equal, weights, self._annealed))):
            self._log_partitions, self._annealed = {}, [tensor.clone() for tensor in weights]
        sizes = self.visible.sizes(data)
        if new := sorted({*sizes.tolist()} - self._log_partitions.keys()):
            found = self.log_partitions(data.new_tensor(new), self.visible.fitted(data))
            self._log_partitions.update(zip(new, found, strict=True))
        log_partitions = torch.stack([self._log_partitions[size] for size in sizes.tolist()])
        return self._unnormalised(data, self._hidden_inputs(data, sizes)) - log_partitions

    @torch.no_grad()
    def log_partitions(self, sizes: Tensor, base: Tensor) -> Tensor:
        """By annealed importance sampling, from independent visible units with the activations `base`."""
        own, shift = sizes.repeat_interleave(self.chains), self.visible_bias - base
        states = self.visible.sample(base.expand(len(own), -1), own)
        log_weights = own * self.visible.log_normaliser(base) + len(self.hidden_bias) * math.log(2)
        betas = torch.linspace(0, 1, self.temperatures + 1, dtype=base.dtype, device=base.device)
        gains = own.new_empty(self.temperatures, len(own))
        for step, gain in enumerate(gains):
            inputs = betas[step : step + 2, None, None] * self._hidden_inputs(states, own)
            before, after = F.softplus(inputs)
            torch.addmv((after - before).sum(1), states, shift, alpha=1 / self.temperatures, out=gain)
            beta = (step + 1) / self.temperatures
            states = self.visible.sample(
                torch.addmm(base + beta * shift, draw(inputs[1]), self.weight, alpha=beta), own
            )
        return log_mean_exp((log_weights + gains.sum(0)).view(len(sizes), -1))

    def _hidden_inputs(self, data: Tensor, sizes: Tensor) -> Tensor:
        return torch.addmm(sizes[:, None] * self.hidden_bias, data, self.weight.T)

    def _unnormalised(self, data: Tensor, hidden_inputs: Tensor) -> Tensor:
        """Minus the free energy."""
        return data @ self.visible_bias + F.softplus(hidden_inputs).sum(1)
