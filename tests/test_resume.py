"""Nothing is lost to an interruption or a full disk."""

import errno
import itertools
import json
import os
import re
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import pytest

from pcgd.cli import main
from pcgd.data.loading import load
from pcgd.engines.backend import Backend
from pcgd.engines.plain import PlainEngine
from pcgd.errors import UserError, one_line_exits
from pcgd.settings.dataset import DataSource
from pcgd.store.files import replacing
from pcgd.store.runs import RunFolder
from pcgd.training import loop
from pcgd.training.group import Group
from tests.support import LOUD_NET, ROOT, SMALL_NET, TINY, interrupt, make_runs, numbers, press_ctrl_c, train

pytestmark = pytest.mark.usefixtures("exact")
STORED = ROOT / "tests/stored"


def outcome(record):
    return numbers(record), record.diverged_at, record.redone_in_float32


@pytest.mark.parametrize(
    ("overrides", "precision", "kinds"),
    [
        (
            ["methods=[nag,pcgd]", "method.nag.lr=1e30", "dataset.reshuffle=true"],
            "float32",
            [(True, False), (False, False)],
        ),
        ([*LOUD_NET, "methods=[pcgd]"], "float16", [(False, True)]),
        (["methods=[nag,pcgd]", "method.nag.lr=100", "solver.lr=1e-5"], "float16", [(True, True), (False, False)]),
    ],
    ids=["divergence", "overflow-at-once", "overflow-midway"],
)
def test_an_interruption_at_every_step_loses_none_and_changes_nothing(
    tmp_path, console, monkeypatch, overrides, precision, kinds
):
    overrides = *TINY, SMALL_NET, "solver.max_iter=7", "pcgd.skip_last=0", *overrides
    runs = make_runs(*overrides, backend=Backend("cpu", "torch", precision), out=tmp_path / "broken")
    steps = []
    press_ctrl_c(monkeypatch, steps.append)
    unbroken = train([replace(run, out=tmp_path) for run in runs], console)
    assert [(record.diverged_at is not None, bool(record.redone_in_float32)) for record in unbroken] == kinds

    monkeypatch.undo()
    press_ctrl_c(monkeypatch, lambda _: True)
    for _ in steps:
        with pytest.raises(KeyboardInterrupt):
            train([run for run in runs if not run.folder.finished()], console)
    train([run for run in runs if not run.folder.finished()], console)  # only the last test is left
    assert [outcome(run.folder.finished()) for run in runs] == list(map(outcome, unbroken))
    assert not list(tmp_path.rglob("*.safetensors"))


def test_an_interrupted_test_keeps_the_steps_before_it(tmp_path, console, monkeypatch):
    (run,) = make_runs(*TINY, SMALL_NET, "methods=[sgd]", out=tmp_path)
    interrupt([run], console, 1)
    monkeypatch.setattr(PlainEngine, "scores", lambda _: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        train([run], console)
    assert (run.folder.checkpoint().iteration, run.folder.checkpoint().record.iteration) == (4, 0)


def test_checkpoints_do_not_wait_for_a_test(tmp_path, console, monkeypatch):
    (run,) = make_runs(*TINY, SMALL_NET, "methods=[sgd]", "solver.test_interval=12", out=tmp_path)
    stored, clock = [], [0]

    def ten_seconds_a_step(_):
        clock[0] += 10
        stored.append(getattr(run.folder.checkpoint(), "iteration", 0))

    press_ctrl_c(monkeypatch, ten_seconds_a_step)
    monkeypatch.setattr(loop, "monotonic", lambda: clock[0])
    loop.train([run], loop.Progress(console, [run]), 30)
    assert stored == [0, 0, 0, 3, 3, 3, 6, 6, 6, 9, 9, 9]


def test_runs_left_at_different_iterations_rejoin(tmp_path, console, monkeypatch):
    runs = make_runs(*TINY, SMALL_NET, "dataset.reshuffle=true", out=tmp_path / "broken")
    unbroken = train([replace(run, out=tmp_path) for run in runs], console)
    interrupt(runs[2:], console, 4)  # within a period of PCGD, and just before a test
    interrupt(runs[1:2], console, 7)
    sizes, advance = [], Group.advance
    monkeypatch.setattr(Group, "advance", lambda g, steps: (sizes.extend([len(g.runs)] * steps), advance(g, steps))[1])
    assert list(map(outcome, train(runs, console))) == list(map(outcome, unbroken))
    assert sizes == [1] * 4 + [3] * 3 + [4] * 5
    assert "Resuming 2 of 4 runs from iteration 4" in console.file.getvalue()


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-9],
        lambda data: data[:-4] + b"1234",
        lambda data: data.replace(rb"\"iteration\": 4", rb"\"iteration\": 5"),
        lambda data: data.replace(b"stretch", b"stretcH"),
    ],
    ids=["cut", "weights", "curve", "key"],
)
def test_a_damaged_checkpoint_is_named(tmp_path, console, damage):
    runs = make_runs(*TINY, SMALL_NET, "methods=[sgd]", out=tmp_path)
    interrupt(runs, console, 5)
    (file,) = tmp_path.rglob("*.safetensors")
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(UserError, match=r"checkpoint\.safetensors is damaged"):
        train(runs, console)


@pytest.mark.parametrize(("sample", "iteration"), [("format1", 4), ("format2", 6)])
def test_a_stored_checkpoint_resumes_to_the_stored_run(tmp_path, console, sample, iteration):
    (run,) = make_runs(*json.loads((STORED / "format1/overrides.json").read_text()), out=tmp_path)
    run.folder.path.mkdir(parents=True)
    shutil.copy(STORED / sample / "checkpoint.safetensors", run.folder.path)
    (resumed,) = train([run], console)
    assert f"Resuming 1 of 1 runs from iteration {iteration}" in console.file.getvalue()
    shutil.copy(STORED / "format1/run.json", run.folder.path)
    assert run.folder.finished().identity == run.identity  # so a later release finds it by its hash
    stored = numbers(run.folder.finished())
    assert numbers(resumed)[2:] == [pytest.approx(row, rel=1e-4) for row in stored[2:]]
    assert resumed.curve[:2] == run.folder.finished().curve[:2]


def test_an_interruption_that_a_library_disguises_is_still_one_line(capsys):
    error = ImportError("initialization failed")
    with pytest.raises(ImportError), one_line_exits("pcgd"):
        raise error
    error.__context__ = KeyboardInterrupt()
    with pytest.raises(SystemExit, match="130"), one_line_exits("pcgd"):
        raise error
    assert capsys.readouterr().err == "pcgd: interrupted; run the same command to carry on\n"


def test_a_newer_format_is_refused(tmp_path):
    folder = RunFolder(tmp_path, {})
    folder.path.mkdir(parents=True)
    (folder.path / "run.json").write_text('{"format": 99}')
    with pytest.raises(UserError, match="format 99"):
        folder.finished()


def command(out, *overrides):
    main([*TINY, SMALL_NET, "methods=[pcgd]", f"out={out}", *overrides])


@pytest.mark.skipif(os.name == "nt", reason="Windows has no catchable SIGTERM")
def test_sigterm_saves_and_ends_with_one_line(tmp_path, monkeypatch, capsys):
    press_ctrl_c(monkeypatch, lambda reached: reached == 6 and signal.raise_signal(signal.SIGTERM))
    with pytest.raises(SystemExit, match="143"):
        command(tmp_path)
    assert capsys.readouterr().err == "pcgd: interrupted; run the same command to carry on\n"
    command(tmp_path)
    assert "Resuming 1 of 1 runs from iteration 6" in capsys.readouterr().out


@pytest.mark.skipif(os.name == "nt", reason="the kill test needs POSIX signals")
def test_a_disk_that_fills_at_each_write_in_turn_damages_nothing(tmp_path, monkeypatch):
    from scripts.kill_test import results

    overrides = "solver.max_iter=2", "checkpoint_seconds=0"
    command(tmp_path / "unbroken", *overrides)
    digits = load(DataSource("Digits", "digits"), tmp_path, print)
    monkeypatch.setattr("pcgd.planner.load", lambda *_: digits)  # the cache has a test of its own
    fsync, named = os.fsync, set()
    for room in itertools.count():
        writes = itertools.count()

        def fill(descriptor, room=room, writes=writes):
            if next(writes) >= room:
                os.ftruncate(descriptor, 9)
                raise OSError(errno.ENOSPC, "No space left on device")
            fsync(descriptor)

        monkeypatch.setattr(os, "fsync", fill)
        try:
            command(tmp_path / "full", *overrides)
            break
        except SystemExit as stop:
            told = re.fullmatch(r"pcgd: No room on the disk for (.*): free some, .* carry on", str(stop))
        named.add(Path(told[1]).name)
        assert not list(tmp_path.rglob("*draft*"))
    assert {"checkpoint.safetensors", "run.json"} < named
    monkeypatch.setattr(os, "fsync", fsync)
    command(tmp_path / "full", *overrides)
    assert results(tmp_path / "full") == results(tmp_path / "unbroken")


def test_what_kill_9_leaves_is_cleared_and_nothing_else(tmp_path):
    out = tmp_path / "out"

    def abandon(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(folder / "file.csv") as draft:
            draft.touch()
        return (folder / "file.csv").rename(draft)

    dead = [abandon(folder) for folder in (out, out / "solver.lr=1", out / "runs" / ("a" * 16))]
    kept = [abandon(out / "another"), out / "another/.lock", out / ".notes.1.csv"]
    for file in kept:
        file.touch()
    command(out)  # as after a kill before the first checkpoint
    (result,) = out.rglob("run.json")
    dead.append(shutil.copy(STORED / "format2/checkpoint.safetensors", result.parent))
    command(out)
    assert [Path(file).exists() for file in dead + kept] == [False] * 4 + [True] * 3
