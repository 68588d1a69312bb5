"""The sentences that tie a figure or table to its data, schedule and hardware."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from pcgd.report.comparison import Comparison, Runs, evaluations_per_iteration
from pcgd.report.timing import pace
from pcgd.store.views import Provenance


def caption(comparison: Comparison, provenance: Provenance) -> str:
    about = facts(comparison, provenance)
    labelled = [(provenance.label(method), runs) for method, runs in comparison.curves.items()]
    sentences = extra_evaluations(labelled)
    if provenance.data:
        schedule = ", ".join(filter(None, [about["scale"], about.get("predictions")]))
        sentences += [f"{about['data']}, {about['net']}, {about['seeds']}.", f"{schedule}."]
        if provenance.changes:
            sentences.append(f"Changed: {' '.join(provenance.changes)}.")
        sentences.append(f"{about['engine']} on {about['hardware']}.")
        sentences += _on_rates_and_time(comparison, provenance)
    else:
        sentences.append(f"{about['seeds']}. These curves came with no provenance.")
    if redone := sum(bool(run["redone_in_float32"]) for name in provenance.methods for run in provenance.runs(name)):
        sentences.append(f"{counted(redone, 'run')} overflowed float16 and repeated those iterations in float32.")
    sentences += [f"{label} diverged on {when}." for label, runs in labelled if (when := divergence(runs))]
    return " ".join(sentences)


def facts(comparison: Comparison, provenance: Provenance) -> dict[str, str]:
    """A phrase for each thing that the numbers depend on."""
    seeds = {"seeds": counted(len(comparison.curves[comparison.baseline]), "seed")}
    if not provenance.data:
        return seeds
    data, backend, jumps = provenance.data, provenance.backend, _span(provenance, "predictions")
    origin = "; ".join(filter(None, [data.get("origin"), data.get("note")]))
    return {
        "data": f"{data['name']} ({origin})" if origin else data["name"],
        "net": provenance.net_title,
        **seeds,
        "scale": _schedule(provenance),
        **({"predictions": f"{jumps} prediction{'s' * (jumps != '1')}"} if jumps else {}),
        "engine": f"{backend['engine'].capitalize()} engine in {backend['precision']}",
        "hardware": " and ".join(provenance.hardware),
    }


def resized(provenance: Provenance) -> str:
    """The changes to the images' size and the batch, in brackets after a space, for a caption that lists no others."""
    changes = [own for own in provenance.changes if own.startswith(("dataset.size=", "solver.batch_size="))]
    return f" ({' '.join(changes)})" if changes else ""


def provenance_facts(provenance: Provenance) -> dict[str, str]:
    """What a caption leaves out: the data's sizes and fingerprint, and every version."""
    found = defaultdict[str, dict[str, None]](dict)
    for known in provenance.data, provenance.backend, *provenance.environments:
        for name, value in known.items():
            if value is not None:
                found["data" if name == "name" else name.replace("_", " ")][str(value)] = None
    return {name: ", ".join(values) for name, values in found.items()}


def extra_evaluations(labelled: Iterable[tuple[str, Runs]]) -> list[str]:
    """A sentence on the methods that take more than one gradient evaluation an iteration, if there are any."""
    counts = defaultdict(list)
    for label, runs in labelled:
        counts[label].append(evaluations_per_iteration(runs))
    costs = ", ".join(f"{label} {_from_to(own, '.4g')}" for label, own in counts.items() if max(own) > 1)
    return [f"Iterations differ in cost, so compare gradient evaluations (per iteration: {costs})."] if costs else []


def divergence(runs: Runs) -> str:
    """Which seeds diverged, and when; empty if none did."""
    diverged = {seed: curve.diverged_at for seed, curve in runs.items() if curve.diverged_at is not None}
    if not diverged:
        return ""
    who = f"seed {next(iter(diverged))}" if len(diverged) == 1 else f"{len(diverged)} seeds,"
    return f"{who} at iteration {_from_to(diverged.values(), ',')}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def capital(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the rest of a name alone."""
    return text[:1].upper() + text[1:]


def judged_by(provenance: Provenance) -> str:
    """What chose among the trial rates."""
    column = next(iter(provenance.trials.values()))[0]["judged_by"]
    return provenance.primary.title if column == provenance.primary.name else column.replace("_", " ")


def _on_rates_and_time(comparison: Comparison, provenance: Provenance) -> list[str]:
    sentences = []
    if forms := sorted({method["sharp"] for method in provenance.methods.values() if method.get("sharp")}):
        sentences.append(f"Sharp operator: {' and '.join(forms)}.")
    if (rates := max(map(len, provenance.trials.values()), default=0)) > 1:
        sentences.append(f"Each method is at the best of {rates} rates, by {judged_by(provenance)}.")
    if provenance.timed:
        milliseconds = 1000 * pace(comparison.curves[comparison.baseline])
        sentences.append(f"An iteration of {provenance.label(comparison.baseline)} took {milliseconds:.3g} ms.")
        sentences.append("Each run was timed alone, without its tests.")
        if len(provenance.hardware) > 1:
            sentences.append("Times from different hardware do not compare: train afresh in a new folder.")
    return sentences


def _from_to(values: Collection[float], style: str) -> str:
    return " to ".join(dict.fromkeys(format(value, style) for value in (min(values), max(values))))


def _span(provenance: Provenance, key: str) -> str:
    values = sorted({method[key] for method in provenance.methods.values()} - {None})
    return " or ".join(f"{value:,}" for value in values)


def _schedule(provenance: Provenance) -> str:
    scale = "Scale 1" if provenance.scale == 1 else f"Shortened to scale {provenance.scale:g}"
    return f"{scale}: {_span(provenance, 'max_iter')} iterations"
