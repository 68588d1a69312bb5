import csv
import math
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg

from pcgd.errors import UserError
from pcgd.report.cli import main
from pcgd.report.comparison import read_folder
from pcgd.report.figures import draw
from pcgd.report.folder import report
from pcgd.report.scores import score_table
from pcgd.report.tables import ratio_table
from pcgd.store.curves import read_curves
from pcgd.store.views import Provenance
from tests.report_support import CURVES, compared, frame, metric, records, save
from tests.support import ROOT

PROVENANCE = Provenance(reference={"source": "paper", "accuracy": 85})
LOSS = Provenance(metrics=metric("loss", "lower"), reference=PROVENANCE.reference)


def test_hand_worked_ratios():
    assert ratio_table(compared(), PROVENANCE).rows == [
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
        ["Diverged", "", "", "", "seed 2 at iteration 200"],
    ]


def test_hand_worked_accuracies_count_a_diverged_run():
    rows = score_table(compared(), PROVENANCE).rows
    assert rows[0] == ["sgd", "80.00 ± 10.00", "79.33 ± 9.50", "3/3", ""]
    assert rows[2] == ["slow", "75.00 ± 13.23", "70.00 ± 14.14", "2/3", "seed 2 at iteration 200"]


def test_a_level_is_reached_exactly_and_from_the_start():
    rows = ratio_table(compared({"nag": [[60, 61, 64.01]], "b": [[60, 63.51, 0]]}), Provenance()).rows
    assert [row[3] for row in rows] == ["never (0/1)", "50% (1/1)", "50% (1/1)", "50% (1/1)", "100% (1/1)"]


def test_figures_show_medians_and_bands():
    comparison = compared()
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
    lines = draw("figure1", compared(dict.fromkeys("abcd", CURVES["sgd"])), PROVENANCE, "").axes[0].lines
    assert len({line.get_marker() for line in lines}) == len({str(line._dash_pattern) for line in lines}) == 4


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "curves",
    [{"sgd": [[10]]}, {"sgd": [[10, 10]]}, {"sgd": [[math.nan]]}, {"sgd": [[10, math.nan]] * 2, "b": [[10, 20, 30]]}],
    ids=str,
)
def test_degenerate_curves_are_still_reported(tmp_path, console, curves):
    report(save(tmp_path, curves, figures=["figure1", "figure2"]), console)
    assert len(list(tmp_path.glob("figure*"))) == 4
    for name in "figure1", "figure2":
        assert np.isfinite([axes.axis() for axes in draw(name, compared(curves, LOSS), LOSS, "").axes]).all()


@pytest.mark.parametrize(
    ("better", "transform"),
    [
        ("lower", lambda value: 1e-12 * 0.8**value),
        ("lower", lambda value: -1e9 * value),
        ("higher", lambda value: value / 1e3 - 1e4),
    ],
    ids=["tiny", "huge and negative", "far from zero"],
)
def test_ratios_depend_on_neither_a_metrics_direction_nor_its_scale(tmp_path, console, better, transform):
    curves = {method: [list(map(transform, curve)) for curve in seeds] for method, seeds in CURVES.items()}
    report(save(tmp_path, curves, metrics=metric("Mine", better), reference=PROVENANCE.reference), console)
    fast = [row for row in records(tmp_path / "ratios.csv") if row["method"] == "fast"]
    # SGD's bests by iteration 375 are 79.5, 69 and 90; by 250, 78, 65 and 90; by 125, 75, 50 and 85; by 50, 10.
    assert [row["ratio"] for row in fast] == ["40.0", "33.3333", "50.0", "100.0", "100.0"]
    assert float(fast[0]["score"]) == pytest.approx(transform(80), rel=1e-11, abs=0)
    best = float(records(tmp_path / "score.csv")[0]["best"])
    assert best == pytest.approx(np.mean([transform(value) for value in (80, 70, 90)]), rel=1e-11, abs=0)


def test_figures_of_a_loss_fall_and_keep_its_last_digits_in_view():
    comparison = compared({"sgd": [[math.nan, 1, 1e-3, 1e-2, 1e-6]], "b": [[math.nan, 1, 1e-6, 1e-9, 1]]}, LOSS)
    best, ratio = draw("figure2", comparison, LOSS, "").axes
    assert best.lines[0].get_ydata()[1:].tolist() == [1, 1e-3, 1e-3, 1e-6]
    assert best.get_yscale() == "log"
    assert best.get_ylim()[0] < 1e-9
    assert ratio.lines[1].get_xydata()[-1].tolist() == [1e-6, 50]
    assert ratio.xaxis_inverted()
    assert draw("figure1", comparison, LOSS, "").axes[1].lines[0].get_xydata()[0] == pytest.approx([150, 0.999])


def test_a_method_with_extra_passes_is_compared_in_gradient_evaluations(tmp_path, console):
    methods = {"sgd": {}, "fast": {"extra_evaluations": True}, "slow": {}}
    report(save(tmp_path, costs={"fast": 8}, methods=methods), console)
    row = records(tmp_path / "ratios.csv")[1]
    wanted = {"iterations": "200.0", "ratio": "40.0", "gradient_evaluations": "1600.0", "evaluations_ratio": "320.0"}
    assert row | wanted == row
    for text in console.file.getvalue(), *((tmp_path / f"ratios.{end}").read_text("utf-8") for end in ("md", "tex")):
        assert text.index("320") < text.index("40% (2/3)" if "40%" in text else r"40\% (2/3)")
        assert "compare gradient evaluations (per iteration: fast 8)" in text
    best, ratio = draw("figure2", read_folder(tmp_path)[0], PROVENANCE, "").axes
    assert (best.get_xlabel(), best.lines[1].get_xdata()[-1]) == ("Gradient evaluations", 4000)
    assert ratio.lines[1].get_ydata()[-1] == 800 < ratio.get_ylim()[1]

    frame().drop(columns="gradient_evaluations").to_csv(tmp_path / "curves.csv", index=False)
    with pytest.raises(UserError, match="gradient_evaluations"):
        report(tmp_path, console)


def test_every_table_gives_the_iteration_of_a_divergence(tmp_path, console):
    runs = [{"seed": 2, "diverged_at": 137, "redone_in_float32": []}]
    report(save(tmp_path, methods={"sgd": {}, "fast": {}, "slow": {"runs": runs}}), console)
    for name in "ratios", "accuracy":
        marks = {(row["method"], row["diverged_at"]) for row in records(tmp_path / f"{name}.csv")}
        assert marks == {("sgd", ""), ("fast", ""), ("slow", "seed 2 at 137")}
        assert "| seed 2 at iteration 137 |" in (tmp_path / f"{name}.md").read_text("utf-8")
        assert "& seed 2 at iteration 137 " in (tmp_path / f"{name}.tex").read_text("utf-8")


@given(st.lists(st.text("=+-@' \",;a1é", min_size=1).filter(str.strip), min_size=1, max_size=4, unique_by=str.strip))
def test_any_name_comes_back_from_curves_csv_and_is_no_formula_there(tmp_path_factory, names):
    curves, facts = {name: [[-1.0]] for name in names}, {name: {} for name in names}
    folder = save(tmp_path_factory.getbasetemp() / "names", curves, methods=facts, metrics=metric("=x", "lower"))
    assert list(read_folder(folder)[0].curves) == names
    rows = records(folder / "curves.csv")
    assert not any(row["method"].strip().startswith(tuple("=+-@")) for row in rows)
    assert rows[0]["'=x"] == "-1.0"


def test_names_stay_text(tmp_path, console):
    name = "_a_b & <c> $5 $^ [red]|"
    curves = {"sgd": CURVES["sgd"], name: CURVES["slow"], "=1+1": CURVES["fast"], "NA": CURVES["fast"]}
    report(save(tmp_path, curves), console)
    assert f"{name} diverged on seed 2 at iteration 200" in console.file.getvalue()
    assert r"| \_a\_b \& \<c\> \$5 \$^ \[red\]\| | =1+1 | NA |" in (tmp_path / "ratios.md").read_text("utf-8")
    latex = r"& \_a\_b \& \textless{}c\textgreater{} \$5 \$\textasciicircum{} {[}red{]}\textbar{} & =1+1 &"
    assert latex in (tmp_path / "ratios.tex").read_text("utf-8")
    for file in "ratios.csv", "accuracy.csv", "curves.csv":
        assert {row["method"] for row in records(tmp_path / file)} == {"sgd", name, "'=1+1", "NA"}
    figure = draw("figure2", compared(curves), PROVENANCE, name)
    FigureCanvasAgg(figure).draw()  # as mathematics, the name would not parse
    assert name in [text.get_text() for text in figure.axes[0].get_legend().texts]


@pytest.mark.parametrize(("separator", "decimal"), [",.", ";,", "\t."])
def test_curves_that_went_through_a_spreadsheet_give_the_same_ratios(tmp_path, separator, decimal):
    save(tmp_path, methods={method: {} for method in CURVES})
    text = frame().iloc[::-1].to_csv(index=False, quoting=csv.QUOTE_ALL, lineterminator="\r\n") + ",,,\r\n\r\n"
    (tmp_path / "curves.csv").write_bytes(text.replace(",", separator).replace(".", decimal).encode("utf-8-sig"))
    assert ratio_table(read_folder(tmp_path)[0], PROVENANCE) == ratio_table(compared(), PROVENANCE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must start with the columns"),
        ("method;seed;iteration;accuracy\nsgd;0;0;9,125", "line 2: accuracy is '9,125'"),
        ("method;seed;iteration;accuracy\nsgd;0;1.000;9,5", "line 2: iteration is '1.000'.* thousands"),
        ("method,seed,iteration,accuracy\nsgd,0,0,9,5", "Expected 4 fields in line 2"),
        ("method,seed,iteration,accuracy\nsgd,0,0,7574", "line 2: accuracy is '7574'"),
        ("method,seed,iteration,accuracy\nSgd,0,0,9", "line 2: method is 'Sgd', but provenance.json has only sgd"),
        ("method,seed,iteration,loss\nsgd,0,0,9", "or have its provenance.json beside it"),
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
        read_curves(tmp_path / "curves.csv", Provenance(methods={"sgd": {}}))


def test_one_bad_folder_does_not_hold_up_the_others(tmp_path):
    (save(tmp_path / "a") / "curves.csv").write_text("")
    (save(tmp_path / "b") / "provenance.json").unlink()
    with pytest.raises(SystemExit, match=r"a.curves\.csv"):
        main([str(tmp_path)])
    assert "no provenance" in (tmp_path / "b/ratios.md").read_text("utf-8")


@pytest.mark.parametrize("name", ["svhn", "cifar10", "caffe", "full_net", "controls", "compare/svhn"])
def test_published_tables_follow_from_the_published_curves(tmp_path, console, monkeypatch, name):
    monkeypatch.setattr("pcgd.report.folder.draw", lambda *_: None)
    published = ROOT / "results/published" / name
    for file in published / "curves.csv", *published.glob("*.json"):
        shutil.copy(file, tmp_path)
    report(tmp_path, console)
    tables = [file for file in tmp_path.iterdir() if file.stem in ("ratios", "accuracy", "claims")]
    assert len(tables) >= 6
    for file in tables:
        assert file.read_text("utf-8") == (published / file.name).read_text("utf-8"), file.name


def test_the_published_run_of_caffes_recipe_lands_near_caffes_accuracy():
    finals = pd.read_csv(ROOT / "results/published/caffe/curves.csv").query("iteration == 5000")["accuracy"]
    assert len(finals) == 3
    assert np.mean(finals) == pytest.approx(75.33, abs=1.5)
