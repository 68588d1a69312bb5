"""Kills a command at random times, repeats it, and checks that it ends with the curves of an unbroken one.

python -m scripts.kill_test --kills 50 experiment=demo workers=2
"""

import argparse
import itertools
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT)
# Frequent checkpoints, so that kills fall on their writing too.
_DEFAULTS = ["experiment=demo", "seeds=2", "solver.max_iter=60", "solver.test_interval=25", "checkpoint_seconds=0.3"]
# Runs the command into a folder, and signals it after some seconds. Returns its exit status.
Command = Callable[[Path, signal.Signals, float | None], int]


def results(out: Path) -> dict[str, Any]:
    """Every file that a command has left, with the curves and runs in full but for their seconds."""
    found: dict[str, Any] = {}
    for file in filter(Path.is_file, out.rglob("*")):
        content = None
        if file.name == "curves.csv":
            content = pd.read_csv(file, dtype=str).drop(columns="seconds").to_csv()
        elif file.name == "run.json":
            content = json.loads(file.read_bytes())
            content = content | {"environment": None, "curve": [row | {"seconds": 0} for row in content["curve"]]}
        if (path := file.relative_to(out)).parts[0] != "jobs":
            found[path.as_posix()] = content
    return found


def kill_repeatedly(command: Command, folder: Path, kills: int, seed: int) -> None:
    """Whenever a command gets to its end, it is compared with the unbroken one, and the next starts a new folder."""
    began = time.monotonic()
    if command(folder / "unbroken", signal.SIGKILL, None):
        sys.exit("The unbroken command failed")
    seconds, expected = time.monotonic() - began, results(folder / "unbroken")
    generator, landed = random.Random(seed), 0
    for attempt in itertools.count(1):
        out, status = folder / f"broken{attempt}", None
        while status != 0:
            stop = SIGNALS[landed % len(SIGNALS)]
            delay = generator.uniform(0, seconds) if landed < kills else None
            if status := command(out, stop, delay):
                if delay is None or status not in (-stop, 128 + stop):
                    sys.exit(f"The command failed with status {status} after {landed} kills")
                landed += 1
                print(f"Kill {landed}: {stop.name} after {delay:.2f} of {seconds:.2f} s", flush=True)
        found = results(out)
        if differing := [name for name in found | expected if found.get(name, "") != expected.get(name, "")]:
            sys.exit(f"After {landed} kills these differ from the unbroken command's: {', '.join(differing)}")
        print(f"{out.name} equals the unbroken command's folder", flush=True)
        if landed == kills:
            return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("overrides", nargs="*", metavar="key=value", help=f"added to {' '.join(_DEFAULTS)}")
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parsed = parser.parse_intermixed_args()

    def command(out: Path, stop: signal.Signals, delay: float | None) -> int:
        arguments = [sys.executable, "-m", "pcgd", "--multirun", *_DEFAULTS, *parsed.overrides, f"out={out}"]
        with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, process_group=0) as process:
            try:
                return process.wait(delay)
            except subprocess.TimeoutExpired:
                # A terminal sends Ctrl-C to the workers too, and `kill` reaches the command alone.
                (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
                return process.wait()
            finally:
                process.kill()

    signal.signal(signal.SIGINT, signal.default_int_handler)  # in a background job it starts out ignored
    with tempfile.TemporaryDirectory() as folder:
        kill_repeatedly(command, Path(folder), parsed.kills, parsed.seed)


if __name__ == "__main__":
    main()
