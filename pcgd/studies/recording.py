"""Trains the first periods of a run, and notes a few weights and the loss on either side of each jump."""

from dataclasses import replace

import torch
from rich.console import Console

from pcgd.data.feed import Sampling
from pcgd.data.images import Split
from pcgd.engines.repeatable import repeatable
from pcgd.engines.scoring import Scorer
from pcgd.launch.shares import plan_here
from pcgd.plan import Run
from pcgd.settings.schema import Experiment
from pcgd.studies.prediction import Jump, Recording
from pcgd.training.group import Group, initial_state

_WEIGHTS, _EXAMPLES = 3, 1000


class _Watched(Group):
    def __init__(self, run: Run) -> None:
        super().__init__([run], [initial_state(run)], 0)
        assert run.method.forecast
        self._forecast, self._total, workload = run.method.forecast, run.method.solver.max_iter, run.workload
        # Data on disk may be sorted by class, so these are drawn as a batch is.
        size = min(_EXAMPLES, workload.data.sizes["train"])
        feed = replace(workload, batch_size=size).feed([Sampling(run.seed + 1, reshuffle=False)])
        next(feed.steps(0, 1))
        self._batch = Split(*(tensor[feed.picks[0]] for tensor in feed.source))
        self._scorer = Scorer(workload.task, workload.device)
        self._chosen = _drawn(workload.layout.views(self.state[0, 0]))
        self.examples, self.jumps = len(self._batch.labels), list[Jump]()
        self.paths = {name: [weight.item()] for name, weight in self._chosen.items()}
        self.losses = [self._loss()]

    def predict(self) -> None:
        for name, weight in self._chosen.items():
            self.paths[name].append(weight.item())
        if self.iteration % self._forecast.snapshot_every == 0:
            self.losses.append(self._loss())
        super().predict()
        if self._forecast.last_move(self.iteration, self._total) == self.iteration:
            landings = [weight.item() for weight in self._chosen.values()]
            length = self._forecast.length(self.iteration, self._total)
            self.jumps.append({"length": length, "loss": self._loss(), "landings": landings})

    def _loss(self) -> float:
        with torch.no_grad():
            return self._scorer.loss(self.engine.logits(self._batch.pixels)[0], self._batch.labels).item()


def _drawn(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Views of one weight each from layers at even steps through the net. Chance picks them, so that none is chosen
    for its looks.
    """
    names = [name for name, tensor in tensors.items() if tensor.ndim > 1] or list(tensors)
    generator, drawn = torch.Generator().manual_seed(0), {}
    for name in dict.fromkeys(names[place * (len(names) - 1) // (_WEIGHTS - 1)] for place in range(_WEIGHTS)):
        index = [int(torch.randint(side, (), generator=generator)) for side in tensors[name].shape]
        drawn[f"{name}{index}"] = tensors[name][tuple(index)]
    return drawn


def record(experiment: Experiment, periods: int, command: str, console: Console) -> Recording:
    with repeatable():
        (plan,) = plan_here([experiment], console)
        ((name, (run,)),) = plan.items()
        forecast = run.method.forecast
        assert forecast
        group = _Watched(run)
        group.advance(periods * forecast.predict_every)
    data = experiment.dataset
    about = (
        f"{experiment.labels[name]} on {data.name} ({'; '.join(filter(None, [run.workload.data.origin, data.note]))}),"
        f" {experiment.net.name} net, seed 0. The loss is on {group.examples:,} fixed training examples."
    )
    shape = forecast.snapshot_every, forecast.snapshots, forecast.degree
    return Recording(command, about, *shape, group.paths, group.losses, group.jumps)
