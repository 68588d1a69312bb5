"""What a prediction looks like: a few weights' paths with their snapshots, fits and jumps, and the loss meanwhile."""

import math
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

import numpy as np
from matplotlib.axes import Axes
from numpy.polynomial import Polynomial
from rich.console import Console

from pcgd.errors import UserError, require
from pcgd.report.canvas import captioned, nth_style, save_figure
from pcgd.settings.experiments import read_experiments
from pcgd.settings.typed import typed
from pcgd.store.files import from_json, to_json, write_text
from pcgd.tuning.arguments import key_of, out_of

FORMAT = 1
SAVED = "prediction.json"
_FIT, _JUMP = nth_style(2)["color"], nth_style(5)["color"]


class Jump(TypedDict):
    length: float  # the paper's l
    loss: float  # after it
    landings: list[float]  # of each weight


@dataclass(frozen=True)
class Recording:
    """At a jump, `paths` and `losses` have the values before it."""

    command: str
    about: str
    snapshot_every: int
    snapshots: int
    degree: int
    paths: dict[str, list[float]]  # at every iteration from 0
    losses: list[float]  # at iteration 0 and at each snapshot
    jumps: list[Jump]

    @property
    def period(self) -> int:
        return self.snapshots * self.snapshot_every

    def fit(self, name: str, jump: int) -> Polynomial:
        """Of the snapshots before a jump, over the iterations."""
        taken = jump * self.period + self.snapshot_every * np.arange(1, self.snapshots + 1)
        return Polynomial.fit(taken, np.array(self.paths[name])[taken], self.degree)

    def aim(self, jump: int) -> float:
        """The iteration whose weights it predicts."""
        return jump * self.period + self.snapshot_every * self.jumps[jump]["length"]


@dataclass(frozen=True)
class _Options:
    periods: int = 4


def run(arguments: list[str], console: Console) -> None:
    options = typed(_Options, {key_of(each): each.partition("=")[2] for each in arguments if key_of(each) == "periods"})
    out = out_of(arguments, "results/prediction")
    rest = [each for each in arguments if key_of(each) not in ("periods", "out")]
    (experiment,) = read_experiments(["methods=[pcgd]", *rest, "seeds=1"])
    method, *others = experiment.methods.values()
    forecast = method.forecast
    plain = forecast and (forecast.fit, forecast.adapt, forecast.guard, forecast.stretch) == (
        "polynomial",
        "none",
        0,
        1,
    )
    rule = "must name one method, which fits a polynomial at a fixed period and length"
    require(bool(plain) and not (others or method.slow), "methods", list(experiment.methods), rule)
    most = method.predictions or 0
    require(0 < options.periods <= most, "periods", options.periods, f"this run makes {most} predictions")

    from pcgd.studies.recording import record  # imports torch, which redrawing does without

    recording = record(experiment, options.periods, shlex.join(["pcgd-study", "prediction", *arguments]), console)
    if not all(map(math.isfinite, [*recording.losses, *(jump["loss"] for jump in recording.jumps)])):
        raise UserError("The run diverged, so there is nothing to draw: lower solver.lr or pcgd.lookahead")
    out.mkdir(parents=True, exist_ok=True)
    write_text(out / SAVED, to_json(recording, FORMAT))
    report(out, console)


def read_recording(folder: Path) -> Recording:
    return from_json(Recording, (folder / SAVED).read_bytes(), FORMAT, folder / SAVED)


def report(folder: Path, console: Console) -> None:
    recording = read_recording(folder)
    caption = f"The first {len(recording.jumps)} periods of {recording.about} The weights were picked at random."
    with captioned(1.7 * len(recording.paths) + 2.6, caption) as figure:
        heights = [1] * len(recording.paths) + [1.3]
        *panels, bottom = figure.subplots(len(heights), sharex=True, height_ratios=heights)
        for place, (axes, name) in enumerate(zip(panels, recording.paths, strict=True)):
            _draw_weight(axes, recording, name, [jump["landings"][place] for jump in recording.jumps])
        _draw_losses(bottom, recording)
        lines, labels = panels[0].get_legend_handles_labels()
        named = dict(zip(labels, lines, strict=True))
        figure.legend(named.values(), named, loc="outside upper center", ncols=len(named), frameon=False)
    save_figure(figure, folder / "prediction")
    console.print(f"\nIn {folder}: {SAVED}, prediction.png")


def _draw_weight(axes: Axes, recording: Recording, name: str, landings: list[float]) -> None:
    path, period, every = recording.paths[name], recording.period, recording.snapshot_every
    for jump, (start, landing) in enumerate(zip([path[0], *landings], landings, strict=False)):
        steps = np.arange(jump * period, (jump + 1) * period + 1)
        values, end, aim = np.array([start, *path[steps[1] : steps[-1] + 1]]), steps[-1], recording.aim(jump)
        axes.plot(steps, values, color="0.45", linewidth=1, label="path")
        axes.plot(steps[every::every], values[every::every], "o", color="black", markersize=3, label="snapshot")
        fitted, ahead, fit = steps[every:], np.linspace(end, aim), recording.fit(name, jump)
        axes.plot(fitted, fit(fitted), color=_FIT, label="fit")
        axes.plot(ahead, fit(ahead), "--o", color=_FIT, markevery=[-1], markerfacecolor="white", label="prediction")
        axes.plot([aim, end], [landing] * 2, ":", color=_JUMP, linewidth=1)
        _draw_jump(axes, end, values[-1], landing)
    axes.set_title(name, fontsize=10)
    axes.set_ylabel("Weight")


def _draw_losses(axes: Axes, recording: Recording) -> None:
    count, start = recording.snapshots, recording.losses[0]
    for index, jump in enumerate(recording.jumps):
        losses = [start, *recording.losses[index * count + 1 : (index + 1) * count + 1]]
        steps, start = index * recording.period + recording.snapshot_every * np.arange(count + 1), jump["loss"]
        axes.plot(steps, losses, color="0.45", linewidth=1)
        axes.plot(steps[1:], losses[1:], "o", color="black", markersize=3)
        _draw_jump(axes, steps[-1], losses[-1], start)
        place = steps[-1], max(losses[-1], start)
        axes.annotate(f"{losses[-1]:.3g} → {start:.3g}", place, (6, 6), textcoords="offset points", color=_JUMP)
    axes.margins(y=0.15)
    axes.set_title("The loss before and after each jump", fontsize=10)
    axes.set(xlabel="Iteration", ylabel="Training loss", xlim=(0, None))


def _draw_jump(axes: Axes, step: int, before: float, after: float) -> None:
    axes.plot([step] * 2, [before, after], "-s", color=_JUMP, markevery=[1], markersize=4, linewidth=2, label="jump")
