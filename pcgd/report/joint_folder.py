"""Draws the joint table and figure of a sweep, or of a comparison of folders, from their saved files."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from pcgd.errors import UserError
from pcgd.report.canvas import remove_figure
from pcgd.report.claims import judge
from pcgd.report.comparison import read_folder
from pcgd.report.formats import remove_table
from pcgd.report.joint import FOLDER, Joint, Point, describe
from pcgd.report.joint_figure import draw_joint
from pcgd.report.joint_map import draw_map
from pcgd.report.joint_table import joint_caption, joint_sentence, joint_table
from pcgd.report.page import Page
from pcgd.report.readings import readings_table
from pcgd.report.tables import Table
from pcgd.report.timing_folder import report_timed_sweep
from pcgd.report.verdict import listed
from pcgd.store.paper import read_paper
from pcgd.store.runs import run_hash
from pcgd.store.views import CURVES, SWEEP, folder_name, read_sweep

_SWEEP_STEM, _COMPARISON_STEM = "sweep", "comparison"
_READINGS, _MAP = "sweep_claims", "sweep_map"
_COMPARISONS = Path("results/comparisons")


def report_sweep(out: Path, console: Console) -> None:
    sweep = read_sweep(out).points
    if report_timed_sweep(out, sweep, _SWEEP_STEM, console):
        return
    points = [_point(out / name, values) for name, values in sweep.items()]
    if mismatch := _mismatch(points):
        console.print(f"\nThe sweep in {out} has no joint table or figure: {mismatch}")
        return
    joint, readings = Joint(points), _readings(points, [out / name for name in sweep])
    page = _page(joint, out / _SWEEP_STEM, console)
    page.table(_READINGS, readings)
    page.figure(_MAP, draw_map(joint, page.caption))
    _finish(page, joint, _SWEEP_STEM, [f"{readings.title}."] if readings else [])
    if (out / CURVES).exists():
        console.print(f"The {CURVES} in {out}, with its figures and tables, is another command's, not this sweep's.")


def forget_sweep(out: Path) -> None:
    """Its points' folders stay."""
    if (out / SWEEP).exists():
        for name in _SWEEP_STEM, _READINGS, _MAP:
            remove_table(out / name)
            remove_figure(out / name)
        (out / f"{_SWEEP_STEM}.html").unlink(missing_ok=True)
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
    joint = Joint(points)
    _finish(_page(joint, out / _COMPARISON_STEM, console), joint, _COMPARISON_STEM)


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


def _readings(points: list[Point], folders: list[Path]) -> Table | None:
    papers = list(map(read_paper, folders))
    if not all(paper and papers[0] and paper.claims == papers[0].claims for paper in papers):
        return None
    pairs = zip(points, papers, strict=True)
    return readings_table({own: judge(paper, own.comparison, own.provenance) for own, paper in pairs if paper})


def _page(joint: Joint, stem: Path, console: Console) -> Page:
    title = f"A {stem.name} of {listed([f'{key}s' if key == FOLDER else key for key in joint.choices])}"
    page = Page(stem.parent, title, joint_caption(joint), console)
    page.table(stem.name, joint_table(joint))
    page.figure(stem.name, draw_joint(joint, page.caption))
    return page


def _finish(page: Page, joint: Joint, stem: str, first: Sequence[str] = ()) -> None:
    commands = list(dict.fromkeys(point.provenance.command for point in joint.points))
    page.finish([*first, joint_sentence(joint)], commands, {}, f"{stem}.html")
