import csv
import math
import shutil

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from pcgd.errors import UserError
from pcgd.report.cli import main
from pcgd.report.comparison import Comparison
from pcgd.report.figures import draw
from pcgd.report.folder import report
from pcgd.report.tables import accuracy_table, ratio_table
from pcgd.store.files import to_json
from pcgd.store.views import Provenance, read_curves
from tests.support import ROOT

# Accuracy at iterations 0, 100, ... 500, for seeds 0, 1 and 2. SGD's bests are 80, 70 and 90.
CURVES = {
    "sgd": [[10, 75, 78, 79.5, 80, 79], [10, 50, 65, 69, 68, 70], [10, 85, 90, 89, 89, 89]],
    "fast": [[10, 80, 70, 70, 70, 86], [10, 69.5, 70, 86, 70, 70], [10, 88, 89, 89, 89.9, 89]],
    "slow": [[10, 20, 30, 75, 79, 80], [10, 20, 30, 40, 50, 60], [10, 85, math.nan]],
}
PROVENANCE = Provenance(reference={"source": "paper", "accuracy": 85})


def frame(curves=CURVES):
    rows = [
        (method, seed, 100 * test, accuracy)
        for method, seeds in curves.items()
        for seed, curve in enumerate(seeds)
        for test, accuracy in enumerate(curve)
    ]
    return pd.DataFrame(rows, columns=["method", "seed", "iteration", "accuracy"])


def save(folder, curves=CURVES, figures=()):
    folder.mkdir(exist_ok=True)
    frame(curves).to_csv(folder / "curves.csv", index=False)
    (folder / "provenance.json").write_text(to_json(Provenance(figures=list(figures)), 1))
    return folder


def test_hand_worked_ratios():
    assert ratio_table(Comparison.of(frame()), PROVENANCE).rows == [
        # sgd 400, 500, 200; fast 100, 200, never; slow 500, never, never
        ["sgd's best", "80.00", "400 (3/3)", "40% (2/3)", "never (1/3)"],
        # sgd 300, 500, 200; fast 100, 100, 400
        ["0.5 point below", "79.50", "300 (3/3)", "33% (3/3)", "never (1/3)"],
        # sgd 300, 300, 200; fast 100, 100, 200
        ["1 point below", "79.00", "300 (3/3)", "33% (3/3)", "never (1/3)"],
        # sgd 200, 300, 200; fast 100, 100, 100
        ["2 points below", "78.00", "200 (3/3)", "50% (3/3)", "never (1/3)"],
        # sgd 100, 200, 100; fast 100, 100, 100; slow 300, never, 100
        ["5 points below", "75.00", "100 (3/3)", "100% (3/3)", "300% (2/3)"],
        # sgd over 500, over 500, 100; fast 500, 300, 100, so under 100%, under 60% and 100%
        ["paper's level", "85.00", "never (1/3)", "<100% (3/3)", "never (1/3)"],
    ]


def test_hand_worked_accuracies_count_a_diverged_run():
    rows = accuracy_table(Comparison.of(frame()), PROVENANCE).rows
    assert rows[0] == ["sgd", "80.00 ± 10.00", "79.33 ± 9.50", "3/3"]
    assert rows[2] == ["slow", "75.00 ± 13.23", "70.00 ± 14.14", "2/3"]


def test_a_level_is_reached_exactly_and_from_the_start():
    rows = ratio_table(Comparison.of(frame({"nag": [[60, 61, 64.01]], "b": [[60, 63.51, 0]]})), Provenance()).rows
    assert [row[3] for row in rows] == ["never (0/1)", "50% (1/1)", "50% (1/1)", "50% (1/1)", "100% (1/1)"]


def test_figures_show_medians_and_bands():
    comparison = Comparison.of(frame())
    best, slope = draw("figure1", comparison, PROVENANCE, "").axes
    assert best.lines[0].get_ydata().tolist() == [10, 75, 78, 79.5, 80, 80]
    assert best.lines[2].get_ydata().tolist() == [10, 20, 30, 75, 79, 80]  # the diverged seed keeps its 85
    band = best.collections[0].get_paths()[0].vertices
    assert set(band[band[:, 0] == 500, 1]) == {70, 90}
    assert slope.lines[0].get_xydata()[:2].tolist() == [[50, 65], [150, 5]]
    ratio = draw("figure2", comparison, PROVENANCE, "").axes[1]
    assert set(ratio.lines[0].get_ydata()) == {100}
    assert ratio.lines[2].get_xydata()[-1].tolist() == [70, 300]


def test_lines_differ_without_colour():
    lines = draw("figure1", Comparison.of(frame(dict.fromkeys("abcd", CURVES["sgd"]))), PROVENANCE, "").axes[0].lines
    assert len({line.get_marker() for line in lines}) == len({str(line._dash_pattern) for line in lines}) == 4


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "curves",
    [{"sgd": [[10]]}, {"sgd": [[10, 10]]}, {"sgd": [[math.nan]]}, {"sgd": [[10, math.nan]] * 2, "b": [[10, 20, 30]]}],
    ids=str,
)
def test_degenerate_curves_are_still_reported(tmp_path, console, curves):
    report(save(tmp_path, curves, ["figure1", "figure2"]), console)
    assert len(list(tmp_path.glob("figure*"))) == 4


def test_names_stay_text(tmp_path, console):
    name = "_a_b & <c> $5 $^ [red]|"
    curves = {"sgd": CURVES["sgd"], name: CURVES["slow"], "=1+1": CURVES["fast"], "NA": CURVES["fast"]}
    report(save(tmp_path, curves), console)
    assert f"{name} diverged on seed 2 at iteration 200" in console.file.getvalue()
    assert r"| \_a\_b \& \<c\> \$5 \$^ \[red\]\| | =1+1 | NA |" in (tmp_path / "ratios.md").read_text("utf-8")
    latex = r"& \_a\_b \& \textless{}c\textgreater{} \$5 \$\textasciicircum{} {[}red{]}\textbar{} & =1+1 &"
    assert latex in (tmp_path / "ratios.tex").read_text("utf-8")
    rows = csv.DictReader((tmp_path / "ratios.csv").read_text("utf-8").splitlines())
    assert {row["method"] for row in rows} == {"sgd", name, "'=1+1", "NA"}
    figure = draw("figure2", Comparison.of(frame(curves)), PROVENANCE, name)
    FigureCanvasAgg(figure).draw()  # as mathematics, the name would not parse
    assert name in [text.get_text() for text in figure.axes[0].get_legend().texts]


@pytest.mark.parametrize("separator", ",;\t")
def test_curves_that_went_through_a_spreadsheet_give_the_same_ratios(tmp_path, separator):
    text = frame().iloc[::-1].to_csv(index=False, quoting=csv.QUOTE_ALL, lineterminator="\r\n") + ",,,\r\n\r\n"
    (tmp_path / "curves.csv").write_bytes(text.replace(",", separator).encode("utf-8-sig"))
    saved, clean = Comparison.of(read_curves(tmp_path / "curves.csv"), list(CURVES)), Comparison.of(frame())
    assert ratio_table(saved, PROVENANCE) == ratio_table(clean, PROVENANCE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "cannot be read as CSV"),
        ("method;seed;iteration;accuracy\nsgd;0;0;9,5", "line 2: accuracy is '9,5'"),
        ("My results\nmethod,seed,iteration,accuracy", "must start with the columns"),
        ("method,seed,iteration,accuracy\n", "has no rows"),
        ("method,seed,iteration,accuracy\n\nsgd,0,0,9%", "line 3: accuracy is '9%'"),
        ("method,seed,iteration,accuracy\nsgd,0,1.5,9", "line 2: iteration is '1.5'"),
        ("method,seed,iteration,accuracy\nsgd,0,0,9\nsgd,0,0,8", "line 3: iteration .* already has"),
    ],
)
def test_unreadable_curves_name_the_cause(tmp_path, text, message):
    (tmp_path / "curves.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        read_curves(tmp_path / "curves.csv")


def test_one_bad_folder_does_not_hold_up_the_others(tmp_path):
    (save(tmp_path / "a") / "curves.csv").write_text("")
    (save(tmp_path / "b") / "provenance.json").unlink()
    with pytest.raises(SystemExit, match=r"a.curves\.csv"):
        main([str(tmp_path)])
    assert "no provenance" in (tmp_path / "b/ratios.md").read_text("utf-8")


@pytest.mark.parametrize("name", ["svhn", "cifar10", "caffe"])
def test_published_tables_follow_from_the_published_curves(tmp_path, console, name):
    published = ROOT / "results/published" / name
    for file in "curves.csv", "provenance.json":
        shutil.copy(published / file, tmp_path)
    report(tmp_path, console)
    tables = [file for file in tmp_path.iterdir() if file.stem in ("ratios", "accuracy")]
    assert len(tables) == 6
    for file in tables:
        assert file.read_text("utf-8") == (published / file.name).read_text("utf-8"), file.name


def test_the_published_run_of_caffes_recipe_lands_near_caffes_accuracy():
    finals = read_curves(ROOT / "results/published/caffe/curves.csv").query("iteration == 5000")["accuracy"]
    assert len(finals) == 3
    assert np.mean(finals) == pytest.approx(75.33, abs=1.5)
