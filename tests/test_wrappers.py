"""What only the optimizers that wrap another can get wrong. `test_contract.py` has the rest."""

import copy
import pickle

import numpy as np
import pytest
import torch
from torch import nn

from pcgd.optim import PCGD, RNA, Averaged, Judge, Lookahead
from tests import own_code
from tests.optimizer_support import descend, idle, parameter, same, walk
from tests.support import ROOT

SHORT = {"predict_every": 6, "snapshot_every": 2}
WRAPPERS = [
    lambda inner: PCGD(inner, **SHORT),
    lambda inner: RNA(inner, **SHORT),
    lambda inner: Lookahead(inner, sync_every=3),
    lambda inner: Averaged(inner, average_every=2),
]
each_wrapper = pytest.mark.parametrize("wrap", WRAPPERS, ids=["PCGD", "RNA", "Lookahead", "Averaged"])


def buffers(optimizer):
    return [buffer for own in optimizer.state_dict()["state"].values() for buffer in own.values()]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("keywords", [{}, {"degree": 3, "stretch": 2}], ids=str)
def test_it_keeps_one_float32_copy_also_after_a_load(dtype, keywords):
    optimizer = PCGD(idle(weights := parameter(0, 0, 0, dtype=dtype)), 1000, **keywords)
    list(walk(optimizer, weights, [100.0] * 80))
    optimizer.load_state_dict(optimizer.state_dict())
    assert [(own.shape, own.dtype) for own in buffers(optimizer)] == [((3,), torch.float32)]
    assert list(walk(optimizer, weights, [100.0] * 70))[-1].tolist() == pytest.approx([100] * 3, rel=1e-5)


def test_only_snapshots_touch_the_weights():
    """So the cost is under one pass in 15 steps. At the default length the fourth snapshot has no share."""
    optimizer = PCGD(idle(parameter(1)))
    optimizer.step()
    versions = [(optimizer.step(), buffers(optimizer)[0]._version)[1] for _ in range(149)]
    assert [step + 3 for step in np.flatnonzero(np.diff(versions))] == [15, 30, 45, *range(75, 151, 15)]


@each_wrapper
def test_sparse_gradients_give_what_dense_ones_do(wrap):
    def trained(sparse):
        table = nn.Embedding.from_pretrained(torch.arange(8.0).view(4, 2), freeze=False, sparse=sparse)
        optimizer = wrap(torch.optim.SGD(table.parameters(), 0.1))
        for step in range(13):
            optimizer.zero_grad()
            table(torch.tensor([step % 3])).square().sum().backward()
            optimizer.step()
        return table.weight

    torch.testing.assert_close(found := trained(sparse=True), trained(sparse=False))
    assert found[3].tolist() == pytest.approx([6, 7])


def test_a_sparse_parameter_is_left_to_the_inner_optimizer():
    sparse, dense = nn.Parameter(torch.eye(2).to_sparse()), parameter(0)
    *_, last = walk(PCGD(idle(sparse, dense), lookahead=1, **SHORT), dense, range(1, 7))
    assert (last.item(), sparse.to_dense().tolist()) == (pytest.approx(8), [[1, 0], [0, 1]])


def test_complex_weights_are_predicted():
    weights = parameter(0, dtype=torch.complex64)
    *_, last = walk(PCGD(idle(weights), lookahead=1, **SHORT), weights, [step * (1 + 2j) for step in range(1, 7)])
    assert last.item() == pytest.approx(8 + 16j)


def test_a_fused_optimizer_under_a_grad_scaler_skips_whole_steps():
    weights, scaler = parameter(3, dtype=torch.float32), torch.amp.GradScaler("cpu")
    optimizer = PCGD(torch.optim.AdamW([weights], fused=True), **SHORT)
    for factor in 1, torch.inf, 1:
        optimizer.zero_grad()
        scaler.scale(factor * weights.sum()).backward()
        scaler.step(optimizer)
        scaler.update()
    assert optimizer.steps == optimizer.state[weights]["step"] == 2


def test_lbfgs_gets_the_closure():
    weights = parameter(3, -2)
    optimizer = PCGD(torch.optim.LBFGS([weights]), **SHORT)

    def closure():
        optimizer.zero_grad()
        (loss := (weights - 1).square().sum()).backward()
        return loss

    assert [optimizer.step(closure).item() for _ in range(7)] == pytest.approx([13, *[0] * 6])


def test_weights_that_join_late_count_as_having_stood_still():
    early, late = parameter(0), parameter(3)
    optimizer = PCGD(idle(early), predict_every=4, snapshot_every=1, lookahead=2)
    list(walk(optimizer, early, [1, 2]))
    optimizer.add_param_group({"params": [late]})
    line = np.polyfit([1, 2, 3, 4], [3, 3, 3, 4], 1)
    assert list(walk(optimizer, late, range(3, 9)))[1::4] == pytest.approx([np.polyval(line, 6), 10])


def test_weights_frozen_within_a_period_do_not_jump():
    optimizer = PCGD(idle(weights := parameter(0)), **SHORT)
    list(walk(optimizer, weights, range(1, 6)))
    weights.requires_grad_(False)
    optimizer.step()
    assert weights.item() == 5


@each_wrapper
def test_freezing_the_net_to_test_or_save_it_loses_nothing(wrap):
    undisturbed, disturbed = (wrap(torch.optim.Adam([parameter(3, -2)], 0.1)) for _ in range(2))
    descend(disturbed, 5)
    (weights,) = disturbed.param_groups[0]["params"]
    weights.requires_grad_(False)
    disturbed.eval()
    disturbed.load_state_dict(disturbed.state_dict())
    disturbed.train()
    weights.requires_grad_()
    assert same(descend(disturbed, 8), descend(undisturbed, 13))
    assert same(buffers(disturbed), buffers(undisturbed))


@pytest.mark.parametrize("saved_at", [9, 22])  # the second is in a period that the first run skips
@pytest.mark.parametrize("total_steps", [None, 20, 300])
def test_a_run_that_is_resumed_for_another_length_keeps_its_weights(saved_at, total_steps):
    first = PCGD(idle(weights := parameter(7)), 24, lookahead=[5, 10], **SHORT)
    list(walk(first, weights, [7] * saved_at))
    second = PCGD(idle(weights), total_steps, lookahead=[5, 10], **SHORT)
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    first.total_steps = total_steps
    for optimizer in first, second:
        assert list(walk(optimizer, weights, [7] * 9)) == pytest.approx([7] * 9)
        assert optimizer.total_steps == total_steps


def test_a_state_dict_brings_its_keywords_as_in_torch():
    first = PCGD(torch.optim.Adam([parameter(3)], 0.1), lookahead=np.float32(4), degree=np.int64(2), **SHORT)
    (weights,) = descend(first, 9)
    second = PCGD(torch.optim.Adam([weights.requires_grad_()]))
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    torch.testing.assert_close(descend(second, 9), descend(first, 9))


@pytest.mark.parametrize("kind", ["state_dict", "pickle"])
def test_what_release_0_2_saved_carries_on_as_it_did(kind):
    saved = torch.load(ROOT / "tests/stored/optimizer1/saved.pt")  # after 9 steps, each with the weights as gradient
    optimizer = pickle.loads(saved["pickle"])
    if kind == "state_dict":
        optimizer = PCGD(torch.optim.SGD([saved["weights"].requires_grad_()]), 40, **SHORT)
        optimizer.load_state_dict(saved["state_dict"])
    (weights,) = optimizer.param_groups[0]["params"]
    for _ in range(21):
        weights.grad = weights.detach().clone()
        optimizer.step()
        optimizer.load_state_dict(optimizer.state_dict())
    torch.testing.assert_close(weights, saved["after_30_steps"])


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: torch.optim.Adam([parameter(1)]), r"optimizer\.inner\.load_state_dict"),
        (lambda: Lookahead(torch.optim.Adam([parameter(1)])), "not the keywords of PCGD"),
        (lambda: PCGD(torch.optim.Adam([parameter(1, 2)])), "not the shape of parameter 0"),
        (lambda: PCGD(torch.optim.Adam([parameter(1)]), guard=1, judge=Judge(nn.Identity(), [], sum)), "give a judge"),
    ],
)
def test_a_state_dict_that_does_not_fit_is_refused_and_changes_nothing(other, message):
    descend(stranger := other(), 1)
    refusing, expected = (PCGD(torch.optim.Adam([parameter(3)], 0.1), **SHORT) for _ in range(2))
    descend(refusing, 3)
    with pytest.raises(ValueError, match=message):
        refusing.load_state_dict(stranger.state_dict())
    assert same(descend(refusing, 4), descend(expected, 7))


@pytest.mark.parametrize("wrap", WRAPPERS[:3], ids=["PCGD", "RNA", "Lookahead"])
def test_a_jump_takes_along_the_copy_that_an_optimizer_steps_from(wrap):
    before = torch.get_rng_state()
    plain, anchored = (wrap(inner([parameter(3, -2)], 0.1)) for inner in (torch.optim.SGD, own_code.Anchored))
    assert torch.equal(torch.get_rng_state(), before)
    torch.testing.assert_close(descend(anchored, 13), descend(plain, 13))


def test_a_jump_takes_lookaheads_slow_weights_along():
    weights = parameter(0)
    optimizer = PCGD(Lookahead(idle(weights), sync_every=7), lookahead=1, **SHORT)
    list(walk(optimizer, weights, range(1, 7)))
    optimizer.step()
    assert weights.item() == pytest.approx((3 + 8) / 2)  # they began at 1, and the jump was from 6 to 8


def test_an_optimizer_that_undoes_jumps_is_named():
    with pytest.warns(UserWarning, match="Hiding undoes a jump"):
        PCGD(own_code.Hiding([parameter(3, -2)], 0.1))


def test_a_cuda_graph_cannot_freeze_its_count(monkeypatch):
    optimizer = PCGD(idle(parameter(1)))
    for name in "is_initialized", "is_current_stream_capturing":
        monkeypatch.setattr(torch.cuda, name, lambda: True)
    with pytest.raises(RuntimeError, match="step outside it"):
        optimizer.step()
