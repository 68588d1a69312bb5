"""The table and caption of a sweep, or of a comparison of folders."""

from collections import defaultdict
from contextlib import suppress

from pcgd.report.caption import capital, divergence, extra_evaluations, facts
from pcgd.report.joint import FOLDER, Joint, Point, describe
from pcgd.report.scores import best_and_final, metric_heading
from pcgd.report.tables import (
    RATIO_LEGEND,
    Table,
    caption_columns,
    cell_columns,
    ratio_text,
)

_MOST_LISTED = 6


def joint_table(joint: Joint) -> Table:
    """A row per entry. The CSV has one per point, method and level, so that it can be filtered and pivoted."""
    rows, records = [], defaultdict(list)
    units = [", evals", ", iters"] if joint.in_evaluations else [""]
    names = {baseline: joint.name(baseline) for baseline in joint.baselines.values()}
    for entry in joint.entries:
        scores, numbers = best_and_final(entry.runs, joint.metric)
        cells, baseline = joint.cells(entry), joint.baselines[entry.data]
        ratios = [ratio_text(by_unit[index]) for index in range(len(units)) for _, by_unit in cells]
        label = f"{entry.label} (baseline)" if entry is baseline else entry.label
        rows.append([*joint.place(entry).values(), label, *scores, *ratios, divergence(entry.runs)])
        for point in entry.points:
            head = {key: _number_or_text(value) for key, value in point.values.items()} | {"method": entry.method}
            head |= numbers | {"seeds": len(entry.runs), "shared_by": len(entry.points), "baseline": names[baseline]}
            tail = caption_columns(entry.runs, entry.method, point.provenance)
            for level, by_unit in cells:
                records[point].append(head | {"level": level.name} | cell_columns(by_unit, "paired_seeds") | tail)

    _, (easier, _) = cells
    ratios = [f"{step}{unit}" for unit in units for step in ("To best", "Near best")]
    keys = [capital(key) if key == FOLDER else key for key in joint.choices]
    header = [*keys, "Method", "Best", "Final", *ratios, "Diverged"]
    shown = len(header) - (not any(entry.diverged for entry in joint.entries))
    legend = (
        "Best and final are means ± standard deviations over seeds. The ratios are in percent of the baseline's:"
        f" to its best, and to a level near it ({easier.title}). {RATIO_LEGEND}"
    )
    if any(len(entry.points) > 1 for entry in joint.entries):
        legend += " Runs that are the same in several places have one row."
    return Table(
        f"{metric_heading(joint.metric)}, and the {joint.compare({}).unit} to reach the baseline's",
        legend,
        header[:shown],
        [row[:shown] for row in rows],
        [record for point in joint.points for record in records[point]],
        name_columns=len(keys) + 1,
    )


def joint_sentence(joint: Joint) -> str:
    """Each dataset has its own leader."""
    leaders = [max((e for e in joint.entries if e.data == data), key=lambda e: e.merit) for data in joint.baselines]
    named = [f"{joint.name(entry)}, {best_and_final(entry.runs, joint.metric)[0][0]}" for entry in leaders]
    return f"Best {joint.metric.title}: {'; '.join(named)}. The best of many is partly luck: confirm it on fresh seeds."


def joint_caption(joint: Joint) -> str:
    sentences = extra_evaluations((entry.label, entry.runs) for entry in joint.entries)
    by_point = {point: _facts(point, joint) for point in joint.points}
    common, differences = [], []
    for topic in dict.fromkeys(topic for known in by_point.values() for topic in known):
        holders = defaultdict(list)
        for point, known in by_point.items():
            holders[known.get(topic, "none" if point.provenance.data else "unknown")].append(describe(point.values))
        if len(holders) == 1:
            common.append(f"changed {next(iter(holders))}" if topic == "changes" else next(iter(holders)))
        else:
            named = len(joint.points) <= _MOST_LISTED
            phrases = [f"{fact} [{', '.join(who)}]" if named else fact for fact, who in holders.items()]
            differences.append(f"Different {topic}: {_listed(phrases)}.")
    sentences += differences
    if common:
        sentences.append(f"In common: {'; '.join(common)}.")
    baselines = [joint.name(entry) for entry in joint.baselines.values()]
    if len(baselines) == 1:
        sentences.append(f"The baseline is {baselines[0]}, the best of its method here.")
    else:
        sentences.append(f"Each dataset has its own baseline, the best of its method there: {_listed(baselines)}.")
    return " ".join(sentences)


def _facts(point: Point, joint: Joint) -> dict[str, str]:
    known = facts(point.comparison, point.provenance)
    datasets = [baseline.provenance.data.get("name") for baseline in joint.baselines.values()]
    if "data" in known and datasets.count(point.provenance.data["name"]) > 1:  # two copies, under one name
        known["data"] += f" with fingerprint {point.provenance.data['fingerprint'][:8]}"
    if changes := [change for change in point.provenance.changes if change.partition("=")[0] not in point.values]:
        known["changes"] = " ".join(changes)
    return known


def _listed(phrases: list[str]) -> str:
    more = len(phrases) - _MOST_LISTED
    return "; ".join(phrases[:_MOST_LISTED] + [f"and {more} more"] * (more > 0))


def _number_or_text(value: str) -> object:
    """A negative number is no formula, and must not be kept as text."""
    with suppress(ValueError):
        if value.startswith("-"):
            return float(value)
    return value
