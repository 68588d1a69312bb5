import math
from dataclasses import replace

import pytest

from pcgd.cli import main
from pcgd.errors import UserError
from pcgd.report import published
from pcgd.report.claims import judge
from pcgd.report.folder import report
from pcgd.report.joint_folder import report_sweep
from pcgd.report.measures import measure
from pcgd.settings import library
from pcgd.settings.claims import read_claims
from pcgd.settings.departures import with_departures
from pcgd.settings.experiments import read_experiments
from pcgd.settings.folders import using_config_dirs
from pcgd.store.claim import claim as claim_folder
from pcgd.store.paper import Claim, Paper, read_paper, write_paper
from pcgd.store.views import OFFICIAL, Provenance, Sweep, write_sweep
from tests.report_support import compared, records, save
from tests.support import ROOT, TINY, plan_runs

GENUINE, COPY = (Provenance(data={"origin": origin}) for origin in (OFFICIAL, "class folders"))
ONE_SEED = {"sgd": [[10, 20, 50, 70, 80, 79]], "nag": [[10, 70, 70, 70, 85, 85]], "pcgd": [[10, 20, 45, 80, 81, 90]]}


@pytest.mark.parametrize(
    ("kind", "method", "against", "at", "expected"),
    [
        ("best", "sgd", [], None, 80),
        ("final", "sgd", [], None, 79),
        ("iterations", "sgd", [], None, 400),
        ("iterations", "sgd", [], 50, 200),
        ("iterations", "sgd", [], 81.7, math.inf),
        ("ratio", "pcgd", ["sgd"], None, 75),
        ("ratio", "nag", ["pcgd"], None, 400 / 3),  # at SGD's best, not at PCGD's
        ("lead", "nag", ["sgd"], None, 50),
        ("rise", "nag", ["sgd"], None, 2),
        ("parting", "pcgd", ["sgd"], 400, 200),
        ("parting", "pcgd", ["sgd"], 200, math.inf),
        ("margin", "pcgd", ["sgd", "nag"], 400, -4),
    ],
)
def test_hand_worked_measures(kind, method, against, at, expected):
    claim = Claim("", kind, method, 0, 1, against=against, at=at)
    assert measure(claim, compared(ONE_SEED), [0])[:2] == pytest.approx((expected, expected))


def test_a_lead_needs_no_score_at_the_start():
    curves = {"sgd": [[math.nan, 20, 50]], "nag": [[math.nan, 30, 55]]}
    assert measure(Claim("", "lead", "nag", 0, 1, against=["sgd"]), compared(curves), [0])[:2] == (10, 10)


def verdict_on(finals, provenance=GENUINE, departures=(), **claim):
    curves = {"sgd": [[10, 80]] * len(finals), "mine": [[10, final] for final in finals]}
    claim = Claim(**{"claim": "", "measure": "final", "method": "mine", "paper": 90, "tolerance": 1} | claim)
    (found,) = judge(Paper("", "", [claim], list(departures)), compared(curves), provenance)
    return found.reason or found.verdict


def test_the_rule():
    assert verdict_on([89, 90, 90, 90, 91]) == "holds"
    assert verdict_on([88.9, 90, 90, 90, 91]) == "wide interval"
    assert verdict_on([90] * 4 + [math.nan]) == "wide interval"
    assert verdict_on([88.9] * 5) == verdict_on([95] * 5) == verdict_on([math.nan] * 5) == "does not hold"
    assert verdict_on([95] * 5, side="at_least") == verdict_on([80] * 5, side="at_most") == "holds"


def test_what_never_gives_a_firm_verdict():
    assert verdict_on([90]) == verdict_on([50] * 4) == "too few seeds"
    assert verdict_on([90] * 5, departures=["scale"]) == "other settings"
    assert verdict_on([90] * 5, method="absent") == "not run"
    assert verdict_on([90] * 5, COPY) == "stand-in data"
    assert verdict_on([90] * 5, COPY, measure="lead", against=["sgd"], paper=10) == "holds"


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        (["seeds=3", "solver.lr=1e-3", "dataset.path=copy", "methods=[sgd,adam]", "method.sgd.label=Mine"], []),
        (["scale=0.5"], ["scale"]),
        (["net=full", "dataset.reshuffle=true"], ["dataset.reshuffle", "the net"]),
        (["pcgd.growth=2"], ["PCGD's settings", "NAG-PCGD's settings"]),
        (["method.nag.reshuffle=true"], ["NAG's settings"]),
        (["task=top5"], ["the first metric"]),
        (["task.metrics.accuracy.split=train"], ["the first metric"]),
    ],
)
def test_departures_from_the_papers_experiment(overrides, expected):
    (experiment,) = read_experiments(["experiment=svhn", *overrides])
    assert with_departures(experiment).departures == expected


def test_a_users_file_that_hides_a_shipped_one_is_a_departure(tmp_path):
    (tmp_path / "method").mkdir()
    (tmp_path / "method/nag.yaml").write_text("label: NAG\nnesterov: true\nlr: 0.002\n")
    with using_config_dirs([str(tmp_path)]):
        assert with_departures(*read_experiments(["experiment=svhn"])).departures == ["NAG's settings"]


def test_claims_may_be_about_data_that_the_command_names(tmp_path):
    (tmp_path / "claims").mkdir()
    claim = "{claim: Low, measure: best, method: sgd, paper: -9, tolerance: 1}"
    (tmp_path / "claims/mine.yaml").write_text(f"source: Us\ndataset: Word counts\nrecipe: words\nlist: [{claim}]\n")
    with using_config_dirs([str(tmp_path)]):
        (experiment,) = read_experiments(["experiment=words", "claims=mine", "dataset.path=~/it's a, b"])
        assert with_departures(experiment).departures == []


def test_claims_stay_with_their_dataset():
    assert read_experiments(["experiment=svhn", "dataset=mnist"])[0].paper is None
    with pytest.raises(UserError, match="claims"):
        read_experiments(["claims=svnh"])


@pytest.mark.parametrize("name", library.choices("claims"))
def test_shipped_claims_are_about_their_experiments_methods(name):
    _, paper = read_claims(name)
    (experiment,) = read_experiments([f"experiment={paper.recipe}"])
    assert experiment.paper == paper
    assert {method for claim in paper.claims for method in [claim.method, *claim.against]} <= set(experiment.labels)


def test_a_command_writes_its_claims_and_the_next_removes_them(tmp_path, capsys):
    command = [*TINY, "methods=[sgd,pcgd]", f"out={tmp_path}"]
    main([*command, "claims=svhn", "dataset.name=SVHN"])
    rows = records(tmp_path / "claims.csv")
    assert list(rows[0])[:6] == ["claim", "paper", "measured", "low", "high", "verdict"]
    assert {row["verdict"] for row in rows} == {"undecided"}
    assert rows[0]["measured"] == records(tmp_path / "accuracy.csv")[0]["best"]
    assert "13 are undecided on SVHN" in " ".join(capsys.readouterr().out.split())
    main(command)
    assert not list(tmp_path.glob("claims.*"))


def test_stored_claims_still_open():
    paper = read_paper(ROOT / "tests/stored/claims1")
    assert (len(paper.claims), paper.claims[3].paper, paper.departures) == (9, 56, ["scale"])


def test_a_run_is_drawn_over_the_published_band(tmp_path, monkeypatch):
    monkeypatch.setattr(published, "PUBLISHED", tmp_path)
    save(tmp_path / "recipe", command="published")
    paper, mine = Paper("", "recipe", []), compared({"sgd": [[10, 60, 55]], "unpublished": [[10, 20, 30]]})
    (axes,) = published.draw_over_published(paper, mine, Provenance()).axes
    band = axes.collections[0].get_paths()[0].vertices
    assert set(band[band[:, 0] == 100, 1]) == {50, 85}
    assert axes.lines[0].get_ydata().tolist() == [10, 60, 60]
    assert published.draw_over_published(replace(paper, recipe="other"), mine, Provenance()) is None


def test_a_sweep_ranks_its_points_by_the_papers_numbers_and_maps_two_keys(tmp_path, console):
    paper = Paper("", "", [Claim("best", "best", "mine", 90, 2), Claim("absent", "best", "nag", 90, 2)])
    points = {f"{a}{b}": {"a": str(a), "b": str(b)} for a in (1, 2) for b in (3, 4)}
    for name, best in zip(points, (70, 89, 94, 86), strict=True):
        write_paper(save(tmp_path / name, {"sgd": [[10, 20, 80]], "mine": [[10, best, 10]]}), paper)
    write_sweep(tmp_path, Sweep(points))
    report_sweep(tmp_path, console)
    ranked = [(row["a"], row["b"], row["mean_distance"]) for row in records(tmp_path / "sweep_claims.csv")[::2]]
    assert ranked == [("1", "4", "0.5"), ("2", "3", "2.0"), ("2", "4", "2.0"), ("1", "3", "5.0")]
    assert "Closest to the paper&#39;s numbers is a=1 b=4" in (tmp_path / "sweep.html").read_text("utf-8")
    assert (tmp_path / "sweep_map.png").exists()


def test_each_control_changes_one_thing():
    runs = {run.name: run for run in plan_runs("experiment=controls", "dataset=digits", "engine=torch", "seeds=1")}

    def changed(name, base):
        own, theirs = (runs[key].identity | runs[key].identity["method"] for key in (name, base))
        return {key for key in own if own[key] != theirs[key]} - {"method"}

    assert changed("reshuffled", "sgd") == {"reshuffle"}
    assert runs["reshuffled"].sampling.reshuffle
    assert changed("higher_rate", "sgd") == {"solver"}
    assert changed("earlier_drop", "sgd") == {"schedule"}
    assert changed("snapshot_mean", "pcgd") == changed("no_lookahead", "pcgd") == {"forecast"}
    ours, papers = (read_experiments([f"experiment={name}"])[0] for name in ("controls_svhn", "svhn"))
    assert (ours.dataset, ours.methods["pcgd"]) == (papers.dataset, papers.methods["pcgd"])


@pytest.mark.parametrize(
    ("overrides", "rate", "drops"),
    [
        ([], 0.0015, [30000, 125000]),
        (["experiment=controls_svhn"], 0.0015, [2000]),
        (["solver.lr=0.1", "drops=[101,300]"], 0.15, [51, 300]),
        (["drops=[]"], 0.0015, []),
        (["method.higher_rate.lr=0.5", "method.earlier_drop.schedule.stepvalue=[7]"], 0.5, [7]),
    ],
)
def test_controls_follow_the_settings_that_they_vary(overrides, rate, drops):
    chosen = [] if "experiment=controls_svhn" in overrides else ["experiment=controls"]
    methods = read_experiments([*chosen, *overrides])[0].methods
    assert methods["higher_rate"].solver.lr == rate
    assert list(methods["earlier_drop"].schedule.stepvalue) == drops


def test_the_page_holds_everything_and_names_stay_text(tmp_path, console):
    name = '<script>"{{ 7 * 7 }}'
    save(tmp_path, {"sgd": ONE_SEED["sgd"], name: ONE_SEED["nag"]}, figures=["figure1"], command=f"pcgd '{name}'")
    write_paper(tmp_path, Paper(name, "", [Claim(name, "best", "sgd", 81.7, 1)]))
    report(tmp_path, console)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<script" not in page
    assert "<pre>pcgd &#39;&lt;script&gt;&#34;{{ 7 * 7 }}&#39;</pre>" in page
    assert (page.count("<table>"), page.count('src="data:image/png;base64,iVBOR'), page.count("src=")) == (3, 1, 1)


def test_a_users_own_files_with_the_names_of_views_stay(tmp_path, console):
    own = [tmp_path / "plotted" / name for name in ("metrics.csv", "claims.md", "time.png", "published.pdf")]
    save(tmp_path / "plotted")
    for file in own:
        file.write_text("mine")
    report(tmp_path / "plotted", console)
    assert [file.read_text() for file in own] == ["mine"] * len(own)
    for name in {file.name for file in own} | {"report.html", "claims.json", "sweep.html", "sweep_map.png"}:
        (out := tmp_path / name).mkdir()
        (out / name).write_text("mine")
        with pytest.raises(UserError, match=f"{name} would be overwritten"), claim_folder(out):
            pass
