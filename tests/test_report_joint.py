"""Publishing, sweeps, comparisons of folders, and TensorBoard."""

import json
import math
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from pcgd.collect import publish
from pcgd.errors import UserError
from pcgd.report.cli import main
from pcgd.report.joint import Joint, Point
from pcgd.report.joint_figure import draw_joint
from pcgd.report.joint_table import joint_caption, joint_table
from pcgd.settings.experiments import read_experiments
from pcgd.store.runs import Record
from pcgd.store.views import FORMAT, Provenance
from tests.report_support import CURVES, compared, metric, records, save
from tests.support import ROOT, TINY, make_runs

LOSS = {
    "loss": {"split": "test", "better": "lower"},
    "accuracy": {"split": "test", "better": "higher"},
    "train_loss": {"split": "train", "better": "lower"},
}
PUBLISHED = ROOT / "results/published"


def published(out, console, *overrides, metrics=LOSS):
    """Publishes made-up runs: PCGD's lookahead divides its loss and multiplies its cost, and a rate of 9 diverges."""
    experiments = read_experiments([*TINY, "methods=[sgd,pcgd]", f"out={out}", *overrides], multirun=True)
    plans = [{run.name: [run] for run in make_runs(*point.overrides, out=out)} for point in experiments]
    for run in (run for plan in plans for runs in plan.values() for run in runs):
        gain = int(run.method.forecast.lookahead[0]) if run.method.forecast else 1
        curve = [
            {"iteration": at, "gradient_evaluations": gain * at, "seconds": at / 3}
            | {"loss": loss / gain, "accuracy": 10 + at, "train_loss": 1e-9 if at else None}
            for at, loss in [(0, 8e-9 * gain), (4, 4e-9), (8, 2e-9), (12, 3e-9)]
        ]
        record = Record(run.identity, {"hardware": "an abacus"}, metrics, curve)
        if run.method.solver.lr == 9:
            record.curve, record.diverged_at = [curve[0], {**curve[1], **dict.fromkeys(LOSS)}], 3
        run.folder.finish(record)
    publish(experiments, plans, console)


def point(values, curves=CURVES, fingerprint="a", shared=()):
    def runs(method):
        return [{"seed": 0, "diverged_at": None, "hash": method if method in shared else str(values)}]

    provenance = Provenance(
        data={"name": "digits", "fingerprint": fingerprint},
        backend={"engine": "torch", "precision": "float32"},
        methods={method: {"max_iter": 500, "predictions": None, "runs": runs(method)} for method in curves},
    )
    return Point(values, compared(curves, provenance), provenance)


def test_curves_keep_every_metric_and_digit(tmp_path, console):
    published(tmp_path, console, metrics={name: LOSS[name] for name in ("accuracy", "train_loss")})
    heading = (tmp_path / "curves.csv").read_text("utf-8").partition("\n")[0]
    assert heading == "method,seed,iteration,seconds,accuracy,best_accuracy,train_loss,gradient_evaluations"
    (tmp_path / "accuracy.txt").write_text("mine")

    published(tmp_path, console, "method.pcgd.lr=9")
    table = pd.read_csv(tmp_path / "curves.csv")
    assert list(table)[4:] == ["loss", "best_loss", "accuracy", "train_loss", "gradient_evaluations"]
    assert table["best_loss"].tolist() == pytest.approx([8e-9, 4e-9, 2e-9, 2e-9, 8e-9, 8e-9], rel=1e-12, abs=0)
    assert table["train_loss"][1] == 1e-9
    assert records(tmp_path / "score.csv")[1]["diverged_at"] == "seed 0 at 3"
    assert [path.name for path in tmp_path.glob("accuracy.*")] == ["accuracy.txt"]


def test_a_metric_cannot_take_another_columns_name(tmp_path, console):
    with pytest.raises(UserError, match="Rename a metric"):
        published(tmp_path, console, metrics=LOSS | {"Seed": LOSS["loss"]})


def test_a_sweep_ends_with_joint_views_of_its_own_points(tmp_path, console):
    published(tmp_path, console)
    earlier = (tmp_path / "ratios.csv").read_bytes()
    published(tmp_path, console, "solver.lr=0.5,9")
    assert [row["diverged_at"] for row in records(tmp_path / "sweep.csv")] == [""] * 4 + ["seed 0 at 3"] * 4
    assert "| seed 0 at iteration 3 |" in (tmp_path / "sweep.md").read_text("utf-8")

    published(tmp_path, console, "pcgd.lookahead=2,4")
    table = pd.read_csv(tmp_path / "sweep.csv").query("level == 'best'")
    assert table[["pcgd.lookahead", "method", "shared_by", "ratio", "evaluations_ratio"]].to_numpy().tolist() == [
        [2, "sgd", 2, 100, 100],
        [2, "pcgd", 1, 50, 100],
        [4, "sgd", 2, 100, 100],
        [4, "pcgd", 1, 50, 200],
    ]
    assert (tmp_path / "sweep.md").read_text("utf-8").count("| any | SGD (baseline) |") == 1
    assert "(per iteration: PCGD 2 to 4)" in console.file.getvalue()
    assert (tmp_path / "ratios.csv").read_bytes() == earlier
    assert (tmp_path / "solver.lr=9/ratios.csv").exists()
    assert "another command's, not this sweep's" in console.file.getvalue()

    drawn = {path: path.read_bytes() for path in tmp_path.glob("sweep.*")}
    assert len(drawn) == 6
    for path in drawn:
        path.unlink()
    shutil.rmtree(tmp_path / "runs")
    main([str(tmp_path)])
    assert set(tmp_path.glob("sweep.*")) == set(drawn)
    del drawn[tmp_path / "sweep.pdf"]  # its layout's solver varies in the tenth decimal
    assert {path: path.read_bytes() for path in drawn} == drawn


def test_the_stored_sample_of_a_sweep_opens(tmp_path):
    main([str(shutil.copytree(ROOT / "tests/stored/views2", tmp_path / "copy"))])
    assert [row["best"] for row in records(tmp_path / "copy/sweep.csv")[::2]] == ["2e-09", "1e-09", "2e-09", "5e-10"]


def test_the_baseline_is_the_best_sgd_on_the_same_data():
    joint = Joint(
        [
            point({"k": "a"}, {"sgd": CURVES["slow"], "mine": CURVES["fast"]}),
            point({"k": "b"}, {"sgd": CURVES["sgd"]}),
            point({"k": "c"}, {"sgd": CURVES["slow"]}, fingerprint="b"),
        ]
    )
    assert [row[:2] + row[4:6] for row in joint_table(joint).rows] == [
        ["a", "sgd", "never (1/3)", "never (1/3)"],
        ["a", "mine", "40% (2/3)", "33% (3/3)"],
        ["b", "sgd (baseline)", "100% (3/3)", "100% (3/3)"],
        ["c", "sgd (baseline)", "100% (3/3)", "100% (3/3)"],
    ]
    assert "digits with fingerprint a [k=a, k=b]; digits with fingerprint b [k=c]" in joint_caption(joint)


def test_one_swept_number_is_an_axis():
    curves = {"0.1": [[10, 50]], "0.001": [[10, 70]], "0.01": [[10, 80]]}
    joint = Joint([point({"lr": rate}, {"sgd": own}) for rate, own in curves.items()])
    _, bests, _ = draw_joint(joint, "").axes
    assert bests.get_xscale() == "log"
    assert bests.lines[0].get_xydata().tolist() == [[0.001, 70], [0.01, 80], [0.1, 50]]


def test_several_keys_give_a_row_to_each_of_the_best_points():
    grid = [(f"${a}^", b) for a in range(8) for b in range(8)]
    points = [
        point({"a": a, "b": str(b)}, {"sgd": [[0, 99]], "mine": [[0, index]]}, shared=["sgd"])
        for index, (a, b) in enumerate(grid)
    ]
    figure = draw_joint(Joint(points), "")
    FigureCanvasAgg(figure).draw()  # as mathematics, the names would not parse
    labels = figure.axes[1].get_yticklabels()
    assert [label.get_text() for label in labels] == [f"{a}, {b}" for a, b in grid[4:]]
    assert not labels[0].get_window_extent().overlaps(labels[1].get_window_extent())
    assert "the best 60 of 64 points" in figure.texts[0].get_text()
    assert len(joint_table(Joint(points)).rows) == 65


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("curve", [[math.nan], [10], [10, math.nan]], ids=str)
def test_a_sweep_in_which_nothing_learns_is_still_drawn(curve):
    joint = Joint([point({"lr": rate}, {"sgd": [curve]}) for rate in "01"])
    assert np.isfinite([axes.axis() for axes in draw_joint(joint, "").axes]).all()
    assert len(joint_table(joint).rows) == 2


def test_folders_are_compared_in_a_folder_of_their_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    main([str(PUBLISHED / "cifar10"), str(PUBLISHED / "svhn/curves.csv")])
    (out,) = tmp_path.glob("results/comparisons/cifar10-vs-svhn-*")
    assert sorted(path.suffix for path in out.glob("comparison.*")) == [".csv", ".html", ".md", ".pdf", ".png", ".tex"]
    text = (out / "comparison.md").read_text("utf-8").replace("\\", "")
    assert "Different engine: Torch engine in float32 [cifar10]; Torch engine in bfloat16 [svhn]." in text
    assert "Different data: CIFAR-10" in text
    assert "Different scale: Shortened to scale 0.05" in text
    assert "In common: quick net" in text
    ratios = [row["ratio"] for row in records(out / "comparison.csv") if row["level"] == "best"]
    assert ratios == [
        row["ratio"] for name in ("cifar10", "svhn") for row in records(PUBLISHED / name / "ratios.csv")[:4]
    ]


def test_out_leaves_a_folders_own_views_alone(tmp_path):
    first, second = save(tmp_path / "=a/out"), save(tmp_path / "b/out")
    (second / "provenance.json").unlink()
    before = {path: path.read_bytes() for path in first.iterdir()}
    main([str(first), "--out", str(first), str(second)])
    assert {path: path.read_bytes() for path in before} == before
    assert {row["folder"] for row in records(first / "comparison.csv")} == {"'=a/out", "b/out"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a", "loss"], "a measures test accuracy .* but loss measures test loss"),
        (["a", "missing"], "missing is not a folder with a curves.csv"),
        (["a", "./a"], "each folder once"),
        (["a", "--out", "b"], "two or more folders"),
    ],
)
def test_a_comparison_that_makes_no_sense_is_refused(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "a")
    save(tmp_path / "loss", metrics=metric("loss", "lower"))
    with pytest.raises(SystemExit, match=message):
        main(arguments)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "loss"]


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    (save(tmp_path) / "provenance.json").write_text(json.dumps({"format": FORMAT + 1}))
    with pytest.raises(SystemExit, match="upgrade pcgd"):
        main([str(tmp_path)])


def test_tensorboard_reads_each_point_once(tmp_path):
    reader = pytest.importorskip("tensorboard.backend.event_processing.event_multiplexer")
    main(["--tensorboard", str(save(tmp_path))])
    for _ in range(2):
        main(["--tensorboard", str(save(tmp_path, {"sgd": [[10, 75.5, math.nan]], "../b": [[20]]}))])
    logs = reader.EventMultiplexer().AddRunsFromDirectory(str(tmp_path / "tensorboard")).Reload()
    assert len(logs.Runs()) == 2
    assert [(event.step, event.value) for event in logs.Scalars("sgd,seed=0", "accuracy")] == [(0, 10), (100, 75.5)]
    assert logs.Runs()["sgd,seed=0"]["scalars"] == ["accuracy", "train_loss", "gradient_evaluations"]


def test_without_tensorboard_the_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "pcgd.report.events", raising=False)
    monkeypatch.setitem(sys.modules, "tensorboard.compat.proto.event_pb2", None)
    with pytest.raises(SystemExit, match=r"pip install 'pcgd\[tensorboard\]'"):
        main(["--tensorboard", str(save(tmp_path))])
