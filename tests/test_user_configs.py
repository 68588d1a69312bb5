"""Configs of the user's own, added with --config-dir."""

import os
import shlex

import pytest
import yaml

from pcgd.cli import main
from pcgd.settings.experiments import read_experiments
from pcgd.settings.folders import VARIABLE, config_dir_arguments, using_config_dirs
from tests.support import TINY

MINE = """\
# @package _global_
defaults:
  - svhn
  - override /net: full
solver:
  lr: 2e-3  # café
methods: [sgd, slow]
"""


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv(VARIABLE, raising=False)


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    write("mine/experiment/longer.yaml", MINE)
    write("mine/method/slow.yaml", "defaults: [nag]\nlabel: Slow\nlr: 1e-5\n")
    return write


@pytest.fixture
def show(capsys):
    def show(*arguments):
        main(["--show-config", *arguments])
        return yaml.safe_load(capsys.readouterr().out)

    return show


@pytest.mark.filterwarnings("error")
def test_a_users_files_extend_the_shipped_ones(write, show):
    config = show("--config-dir", "mine", "experiment=longer")
    assert (config["dataset"]["name"], config["net"]["name"], config["out"]) == ("SVHN", "full", "results/longer")
    assert (config["solver"]["max_iter"], config["solver"]["lr"]) == (9000, 0.002)  # plain PyYAML reads 2e-3 as text
    assert config["method"]["slow"] == {"label": "Slow", "nesterov": True, "lr": 1e-5}
    assert VARIABLE not in os.environ


def test_the_first_folder_wins_and_the_shipped_one_comes_last(write, show, monkeypatch):
    for folder in "a", "b", "c":
        write(f"{folder}/method/sgd.yaml", f"label: {folder}")
    write("a/config.yaml", "another: program's")
    write("c/method/nag.yaml", "label: c")
    monkeypatch.setenv(VARIABLE, os.pathsep.join(["c", "b"]))
    assert show()["method"]["sgd"]["label"] == "c"
    methods = show("--config-dir=a", "seeds=1", "--config-dir=b")["method"]
    assert [method["label"] for method in methods.values()] == ["a", "c", "PCGD", "NAG-PCGD"]


def test_help_and_suggestions_know_them(write, capsys):
    write("mine/experiment/._longer.yaml", b"\0\5")
    with pytest.raises(SystemExit, match="0"):
        main(["--help", "--config-dir", "mine"])
    shown = capsys.readouterr().out
    assert ("longer," in shown, "slow" in shown, "._" in shown) == (True, True, False)
    for mistake, meant in ("experiment=loner", "longer"), ("methods=[slw]", "slow"):
        with pytest.raises(SystemExit, match=f"did you mean {meant}"):
            main(["--config-dir", "mine", mistake])


@pytest.mark.parametrize("name", ["2024", "l'été 1", "v1.2"])
def test_any_name_and_no_package_line(write, show, name):
    write(f"mes [données]/experiment/{name}.yaml", "seeds: 7")
    assert show("--config-dir", "mes [données]", f"experiment={name}")["seeds"] == 7


def test_the_recorded_arguments_find_the_same_configs(write, show, monkeypatch, tmp_path):
    write("-a b/method/slow.yaml", "label: First")
    with monkeypatch.context() as patch:
        patch.setenv(VARIABLE, str(tmp_path / "mine"))
        with using_config_dirs(["-a b"]):
            command, first = shlex.join(config_dir_arguments()), show("experiment=longer")
    assert command == "'--config-dir=-a b' --config-dir=mine"
    assert show(*shlex.split(command), "experiment=longer") == first


def test_a_file_saved_on_windows_gives_the_same_settings(write, show):
    clean = show("--config-dir=mine", "experiment=longer", "dataset.path=data/new", "out=results/today")
    text = MINE + "out: results\\today\ndataset:\n  path: 'data\\new'\n"
    write("windows/experiment/longer.yml", text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert show("--config-dir=windows", "--config-dir=mine", "experiment=longer") == clean
    write("windows/schedule/mine.yaml", "# @package _global_\r\nschedule: {policy: fixed}\r\n".encode("utf-8-sig"))
    assert show("--config-dir=windows", "schedule=mine")["schedule"] == {"policy": "fixed"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (MINE.encode("utf-16"), r"bad\.yaml is not UTF-8"),
        (MINE.encode("cp1252"), r"bad\.yaml is not UTF-8"),
        ('seeds: 1\nout: "C:\\Users\\me"', r"bad\.yaml, line 2: .*single quotes"),
        ('dataset: {path: "data\\new\\train"}', r"bad\.yaml: .*single quotes"),
        ("solver:\n\tlr: 1", r"bad\.yaml, line 2"),
        ("seeds: 1\nseeds: 2", r"bad\.yaml, line 2: found duplicate key seeds"),
        ("- seeds", r"bad\.yaml: expected lines of key: value"),
        ("seeds:3", r"bad\.yaml: expected lines of key: value"),
        ("seeds: \0", r"bad\.yaml: unacceptable character"),
        ("out: ${", r"bad\.yaml: "),
        ("defaults: [svnh]", "experiment/bad.*experiment/svnh"),
        ("defaults: svhn", "experiment/bad"),
        ("defaults: [bad]", "experiment='bad' extends itself"),
        ("solver: [1]", "experiment/bad"),
    ],
)
def test_a_bad_file_is_named_in_one_line(write, content, message):
    write("mine/experiment/bad.yaml", content)
    with pytest.raises(SystemExit, match=message) as caught:
        main(["--config-dir=mine", "experiment=bad"])
    assert "\n" not in str(caught.value)


def test_a_missing_folder_and_twin_files_are_refused(write):
    with pytest.raises(SystemExit, match="Invalid --config-dir: 'mien'"):
        main(["--config-dir=mien"])
    write("mine/experiment/longer.yml", "seeds: 2")
    with pytest.raises(SystemExit, match=r"longer\.yaml and longer\.yml"):
        main(["--config-dir=mine", "experiment=longer"])


@pytest.mark.parametrize("text", [r"${\beta}$", "${", r"a\${seeds}\\${b}\\"])
def test_typed_text_is_never_an_interpolation(text):
    (experiment,) = read_experiments([f"name={text}", "methods=[sgd]", f"method.sgd.label={text}"])
    assert (experiment.options.out, experiment.labels["sgd"]) == (f"results/{text}", text)


def test_one_failing_point_fails_a_sweep(write):
    write("mine/net/huge.yaml", "layers: [{name: ip, type: inner_product, outputs: 2, std: 1}]")
    with pytest.raises(SystemExit, match="the data has 10 classes"):
        main(["-m", "--config-dir=mine", *TINY, "net=quick,huge"])
