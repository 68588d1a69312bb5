"""Trial rates, runs that are timed alone, and the reports in time."""

import json
from dataclasses import replace

import pandas as pd
import pytest

from pcgd.cli import main
from pcgd.errors import UserError
from pcgd.launch import workers
from pcgd.plan import groups
from pcgd.report.claims import judge
from pcgd.report.cli import main as plot
from pcgd.report.comparison import read_folder
from pcgd.report.folder import report
from pcgd.report.panels import Panel
from pcgd.settings.departures import with_departures
from pcgd.settings.experiments import read_experiments
from pcgd.store.paper import Claim, Paper, write_paper
from tests.report_support import metric, records, save
from tests.support import ROOT, SMALL_NET, TINY, plan_runs
from tests.test_latent import SMALL

PANELS = ["rbm", "sbn", "spectral_cnn"]
# At iterations 0, 100, ... 500. SGD is at its best at 400.
CURVES = {"sgd": [-9, -7, -6, -5, -4, -4.5], "costly": [-9, -4, -3, -3, -3, -3], "poor": [-9, -8, -8, -8, -8, -8]}
PAPER = Paper("A", "rbm", [Claim("tenfold", "speed_up", "costly", 10, 5, "at_least", ["sgd"])])


def timed_folder(folder, better="higher", seeds=5):
    """An iteration takes 10 ms, or 25 ms for `costly`. SGD also spent 7 s on warming up."""
    sign = 1 if better == "higher" else -1
    curves = {name: [[sign * value for value in curve]] * seeds for name, curve in CURVES.items()}
    table = pd.read_csv((save(folder, curves, metrics=metric("fit", better), timed=True)) / "curves.csv")
    table["seconds"] = table["iteration"] * table["method"].map({"sgd": 0.01, "costly": 0.025, "poor": 0.01})
    table["seconds"] += 7 * ((table["method"] == "sgd") & (table["iteration"] > 0))
    table.to_csv(folder / "curves.csv", index=False)
    write_paper(folder, PAPER)
    return folder


@pytest.mark.parametrize("better", ["higher", "lower"])
def test_the_time_to_sgds_best_counts_each_methods_own_cost_and_no_warm_up(better, tmp_path, console):
    report(timed_folder(tmp_path, better), console)
    columns = "iterations", "time", "speed_up", "low", "claimed"
    assert {row["method"]: [row[name] for name in columns] for row in records(tmp_path / "time.csv")} == {
        "sgd": ["400.0", "400.0", "1.0", "1.0", ""],
        "costly": ["100.0", "250.0", "1.6", "1.6", "10"],
        "poor": ["inf", "inf", "0.0", "0.0", ""],
    }
    (claim,) = records(tmp_path / "claims.csv")
    assert (claim["measured"], claim["verdict"]) == ("1.6", "does not hold")


def test_a_claims_speed_up_is_the_tables_with_an_even_count_of_seeds(tmp_path, console):
    table = pd.read_csv(timed_folder(tmp_path, seeds=6) / "curves.csv")
    table.loc[(table["method"] == "costly") & (table["seed"] < 3), "seconds"] *= 3
    table.to_csv(tmp_path / "curves.csv", index=False)
    report(tmp_path, console)
    (claim,), (_, row, _) = (records(tmp_path / f"{name}.csv") for name in ("claims", "time"))
    for found in [claim["measured"], claim["low"], claim["high"]], [row["speed_up"], row["low"], row["high"]]:
        assert list(map(float, found)) == pytest.approx([400 / 500, 400 / 750, 400 / 250], abs=1e-3)


def test_seconds_are_used_only_where_runs_were_timed_and_are_then_needed(tmp_path):
    comparison, provenance = read_folder(timed_folder(tmp_path))
    assert judge(PAPER, comparison, replace(provenance, timed=False))[0].reason == "not run"
    moved = replace(provenance, environments=[{"hardware": "a laptop"}, {"hardware": "a server"}])
    assert judge(PAPER, comparison, moved)[0].reason == "mixed hardware"
    pd.read_csv(tmp_path / "curves.csv").assign(seconds=None).to_csv(tmp_path / "curves.csv", index=False)
    with pytest.raises(UserError, match="line 2: seconds"):
        read_folder(tmp_path)


def test_a_timed_run_trains_alone_and_reuses_no_share_of_a_group(monkeypatch):
    shared, timed = (plan_runs(*TINY, "seeds=2", f"timed={timed}") for timed in ("false", "true"))
    assert [list(map(len, groups(runs))) for runs in (shared, timed)] == [[8], [1] * 8]
    assert not {run.folder.path for run in shared} & {run.folder.path for run in timed}
    monkeypatch.setattr(workers, "processes_that_fit", lambda: 2)
    assert (workers.worker_count(3, shared), workers.worker_count(2, timed)) == (3, 2)
    with pytest.raises(UserError, match="cores of their own"):
        workers.worker_count(3, timed)


def test_trial_rates_multiply_every_rate_of_a_method():
    groups = "method.adam.groups=[{rank:1,lr:0.5},{rank:2,eps:1}]"
    (experiment,) = read_experiments(
        ["methods=[sgd,adam,adamw]", "trial_rates=[3,0.1]", groups, "method.adamw.lr=null"]
    )
    assert list(experiment.methods) == ["sgd@0.0001", "sgd@0.003", "adam@0.0001", "adam@0.003", "adamw"]
    optimizer = experiment.methods["adam@0.003"].optimizer
    assert optimizer.target.arguments["lr"] == experiment.methods["sgd@0.003"].rate(0) == 0.003
    assert [group.options for group in optimizer.groups] == [{"lr": 1.5}, {"eps": 1}]
    for wrong in "[]", "[0,1]", "[2,2]":
        with pytest.raises(UserError, match="Invalid trial_rates"):
            read_experiments([f"trial_rates={wrong}"])


@pytest.mark.parametrize(("split", "judge"), [("test", "validation_loss"), ("train", "loss")])
def test_the_reports_show_the_best_rate_that_does_not_diverge(split, judge, tmp_path):
    task = "task.metrics.accuracy=null", f"task.metrics.loss={{better:lower,split:{split}}}", "dataset.validation=0.2"
    common = [*TINY, SMALL_NET, *task, "methods=[sgd]", "solver.lr=1e-4", f"out={tmp_path}"]
    main([*common, "trial_rates=[1e-6,1,1e30]"])
    rates, shown = records(tmp_path / "rates.csv"), (tmp_path / "curves.csv").read_text()
    assert [(row["chosen"], row["diverged"]) for row in rates] == [("False", "0"), ("True", "0"), ("False", "1")]
    assert float(rates[1]["best"]) == pytest.approx(pd.read_csv(tmp_path / "curves.csv")[judge].min())
    assert "best of 3 rates" in (tmp_path / "ratios.md").read_text()
    main(common)
    assert (tmp_path / "curves.csv").read_text() == shown
    assert not (tmp_path / "rates.csv").exists()


def test_a_key_after_an_experiments_name_reaches_that_experiment_alone():
    typed = ["svhn.dataset.path=~/a b,c", "svhn.seeds=2,3", "experiment=svhn,cifar10", "seeds=7"]
    found = [(own.options.seeds, own.dataset.path, own.swept) for own in read_experiments(typed, multirun=True)]
    assert found == [
        (2, "~/a b,c", ["experiment=svhn", "seeds=2"]),
        (3, "~/a b,c", ["experiment=svhn", "seeds=3"]),
        (7, None, ["experiment=cifar10"]),
    ]


@pytest.mark.parametrize("name", PANELS)
def test_each_panel_tries_five_rates_and_carries_the_claim(name):
    (ours,) = read_experiments([f"experiment={name}", "method.ssd.lr=7"])
    assert {len(trials) for trials in ours.trials.values()} == {5}
    assert {(claim.measure, claim.paper) for claim in ours.paper.claims} == {("speed_up", 10)}
    assert with_departures(ours).departures == ["SSD's settings"]  # and no other method's


def test_the_stored_sample_of_timed_trials_opens():
    panel = Panel.read(ROOT / "tests/stored/views3")
    assert [trial["lr"] for trial in panel.provenance.trials["sgd"]] == [0.01, 0.03, 0.1, 0.3, 1]
    assert panel.to_best("ssd")[1].work == 40


def test_the_three_panels_make_one_figure_which_is_redrawn_the_same(tmp_path):
    latent = [f"{name}.{own}" for name in PANELS[:2] for own in SMALL]
    cnn = [f"spectral_cnn.{own}" for own in (*TINY, SMALL_NET, "dataset=digits")]
    methods = "methods=[sgd,rmsspectral]", "trial_rates=[0.1,1]"
    main(["-m", f"experiment={','.join(PANELS)}", *latent, *cnn, *methods, f"out={tmp_path}"])
    table = records(tmp_path / "sweep.csv")
    assert [row["method"] for row in table] == ["sgd", "rmsspectral"] * 3
    assert "Torch engine in float32" in (text := (tmp_path / "sweep.md").read_text())
    assert "Sharp operator: exact" in text
    assert json.loads((tmp_path / "experiment=sbn/provenance.json").read_text())["timed"]
    drawn = {file: file.read_bytes() for file in tmp_path.glob("sweep.*")}
    for file in drawn:
        file.unlink()
    plot([str(tmp_path)])
    assert {file: file.read_bytes() for file in tmp_path.glob("sweep.*")} == drawn
    assert tmp_path / "sweep.png" in drawn
