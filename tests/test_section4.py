"""NAG as a case of PCGD, scheme (3), and the bounds of the paper's section 4."""

import math
import shutil

import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pcgd.optim import PCGD
from pcgd.optim.delayed_nag import DelayedNAG
from pcgd.studies import bounds, convex
from pcgd.studies.cli import main
from tests.support import ROOT, TINY, plan_runs, train

RATE = 0.2


def bowl(theta):
    """Convex, and not quadratic."""
    return torch.logsumexp(torch.tensor([[2.0, 1], [-1, 1], [0, -3]]).double() @ theta, 0)[None]


gradient = torch.func.grad(lambda theta: bowl(theta).sum())
START = torch.tensor([3.0, -2]).double()


def predicted(earlier, later, length):
    """PCGD's prediction after a period whose two snapshots are given."""
    weights = torch.nn.Parameter(earlier.clone())
    inner = torch.optim.SGD([weights], lr=1)
    optimizer = PCGD(inner, predict_every=2, snapshot_every=1, degree=1, lookahead=length - 2)
    for snapshot in earlier, later:
        weights.grad = weights.detach() - snapshot
        optimizer.step()
    return weights.detach()


def predicting_every_step(gammas):
    earlier = z = START
    for gamma in gammas:
        theta = z - RATE * gradient(z)
        earlier, z = theta, predicted(earlier, theta, length=2 - gamma)
        yield z


def path_of(make, steps):
    weights = START.clone()
    optimizer = make([weights])
    for _ in range(steps):
        weights.grad = gradient(weights)
        optimizer.step()
        yield weights.clone()


def lambdas(delay, count):
    values = [0.0] * delay
    while len(values) < count:
        values.append((1 + math.sqrt(1 + 4 * values[-delay] ** 2)) / 2)
    return values


def assert_same_path(found, expected):
    torch.testing.assert_close(list(found), list(expected), rtol=0, atol=1e-10)


def test_pcgd_at_every_step_is_torchs_nesterov():
    nesterov = path_of(lambda weights: torch.optim.SGD(weights, RATE, momentum=0.9, nesterov=True), 30)
    assert_same_path(predicting_every_step([-0.9] * 30), nesterov)


def test_pcgd_with_nesterovs_own_series_is_scheme_3_without_delay():
    series = lambdas(1, 31)
    gammas = [0] + [(1 - series[t - 1]) / series[t] for t in range(2, 31)]
    assert_same_path(predicting_every_step(gammas), path_of(lambda weights: DelayedNAG(weights, RATE), 30))


@pytest.mark.parametrize("r", [1, 2, 5])
def test_scheme_3_follows_its_formula(r):
    series, theta, z = lambdas(r, 31), [START], [START]
    for t in range(1, 31):
        theta.append(z[-1] - RATE * gradient(z[-1]))
        now, then = series[t], series[t - r]
        z.append(
            theta[t] if t <= r else ((now - 1) * theta[t] + then * theta[t - r + 1] - (then - 1) * theta[t - r]) / now
        )
    assert_same_path(path_of(lambda weights: DelayedNAG(weights, RATE, delay=r), 30), z[1:])


def test_the_harness_runs_scheme_3(tmp_path, console):
    (record,) = train(
        plan_runs(*TINY, "methods=[delayed_nag]", "method.delayed_nag.delay=2", f"out={tmp_path}"), console
    )
    assert record.curve[-1]["train_loss"] < record.curve[1]["train_loss"]


def test_a_counter_example_to_theorem_1_by_hand():
    # With curvature a and r = 2, theta_2 = theta_4 = (1 - a)^2, and theta_3 = (1 - a)^3. The terms weigh 1, 1 and 4.
    a, one = 0.9, torch.ones(1, 1).double()
    family = convex.Family("", lambda theta: a * theta[:, 0] ** 2 / 2, one, a * one[0])
    (row,) = convex.worst_ratios(family, delay=2, last=3).to_dict("records")
    assert row["theorem"] == pytest.approx(a / 2 * (1 + (1 - a) ** 2 + 4) / 2)
    assert row["theorem"] > 1
    assert row["corollary"] == pytest.approx(a / 2 * (1 - a) ** 4 * (5 + (1 - a) ** 2) * a * 2)


@given(seed=st.integers(0, 10**6), delay=st.integers(1, 6), reach=st.floats(0, 3), m=st.sampled_from([0, 1e-3, 0.3]))
def test_the_proved_bounds_hold_on_random_convex_losses(seed, delay, reach, m):
    generator = torch.Generator().manual_seed(seed)
    mix, start = torch.randn(4, 3, generator=generator).double(), torch.randn(8, 3, generator=generator).double()
    mix /= torch.linalg.matrix_norm(mix, 2)

    def loss(theta):
        return (1 - m) * ((theta @ mix.T).square() + 1).sqrt().sum(1) + m * theta.square().sum(1) / 2

    ratios = convex.worst_ratios(convex.Family("", loss, start * 10**reach, torch.full([8], m)), delay, last=25)
    assert 0 < ratios["each_term"].max() <= 1
    assert not (ratios["each_term_corollary"] > 1).any()


def test_the_command_gives_the_published_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr(bounds, "_LAST", 25)
    monkeypatch.setattr(bounds, "_DELAYS", (1, 3))
    monkeypatch.setattr(bounds, "_draw", lambda *_: None)
    main(["bounds", f"out={tmp_path}"])
    published = pd.read_csv(ROOT / "results/published/bounds" / bounds.SAVED).query("T <= 25 and r in (1, 3)")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / bounds.SAVED), published.reset_index(drop=True), rtol=2e-3)


def test_the_published_table_is_redrawn(tmp_path):
    published = ROOT / "results/published/bounds"
    shutil.copy(published / bounds.SAVED, tmp_path)
    main(["plot", str(tmp_path)])
    assert (tmp_path / "bounds.md").read_text("utf-8") == (published / "bounds.md").read_text("utf-8")
    assert (tmp_path / "bounds.png").exists()
    (tmp_path / bounds.SAVED).write_text("problems,r\n")
    with pytest.raises(SystemExit, match="is damaged"):
        main(["plot", str(tmp_path)])
