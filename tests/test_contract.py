"""What a training script may expect of every optimizer that `pcgd.optim` exports."""

import copy
import io
import pickle
import subprocess
import sys

import pytest
import torch
from torch import nn
from torch.optim import Optimizer

from pcgd import optim
from tests.optimizer_support import bowl, descend, same
from tests.support import ROOT


def adam(params):
    return torch.optim.Adam(params, 0.02)


def pcgd(**keywords):
    return lambda params: optim.PCGD(adam(params), 40, predict_every=6, snapshot_every=2, **keywords)


MAKERS = {
    "Averaged": lambda params: optim.Averaged(adam(params), average_every=2, average_share=1, average_lead=1),
    "AdaSpectral": lambda params: optim.AdaSpectral(params, 0.02, sharp="newton_schulz"),
    "CaffeSGD": lambda params: optim.CaffeSGD(params, 0.02, momentum=0.8),
    "DelayedNAG": lambda params: optim.DelayedNAG(params, 0.05, delay=2),
    "FullAdaGrad": lambda params: optim.FullAdaGrad(params, 0.2),
    "Lookahead": lambda params: optim.Lookahead(adam(params), sync_every=4),
    "Muon": lambda params: optim.Muon(params, 0.05),
    "PCGD": pcgd(),
    "PCGD-adaptive": pcgd(adapt="net"),
    "PCGD-per-weight": pcgd(adapt="weight", fit="exponential"),
    "PCGD-nested": lambda params: optim.PCGD(MAKERS["Lookahead"](params), predict_every=6, snapshot_every=2),
    "RMSspectral": lambda params: optim.RMSspectral(params, 0.02, sharp="randomized", sharp_rank=2),
    "SSD": lambda params: optim.SSD(params, 0.02),
    "RNA": lambda params: optim.RNA(adam(params), predict_every=6, snapshot_every=2, ridge=0.1),
}


@pytest.fixture(params=MAKERS)
def make(request):
    return MAKERS[request.param]


def parameters(dtype=torch.float32):
    generator = torch.Generator().manual_seed(0)
    return [
        nn.Parameter(torch.randn(shape, generator=generator).to(dtype)) for shape in [(3, 2, 2, 2), (4, 3), (3,), ()]
    ]


def evaluated(optimizer):
    getattr(optimizer, "eval", lambda: None)()
    return descend(optimizer, 0)


def test_every_exported_optimizer_is_covered():
    exported = {name for name in optim.__all__ if issubclass(getattr(optim, name), Optimizer)}
    assert exported == {type(make(parameters())).__name__ for make in MAKERS.values()}
    assert set(optim.__all__) - exported == {"Judge"}


def test_the_library_imports_nothing_but_torch():
    code = (
        "import sys, torch; before = set(sys.modules)\n"
        "from pcgd import optim; [getattr(optim, name).__name__ for name in optim.__all__]\n"
        "print(*{name.partition('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names - {'torch'})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split() == ["pcgd"]


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16, torch.float16], ids=str)
def test_it_descends_and_keeps_the_weights_type(make, dtype):
    found = descend(make(start := parameters(dtype)), 30)
    assert {weights.dtype for weights in start} == {dtype}
    assert bowl(found) < 0.8 * bowl(parameters(dtype))


def test_a_closure_is_called_once_a_step_with_gradients_on(make):
    optimizer, losses = make(weights := parameters()), []

    def closure():
        optimizer.zero_grad()
        losses.append(bowl(weights))
        losses[-1].backward()
        return losses[-1]

    assert all(optimizer.step(closure) is losses[step] for step in range(13))
    assert same(weights, descend(make(parameters()), 13))


def test_clipped_and_accumulated_gradients_are_taken_as_they_stand(make):
    accumulating, plain = make(first := parameters()), make(second := parameters())
    for _ in range(13):
        for optimizer, weights, pieces in (accumulating, first, 2), (plain, second, 1):
            optimizer.zero_grad(set_to_none=pieces == 1)
            for _ in range(pieces):
                (bowl(weights) / pieces).backward()
            nn.utils.clip_grad_norm_(weights, 1)
            given = [own.grad.clone() for own in weights]
            optimizer.step()
            assert same(given, [own.grad for own in weights])
    assert same(first, second)


def test_a_scheduler_still_steers_it_after_a_load(make):
    scheduled, by_hand = make(parameters()), make(parameters())
    scheduler = torch.optim.lr_scheduler.StepLR(scheduled, 3, 0.5)
    for step in range(1, 14):
        if step == 5:
            scheduled.load_state_dict(scheduled.state_dict())
        found, expected = descend(scheduled, 1), descend(by_hand, 1)
        scheduler.step()
        by_hand.param_groups[0]["lr"] *= 1 if step % 3 else 0.5
    assert same(found, expected)
    assert not same(found, descend(make(parameters()), 13))


def test_each_hook_is_called_once(make):
    optimizer, calls = make(parameters()), []
    hooks = [f"{what}_{when}" for what in ("step", "state_dict", "load_state_dict") for when in ("pre", "post")]
    for hook in hooks:
        getattr(optimizer, f"register_{hook}_hook")(lambda own, *_, hook=hook: calls.append((hook, own)))
    descend(optimizer, 1)
    optimizer.load_state_dict(optimizer.state_dict())
    assert calls == [(hook, optimizer) for hook in hooks]


def test_a_step_that_a_grad_scaler_skips_does_not_count(make):
    optimizer, scaler = make(weights := parameters()), torch.amp.GradScaler("cpu", init_scale=4)
    for step in range(15):
        optimizer.zero_grad()
        scaler.scale(bowl(weights) * (torch.inf if step in (0, 6) else 1)).backward()
        scaler.step(optimizer)
        scaler.update()
    descend(unscaled := make(parameters()), 13)
    assert same(evaluated(optimizer), evaluated(unscaled))


def test_an_added_group_trains_and_is_saved(make):
    early, late = parameters(), parameters()
    descend(optimizer := make(early), 3)
    optimizer.add_param_group({"params": late})
    descend(optimizer, 6)
    fresh = make([nn.Parameter(weights.detach().clone()) for weights in early])
    fresh.add_param_group({"params": [nn.Parameter(weights.detach().clone()) for weights in late]})
    fresh.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    assert same(descend(fresh, 21), descend(optimizer, 21))
    assert bowl(late) < 0.8 * bowl(parameters())


def test_frozen_and_unused_weights_stay(make):
    *trained, frozen, unused = parameters()
    optimizer = make([*trained, frozen.requires_grad_(False), unused])
    for _ in range(13):
        optimizer.zero_grad()
        bowl([*trained, frozen]).backward()
        optimizer.step()
    assert torch.equal(frozen, parameters()[-2])
    torch.testing.assert_close(unused, parameters()[-1])


def through_a_file(optimizer, make):
    torch.save(optimizer.state_dict(), file := io.BytesIO())
    fresh = make([nn.Parameter(weights) for weights in descend(optimizer, 0)])
    fresh.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    return fresh


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize(
    "clone",
    [through_a_file, lambda own, _: copy.deepcopy(own), lambda own, _: pickle.loads(pickle.dumps(own))],
    ids=["state_dict", "deepcopy", "pickle"],
)
def test_a_copy_made_at_any_step_carries_on_alike(make, clone, dtype):
    unbroken, broken = make(parameters(dtype)), make(parameters(dtype))
    torch.optim.lr_scheduler.StepLR(broken, 1)  # it patches `step`
    for _ in range(19):
        original, broken = broken, clone(broken, make)
        descend(original, 1)  # which must share nothing with its copy
        assert same(descend(broken, 1), descend(unbroken, 1))
    assert same(evaluated(broken), evaluated(unbroken))
