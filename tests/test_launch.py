"""Commands in processes of their own: killed, shared among workers, and sent to jobs."""

import multiprocessing
import os
import re
import signal
import subprocess
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import wait
from types import SimpleNamespace

import pytest
import torch

if sys.platform != "linux":
    pytest.skip("these tests fork and signal processes", allow_module_level=True)

from pcgd.cli import main
from pcgd.engines.backend import Backend
from pcgd.errors import UserError
from pcgd.launch import jobs, shares, submissions, workers
from pcgd.launch.submissions import Submission, wait_for_earlier_jobs
from pcgd.plan import groups
from pcgd.settings.experiments import read_experiments
from scripts.kill_test import kill_repeatedly, results
from tests.support import SMALL_NET, TINY, make_runs

FORKSERVER = multiprocessing.get_context("forkserver")
QUICK = [*TINY, SMALL_NET, "methods=[sgd,pcgd]", "solver.lr=1e-5"]
ENDLESS = [*QUICK, "solver.max_iter=1e9", "solver.test_interval=1e9", "checkpoint_seconds=0.05"]


@pytest.fixture(autouse=True)
def _imports_are_done_once(monkeypatch):
    FORKSERVER.set_forkserver_preload([__name__, "sympy", "sklearn.datasets", "pcgd.collect", "pcgd.report.folder"])
    monkeypatch.setattr(workers, "_CONTEXT", FORKSERVER)


def _forked_main(arguments, environment, lifeline):
    os.environ.update(environment)
    workers._CONTEXT = multiprocessing.get_context("fork")
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        lifeline.send("ready")
        main(arguments)
        os._exit(0)
    except KeyboardInterrupt:  # before `main` listens for it, or after
        os._exit(130)


def start(*arguments):
    """The command's process, and a pipe that closes once it and all its workers have ended."""
    ours, theirs = FORKSERVER.Pipe()
    process = FORKSERVER.Process(target=_forked_main, args=(list(arguments), dict(os.environ), theirs))
    with theirs:
        process.start()
    ours.recv()
    return process, ours


def until(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def test_commands_killed_at_random_end_with_the_unbroken_curves(tmp_path, capsys):
    def command(out, stop, delay):
        process, _ = start(
            *QUICK, "solver.max_iter=30", "solver.test_interval=20", "checkpoint_seconds=0", f"out={out}"
        )
        process.join(delay)
        if process.is_alive():
            os.kill(process.pid, stop)
        process.join()
        return process.exitcode

    start("--version")[0].join()  # so that the first command's time is its own
    kill_repeatedly(command, tmp_path, kills=3, seed=1)
    assert "Kill 3: SIGINT" in capsys.readouterr().out


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_workers_end_with_their_command(tmp_path, stop):
    process, lifeline = start(*ENDLESS, "workers=2", f"out={tmp_path}")
    try:
        until(lambda: len(list(tmp_path.rglob("checkpoint.safetensors"))) == 2)
        with pytest.raises(SystemExit, match="another pcgd command is using it"):
            main([*ENDLESS, f"out={tmp_path}"])
    finally:
        os.kill(process.pid, stop)
    assert wait([lifeline], timeout=60)
    process.join()
    assert process.exitcode == (143 if stop == signal.SIGTERM else -9)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    main([*QUICK, f"out={(out := tmp_path_factory.mktemp('unbroken'))}"])
    return results(out)


def block_one_run(out, unbroken):
    """A file where its folder should be."""
    blocked = out / min(name for name in unbroken if name.endswith("run.json")).removesuffix("/run.json")
    blocked.parent.mkdir(parents=True)
    blocked.touch()
    return blocked


def test_a_failed_worker_fails_the_command_and_the_others_runs_are_kept(tmp_path, capsys, unbroken):
    blocked = block_one_run(tmp_path, unbroken)
    with pytest.raises(SystemExit, match=rf"1 of 2 workers failed.*\[worker \d\] .*File exists.*{blocked.name}"):
        main([*QUICK, "workers=2", f"out={tmp_path}"])
    assert re.search(r"\[worker \d\] 12/12  \w+ \d", capsys.readouterr().out)
    blocked.unlink()
    main([*QUICK, "workers=2", f"out={tmp_path}"])
    assert "1 to train, 1 already finished" in capsys.readouterr().out
    assert results(tmp_path) == unbroken


@pytest.mark.parametrize(
    ("visible", "cards"), [(None, ["0", "1", "2"]), ("5, 2,GPU-8f", ["5", "2", "GPU-8f"]), ("3,1,-1,0", ["3", "1"])]
)
def test_each_visible_gpu_gets_a_worker(monkeypatch, visible, cards):
    monkeypatch.setattr(os, "environ", {"CUDA_VISIBLE_DEVICES": visible} if visible else {})
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(cards))
    on_gpu, on_cpu = (
        [SimpleNamespace(backend=Backend(device, "torch", "float32"), timed=False)] for device in ("cuda", "cpu")
    )
    assert workers._cards() == cards
    assert [workers.worker_count(None, runs) for runs in (on_gpu * 9, on_gpu, on_cpu * 9)] == [len(cards), 1, 1]


@pytest.mark.parametrize(
    ("seeds", "count", "expected"),
    [(10, 4, [[10]] * 4), (1, 8, [[1]] * 4), (33, 2, [[33, 33]] * 2), (64, 2, [[64, 64]] * 2), (0, 3, [])],
)
def test_every_share_has_even_work_in_groups_as_large_as_may_be(seeds, count, expected):
    runs = make_runs(seeds=range(seeds))
    by_folder = shares.runs_by_folder(plans := [{"all": runs}])
    dealt = shares.deal(runs, count, ["experiment"], plans)
    assert sorted(folder for share in dealt for folder in share.folders) == sorted(by_folder)
    assert [[len(group) for group in groups(map(by_folder.get, share.folders))] for share in dealt] == expected


def test_a_preempted_job_is_queued_again_and_carries_on(tmp_path, capsys):
    pytest.importorskip("submitit")
    overrides = *QUICK, "solver.max_iter=200", "solver.test_interval=150", "checkpoint_seconds=0"
    out = tmp_path / "my jobs"

    def preempt():
        until(lambda: list(out.rglob("checkpoint.safetensors")))
        (log,) = out.rglob("1.log")
        os.kill(int(re.search(r"process (\d+)", log.read_text())[1]), signal.SIGUSR2)

    with ThreadPoolExecutor() as pool:
        preemption = pool.submit(preempt)
        main([*overrides, "launcher=submitit_local", "slurm.jobs=1", f"out={out}"])
        preemption.result()
    assert capsys.readouterr().out.count("[job 1] Started") == 2
    main([*overrides, "checkpoint_seconds=30", f"out={tmp_path / 'here'}"])
    assert results(out) == results(tmp_path / "here")


@pytest.fixture
def jobs_in_this_process(monkeypatch):
    """A stand-in for submitit's executors that spares each job its imports."""
    submitit = pytest.importorskip("submitit")

    def submit(function):
        job = SimpleNamespace(job_id=f"7_{function.number}", done=lambda: True, exception=lambda: None)
        job.paths = SimpleNamespace(result_pickle=function.submission.folders[0], stderr="its.log")
        try:
            result = function()
            job.result = lambda: result
        except Exception:
            error = submitit.core.utils.FailedJobError(traceback.format_exc())
            job.exception = lambda: error
        return job

    executor = SimpleNamespace(submit_array=lambda functions: list(map(submit, functions)))
    monkeypatch.setattr(jobs.Cluster, "_executor", lambda *_: executor)


@pytest.mark.usefixtures("jobs_in_this_process")
def test_a_failed_job_fails_the_command_and_the_others_runs_are_kept(tmp_path, unbroken):
    blocked = block_one_run(tmp_path, unbroken)
    with pytest.raises(SystemExit, match=rf"1 of 2 jobs failed.*\[job 7_\d\] .*File exists.*{blocked.name}"):
        main([*QUICK, "launcher=submitit_local", f"out={tmp_path}"])
    assert len(list(tmp_path.rglob("run.json"))) == 1


@pytest.mark.usefixtures("jobs_in_this_process")
def test_the_jobs_choose_the_backend_that_the_hashes_and_views_name(tmp_path, monkeypatch, capsys):
    def choose(experiment):
        return Backend("cpu", "torch", "float32" if experiment.options.device == "cpu" else "bfloat16"), "as on a GPU"

    monkeypatch.setattr(shares, "choose", choose)
    overrides = *QUICK, "solver.max_iter=2", "seeds=2"
    main([*overrides, "device=cuda", "launcher=submitit_local", f"out={tmp_path}"])
    assert '"precision": "bfloat16"' in (tmp_path / "provenance.json").read_text()
    main([*overrides, "precision=bfloat16", f"out={tmp_path}"])
    assert "0 to train, 4 already finished" in capsys.readouterr().out


def test_a_later_command_waits_for_running_jobs_and_shuts_out_the_rest(tmp_path, console, monkeypatch):
    monkeypatch.setattr(submissions, "_POLL_SECONDS", 0.01)
    submission = Submission.open([tmp_path], "submitit_local")
    with ThreadPoolExecutor() as pool:
        with submission.entered(1):
            waiting = pool.submit(wait_for_earlier_jobs, tmp_path, console)
            until(lambda: "Waiting for an earlier command's jobs" in console.file.getvalue())
            assert not waiting.done()
        waiting.result()
    with pytest.raises(UserError, match="a later command has taken over"), submission.entered(2):
        pass


def test_a_later_command_lets_queued_slurm_jobs_run(tmp_path, console, monkeypatch):
    submission, asked = Submission.open([tmp_path], "slurm"), []
    answers = [(0, b"7_[0-3]\n"), (1, b""), (0, b"7_3\n"), (0, b"")]  # the second: the controller is down

    def squeue(command, **_):
        with submission.entered(1) as log:
            log.print(f"line {len(asked)}")
        asked.append(command[-1])
        return subprocess.CompletedProcess(command, *answers.pop(0))

    monkeypatch.setattr(submissions, "_POLL_SECONDS", 0)
    monkeypatch.setattr(submissions, "_SQUEUE_SECONDS", -1)
    monkeypatch.setattr("shutil.which", lambda program: program)
    monkeypatch.setattr(subprocess, "run", squeue)
    wait_for_earlier_jobs(tmp_path, console)
    assert asked == [f"--name={submission.name}"] * 4
    assert console.file.getvalue().endswith("[job 1] line 2\n[job 1] line 3\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["seeds=100", "solver.lr=range(1,501)"], r"at most 100,000 runs, .* 500 x 4 x 100 = 200,000"),
        (["workers=0"], "Invalid workers"),
        (["workers=1,2"], "the same at every point"),
        (["launcher=slrum"], "did you mean slurm"),
        (["launcher=slurm", "workers=2"], "set slurm.jobs"),
        (["slurm.minutes=1"], r"Invalid slurm\.minutes"),
        (["slurm.partition=gpu"], r"Unknown key slurm\.partition .*sbatch"),
        (["slurm.sbatch.job_name=mine"], "pcgd sets it"),
    ],
)
def test_bad_launch_settings_are_refused_before_any_data_is_loaded(arguments, message):
    with pytest.raises(UserError, match=message):
        read_experiments(arguments, multirun=True)
