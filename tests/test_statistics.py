"""Intervals and verdicts, by hand and by simulation."""

import math

import numpy as np
import pytest
from scipy.stats import quantile_test

from pcgd.report.comparison import Comparison, Curve, read_folder
from pcgd.report.folder import report
from pcgd.report.levels import levels
from pcgd.report.medians import FEWEST_SEEDS, Median
from pcgd.report.tables import ratio_text
from pcgd.report.verdict import verdict
from pcgd.store.views import Provenance
from tests.report_support import compared, frame, records, save

ACCURACY = Provenance().primary
LEVELS = levels(ACCURACY, "SGD")
ITERATIONS = np.arange(0, 3001, 50)


def simulated(generator, seeds, paces, diverging=0.0):
    """Noisy runs that approach a ceiling. A seed moves the ceiling of every method, and a run has luck of its own."""
    curves = {method: {} for method in paces}
    for seed in range(seeds):
        ceiling = generator.normal(80, 0.5)
        for method, pace in paces.items():
            scores = (
                ceiling + generator.normal(0, 0.3) - 70 * np.exp(-pace * generator.lognormal(0, 0.1) * ITERATIONS / 400)
            )
            scores += generator.normal(0, 0.3, len(scores))
            end = generator.integers(2, len(scores)) if generator.random() < diverging else None
            if end:
                scores = np.append(scores[: end - 1], math.nan)
            curves[method][seed] = Curve(ITERATIONS[:end], ITERATIONS[:end], scores, end)
    return Comparison(curves, ACCURACY, False)


def test_the_interval_is_scipys_and_needs_five_seeds():
    for seeds in *range(1, 40), 200:
        values = np.random.default_rng(seeds).normal(size=seeds)
        found = Median.of(values)
        np.testing.assert_equal(found[2:], tuple(quantile_test(values).confidence_interval(0.9)))
        assert found.has_interval == (seeds >= FEWEST_SEEDS)


@pytest.mark.parametrize(("seeds", "diverging"), [(5, 0), (8, 0.15), (13, 0.05)])
def test_intervals_cover_as_often_as_they_say(seeds, diverging):
    generator, paces = np.random.default_rng(seeds), {"sgd": 1, "mine": 1.4}
    fixed = LEVELS[0]._replace(of=lambda _: 79.5)  # the baseline often misses this one
    chosen = LEVELS[0], LEVELS[2], fixed
    world = simulated(generator, 2000, paces, diverging)
    truths = [world.cell("mine", level.of).ratio for level in chosen]
    gain, covered = world.final_gain("mine").most, []
    for _ in range(200):
        sample = simulated(generator, seeds, paces, diverging)
        found = [*(sample.cell("mine", level.of) for level in chosen), sample.final_gain("mine")]
        covered.append([own.low <= truth <= own.high for own, truth in zip(found, [*truths, gain], strict=True)])
    assert np.mean(covered, axis=0).min() >= 0.87  # 0.9, less the error of 200 samples


@pytest.mark.parametrize(("seeds", "diverging"), [(5, 0), (13, 0.1), (30, 0)])
def test_two_copies_of_a_method_are_rarely_told_apart(seeds, diverging):
    generator = np.random.default_rng(seeds)
    samples = [simulated(generator, seeds, {"sgd": 1, "copy": 1}, diverging) for _ in range(100)]
    cells = [[sample.cell("copy", level.of) for level in LEVELS[:3]] for sample in samples]
    assert np.mean([[bool(cell.verdict) for cell in own] for own in cells], axis=0).max() <= 0.1
    if seeds == 30:  # at the baseline's own best, the interval alone would mislead
        assert np.mean([best.low > 100 for best, *_ in cells]) > 0.2


@pytest.mark.parametrize(("pace", "expected"), [(1.5, "faster"), (0.7, "slower")])
def test_a_real_difference_is_found(pace, expected):
    generator = np.random.default_rng(0)
    samples = [simulated(generator, 10, {"sgd": 1, "mine": pace}) for _ in range(30)]
    assert sum(sample.cell("mine", LEVELS[2].of).verdict == expected for sample in samples) >= 24


SGD = [[10, 50, 60, 70, 80]] * 5


@pytest.mark.parametrize(
    ("mine", "text", "expected"),
    [
        ([[10, 80]] * 2 + [[10, 20, 80]] * 2 + [[10, 20, 30, 80]], "50% [25, 75] (5/5)", "faster"),
        ([[10, 80]] * 4 + [[10, math.nan]], "25% [25, never] (4/5)", ""),
        ([[10, math.nan]] * 5, "never (0/5)", "slower"),
        ([[10, 80]] * 4, "25% (4/4)", ""),
        (SGD, "100% [100, 100] (5/5)", ""),
    ],
)
def test_hand_worked_intervals(mine, text, expected):
    cell = compared({"sgd": SGD, "mine": mine}).cell("mine", LEVELS[2].of)
    assert (ratio_text(cell), cell.verdict) == (text, expected)


def test_a_level_that_the_baseline_never_reaches_leaves_an_open_end():
    comparison = compared({"sgd": SGD, "mine": [[10, 20, 90]] * 5, "neither": SGD})
    assert ratio_text(comparison.cell("mine", lambda _: 85)) == "<50% [0, 50] (5/5)"
    assert comparison.cell("neither", lambda _: 85)[-3:] == (0, math.inf, "")


def test_the_verdict_says_when_it_depends_on_the_level():
    steady, late = [[10, 80, 80, 80, 80]] * 5, [[10, 20, 30, 80, 80]] * 5
    sgd = [[10, 76, 76, 76, 80]] * 5
    first, second, _ = verdict(compared({"sgd": sgd, "late": late, "same": sgd}), Provenance())
    assert first == (
        "To come within 1 point of sgd's best test accuracy, late (75% [75, 75]) is faster than sgd;"
        " same (100% [100, 100]) is not shown to differ."
    )
    assert second == (
        "The answer depends on the level: late runs from 75% (sgd's best) to 300% (5 points below),"
        " and is faster at 4 and slower at 1 of 5 levels."
    )
    assert len(verdict(compared({"sgd": SGD, "steady": steady}), Provenance())) == 2
    assert verdict(compared({"sgd": SGD[:1], "steady": steady[:1]}), Provenance())[0].startswith("1 seed cannot show")


def test_the_verdict_minds_a_miss_and_a_baseline_that_diverged():
    stalls = {"sgd": SGD[:1], "stalls": [[10, 76, 76, 76, 76]]}
    assert "stalls runs from 25% (5 points below) to never" in verdict(compared(stalls), Provenance())[1]
    first, _ = verdict(compared({"sgd": SGD, "poor": [[10, 20]] * 5}), Provenance())
    assert first.endswith("poor (never) is slower than sgd.")
    _, second, _ = verdict(compared({"sgd": [[10, math.nan]] * 5, "sound": SGD}), Provenance())
    assert second == "sgd diverged on 5 seeds, at iteration 100, so its best there may be an easy level."


def test_the_table_sets_fairer_numbers_beside_the_best(tmp_path, console):
    metrics = Provenance().metrics | {"validation_accuracy": Provenance().metrics["accuracy"] | {"split": "validation"}}
    metrics |= {"calibration": {"split": "test", "better": "lower", "in_percent": False}}
    curves = {"sgd": [[10, 70, 60, 65]] * 5, "noisy": [[10, 50, 90, 60 + seed] for seed in range(5)]}
    save(tmp_path, curves, metrics=metrics)
    table = frame(curves).assign(validation_accuracy=[10, 80, 70, 80] * 10, calibration=[4, 3, 2, 1.5] * 10)
    table.to_csv(tmp_path / "curves.csv", index=False)
    report(tmp_path, console)
    wanted = {"best": "90.0", "final": "62.0", "at_best_validation": "50.0"}
    wanted |= {"difference": "-3.0", "difference_low": "-5.0", "difference_high": "-1.0"}
    assert (row := records(tmp_path / "accuracy.csv")[1]) | wanted == row
    assert {row["metric"]: row["final"] for row in records(tmp_path / "metrics.csv")}["calibration"] == "1.5"
    assert read_folder(tmp_path)[0].final_gain("noisy").side(0) == -1
