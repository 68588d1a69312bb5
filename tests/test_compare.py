"""Search spaces, the choice among trials, and the contest's command."""

import json
import math
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from pcgd.compare import summary
from pcgd.compare.cli import main
from pcgd.compare.rules import read_rules
from pcgd.compare.saved import Result, read_contest
from pcgd.errors import UserError
from pcgd.report.comparison import Comparison, Curve
from pcgd.settings.experiments import read_experiments
from pcgd.settings.schedules import WarmupCosine
from pcgd.store.views import Provenance
from pcgd.studies.cli import main as study
from pcgd.tuning.records import read_trials, settings_of, write_trials
from pcgd.tuning.selection import Effort, by_work_to, rank_shortened, rank_trials
from pcgd.tuning.spaces import draw_trials
from pcgd.tuning.trials import Trainer
from pcgd.tuning.variants import with_variants
from tests.support import ROOT, SMALL_NET, TINY

QUICK = [*TINY, SMALL_NET, "dataset.size=8"]


def curve(*scores, diverged_at=None):
    steps = 10 * np.arange(len(scores))
    return Curve(steps, steps, np.array(scores, float), diverged_at)


def test_trials_cover_a_range_evenly_and_alike_for_every_method():
    rates = {"lr": {"log": [1e-4, 1e4]}}
    trials = draw_trials(rates | {"one_of": [{"a": 1}, {"a": 2, "b": {"uniform": [0, 1]}}], "c": "as it is"}, 8)
    assert sorted(math.floor(math.log10(trial["lr"])) for trial in trials) == list(range(-4, 4))
    assert [trial["lr"] for trial in trials] == [trial["lr"] for trial in draw_trials(rates, 8)]
    assert sorted((own["a"], "b" in own, own["c"]) for own in trials) == [
        *[(1, False, "as it is")] * 4,
        *[(2, True, "as it is")] * 4,
    ]


def test_a_trial_that_was_lucky_or_diverged_is_not_chosen():
    by_seed = {"lucky": [90, 60, 60], "sound": [80, 80, 80], "poor": [70, 99, 99]}

    def validate(trials, seeds):
        diverged = {0: curve(0, 95, math.nan, diverged_at=15)}
        return {
            name: {seed: curve(0, by_seed[own["kind"]][seed]) for seed in range(seeds)} if own else diverged
            for name, own in trials.items()
        }

    ranked = rank_trials({"m": [{}, *({"kind": kind} for kind in by_seed)]}, validate, Effort(4, 2, 3, 1))
    assert [own.values.get("kind") for own in ranked["m"]] == ["sound", "lucky", "poor", None]


def test_a_searched_key_may_have_the_name_of_a_column(tmp_path):
    def validate(trials, _):
        return {name: {0: curve(0, own["rank"])} for name, own in trials.items()}

    ranked = rank_trials({"m": [{"rank": rank, "method": "cg"} for rank in (4, 64)]}, validate, Effort(2, 1, 1, 1))
    write_trials(tmp_path / "trials.csv", ranked, 1)
    assert settings_of(read_trials(tmp_path / "trials.csv", "m").iloc[0]) == {"rank": 64, "method": "cg"}


def test_a_shortened_method_takes_the_least_length_that_reaches_the_level():
    def validate(trials, seeds):
        ends = {name: (round(4 * own["scale"]), own["lr"] * own["scale"]) for name, own in trials.items()}
        return {name: {0: curve(*[0] * tests, last)} for name, (tests, last) in ends.items()}

    ranked = rank_shortened({"m": [{"lr": 90}, {"lr": 100}]}, validate, Effort(2, 3, 1, 1), by_work_to([70], 40), 0.5)
    found = [(own.values["lr"], own.values["scale"], own.cost.work) for own in ranked["m"][:3]]
    assert found == [(100, 0.75, 0.75), (100, 1, 1), (100, 0.5, 2)]


def test_a_variant_is_its_method_with_other_values():
    base = ["experiment=svhn", "scale=0.5", "dataset.validation=0.1", "methods=[nag,adamw]"]
    (experiment,) = read_experiments([*base, "method.adamw.groups=[{rank:1,lr:0.002}]"])
    variants = {"a": {"lr": 0.5, "scale": 0.2}, "b": {"like": "adamw", "lr": 0.01}}
    (expected,) = read_experiments([*base, "scale=0.1", "method.nag.lr=0.5"])
    found = with_variants(experiment, variants, 1).methods
    assert found["a"] == expected.methods["nag"]
    assert (found["b"].optimizer.target.arguments["lr"], found["b"].optimizer.groups[0].options) == (0.01, {"lr": 0.02})


def test_warm_up_rises_to_the_rate_and_a_cosine_follows():
    factors = [WarmupCosine("warmup_cosine", 0.03).factor(done, 103) for done in range(103)]
    assert factors[:4] == [0.25, 0.5, 0.75, 1]
    assert factors[53] == pytest.approx(0.5)
    assert all(0 < later < earlier for earlier, later in pairwise(factors[3:]))


def test_the_defaults_are_a_reviewers_and_what_is_typed_wins():
    typed = ["methods=[sgd,pcgd,adam]", "method.pcgd.momentum=0.5", "method.adam.search_space.eps={log:[1e-9,1e-3]}"]
    svhn, caffe = read_rules(["experiment=svhn,caffe", *typed, "caffe.dataset.normalise=false", "trials=2"]).rounds
    data = svhn.experiment.dataset
    assert (data.reshuffle, data.normalise, data.validation) == (True, True, 0.1)
    assert svhn.experiment.methods["sgd"].schedule.policy == "warmup_cosine"
    assert svhn.spaces == {
        "sgd": {"lr": {"log": [0.001, 0.1]}, "momentum": {"choice": [0.8, 0.9, 0.95]}},
        "pcgd": {"lr": {"log": [0.001, 0.1]}, "lookahead": {"uniform": [0, 10]}},
        "adam": {"lr": {"log": [0.0001, 0.01]}, "eps": {"log": [1e-9, 1e-3]}},
    }
    # Caffe's initial weights and rate suit raw pixels, and stay with them.
    assert [own.experiment.net.layers[0].std for own in (svhn, caffe)] == [None, 0.0001]
    assert caffe.spaces["sgd"]["lr"] == {"log": [0.0001, 0.01]}


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("methods=[sgd]", "at least two"),
        ("trials=0", "Invalid trials"),
        ("dataset.validation=null", "needs a validation split"),
        ("method.sgd.search_space.lr={log:[0,1]}", "must be positive"),
        ("method.sgd.search_space.momentum={uniform:[1,2]}", "method.sgd.momentum"),
        ("method.sgd.search_space.schedule={choice:[{policy:fixed}],policy:cosine}", "no key beside"),
        ("method.sgd.search_space.lrr={choice:[1]}", "did you mean lr"),
    ],
)
def test_a_mistake_shows_before_any_training(argument, message):
    with pytest.raises(UserError, match=message):
        read_rules(["trials=1", argument])


def test_tuning_never_scores_the_test_split(tmp_path, console):
    images, labels = np.random.default_rng(0).integers(256, size=(60, 8, 8), dtype=np.uint8), np.arange(60) % 2
    found = []
    for name, test in {"a": slice(40, 47), "b": slice(47, 60)}.items():
        file = tmp_path / f"{name}.npz"
        np.savez(file, x_train=images[:40], y_train=labels[:40], x_test=images[test], y_test=labels[test])
        overrides = ["dataset=npz", f"dataset.path={file}", "dataset.validation=10", f"out={tmp_path / name}"]
        (experiment,) = read_experiments([*QUICK, *overrides])
        (own,) = Trainer(experiment, console).validate({"trial": {}}, 1)["trial"].values()
        found.append(own.scores.tolist())
        (stored,) = (tmp_path / name).rglob("run.json")
        assert "validation_accuracy" not in stored.read_text("utf-8")
    assert found[0] == found[1]
    assert all(score % 10 == 0 for score in found[0])  # of ten images


def test_the_sum_over_experiments_is_each_seeds_geometric_mean():
    def result(*arrivals):
        runs = {seed: curve(*[0] * tests, *[80] * (9 - tests)) for seed, tests in enumerate(arrivals)}
        curves = {"sgd": dict.fromkeys(runs, curve(*[0] * 8, 80)), "mine": runs}
        return Result("", Comparison(curves, Provenance().primary, False), Provenance(), {})

    cell = summary.overall([result(1, 2, 8, 8, 9), result(4, 8, 2, 8, 1)], "mine")
    assert (cell.ratio, cell.low, cell.high, cell.reached) == pytest.approx((50, 25, math.inf, 4))


def test_a_stored_contest_opens():
    assert read_contest(ROOT / "tests/stored/contest1").experiments == {"demo": "demo", "caffe": "caffe"}


def test_a_contest_from_command_to_page(tmp_path, capsys):
    effort = ["trials=3", "shortlist=2", "tuning_seeds=2", "seeds=5"]
    rates = ["method.sgd.search_space.lr={choice:[0.03,1e30]}", "method.adam.label=<Mine>"]
    arguments = [*QUICK, "methods=[sgd,adam]", *effort, *rates, "solver.batch_size=10,20", f"out={tmp_path}"]
    (tmp_path / "tuning.csv").write_text("mine")
    with pytest.raises(SystemExit, match=r"tuning\.csv would be overwritten"):
        main(arguments)
    (tmp_path / "tuning.csv").unlink()
    main(arguments)
    assert "Over 2 experiments" in capsys.readouterr().out

    folder = tmp_path / "demo,solver.batch_size=20"
    trials, curves = pd.read_csv(folder / "trials.csv"), pd.read_csv(folder / "curves.csv")
    assert trials["method"].value_counts().to_dict() == {"sgd": 3, "adam": 3}
    assert trials.query("lr > 1")["diverged"].min() > 0
    assert sorted(curves["seed"].unique()) == [0, 1, 2, 3, 4]
    for name, method in json.loads((folder / "provenance.json").read_text("utf-8"))["methods"].items():
        stored = json.loads((folder / "runs" / method["runs"][0]["hash"] / "run.json").read_text("utf-8"))
        chosen = trials.query(f"method == '{name}' and rank == 1")
        assert (stored["identity"]["method"]["solver"]["lr"], 0) == (chosen["lr"].item(), chosen["diverged"].item())
    assert pd.read_csv(tmp_path / "speedups.csv").iloc[-1][["experiment", "method"]].tolist() == ["All", "adam"]

    page = (tmp_path / "compare.html").read_text("utf-8")
    assert "&lt;Mine&gt;" in page
    assert "<Mine>" not in page
    (tmp_path / "compare.html").unlink()
    study(["plot", str(tmp_path)])
    assert (tmp_path / "compare.html").read_text("utf-8") == page
