import re
from dataclasses import replace

import pytest
import torch
from torch.nn import functional as F

from pcgd.data.order import BatchOrder
from pcgd.engines import repeatable
from pcgd.engines.backend import Backend
from pcgd.errors import UserError
from pcgd.nets import build
from pcgd.optim import PCGD, CaffeSGD
from pcgd.plan import groups
from pcgd.training.group import Group
from pcgd.training.memory import train_within_memory
from pcgd.training.progress import Progress
from tests.support import LOUD_NET, SMALL_NET, TINY, make_runs, needs_numba, noise, numbers, start, train

pytestmark = pytest.mark.usefixtures("exact")
ENGINES = [
    pytest.param(*pair, marks=pytest.mark.skipif(not getattr(torch, pair[0]).is_available(), reason="no such device"))
    for pair in [("cpu", "torch"), ("cuda", "torch"), ("cuda", "compiled"), ("mps", "torch")]
] + [pytest.param("cpu", "fourier", marks=needs_numba)]


@pytest.mark.parametrize(("device", "engine"), ENGINES)
def test_the_loop_equals_a_script_that_uses_the_library(device, engine):
    overrides = *TINY, "methods=[nag_pcgd]", "schedule=cosine", "solver.batch_size=30", "dataset.reshuffle=true"
    images = noise((3, 32, 32))
    (run,) = make_runs(*overrides, images=images, seeds=[5], backend=Backend(device, engine, "float32"))
    group = start([run])
    losses = torch.cat([group.advance(5), group.advance(7)])[:, 0]

    net = build("quick", seed=5)
    parts = [{"params": [p], "lr": 0.002 if "bias" in name else 0.001} for name, p in net.named_parameters()]
    inner = CaffeSGD(parts, 0, 0.9, 0.004, nesterov=True)
    optimizer = PCGD(inner, 12, predict_every=3, snapshot_every=1, lookahead=[5, 10])
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 12)
    inputs = (images.train.pixels - images.mean).permute(0, 3, 1, 2)
    for picks, found in zip(BatchOrder(40, 30, 5, True).batches(0, 12), losses, strict=True):
        optimizer.zero_grad()
        (loss := F.cross_entropy(net(inputs[picks]), images.train.labels[picks])).backward()
        optimizer.step()
        schedule.step()
        assert found.item() == pytest.approx(loss.item(), rel=1e-3)

    layout = run.workload.layout
    expected = layout.row(net.state_dict())
    assert (group.state[0, 0].cpu() - expected).norm() < 0.02 * (expected - layout.initial(5)).norm()
    hits = (net(inputs).argmax(1) == images.test.labels).sum().item()
    assert group.engine.scores() == [{"accuracy": 100 * hits / 40}]


@pytest.mark.parametrize(("device", "engine"), ENGINES)
@pytest.mark.parametrize("net", ["quick", "full"])
def test_a_run_in_a_group_equals_that_run_alone(device, engine, net):
    overrides = *TINY, f"net={net}", "solver.batch_size=55", "method.nag.lr=0.002", "method.pcgd.degree=0"
    runs = make_runs(*overrides, images=noise((3, 23, 23)), seeds=[0, 1], backend=Backend(device, engine, "float32"))
    together = start(runs)
    losses = together.advance(4)
    assert len({row.numpy().tobytes() for row in together.state[0].cpu()}) == 8
    for row in 0, 3, 4, 7:
        alone = start([runs[row]])
        assert torch.equal(alone.advance(4)[:, 0], losses[:, row])
        assert torch.equal(alone.state[:, 0], together.state[:, row])
        assert torch.equal(
            *(g.engine.logits(runs[0].workload.images.test.pixels)[i] for g, i in [(alone, 0), (together, row)])
        )


def test_the_number_of_cores_changes_nothing(monkeypatch):
    runs, states = make_runs(*TINY, "methods=[sgd]", "solver.batch_size=100", images=noise((3, 32, 32))), []
    for cores in 1, 3:
        monkeypatch.setattr(repeatable, "cores", lambda cores=cores: cores)
        repeatable._pool.cache_clear()
        group = start(runs)
        group.advance(2)
        states.append(group.state)
    repeatable._pool.cache_clear()
    assert torch.equal(*states)


def test_a_seed_gives_every_method_the_same_weights_and_batches():
    first_losses = start(make_runs(*TINY, seeds=[0, 1])).advance(1).reshape(4, 2)
    assert (first_losses == first_losses[0]).all()
    assert first_losses[0, 0] != first_losses[0, 1]


def test_the_start_and_the_end_are_always_tested(tmp_path, console):
    runs = make_runs(*TINY, "methods=[sgd]", "solver.max_iter=10", out=tmp_path)
    (record,) = train(runs, console)
    assert [row["iteration"] for row in record.curve] == [0, 4, 8, 10]
    losses = start(runs).advance(10)
    assert [row["train_loss"] for row in record.curve] == pytest.approx(
        [None, *(part.mean().item() for part in losses.split(4))]
    )
    best = max(row["accuracy"] for row in record.curve)
    assert f"10/10  sgd {record.curve[-1]['accuracy']:.2f} (best {best:.2f})" in console.file.getvalue()


def test_a_diverged_run_is_marked_and_leaves_its_neighbours_alone(tmp_path, console):
    overrides = *TINY, "method.nag.lr=1e6", "methods=[nag,pcgd]"
    diverged, neighbour = train(make_runs(*overrides, out=tmp_path / "a"), console)
    (alone,) = train(make_runs(*overrides, out=tmp_path / "b")[1:], console)
    assert numbers(neighbour) == numbers(alone)
    assert neighbour.diverged_at is None
    finite = start(make_runs(*overrides)).advance(12)[:, 0].isfinite()
    assert diverged.diverged_at == finite.sum()
    assert diverged.curve[-1]["accuracy"] is None
    assert f"nag, seed 0: diverged at iteration {diverged.diverged_at}" in console.file.getvalue()


def test_an_overflow_in_float16_is_redone_in_float32_and_told(tmp_path, console):
    overrides, half = (*TINY, *LOUD_NET, "methods=[pcgd]"), Backend("cpu", "torch", "float16")
    (narrow,) = train(make_runs(*overrides, backend=half, out=tmp_path), console)
    (wide,) = train(make_runs(*overrides, out=tmp_path), console)
    assert narrow.diverged_at is None
    assert numbers(narrow) == numbers(wide)
    assert narrow.redone_in_float32 == [[0, 0], [0, 4], [4, 8], [8, 12]]
    assert "float16 overflowed, so iterations 4 to 8 were redone in float32" in console.file.getvalue()


def test_whatever_changes_the_numbers_changes_the_runs_folder():
    def folder(*overrides, **keywords):
        return make_runs("methods=[pcgd]", *overrides, **keywords)[0].folder.path

    changes = "solver.lr=1 pcgd.growth=1 drops=[1] scale=0.5 net.layers.0.std=1 dataset.reshuffle=true".split()  # noqa: SIM905
    others = [*map(folder, changes), folder(seeds=[1]), folder(images=replace(noise(), fingerprint="other"))]
    others.append(folder(backend=Backend("cpu", "torch", "bfloat16")))
    assert len({folder(), *others}) == len(others) + 1
    assert folder("method.pcgd.label=x", "dataset.note=x", "seeds=9") == folder()


def test_groups_hold_runs_that_can_advance_together():
    runs = make_runs("method.nag.batch_size=7", "method.pcgd.lr=0.5", seeds=range(30))
    assert [(len(group), {run.workload.batch_size for run in group}) for group in groups(runs)] == [
        (45, {50}),
        (45, {50}),
        (30, {7}),
    ]


@pytest.mark.parametrize(("scale", "expected"), [(1, "5.6 hours. For a shorter schedule"), (0.05, "17 min.\n")])
def test_a_long_job_is_announced(console, scale, expected):
    progress = Progress(console, make_runs("experiment=cifar10", f"scale={scale}"), suggest_scale=True)
    progress.tested(4, 1.0)
    progress.trained(80, 2.0)  # 25 ms for each of 780,000 steps, and 0.25 s for each of 3,124 tests
    assert f"This should take about {expected}" in console.file.getvalue()


def test_a_group_that_does_not_fit_in_memory_is_halved_and_changes_no_number(tmp_path, console, monkeypatch):
    runs = make_runs(*TINY, SMALL_NET, seeds=[0, 1], out=tmp_path / "halved")[:7]
    expected = train([replace(run, out=tmp_path) for run in runs], console)
    advance, room = Group.advance, 0

    def cramped(group, steps):
        losses = advance(group, steps)
        if len(group.runs) > room and group.iteration > 4:
            group.state.zero_()  # a step that fails midway leaves nothing fit to save
            raise torch.OutOfMemoryError
        return losses

    monkeypatch.setattr(Group, "advance", cramped)
    with pytest.raises(UserError, match="too little memory for one run"):
        train_within_memory(runs[:2], Progress(console, runs), 0)
    room = 2
    train_within_memory(runs, Progress(console, runs), 0)
    assert [numbers(run.folder.finished()) for run in runs] == list(map(numbers, expected))
    assert re.findall(r"(\d) runs do not fit .* training (\d)", console.file.getvalue()) == [
        ("2", "1"),
        ("7", "4"),
        ("4", "2"),
    ]
