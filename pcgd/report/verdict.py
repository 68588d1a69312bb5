"""What a comparison shows, in words."""

import math
from collections import Counter

from pcgd.report.caption import counted, divergence
from pcgd.report.comparison import Cell, Comparison
from pcgd.report.levels import NEAR_BEST, Level, levels
from pcgd.report.medians import CONFIDENCE, FEWEST_SEEDS
from pcgd.report.tables import interval_text, percent_text
from pcgd.store.views import Provenance

_WIDE_SPREAD = 1.5  # between the ratios at two levels


def verdict(comparison: Comparison, provenance: Provenance) -> list[str]:
    """One sentence, at a level that is fixed beforehand, and then any that qualify it."""
    baseline = provenance.label(comparison.baseline)
    every = levels(comparison.metric, baseline)
    rivals = [
        (provenance.label(method), [comparison.cell(method, level.of) for level in every])
        for method in comparison.curves
        if method != comparison.baseline and comparison.paired_seeds(method)
    ]
    if not rivals:
        return [f"{baseline} has no rival on its seeds here, so nothing is compared."]
    goal, near = every[NEAR_BEST].goal, [(label, cells[NEAR_BEST]) for label, cells in rivals]
    share = f"Percentages are shares of {baseline}'s {comparison.unit}"
    if (seeds := max(cell.seeds for _, cell in near)) < FEWEST_SEEDS:
        needs = listed([f"{label} ({_needs(cell)})" for label, cell in near])
        sentences = [
            f"{counted(seeds, 'seed')} cannot show whether {needs} can {goal} sooner: that takes {FEWEST_SEEDS}."
        ]
        share += "."
    else:
        phrases = {"faster": f"faster than {baseline}", "slower": f"slower than {baseline}", "": "not shown to differ"}
        clauses = []
        for kind, phrase in phrases.items():
            if own := [f"{label} ({needs_text(cell)})" for label, cell in near if cell.verdict == kind]:
                clauses.append(f"{listed(own)} {'is' if len(own) == 1 else 'are'} {phrase}")
        sentences = [f"To {goal}, {'; '.join(clauses)}."]
        share += f", with {CONFIDENCE}% intervals."
    if spreads := [f"{label} {spread}" for label, cells in rivals if (spread := _spread(every, cells))]:
        sentences.append(f"The answer depends on the level: {'; '.join(spreads)}.")
    if diverged := divergence(comparison.curves[comparison.baseline]):
        sentences.append(f"{baseline} diverged on {diverged}, so its best there may be an easy level.")
    return [*sentences, share]


def listed(phrases: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))


def needs_text(cell: Cell, never: str = "never") -> str:
    """With its interval, unless all of that is never."""
    return _needs(cell, never) + ("" if math.isinf(cell.low) else interval_text(cell))


def _needs(cell: Cell, never: str = "never") -> str:
    return never if math.isinf(cell.ratio) else percent_text(cell)


def _spread(every: list[Level], cells: list[Cell]) -> str:
    """Its best and worst level, if they are far apart or the levels' verdicts differ."""
    finite = [cell.ratio for cell in cells if 0 < cell.ratio < math.inf] or [100]
    missed = [100 for cell in cells if math.isinf(cell.ratio)]  # a miss takes at least the baseline's work
    verdicts = Counter(cell.verdict for cell in cells)
    if len(verdicts) == 1 and max([*finite, *missed]) < _WIDE_SPREAD * min(finite):
        return ""
    ranked = sorted(zip(every, cells, strict=True), key=lambda pair: pair[1].ratio)
    ends = " to ".join(f"{_needs(cell)} ({level.title})" for level, cell in (ranked[0], ranked[-1]))
    shown = [f"{kind} at {count}" for kind, count in verdicts.items() if kind]
    return f"runs from {ends}" + (f", and is {listed(shown)} of {len(cells)} levels" if shown else "")
