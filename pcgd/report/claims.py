"""Judges a paper's claims against saved curves."""

import math
from collections import Counter
from typing import NamedTuple

from pcgd.report.caption import counted
from pcgd.report.comparison import Comparison
from pcgd.report.measures import measure
from pcgd.report.medians import CONFIDENCE, FEWEST_SEEDS, Median
from pcgd.report.tables import Table
from pcgd.report.verdict import listed
from pcgd.store.paper import ABSOLUTE, Claim, Paper
from pcgd.store.views import Provenance

HOLDS, FAILS, UNDECIDED = "holds", "does not hold", "undecided"
_NOT_MEASURED = Median(*[math.nan] * 4)


class Finding(NamedTuple):
    claim: Claim
    measured: Median
    verdict: str
    reason: str  # why it is undecided


def judge(paper: Paper, comparison: Comparison, provenance: Provenance) -> list[Finding]:
    return [_judge(claim, paper, comparison, provenance) for claim in paper.claims]


def _judge(claim: Claim, paper: Paper, comparison: Comparison, provenance: Provenance) -> Finding:
    # A ratio's level is the baseline's best, whichever two methods it compares.
    methods = [claim.method, *claim.against, *["sgd"] * (claim.measure == "ratio")]
    seeds = sorted(set.intersection(*(set(comparison.curves.get(method, ())) for method in methods)))
    if not seeds or (claim.measure == "speed_up" and not provenance.timed):
        return Finding(claim, _NOT_MEASURED, UNDECIDED, "not run")
    measured = measure(claim, comparison, seeds)
    least = -math.inf if claim.side == "at_most" else claim.paper - claim.tolerance
    most = math.inf if claim.side == "at_least" else claim.paper + claim.tolerance
    if paper.departures:
        reason = "other settings"
    elif claim.measure in ABSOLUTE and not provenance.has_official_data:
        reason = "stand-in data"
    elif claim.measure == "speed_up" and len(provenance.hardware) > 1:
        reason = "mixed hardware"
    elif not measured.has_interval:
        reason = "too few seeds"
    elif least <= measured.low and measured.high <= most:
        return Finding(claim, measured, HOLDS, "")
    elif measured.high < least or most < measured.low:
        return Finding(claim, measured, FAILS, "")
    else:
        reason = "wide interval"
    return Finding(claim, measured, UNDECIDED, reason)


def claims_table(paper: Paper, findings: list[Finding], data: str) -> Table:
    rows, records = [], []
    for claim, measured, verdict, reason in findings:
        interval = f" [{_text(measured.low)}, {_text(measured.high)}]" if measured.has_interval else ""
        decided = f"{verdict}: {reason}" if reason else verdict
        rows.append([claim.claim, decided, _asked(claim), measured_text(measured) + interval])
        numbers = {"measured": point(measured), "low": measured.low, "high": measured.high}
        records.append(
            {"claim": claim.claim, "paper": claim.paper}
            | {name: None if math.isnan(value) else round(value, 4) for name, value in numbers.items()}
            | {"verdict": verdict, "reason": reason, "side": claim.side, "tolerance": claim.tolerance, "data": data}
        )
    legend = (
        f"Medians over paired seeds, with {CONFIDENCE}% intervals. A claim holds if its whole interval is within the"
        " tolerance of the paper's number, and does not hold if none of it is."
        f" That takes {FEWEST_SEEDS} seeds, the paper's settings and, for an absolute number, the official data."
    )
    if paper.departures:
        legend += f" These runs differ from the paper's in {listed(paper.departures)}."
    header = ["Claim", "Verdict", "Paper (tolerance)", "Measured"]
    return Table(f"The claims of {paper.source}, on {data}", legend, header, rows, records, name_columns=2)


def claims_sentence(paper: Paper, findings: list[Finding], data: str) -> str:
    counts = Counter(finding.verdict for finding in findings)
    forms = {HOLDS: "hold", FAILS: "do not hold", UNDECIDED: "are undecided"}
    singular = {UNDECIDED: "is undecided"}
    parts = [f"{n} {singular.get(kind, kind) if n == 1 else forms[kind]}" for kind in forms if (n := counts[kind])]
    return f"Of {counted(len(findings), 'claim')} by {paper.source}, {listed(parts)} on {data}."


def point(measured: Median) -> float:
    """NaN where the median is only bounded."""
    return measured.most if measured.least == measured.most else math.nan


def measured_text(measured: Median) -> str:
    if math.isnan(measured.most):
        return ""
    if measured.least == measured.most:
        return _text(measured.most)
    return "unknown" if math.isinf(measured.most) else f"<{_text(measured.most)}"


def _asked(claim: Claim) -> str:
    sign = {"about": "±", "at_most": "+", "at_least": "-"}[claim.side]
    return f"{claim.paper:,g} ({sign}{claim.tolerance:,g})"


def _text(value: float) -> str:
    if math.isinf(value):
        return "never" if value > 0 else "diverged"
    return f"{value:,.0f}" if abs(value) >= 200 else f"{value:.2f}"
