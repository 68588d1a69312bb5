"""The sentences that tie a figure or table to its data, schedule and hardware."""

from pcgd.report.comparison import Comparison
from pcgd.store.views import Provenance


def caption(comparison: Comparison, provenance: Provenance) -> str:
    seeds = _counted(len(comparison.curves[comparison.baseline]), "seed")
    if not provenance.data:
        return " ".join([f"{seeds}. These curves came with no provenance.", *_divergences(comparison, provenance)])
    data, backend = provenance.data, provenance.backend
    origin = "; ".join(filter(None, [data["origin"], data["note"]]))
    hardware = " and ".join(dict.fromkeys(environment["hardware"] for environment in provenance.environments))
    sentences = [f"{data['name']} ({origin}), {provenance.net} net, {seeds}.", _schedule(provenance)]
    if provenance.changes:
        sentences.append(f"Changed: {' '.join(provenance.changes)}.")
    sentences.append(f"{backend['engine'].capitalize()} engine in {backend['precision']} on {hardware}.")
    if redone := sum(
        bool(run["redone_in_float32"]) for method in provenance.methods.values() for run in method["runs"]
    ):
        sentences.append(f"{_counted(redone, 'run')} overflowed float16 and repeated those iterations in float32.")
    return " ".join(sentences + _divergences(comparison, provenance))


def _schedule(provenance: Provenance) -> str:
    def span(key: str) -> str:
        values = sorted({method[key] for method in provenance.methods.values()} - {None})
        return " or ".join(f"{value:,}" for value in values)

    scale = "Scale 1" if provenance.scale == 1 else f"Shortened to scale {provenance.scale:g}"
    predictions = span("predictions")
    counted = predictions and f", {predictions} prediction{'s' * (predictions != '1')}"
    return f"{scale}: {span('max_iter')} iterations{counted}."


def _divergences(comparison: Comparison, provenance: Provenance) -> list[str]:
    sentences = []
    for method, curves in comparison.curves.items():
        exact = {run["seed"]: run["diverged_at"] for run in provenance.methods.get(method, {}).get("runs", [])}
        diverged = {seed: exact.get(seed) or c.iterations[-1] for seed, c in curves.items() if c.diverged}
        if len(diverged) == 1:
            ((seed, iteration),) = diverged.items()
            sentences.append(f"{provenance.label(method)} diverged on seed {seed} at iteration {iteration:,}.")
        elif diverged:
            when = " to ".join(f"{at:,}" for at in sorted({min(diverged.values()), max(diverged.values())}))
            sentences.append(f"{provenance.label(method)} diverged on {len(diverged)} seeds, at iteration {when}.")
    return sentences


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
