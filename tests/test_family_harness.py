"""The paper's variants and rivals as methods: each must do in the harness what the library does in a script."""

from dataclasses import asdict

import pandas as pd
import pytest
import torch
from torch.nn import functional as F

from pcgd.cli import main
from pcgd.data.order import BatchOrder
from pcgd.engines.plain import PlainEngine
from pcgd.errors import UserError
from pcgd.optim import PCGD, Averaged, CaffeSGD, Judge, Lookahead
from tests.support import SMALL_NET, TINY, make_runs, numbers, plan_runs, start, stop_and_resume, train

pytestmark = pytest.mark.usefixtures("exact")
VARIANTS = [f"pcgd_{name}" for name in ("adaptive", "exponential", "guarded", "per_weight", "quadratic", "stretched")]
FAMILY = [*VARIANTS, "rna", "lookahead", "averaged"]
SMALL = (
    *TINY, SMALL_NET, "schedule=fixed", "solver.lr=1e-4", "pcgd.predict_every=4", "pcgd.skip_last=0",
    "pcgd.lookahead=2", "pcgd.ridge=0.01", "solver.max_iter=16",
)  # fmt: skip
ALL_RULES = [f"method.sgd.{key}" for key in ("predict=true", "guard=1", "adapt=net", "sync_every=3", "average_steps=9")]


def of(*names):
    return f"methods=[{','.join(names)}]", *["method.averaged.average_share=1"] * ("averaged" in names)


def in_a_script(run, make_inner):
    """The weights that train, and those that are tested."""
    method, images, net = run.method, run.workload.images, run.workload.layout.module(run.seed)
    total, ahead = method.solver.max_iter, []
    batches = BatchOrder(len(images.train.labels), 10, run.seed, False).batches(0, total + 2)

    def loss(net, picks):
        return F.cross_entropy(net(images.prepare(images.train.pixels[picks])), images.train.labels[picks])

    optimizer = make_inner(net.parameters())
    if method.slow:
        optimizer = Lookahead(optimizer, **asdict(method.slow))
    if own := method.forecast:
        optimizer = PCGD(optimizer, total, judge=Judge(net, ahead, loss) if own.guard else None, **asdict(own))
    if method.average:
        optimizer = Averaged(optimizer, **asdict(method.average))
    for step in range(total):
        ahead[:] = batches[step + 1 :]
        optimizer.zero_grad()
        loss(net, batches[step]).backward()
        optimizer.step()
    trained = run.workload.layout.row(net.state_dict())
    optimizer.eval()
    return trained, run.workload.layout.row(net.state_dict())


def assert_follows_its_script(group, make_inner):
    group.advance(16)
    trained = group.state[0].clone()
    with group.tested():
        tested = group.state[0].clone()
    assert torch.equal(group.state[0], trained)
    for row, run in enumerate(group.runs):
        for found, expected in zip((trained[row], tested[row]), in_a_script(run, make_inner), strict=True):
            assert (found - expected).norm() < 2e-3 * (expected - run.workload.layout.initial(run.seed)).norm(), (
                run.name
            )
    return tested


def test_the_family_in_one_group_follows_the_library_and_no_two_are_alike():
    runs = make_runs(*SMALL, *of("pcgd", *FAMILY), seeds=(0, 1))
    tested = assert_follows_its_script(start(runs), lambda params: CaffeSGD(params, 1e-4, 0.9, 0.004))
    assert len(tested.unique(dim=0)) == len(runs)


def test_every_rule_at_once_around_an_optimizer():
    runs = plan_runs(*SMALL, *of("sgd"), "method.sgd._target_=torch.optim.Adam", "method.sgd.eps=1e-3", *ALL_RULES)
    assert_follows_its_script(start(runs), lambda params: torch.optim.Adam(params, 1e-4, eps=1e-3))


@pytest.mark.parametrize("iteration", [7, 11])
def test_each_is_the_same_alone_as_in_a_group_that_resumes_within_a_period(tmp_path, console, iteration):
    overrides = *SMALL, *of("sgd", *FAMILY), *ALL_RULES, "dataset.crop=1", "dataset.reshuffle=true"
    alone = [train([run], console)[0] for run in make_runs(*overrides, out=tmp_path / "alone")]
    resumed = stop_and_resume(make_runs(*overrides, out=tmp_path), console, iteration)
    assert list(map(numbers, resumed)) == list(map(numbers, alone))


def test_the_librarys_wrapper_as_a_target_resumes_within_a_period(tmp_path, console):
    overrides = *SMALL, *of("sgd"), "method.sgd._target_=tests.own_code.wrapped", "solver.max_iter=32"
    (alone,) = train(plan_runs(*overrides, f"out={tmp_path / 'alone'}"), console)
    (resumed,) = stop_and_resume(plan_runs(*overrides, f"out={tmp_path}"), console, 11)
    assert numbers(resumed) == numbers(alone)


def test_a_guard_that_always_stays_leaves_batch_norm_dropout_and_batches_as_they_were(monkeypatch):
    monkeypatch.setattr("pcgd.training.guard.lowest", lambda _: 0)
    net = "net=resnet18", "net._target_=tests.own_code.Normed", "net.in_channels=null"
    group = start(plan_runs(*(own for own in SMALL if own != SMALL_NET), *net, *of("sgd", "pcgd_guarded")))
    group.advance(9)
    assert torch.equal(*group.state[0])
    torch.testing.assert_close(group.engine.buffers(0), group.engine.buffers(1), rtol=0, atol=0)


def test_a_guards_passes_are_counted_in_the_curves_and_the_ratios(tmp_path, monkeypatch):
    passes, backward = [], PlainEngine.backward
    monkeypatch.setattr(
        PlainEngine, "backward", lambda own, *rest: (passes.append(len(own.weights)), backward(own, *rest))
    )
    main([*SMALL, *of("sgd", "pcgd_guarded"), "pcgd.skip_last=1", f"out={tmp_path}"])
    counts = pd.read_csv(tmp_path / "curves.csv").groupby("method")["gradient_evaluations"].agg(list)
    assert dict(counts) == {"sgd": [0, 4, 8, 12, 16], "pcgd_guarded": [0, 14, 28, 42, 46]}
    assert sum(passes) == 16 + 46
    assert "evaluations_ratio" in pd.read_csv(tmp_path / "ratios.csv")


def test_only_keys_that_matter_change_a_hash():
    def hashes(*overrides):
        return [run.folder.path for run in make_runs(*SMALL, *of("sgd", "pcgd", *FAMILY), *overrides)]

    usual = hashes()
    assert len(set(usual)) == len(usual)
    changed = [one != other for one, other in zip(usual, hashes("pcgd.guard_scales=[1]"), strict=True)]
    assert changed == [name == "pcgd_guarded" for name in ("sgd", "pcgd", *FAMILY)]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("method.sgd.guard=1", "sgd makes no predictions"),
        ("method.sgd.sync_share=0.5", r"no effect without method\.sgd\.sync_every"),
        ("method.sgd.average_steps=-1", r"method\.sgd\.average_steps"),
        ("pcgd.fit=exponental", "did you mean exponential"),
        ("pcgd.guard_scales=[0]", r"pcgd\.guard_scales"),
    ],
)
def test_mistakes_are_named(override, message):
    with pytest.raises(UserError, match=message):
        make_runs(*SMALL, override)
