"""The commands, as a user runs them."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile

import pandas as pd
import pytest
from filelock import FileLock

from pcgd.cli import main
from tests.optimizer_support import descend
from tests.support import ROOT, TINY


def python(*arguments, cwd=ROOT, path=ROOT):
    environment = os.environ | {"PYTHONPATH": str(path), "PYTHONUTF8": "1"}
    if sys.version_info >= (3, 15):  # as Colab sets it; before 3.15 matplotlib loads too early to be steered
        environment["MPLBACKEND"] = "module://matplotlib_inline.backend_inline"
    return subprocess.run([sys.executable, *arguments], cwd=cwd, env=environment, capture_output=True, encoding="utf-8")


def curves(folder):
    return pd.read_csv(folder / "curves.csv").drop(columns="seconds")


def test_an_experiment_from_command_to_figure_without_triton_or_numba(tmp_path):
    script = "import sys; sys.modules['triton'] = sys.modules['numba'] = None; from pcgd.cli import main; main()"
    overrides = (
        *TINY,
        "solver.max_iter=24",
        "scale=0.5",
        "seeds=2",
        "engine=auto",
        "figures=[figure1]",
        "out=mes résultats/[a=1]",
    )
    result = python("-c", script, *overrides, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "\x1b" not in result.stdout
    assert "Engine: torch in float32" in result.stdout

    out = tmp_path / "mes résultats/[a=1]"
    assert [path.name for path in tmp_path.iterdir()] == ["mes résultats"]
    table = pd.read_csv(out / "curves.csv")
    assert list(table) == [
        "method",
        "seed",
        "iteration",
        "seconds",
        "accuracy",
        "best_accuracy",
        "train_loss",
        "gradient_evaluations",
    ]
    assert table["iteration"].tolist() == [0, 4, 8, 12] * 8
    assert table["best_accuracy"].equals(table.groupby(["method", "seed"])["accuracy"].cummax())
    assert sorted(path.name for path in out.glob("figure*")) == ["figure1.pdf", "figure1.png"]
    for text in result.stdout, *((out / name).read_text("utf-8") for name in ("ratios.md", "ratios.tex")):
        assert "scale 0.5: 12 iterations, 2 predictions" in text
    assert pd.read_csv(out / "ratios.csv").iloc[2][["method", "scale", "predictions"]].tolist() == ["pcgd", 0.5, 2]

    drawn = {path: path.read_bytes() for path in [*out.glob("figure*"), *out.glob("ratios.*")]}
    for path in drawn:
        path.unlink()
    script = "import sys; sys.modules['torch'] = None; from pcgd.report.cli import main; main()"
    assert python("-c", script, str(tmp_path)).stderr == ""
    assert {path: path.read_bytes() for path in drawn} == drawn


def test_a_mistake_is_one_line_and_touches_nothing(tmp_path):
    result = python("-m", "pcgd", "experiment=svhn", "solver.lrr=1", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr == "pcgd: Unknown key solver.lrr (did you mean lr?)\n"
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.version_info < (3, 15), reason="imports are lazy from 3.15 on")
@pytest.mark.parametrize(("argument", "shown"), [("--help", "cifar10"), ("--show-config", "predict_every: 30")])
def test_help_and_settings_do_not_wait_for_torch(argument, shown):
    script = "import sys; sys.modules['torch'] = None; from pcgd.cli import main; main()"
    result = python("-c", script, argument)
    assert (result.returncode, result.stderr) == (0, "")
    assert shown in result.stdout


def test_only_new_runs_are_trained_and_old_ones_are_kept(tmp_path, capsys):
    def run(*overrides):
        main([*TINY, f"out={tmp_path}", "methods=[sgd]", *overrides])
        return capsys.readouterr().out

    run()
    first, stored = curves(tmp_path), {file: file.read_bytes() for file in tmp_path.rglob("run.json")}
    assert "3 to train, 1 already finished" in run("seeds=2", "methods=[sgd,pcgd]")
    assert curves(tmp_path).head(4).equals(first)
    assert "Changed:" in (output := run("solver.lr=0.01"))
    assert "1 to train, 0 already finished" in output
    assert not curves(tmp_path).equals(first)
    assert "0 to train" in run()
    assert curves(tmp_path).equals(first)
    assert {file: file.read_bytes() for file in stored} == stored


def test_a_sweep_shares_runs_and_reports_each_point(tmp_path, capsys):
    main(["-m", *TINY, f"out={tmp_path}", "methods=[sgd,pcgd]", "pcgd.degree=0,1"])
    assert "3 to train" in capsys.readouterr().out  # SGD is the same at both points
    main([*TINY, f"out={tmp_path / 'alone'}", "methods=[sgd,pcgd]"])
    assert curves(tmp_path / "pcgd.degree=1").equals(curves(tmp_path / "alone"))
    assert not curves(tmp_path / "pcgd.degree=0").equals(curves(tmp_path / "alone"))


def test_a_diverged_method_is_reported(tmp_path):
    main([*TINY, f"out={tmp_path}", "methods=[sgd,nag]", "method.nag.lr=1e6"])
    (run,) = json.loads((tmp_path / "provenance.json").read_text("utf-8"))["methods"]["nag"]["runs"]
    assert f"NAG diverged on seed 0 at iteration {run['diverged_at']}." in (tmp_path / "ratios.md").read_text("utf-8")


def test_a_folder_in_use_or_with_foreign_files_is_left_alone(tmp_path):
    with FileLock(tmp_path / ".lock"), pytest.raises(SystemExit, match="another pcgd command"):
        main([*TINY, f"out={tmp_path}"])
    (tmp_path / "config.yaml").write_text("mine")
    (tmp_path / "runs/Jan05_tensorboard").mkdir(parents=True)
    with pytest.raises(SystemExit, match=r"config\.yaml would be overwritten"):
        main([*TINY, f"out={tmp_path}"])
    assert (tmp_path / "config.yaml").read_text() == "mine"


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("net.layers.conv1.kernel=99", "conv1. does not fit 32x32"),
        ("net.layers.ip2.outputs=5", "the data has 10 classes"),
        ("net.layers.0.name=forward", "torch reserves that name"),
        ("dataset.path=~no-such-user/svhn", "nothing is there"),
    ],
)
def test_mistakes_that_need_the_datas_shape_or_place_fail_before_a_download(tmp_path, monkeypatch, override, message):
    monkeypatch.setattr("pcgd.data.loading.download", lambda source: pytest.fail("it began to download"))
    with pytest.raises(SystemExit, match=message):
        main(["experiment=svhn", f"out={tmp_path}", override])


def test_the_wheel_carries_its_configs(tmp_path):
    builder = pytest.importorskip("hatchling.builders.wheel").WheelBuilder(str(ROOT))
    (wheel,) = builder.build(directory=str(tmp_path), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    script = "from pcgd.settings.library import *; print(CONFIGS, load('config')['net']['name'])"
    result = python("-c", script, cwd=tmp_path, path=tmp_path / "site")
    assert result.stdout == f"{tmp_path / 'site/pcgd/configs'} quick\n"


@pytest.mark.skipif(shutil.which("make") is None or os.name == "nt", reason="no make")
def test_make_forwards_overrides_as_typed(tmp_path):
    echo = tmp_path / "an interpreter"
    echo.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    echo.chmod(0o755)
    overrides = ["dataset.path=~/mes données/l'été $(x) `y` #1", "methods=[sgd,pcgd]", "seeds=2", "solver.lr=1,2"]
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("MAKE", "MFLAGS"))}
    arguments = ["make", "reproduce-svhn", f"PYTHON={echo}", *overrides]
    output = subprocess.check_output(arguments, cwd=ROOT, env=environment, encoding="utf-8")
    assert output.splitlines() == ["-m", "pcgd", "--multirun", "experiment=svhn", *overrides]


def test_the_manuals_examples_work():
    files = {ROOT / "README.md", *(ROOT / "docs").glob("*.md")} - {ROOT / "docs/your-own.md"}  # that has its own test
    pages = "".join(page.read_text("utf-8") for page in sorted(files))
    commands = re.findall(r"^pcgd (.*=.*)$", pages.replace("\\\n", ""), re.MULTILINE)
    assert len(commands) > 4
    for command in commands:
        main(["--show-config", *shlex.split(command, comments=True)])
    scripts = re.findall(r"```python\n(.*?)```", (ROOT / "docs/library.md").read_text("utf-8"), re.DOTALL)
    exec("".join(scripts), names := {})
    assert names["optimizer"].steps == 600
    descend(names["guarded"], 150)
    assert names["guarded"].extra_passes == 10
