"""Same answers: SGD's best accuracy on the engine that `auto` picks, and on the plain one in float32."""

import math
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from statistics import fmean, stdev
from tempfile import TemporaryDirectory

import pandas as pd

from pcgd.cli import main as pcgd
from pcgd.store.views import CURVES, read_provenance


def _train(out: Path, *overrides: str) -> pd.DataFrame:
    with redirect_stdout(StringIO()):
        pcgd(["experiment=svhn", "methods=[sgd]", "seeds=10", "figures=[]", *overrides, f"out={out}"])
    return pd.read_csv(out / CURVES).drop(columns="seconds")


def main(overrides: list[str]) -> None:
    with TemporaryDirectory() as scratch:
        fast = _train(Path(scratch, "fast"), *overrides)
        plain = _train(Path(scratch, "plain"), *overrides, "engine=torch", "precision=float32")
        again = _train(Path(scratch, "again"), *overrides, "seeds=1")
        backend = read_provenance(Path(scratch, "fast")).backend
    ours, theirs = (curves.groupby(["method", "seed"])["accuracy"].max() for curves in (fast, plain))
    for name, best in {f"{backend['engine']}, {backend['precision']}": ours, "torch, float32": theirs}.items():
        print(f"{name:<20}{fmean(best):.2f}, with a standard deviation of {stdev(best):.2f} over {len(best)} runs")
    difference = ours - theirs
    error = stdev(difference) / math.sqrt(len(difference))
    print(f"{'paired difference':<20}{fmean(difference):+.2f}, with a standard error of {error:.2f}")
    repeats = again.equals(fast[fast["seed"] == 0].reset_index(drop=True))
    print(f"Seed 0, trained again without the others in an empty folder: {'the same' if repeats else 'OTHER'} curves")
