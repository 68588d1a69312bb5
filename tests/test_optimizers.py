import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pcgd.optim import PCGD, CaffeSGD
from pcgd.optim.forecast import Forecast
from tests.optimizer_support import idle, walk


def still(*weights, **keywords):
    return PCGD(idle(*weights), **{"lookahead": [5, 10]} | keywords)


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


@pytest.mark.parametrize(
    "keywords",
    [
        {"predict_every": 100},
        {"snapshot_every": 0},
        {"snapshot_every": 1.5},
        {"degree": 10},
        {"lookahead": -10},
        {"lookahead": [1, 2, 3]},
        {"total_steps": 0},
        {"total_steps": float("inf")},
        {"fit": "cubic"},
        {"fit": "exponential", "snapshot_every": 75},
        {"adapt": "net", "fit": "rna"},
        {"stretch": 0},
        {"guard": 1},
    ],
    ids=str,
)
def test_impossible_settings_are_named(keywords):
    with pytest.raises(ValueError, match=f"Invalid {next(iter(keywords))}"):
        still(torch.ones(1, requires_grad=True), **keywords)
