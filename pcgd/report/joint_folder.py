"""Draws the joint table and figure of a sweep, or of a comparison of folders, from their saved files."""

from pathlib import Path

from rich.console import Console

from pcgd.errors import UserError
from pcgd.report.canvas import remove_figure, save_figure
from pcgd.report.comparison import read_folder
from pcgd.report.formats import remove_table, show, write_table
from pcgd.report.joint import FOLDER, Joint, Point, describe
from pcgd.report.joint_figure import draw_joint
from pcgd.report.joint_table import joint_caption, joint_table
from pcgd.store.runs import run_hash
from pcgd.store.views import CURVES, SWEEP, folder_name, read_sweep

_SWEEP_STEM, _COMPARISON_STEM = "sweep", "comparison"
_COMPARISONS = Path("results/comparisons")


def report_sweep(out: Path, console: Console) -> None:
    points = [_point(out / name, values) for name, values in read_sweep(out).points.items()]
    if mismatch := _mismatch(points):
        console.print(f"\nThe sweep in {out} has no joint table or figure: {mismatch}")
        return
    _report(Joint(points), out / _SWEEP_STEM, console)
    if (out / CURVES).exists():
        console.print(f"The {CURVES} in {out}, with its figures and tables, is another command's, not this sweep's.")


def forget_sweep(out: Path) -> None:
    """Its points' folders stay."""
    if (out / SWEEP).exists():
        remove_table(out / _SWEEP_STEM)
        remove_figure(out / _SWEEP_STEM)
        (out / SWEEP).unlink()


def compare(folders: list[Path], out: Path | None, console: Console) -> None:
    whole = [folder.resolve() for folder in folders]
    if len(set(whole)) < len(whole):
        raise UserError("Name each folder once")
    names = _short_names(whole)
    points = [_point(folder, {FOLDER: name}) for folder, name in zip(folders, names, strict=True)]
    if mismatch := _mismatch(points):
        raise UserError(f"These folders cannot be compared: {mismatch}")
    if out is None:  # other folders of the same names get another place
        digest = run_hash({"folders": list(map(str, whole))})[:6]
        out = _COMPARISONS / folder_name(f"{'-vs-'.join(folder.name for folder in whole)}-{digest}")
    out.mkdir(parents=True, exist_ok=True)
    _report(Joint(points), out / _COMPARISON_STEM, console)


def _point(folder: Path, values: dict[str, str]) -> Point:
    if not (folder / CURVES).is_file():
        advice = ": it holds a sweep, so name the folders of its points" if (folder / SWEEP).exists() else ""
        raise UserError(f"{folder} is not a folder with a {CURVES}{advice}")
    return Point(values, *read_folder(folder))


def _short_names(folders: list[Path]) -> list[str]:
    """As much of the end of each path as tells them all apart."""
    for length in range(1, max(len(folder.parts) for folder in folders) + 1):
        names = [Path(*folder.parts[-length:]).as_posix() for folder in folders]
        if len(set(names)) == len(names):
            break
    return names


def _mismatch(points: list[Point]) -> str:
    by_metric = {f"{p.comparison.metric.title} ({p.comparison.metric.better} is better)": p for p in points}
    phrases = [f"{describe(point.values)} measures {metric}" for metric, point in by_metric.items()]
    return ", but ".join(phrases[:2]) if len(phrases) > 1 else ""


def _report(joint: Joint, stem: Path, console: Console) -> None:
    table, about = joint_table(joint), joint_caption(joint)
    write_table(table, about, stem)
    show(table, console)
    console.print(about)
    save_figure(draw_joint(joint, about), stem)
    console.print(f"\nIn {stem.parent}: {stem.name}.png, .pdf, .csv, .md and .tex")
