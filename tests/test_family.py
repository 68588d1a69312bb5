"""The paper's variants and rivals in the library, each against an answer that is known beforehand."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from pcgd.optim import PCGD, RNA, Averaged, Judge, Lookahead
from tests.optimizer_support import descend, idle, parameter, same, walk


def jumps(path, total_steps=None, **keywords):
    """How far each step's prediction moved the weights off `path`."""
    path = np.array(path, float).reshape(len(path), -1)
    weights = parameter(*path[0])
    optimizer = PCGD(idle(weights), total_steps, **{"snapshot_every": 1, "skip_last": 0} | keywords)
    return np.array(list(walk(optimizer, weights, path))) - path


@given(st.integers(0, 6), st.integers(1, 5), st.sampled_from(["none", "net", "weight"]), st.integers(0, 99))
def test_a_polynomial_of_any_degree_is_continued_exactly(degree, spare, adapt, seed):
    count, curve = degree + spare, np.polynomial.Polynomial(np.random.default_rng(seed).normal(size=degree + 1))
    keywords = {"predict_every": count, "degree": degree, "lookahead": 2.5, "adapt": adapt if degree else "none"}
    found = jumps(curve(np.arange(1, count + 1) / count), **keywords)
    assert found[-1, 0] == pytest.approx(curve(1 + 2.5 / count) - curve(1), abs=1e-6)


@given(st.integers(3, 12), st.floats(0.4, 0.98), st.floats(0, 20))
def test_a_decaying_exponential_is_continued_exactly(count, rate, lookahead):
    def curve(x):
        return np.array([3, -1, 0]) + np.array([2, -5, 0.1]) * rate**x

    found = jumps([curve(x + 1) for x in range(count)], predict_every=count, fit="exponential", lookahead=lookahead)
    np.testing.assert_allclose(found[-1], curve(count + lookahead) - curve(count), atol=1e-8)


def test_a_path_that_speeds_up_is_not_continued_exponentially():
    *_, (found,) = jumps(2.0 ** np.arange(6), predict_every=6, fit="exponential", lookahead=50)
    assert 0 < found < 50 * 16  # its last step's length


@pytest.mark.parametrize("keywords", [{"fit": "exponential"}, {"fit": "rna"}, {"adapt": "net"}, {"adapt": "weight"}])
def test_weights_that_stand_still_stay(keywords):
    np.testing.assert_allclose(jumps([[0, 2.5]] * 18, predict_every=6, **keywords), 0, atol=1e-12)


STRAIGHT, ZIGZAG = np.arange(24.0), np.tile([0, 1, 2, 3, 3, 2, 1, 0], 3)
ADAPTING = {"predict_every": 4, "lookahead": 2, "adapt_rate": 0.5, "adapt_limit": 4}


def expected_jumps(sign):
    """The reach, 3.5 from the snapshots' middle, changes by e^0.5 a period, at most fourfold. The last is at 1.5."""
    return (3.5 * np.clip(np.exp(sign * 0.5 * np.arange(6)), 1 / 4, 4) - 1.5) * sign ** np.arange(6)


@pytest.mark.parametrize(("path", "sign"), [(STRAIGHT, 1), (ZIGZAG, -1)], ids=["straight", "zigzag"])
def test_the_length_grows_while_a_trend_goes_on_and_shrinks_when_it_turns(path, sign):
    np.testing.assert_allclose(jumps(path, adapt="net", **ADAPTING)[3::4, 0], expected_jumps(sign))


def test_each_weight_gets_its_own_length():
    path = np.stack([STRAIGHT, ZIGZAG], 1)
    np.testing.assert_allclose(jumps(path, adapt="weight", **ADAPTING)[3::4].T, [expected_jumps(1), expected_jumps(-1)])
    np.testing.assert_allclose(abs(jumps(path, adapt="net", **ADAPTING)[3::4]), 2)  # their cosine is 0


@pytest.mark.parametrize(
    ("stretch", "total_steps", "spacings"),
    [(4, 60, [2, 3, 4, 5, 6]), (0.25, 30, [2, 2, 1, 1, 1, 1, 1, 1]), (4, None, [2] * 10)],
)
def test_the_period_changes_during_training(stretch, total_steps, spacings):
    """A period that starts at t has its snapshots round(2 * (1 + (stretch - 1) * t / total_steps)) apart."""
    found = jumps(
        range(total_steps or 60), total_steps, predict_every=6, snapshot_every=2, stretch=stretch, lookahead=1
    )
    expected = np.zeros_like(found)
    expected[3 * np.cumsum(spacings) - 1, 0] = spacings
    np.testing.assert_allclose(found, expected, atol=1e-9)


@given(st.integers(2, 8), st.sampled_from([1e-5, 0.1]), st.integers(0, 99))
def test_rna_equals_its_formula(count, ridge, seed):
    path = np.random.default_rng(seed).normal(size=(count, 9)).cumsum(0)
    products = np.diff(path, axis=0) @ np.diff(path, axis=0).T
    mix = np.linalg.solve(products / np.linalg.norm(products, 2) + ridge * np.eye(count - 1), np.ones(count - 1))
    found = jumps(path, predict_every=count, fit="rna", ridge=ridge)
    np.testing.assert_allclose(found[-1] + path[-1], mix / mix.sum() @ path[1:], atol=1e-8)


def test_rna_finds_the_bottom_of_a_quadratic_in_one_period():
    first, second = parameter(5), parameter(-3)
    inner = torch.optim.SGD([{"params": [first], "lr": 0.1}, {"params": [second], "lr": 0.3}])
    found = descend(RNA(inner, predict_every=4, snapshot_every=1, ridge=1e-12), 4)
    assert torch.cat(found).tolist() == pytest.approx([1, 1], abs=1e-4)


class Point(nn.Module):
    def __init__(self):
        super().__init__()
        self.weights = nn.Parameter(torch.zeros(1))
        self.register_buffer("calls", torch.zeros(()))
        self.draws = []

    def forward(self, target):
        self.calls += 1
        self.draws.append(torch.rand(()).item())
        return (self.weights - target).square()


def guarded(model, batches, loss=nn.Module.__call__):
    keywords = {"predict_every": 3, "snapshot_every": 1, "lookahead": 3, "guard": 2}
    return PCGD(idle(model.weights), judge=Judge(model, batches, loss), **keywords)


@pytest.mark.parametrize("best", [3, 2, 4, 6, 10], ids=["stay", "average", "half", "whole", "double"])
def test_a_guard_takes_the_best_candidate_and_leaves_no_other_trace(best):
    model, before = Point(), torch.get_rng_state()
    optimizer = guarded(model, [best - 9, best + 9.2, 1000])  # only the first two count
    *_, found = walk(optimizer, model.weights, [1, 2, 3])
    assert found.item() == pytest.approx(best)
    assert optimizer.extra_passes == len(model.draws) == 10
    assert model.draws == model.draws[:2] * 5
    assert model.calls == 0
    assert torch.equal(torch.get_rng_state(), before)


def test_a_guard_never_takes_a_loss_that_is_not_finite():
    model = Point()
    optimizer = guarded(model, [4], lambda model, target: (target + 0.5 - model.weights).sqrt())
    assert list(walk(optimizer, model.weights, [1, 2, 3]))[-1].item() == pytest.approx(4)


def test_a_guard_that_fails_leaves_the_weights_where_they_were():
    def loss(model, target):
        return model(target) + 1 / (model.weights.item() < 5)

    optimizer = guarded(model := Point(), [0], loss)
    with pytest.raises(ZeroDivisionError):
        list(walk(optimizer, model.weights, [1, 2, 3]))
    assert model.weights.item() == 3


def test_lookahead_goes_part_of_the_way():
    (found,) = descend(Lookahead(torch.optim.SGD([parameter(2)], 0.1), sync_every=5, sync_share=0.25), 15)
    assert found.item() - 1 == pytest.approx((0.75 + 0.25 * 0.9**5) ** 3)


@pytest.mark.parametrize(
    ("keywords", "expected"),
    [
        ({"average_share": 1, "average_steps": 999}, 101),  # the mean of 2, 4 ... 200
        ({"average_steps": 10}, 200 - 8),  # a share a of every second step lags by 2 (1 - a) / a
        ({"average_steps": 10, "average_lead": 1}, 200),
    ],
)
def test_an_average_of_a_straight_path(keywords, expected):
    optimizer = Averaged(idle(weights := parameter(0)), average_every=2, **keywords)
    list(walk(optimizer, weights, range(1, 201)))
    for _ in range(2):
        optimizer.eval()
        assert weights.item() == pytest.approx(expected)
    with pytest.raises(RuntimeError, match=r"train\(\) before step"):
        optimizer.step()
    optimizer.train()
    assert weights.item() == 200


def test_averaging_and_testing_do_not_change_the_training():
    plain, averaged = (torch.optim.Adam([parameter(3, -2, dtype=torch.bfloat16)], 0.1) for _ in range(2))
    averaged = Averaged(averaged, average_every=2, average_share=1)
    for _ in range(9):
        averaged.eval()
        averaged.train()
        assert same(descend(averaged, 1), descend(plain, 1))


@pytest.mark.parametrize(("keywords", "factor"), [({}, 0.467), ({"lookahead": [5, 10]}, 2.33)], ids=["ours", "paper"])
def test_the_default_jump_lessens_noise_where_the_papers_adds_to_it(keywords, factor):
    """Of independent noise in the snapshots a jump keeps 1 / n + (l - (n + 1) / 2)^2 / 82.5, where n = 10."""
    shares = jumps(np.tile(np.eye(10), (20, 1)), 200, predict_every=10, **keywords)[189] + np.eye(10)[-1]
    assert np.square(shares).sum() == pytest.approx(factor, abs=0.01)
