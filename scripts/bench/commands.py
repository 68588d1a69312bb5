"""Whole commands, from the shell to the exit. On a GPU that includes the two reproductions, so it needs their data.

A child's peak memory counts from its parent's, so this imports no large library.
"""

import os
import random
import subprocess
import sys
import time
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from pcgd.errors import UserError

_REPEATS = 5


def _measure(what: str, arguments: list[str], repeats: int = 1, status: int = 0, **environment: str) -> None:
    seconds, kilobytes = [], 0
    for _ in range(repeats):
        began = time.perf_counter()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL if status else None}
        process = subprocess.Popen([sys.executable, "-m", *arguments], env=os.environ | environment, **quiet)  # type: ignore[call-overload]
        _, ending, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(ending)
        if process.returncode != status:
            raise UserError(f"{what} exited with status {process.returncode}")
        seconds.append(time.perf_counter() - began)
        kilobytes = max(kilobytes, usage.ru_maxrss)
    print(f"{what:<60}{median(seconds):>8.2f} s{kilobytes / 1024:>8,.0f} MB", flush=True)


def _write_curves(folder: Path, seeds: int) -> None:
    generator = random.Random(0)
    folder.mkdir()
    with (folder / "curves.csv").open("w") as file:
        print("method,seed,iteration,accuracy", file=file)
        for method, seed, test in product(("sgd", "nag", "pcgd", "nag_pcgd"), range(seeds), range(780)):
            print(method, seed, 250 * test, generator.gauss(80 - 70 / (1 + test / 8), 0.5), sep=",", file=file)


def _has_gpu() -> bool:
    return subprocess.call([sys.executable, "-c", "import sys, torch; sys.exit(torch.cuda.is_available())"]) == 1


def main(overrides: list[str]) -> None:
    _measure("pcgd --help", ["pcgd", "--help"], _REPEATS)
    _measure("pcgd with a mistyped key", ["pcgd", "solver.lrr=1"], _REPEATS, status=1)
    with TemporaryDirectory() as scratch:
        for seeds in 5, 50:
            _write_curves(folder := Path(scratch, f"curves{seeds}"), seeds)
            _measure(f"pcgd-plot, {4 * seeds} runs of 780 tests, both figures", ["pcgd.report", str(folder)], _REPEATS)
        for points in 3, 30:
            rates = ",".join(f"{1e-4 * (point + 1):g}" for point in range(points))
            sweep = ["pcgd", "-m", f"solver.lr={rates}", "seeds=1", "solver.max_iter=20", "figures=[]"]
            _measure(
                f"a sweep of {4 * points} runs of 20 iterations on the digits", [*sweep, f"out={scratch}/sweep{points}"]
            )
        _measure("pcgd experiment=demo", ["pcgd", "experiment=demo", f"out={scratch}/demo"])
        for name in ("svhn", "cifar10") if _has_gpu() else ():
            command = ["pcgd", f"experiment={name}", "seeds=5", *overrides]
            kernels = f"{scratch}/{name}-kernels"
            for start in "first", "second", "third":  # tuning may take more than one
                brief = [*command, "solver.max_iter=2", f"out={scratch}/{name}-{start}"]
                _measure(f"{name}, two iterations, {start} start on this card", brief, TRITON_CACHE_DIR=kernels)
            _measure(f"make reproduce-{name} seeds=5", [*command, f"out={scratch}/{name}"], TRITON_CACHE_DIR=kernels)
