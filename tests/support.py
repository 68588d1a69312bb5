"""Small data, runs and commands for the tests."""

import signal
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

from pcgd.engines.backend import Backend
from pcgd.engines.base import Workload
from pcgd.launch.shares import plan_here, silent_console
from pcgd.nets.layout import Layout
from pcgd.plan import Run
from pcgd.settings.experiments import read_experiments
from pcgd.settings.layers import Shape
from pcgd.training import loop
from pcgd.training.group import Group, initial_state
from pcgd.training.progress import Progress
from scripts.bench import product

ROOT = Path(__file__).parent.parent
PLAIN = Backend("cpu", "torch", "float32")
needs_numba = pytest.mark.skipif(find_spec("numba") is None, reason="no Numba")
FUSED_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# A whole experiment in about a second, with two predictions.
TINY = [
    "device=cpu",
    "engine=torch",
    "seeds=1",
    "solver.max_iter=12",
    "solver.test_interval=4",
    "solver.batch_size=10",
    "drops=[8]",
    "pcgd.predict_every=3",
    "pcgd.snapshot_every=1",
    "figures=[]",
]
# Small enough for Triton's interpreter to train.
SMALL_NET = (
    "net.layers=[{name:conv1,type:conv,outputs:4,kernel:3,pad:1,std:0.01},{name:relu1,type:relu},"
    "{name:pool1,type:max_pool,kernel:3,stride:2},{name:ip1,type:inner_product,std:0.01}]"
)
# Its weights pass float16's 65,504 at once, yet it trains in float32.
LOUD_NET = [SMALL_NET, "net.layers.0.std=1e5", "net.layers.3.std=1e-9", "solver.lr=1e-18"]


def noise(shape=(3, 8, 8), classes=10, count=40):
    return product.noise(Shape(*shape), classes, count)


def make_runs(*overrides, images=None, backend=PLAIN, seeds=(0,), out=Path("unused")):
    """A run for each method and seed of the overrides."""
    (experiment,) = read_experiments(list(overrides))
    images = (images or noise()).to(torch.device(backend.device))
    layout = Layout(experiment.net, images.shape, images.classes)
    return [
        Run(name, method, seed, experiment.dataset, workload, backend, out)
        for name, method in experiment.methods.items()
        for workload in [Workload(layout, images, method.solver.batch_size, backend.dtype)]
        for seed in seeds
    ]


def start(runs):
    return Group(runs, [initial_state(run) for run in runs], 0)


def train(runs, console):
    loop.train(runs, Progress(console, runs))
    return [run.folder.finished() for run in runs]


def plan_runs(*overrides):
    """As a command plans them: on the experiment's data, with the user's code checked."""
    (plan,) = plan_here(read_experiments(list(overrides)), silent_console())
    return [run for runs in plan.values() for run in runs]


def numbers(record):
    return [{key: value for key, value in row.items() if key != "seconds"} for row in record.curve]


def press_ctrl_c(patch, when):
    """In the middle of the first step that ends at an iteration for which `when` holds."""
    advance = Group.advance

    def interrupted(group, steps):
        if when(group.iteration + steps):
            signal.raise_signal(signal.SIGINT)
        return advance(group, steps)

    patch.setattr(loop, "_MAX_STEPS_AT_ONCE", 1)
    patch.setattr(Group, "advance", interrupted)


def interrupt(runs, console, iteration):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        press_ctrl_c(patch, lambda reached: reached == iteration)
        train(runs, console)


def stop_and_resume(runs, console, iteration, resumes=True):
    interrupt(runs, console, iteration - 1)  # between two tests
    records = train(runs, console)
    assert ("Resuming" in console.file.getvalue()) == resumes
    return records
