"""The predictor study, and the figure of a prediction."""

import re

import pandas as pd
import pytest
import torch
import yaml

from pcgd.errors import UserError
from pcgd.optim import PCGD
from pcgd.settings.experiments import read_experiments
from pcgd.studies import prediction, predictor_report
from pcgd.studies.cli import main
from pcgd.studies.protocol import read_protocol
from pcgd.studies.tuned import read_tuned
from tests.support import ROOT, SMALL_NET, TINY

PUBLISHED = ROOT / "results/published"
OWN = "out='a, b'", "study.schedule={choice:[{policy:fixed}]}"


def test_pcgd_auto_and_its_documented_call_are_the_published_winner():
    winner = read_tuned(PUBLISHED / "predictor/cifar10").predictor
    assert yaml.safe_load((ROOT / "configs/method/pcgd_auto.yaml").read_text()) == {"label": "PCGD-auto"} | winner
    (call,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/predictor.md").read_text("utf-8"), re.DOTALL)
    exec(call, names := {"PCGD": PCGD, "inner": torch.optim.SGD([torch.zeros(1)]), "total_steps": 500})
    assert names["optimizer"].rule == read_experiments(["methods=[pcgd_auto]"])[0].methods["pcgd_auto"].forecast


def test_the_winner_is_chosen_once_and_carried_over_unchanged(tmp_path, monkeypatch):
    monkeypatch.setattr(predictor_report, "_draw", lambda *_: None)
    arguments = [
        "predictor", f"out={tmp_path}", "device=cpu", "engine=torch", "dataset=digits", "dataset.size=8",
        "dataset.validation=50", "solver.batch_size=10", "solver.max_iter=12", "solver.test_interval=6",
        "study.effort={trials:2,shortlist:2,tuning_seeds:1,seeds:2}", "study.settings.batch_norm.effort=${effort}",
        "study.settings.svhn=null", "study.settings.mnist=null", "study.periods=[{predict_every:2,snapshot_every:1}]",
        *(f"study.candidates.{name}=null" for name in ("adaptive", "guarded", "jumps_averaged")),
        f"cifar10.{SMALL_NET}", "batch_norm.net.widths=[4]",
    ]  # fmt: skip
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(SystemExit, match=r"report\.html would be overwritten"):
        main(arguments)
    (tmp_path / "report.html").unlink()
    with pytest.raises(SystemExit, match="only=cifar10 first"):
        main([*arguments, "only=batch_norm"])
    assert set(pd.read_csv(tmp_path / "batch_norm/trials_so_far.csv")["method"]) == {"baseline", "control"}
    main(arguments)

    tuned, (first, second) = (
        read_tuned(tmp_path / "cifar10"),
        (pd.read_csv(tmp_path / name / "trials.csv") for name in ("cifar10", "batch_norm")),
    )
    chosen = first.query("rank == 1").set_index("method")
    assert list(chosen.index) == ["baseline", "control", "jumps", "trend", "average"]
    assert chosen["share_of_work"][tuned.winner] == chosen["share_of_work"][["jumps", "trend"]].min()
    assert tuned.winner != "average"
    assert not {"lr", "schedule", "scale"} & tuned.predictor.keys()
    carried = second.query(f"method == '{tuned.winner}'")
    assert carried[list(tuned.predictor)].drop_duplicates().to_dict("records") == [tuned.predictor]
    assert carried["lr"].nunique() == second.query("method == 'baseline'")["lr"].nunique() == 2
    assert yaml.safe_load((tmp_path / "winner.yaml").read_text("utf-8")) == {"label": "PCGD-auto"} | tuned.predictor
    assert pd.read_csv(tmp_path / "predictor.csv")["setting"].tolist() == ["cifar10"] * 5 + ["batch_norm"] * 3


def test_paths_and_a_schedule_are_taken_as_typed():
    protocol = read_protocol(["size=small", "only=svhn", "svhn.dataset.path=~/mes données/a,b", *OWN])
    first, second, *_ = protocol.settings
    assert (str(protocol.out), protocol.schedule) == ("a, b", {"choice": [{"policy": "fixed"}]})
    assert (first.experiment.dataset.path, second.experiment.dataset.path) == (None, "~/mes données/a,b")


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("only=cifar", "did you mean cifar10"),
        ("solver.lr=1", "the study sets it"),
        ("study.efort=1", "mean effort"),
        ("study.overrides=3", "must be a list"),
        ("study=small", "Unknown key study"),
        ("out=", "must name a folder"),
    ],
)
def test_a_mistake_in_the_study_is_named(argument, message):
    with pytest.raises(UserError, match=message):
        read_protocol([argument])


def test_the_drawn_fits_lead_to_where_the_weights_really_jumped(tmp_path):
    main(["prediction", *TINY, SMALL_NET, "dataset.size=8", "pcgd.degree=2", "periods=2", f"out={tmp_path}"])
    assert (tmp_path / "prediction.png").exists()
    for recording in map(prediction.read_recording, [tmp_path, PUBLISHED / "prediction"]):
        assert len(recording.losses) == 1 + len(recording.jumps) * recording.snapshots
        for index, jump in enumerate(recording.jumps):
            fitted = [recording.fit(name, index)(recording.aim(index)) for name in recording.paths]
            assert fitted == pytest.approx(jump["landings"], rel=1e-4)
            assert jump["loss"] != recording.losses[(index + 1) * recording.snapshots]


@pytest.mark.parametrize(
    ("argument", "message"), [("periods=3", "makes 2 predictions"), ("methods=[rna]", "polynomial")]
)
def test_a_prediction_that_cannot_be_drawn_is_refused(argument, message):
    with pytest.raises(SystemExit, match=message):
        main(["prediction", *TINY, argument])
