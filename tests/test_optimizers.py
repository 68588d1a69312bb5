import copy
import io
import pickle

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pcgd.optim import PCGD, CaffeSGD
from pcgd.optim.forecast import Forecast


def descend(optimizer, weights, steps):
    for _ in range(steps):
        optimizer.zero_grad()
        (weights.float().square().sum() / 2).backward()
        optimizer.step()


def walk(optimizer, weights, path):
    """Put the weights through `path`, one point a step, whatever the last step did. Yields them after each step."""
    for point in path:
        weights.data.copy_(torch.as_tensor(point))
        optimizer.step()
        yield weights.detach().clone()


def still(*weights, **keywords):
    return PCGD(torch.optim.SGD(weights, lr=0), **keywords)


@pytest.mark.parametrize(
    ("nesterov", "expected"),
    [
        # The gradient is 2 and the decay 0.5; the rate is 0.1, then 0.01.
        # h = 0.1 * 2.5 = 0.25, then 0.9 * 0.25 + 0.01 * (2 + 0.5 * 0.75) = 0.24875
        (False, [0.75, 0.50125]),
        # w = 1 - 1.9 * 0.25; h = 0.225 + 0.01 * 2.2625 = 0.247625; w -= 1.9 * 0.247625 - 0.9 * 0.25
        (True, [0.525, 0.2795125]),
    ],
)
def test_hand_worked_caffe_steps_across_a_rate_drop(nesterov, expected):
    weights = torch.ones(1, dtype=torch.float64, requires_grad=True)
    optimizer = CaffeSGD([weights], 0.1, momentum=0.9, weight_decay=0.5, nesterov=nesterov)
    weights.grad = torch.full_like(weights, 2)
    found = []
    for lr in 0.1, 0.01:
        optimizer.param_groups[0]["lr"] = lr
        optimizer.step()
        found.append(weights.item())
    assert found == pytest.approx(expected, abs=1e-12)


def equation_2(snapshots, degree, length):
    """The paper's incremental least squares over stored snapshots, evaluated at `length`."""
    jacobian = np.vander(np.arange(1.0, len(snapshots) + 1), degree + 1, increasing=True)
    fit = np.linalg.solve(jacobian[: degree + 1], snapshots[: degree + 1])
    for i in range(degree + 1, len(snapshots)):
        y = np.linalg.solve(jacobian[: i + 1].T @ jacobian[: i + 1], jacobian[i])
        fit += np.outer(y, snapshots[i] - jacobian[i] @ fit)
    return length ** np.arange(degree + 1) @ fit


@given(st.integers(0, 3), st.integers(1, 7), st.integers(1, 4), st.floats(0.5, 6), st.integers(0, 99))
def test_a_prediction_equals_equation_2(degree, spare, every, growth, seed):
    count = degree + spare
    period, weights = count * every, torch.zeros(5, dtype=torch.float64, requires_grad=True)
    path = np.random.default_rng(seed).normal(size=(4 * period, 5))
    keywords = {"predict_every": period, "snapshot_every": every, "degree": degree, "growth": growth, "skip_last": 1}
    found = list(walk(still(weights, total_steps=len(path), **keywords), weights, path))

    expected = path.copy()
    for end in period, 2 * period, 3 * period:  # the fourth is skipped
        length = count + 5 + 5 * (end / len(path)) ** growth
        expected[end - 1] = equation_2(path[end - period : end][every - 1 :: every], degree, length)
    np.testing.assert_allclose(np.array(found), expected, rtol=1e-6, atol=1e-6)


def test_without_total_steps_a_line_is_extended_by_the_first_lookahead():
    weights = torch.zeros(1, dtype=torch.float64, requires_grad=True)
    found = list(walk(still(weights), weights, range(1, 451)))
    assert [found[step - 1].item() for step in (149, 150, 450)] == pytest.approx([149, 150 + 75, 450 + 75])


@pytest.mark.parametrize(("steps", "expected"), [(9000, 58), (195_000, 1298), (9750, 63), (449, 0), (10, 0)])
def test_the_number_of_predictions(steps, expected):
    assert Forecast().predictions(steps) == expected


def test_one_float32_buffer_serves_16_bit_weights():
    weights = torch.zeros(3, dtype=torch.bfloat16, requires_grad=True)
    optimizer = still(weights, degree=2)
    *_, last = walk(optimizer, weights, [100.0] * 150)
    assert [(total.shape, total.dtype) for total in optimizer.sums.values()] == [((3,), torch.float32)]
    assert last.tolist() == [100] * 3


def through_a_state_dict(optimizer):
    file = io.BytesIO()
    torch.save(optimizer.state_dict(), file)
    weights = optimizer.param_groups[0]["params"][0].detach().clone().requires_grad_()
    fresh = PCGD(torch.optim.Adam([weights], 7), 40, predict_every=6, snapshot_every=2)
    fresh.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    return fresh


@pytest.mark.parametrize("clone", [through_a_state_dict, copy.deepcopy, lambda o: pickle.loads(pickle.dumps(o))])
def test_a_copy_made_within_a_period_carries_on_alike(clone):
    weights = torch.tensor([1.0, -2.0], requires_grad=True)
    optimizer = PCGD(torch.optim.Adam([weights], 0.01), 40, predict_every=6, snapshot_every=2)
    descend(optimizer, weights, 9)
    twin = clone(optimizer)
    (twin_weights,) = twin.param_groups[0]["params"]
    descend(optimizer, weights, 9)
    descend(twin, twin_weights, 9)
    assert twin_weights is not weights
    assert torch.equal(twin_weights, weights)


def test_schedulers_hooks_and_closures_reach_the_inner_optimizer():
    weights = torch.ones(1, requires_grad=True)
    inner = CaffeSGD([weights], 0.5)
    optimizer, calls = PCGD(inner), []
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.1)
    optimizer.register_step_post_hook(lambda *_: calls.append("hook"))
    optimizer.load_state_dict(optimizer.state_dict())

    def closure():
        (loss := weights.sum()).backward()
        return loss

    assert optimizer.step(closure).item() == 1
    scheduler.step()
    assert (weights.item(), inner.param_groups[0]["lr"], calls) == (0.5, 0.05, ["hook"])


def test_frozen_weights_and_those_added_within_a_period_do_not_jump():
    early, late = (torch.ones(1, requires_grad=True) for _ in range(2))
    frozen = torch.full((1,), 0.1)
    optimizer = still(early, frozen, predict_every=4, snapshot_every=1, lookahead=2)
    list(walk(optimizer, early, [1, 2]))
    optimizer.add_param_group({"params": [late]})
    assert list(walk(optimizer, late, [3, 4, 5, 6, 7, 8]))[1::4] == pytest.approx([4, 10])
    assert torch.equal(frozen, torch.full((1,), 0.1))


@pytest.mark.parametrize(
    "keywords",
    [{"predict_every": 100}, {"snapshot_every": 0}, {"degree": 10}, {"lookahead": -1}, {"total_steps": 0}],
    ids=str,
)
def test_impossible_settings_are_named(keywords):
    with pytest.raises(ValueError, match=f"Invalid {next(iter(keywords))}"):
        still(torch.ones(1, requires_grad=True), **keywords)
