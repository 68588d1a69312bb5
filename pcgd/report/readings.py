"""Which point of a sweep comes closest to a paper's numbers."""

import math
from statistics import fmean

from pcgd.report.claims import Finding, measured_text, point
from pcgd.report.joint import Point, describe
from pcgd.report.tables import Table

_FARTHEST = 5  # tolerances: one wild number, or a level never reached, must not decide the order


def readings_table(judged: dict[Point, list[Finding]]) -> Table:
    """The closest first. The findings of all the points are about the same claims."""
    distances = {own: [_distance(found) for found in judged[own] if found.reason != "not run"] for own in judged}
    rows, records, ranked = [], [], sorted(judged, key=lambda own: fmean(distances[own] or [math.inf]))
    for own in ranked:
        within, mean = sum(distance <= 1 for distance in distances[own]), fmean(distances[own] or [math.nan])
        first = judged[own][0]
        rows.append(
            [*own.values.values(), f"{within}/{len(distances[own])}", f"{mean:.2f}", measured_text(first.measured)]
        )
        records += [
            own.values
            | {"mean_distance": round(mean, 4), "claim": found.claim.claim, "paper": found.claim.paper}
            | {"measured": None if math.isnan(value := point(found.measured)) else round(value, 4)}
            for found in judged[own]
        ]
    legend = (
        "A distance is that of a median from the paper's number, to either side, in tolerances, and counts as at most"
        f" {_FARTHEST}. This is a ranking, and no verdict."
    )
    header = [*own.values, "Within tolerance", "Mean distance", f"{first.claim.claim}; paper {first.claim.paper:,g}"]
    title = f"Closest to the paper's numbers is {describe(ranked[0].values)}"
    return Table(title, legend, header, rows, records, name_columns=len(own.values))


def _distance(finding: Finding) -> float:
    distance = abs(point(finding.measured) - finding.claim.paper) / finding.claim.tolerance
    return distance if distance < _FARTHEST else _FARTHEST
