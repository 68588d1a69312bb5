"""Optimizers by `_target_`: each must do in the harness what it does in a script."""

import json

import pandas as pd
import pytest
import torch
from torch.nn import functional as F

from pcgd.cli import main
from pcgd.data.order import BatchOrder
from pcgd.errors import UserError
from pcgd.optim import PCGD
from tests import own_code
from tests.support import SMALL_NET, TINY, needs_numba, numbers, plan_runs, start, stop_and_resume, train

pytestmark = pytest.mark.usefixtures("exact")
SMALL = *TINY, SMALL_NET, "methods=[sgd]", "schedule=fixed", "solver.lr=1e-4"


def own(target, *keys):
    path = target if "." in target else f"tests.own_code.{target}"
    return [f"method.sgd.{key}" for key in (f"_target_={path}", *keys)]


def script(run, make, steps=12, each_step=lambda: None, **backward):
    """The weights, and the calls of the closure, in a plain training script."""
    images, net, calls = run.workload.images, run.workload.layout.module(run.seed), []
    optimizer = make(net)

    def closure():
        calls.append(1)
        optimizer.zero_grad()
        loss = F.cross_entropy(net(images.prepare(images.train.pixels[picks])), images.train.labels[picks])
        for tensor, gradient in zip(
            net.parameters(), torch.autograd.grad(loss, net.parameters(), **backward), strict=True
        ):
            tensor.grad = gradient
        return loss

    for picks in BatchOrder(len(images.train.labels), 10, run.seed, False).batches(0, steps):  # noqa: B007
        if isinstance(optimizer, own_code.Sam):
            closure()
        optimizer.step(closure)
        each_step()
    return run.workload.layout.row(net.state_dict()), len(calls)


def assert_follows(group, expected):
    moved = expected - group.runs[0].workload.layout.initial(0)
    assert (group.state[0, 0] - expected).norm() < 2e-3 * moved.norm()


@pytest.mark.parametrize("engine", ["torch", pytest.param("fourier", marks=needs_numba), "fused"])
def test_adamw_with_groups_a_schedule_and_predictions(engine, monkeypatch):
    if engine == "fused":
        pytest.importorskip("triton")
        monkeypatch.setattr("pcgd.planner.disagreement", lambda *_: None)  # slow in the interpreter, and tested apart
    keys = "lr=1e-3", "eps=1e-3", "weight_decay=0.5", "predict=true", "skip_last=0", "max_iter=4"
    groups = "groups=[{names:'ip*',rank:2,lr:3e-3},{rank:1,weight_decay:0}]"
    schedule = "schedule={policy:step,stepsize:2,gamma:0.5}"
    backend = f"engine={engine}", "precision=float32", *["device=auto"] * (engine == "fused")
    (run,) = plan_runs(*SMALL, *backend, *own("torch.optim.AdamW", *keys, groups, schedule))
    (group := start([run])).advance(4)
    schedulers = []

    def make(net):
        parts = [{"params": [net.conv1.weight]}, {"params": [net.ip1.weight], "lr": 3e-3}]
        parts.append({"params": [net.conv1.bias, net.ip1.bias], "weight_decay": 0})
        optimizer = PCGD(
            torch.optim.AdamW(parts, 1e-3, eps=1e-3, weight_decay=0.5),
            4,
            predict_every=3,
            snapshot_every=1,
            lookahead=[5, 10],
            skip_last=0,
        )
        schedulers.append(torch.optim.lr_scheduler.StepLR(optimizer, 2, 0.5))
        return optimizer

    (on_cpu,) = plan_runs(*SMALL)
    expected, _ = script(on_cpu, make, 4, lambda: schedulers[0].step())
    group.state = group.state.cpu()
    assert_follows(group, expected)
    assert group.evaluations(0) == 4


@pytest.mark.parametrize(
    ("target", "keys", "make", "passes"),
    [
        ("Sam", [], lambda net: own_code.Sam(net.parameters(), 1e-4), 24),
        (
            "torch.optim.LBFGS",
            ["arguments={max_iter:20}", "max_eval=2"],
            lambda net: torch.optim.LBFGS(net.parameters(), 1e-4, max_eval=2),
            None,
        ),
    ],
    ids=["sam", "lbfgs"],
)
def test_a_closure_gets_fresh_gradients_and_every_pass_is_counted(target, keys, make, passes):
    runs = plan_runs(*SMALL, "seeds=2", *own(target, *keys))
    (group := start(runs)).advance(12)
    expected, calls = script(runs[0], make)
    assert_follows(group, expected)
    assert group.evaluations(0) == calls == (passes or calls) > 12


@needs_numba
def test_an_optimizer_that_needs_autograd_gets_the_plain_engine():
    (run,) = plan_runs(*SMALL, "engine=auto", *own("Curved"))
    assert run.backend.engine == "torch"
    (group := start([run])).advance(12)
    assert_follows(group, script(run, lambda net: own_code.Curved(net.parameters(), 1e-4), create_graph=True)[0])
    assert group.evaluations(0) == 24
    with pytest.raises(UserError, match=r"Invalid engine.*differentiates"):
        plan_runs(*SMALL, "engine=fourier", *own("Curved"))


def test_eval_mode_weights_are_tested_and_testing_leaves_no_trace():
    runs = plan_runs(*SMALL, *own("Averaging"))
    tested, untested = start(runs), start(runs)
    path = [(tested.advance(1), tested.state[0, 0].clone())[1] for _ in range(4)]
    with tested.tested():
        torch.testing.assert_close(tested.state[0, 0], torch.stack(path).mean(0))
    tested.advance(4)
    untested.advance(8)
    assert torch.equal(tested.state, untested.state)


def test_a_jump_takes_the_optimizers_own_iterates_along():
    (plain,), (anchored,) = (
        plan_runs(*SMALL, *own(target, "predict=true")) for target in ("torch.optim.SGD", "Anchored")
    )
    expected, found = start([plain]), start([anchored])
    expected.advance(12)
    found.advance(12)
    assert_follows(found, expected.state[0, 0])


def test_an_optimizer_that_would_undo_a_jump_is_refused_only_there():
    plan_runs(*SMALL, *own("Hiding"))
    with pytest.raises(UserError, match=r"method\.sgd: cannot predict with .*undoes a jump"):
        plan_runs(*SMALL, *own("Hiding", "predict=true"))


@pytest.mark.parametrize(
    "keys",
    [["torch.optim.Adam", "predict=true"], ["Sam"], ["Noisy"], ["Averaging"], ["Curved"]],
    ids=lambda keys: keys[0],
)
def test_a_run_is_the_same_alone_in_a_group_and_resumed(tmp_path, console, keys):
    overrides = *SMALL, "seeds=2", "schedule=cosine", *own(*keys)
    (alone,) = train(plan_runs(*overrides, f"out={tmp_path / 'alone'}")[1:], console)
    _, resumed = stop_and_resume(plan_runs(*overrides, f"out={tmp_path}"), console, 8)
    assert numbers(resumed) == numbers(alone)


def test_state_that_cannot_be_saved_means_a_fresh_start_and_the_same_curves(tmp_path, console):
    (run,) = plan_runs(*SMALL, *own("Opaque"), f"out={tmp_path}")
    assert not run.traits.restorable
    (resumed,) = stop_and_resume([run], console, 8, resumes=False)
    assert numbers(resumed) == numbers(*train(plan_runs(*SMALL, *own("Opaque"), f"out={tmp_path / 'whole'}"), console))
    with pytest.raises(UserError, match="Invalid precision"):
        plan_runs(*SMALL, *own("Opaque"), "precision=float16")


def test_an_overflow_in_float16_is_redone_with_the_optimizers_state(tmp_path, console, monkeypatch):
    overrides = *SMALL, *own("torch.optim.Adam"), "engine=torch", f"out={tmp_path}"
    (wide,) = train(plan_runs(*overrides), console)
    monkeypatch.setattr("pcgd.engines.plain._FLOAT16_LOSS_SCALE", 1e30)
    (narrow,) = train(plan_runs(*overrides, "precision=float16"), console)
    assert narrow.redone_in_float32 == [[0, 4], [4, 8], [8, 12]]
    assert numbers(narrow)[1:] == numbers(wide)[1:]


def test_an_optimizer_that_raises_on_infinities_has_diverged(tmp_path):
    main(
        [
            *SMALL,
            *own("Fussy"),
            "method.sgd.lr=1e-4",
            "method.sgd.blow_up=true",
            "methods=[sgd,adam]",
            f"out={tmp_path}",
        ]
    )
    methods = json.loads((tmp_path / "provenance.json").read_text())["methods"]
    assert [methods[name]["runs"][0]["diverged_at"] is None for name in ("sgd", "adam")] == [False, True]


@pytest.mark.parametrize("rate", [10, 1e30])
def test_a_rate_that_diverges_is_the_runs_to_report(tmp_path, console, rate):
    (run,) = plan_runs(*SMALL, *own("torch.optim.LBFGS", f"lr={rate}", "predict=true"), f"out={tmp_path}")
    assert run.traits.restorable
    assert train([run], console)[0].diverged_at is not None or rate == 10


def test_editing_the_optimizer_trains_it_again_and_keeps_the_earlier_run(tmp_path, capsys):
    (tmp_path / "method").mkdir()
    (tmp_path / "method/mine.yaml").write_text("_target_: edited_optimizer.make")

    def final_loss(momentum):
        code = f"import torch\ndef make(params, lr): return torch.optim.SGD(params, lr, {momentum})"
        (tmp_path / "edited_optimizer.py").write_text(code)
        main(["--config-dir", str(tmp_path), *SMALL, "methods=[mine]", f"out={tmp_path / 'out'}"])
        return pd.read_csv(tmp_path / "out/curves.csv")["train_loss"].iloc[-1], capsys.readouterr().out

    (first, _), (second, told), (third, told_again) = map(final_loss, (0.1, 0.9, 0.1))
    assert first == third != second
    assert "1 to train" in told
    assert "0 to train" in told_again


def test_caffes_momentum_and_decay_do_not_touch_an_optimizers_run():
    (usual,), (other,) = (plan_runs(*SMALL, "methods=[adam]", *more) for more in ([], ["solver.momentum=0.5"]))
    assert usual.identity == other.identity


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (["torch.optim.Adamm"], "did you mean Adam"),
        (["torch.optim.Adam", "beta=0.9"], r"Unknown key method\.sgd\.beta \(did you mean betas"),
        (["torch.optim.Adam", "eps=-1"], "Invalid epsilon"),
        (["torch.optim.Adam", "groups=[{names:fc.*,lr:1}]"], r"groups\.0\.names matches no parameter, such as conv1"),
        (["torch.optim.Adam", "groups=[{lr:1}]"], "by names or rank"),
        (["torch.optim.Adam", "schedule=cosin"], "did you mean cosine"),
        (["torch.optim.Adam", "groups=[{rank:1,weight_decy:0}]"], "did you mean weight_decay"),
        (["torch.optim.LBFGS", "max_iter=3"], r"method\.sgd\.arguments\.max_iter"),
        (["torch.optim.SparseAdam"], "does not support dense gradients"),
        (["builtins.dict", "lr=null"], r"method\.sgd: cannot"),
    ],
)
def test_mistakes_are_named_before_training(keys, message):
    with pytest.raises(UserError, match=message):
        plan_runs(*SMALL, *own(*keys))
