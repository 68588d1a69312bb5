"""Of each method's trial rates, picks the one that the reports show."""

import math
from collections.abc import Callable
from dataclasses import replace
from statistics import fmean
from typing import Any

from pcgd.plan import Plan, Run
from pcgd.settings.schema import Experiment
from pcgd.store.runs import Record

type Trials = dict[str, list[dict[str, Any]]]  # by method, as a provenance holds them


def best_trials(experiment: Experiment, plan: Plan, read: Callable[[Run], Record]) -> tuple[Experiment, Plan, Trials]:
    """The experiment and plan as if only the winners had run: those with the fewest divergences, then the best mean."""
    if not experiment.trials:
        return experiment, plan, {}
    metric = experiment.task.metrics[0]
    sign = 1 if metric.better == "higher" else -1
    held_out = metric.split == "test" and "validation" in next(iter(plan.values()))[0].workload.data.sizes
    column = f"validation_{metric.name}" if held_out else metric.name

    def best(record: Record) -> float:
        return max((sign * row[column] for row in record.curve if row[column] is not None), default=-math.inf)

    winners, trials = {}, {}
    for method, names in experiment.trials.items():
        records = {name: list(map(read, plan[name])) for name in names}
        merits = {name: fmean(map(best, own)) for name, own in records.items()}
        diverged = {name: sum(record.diverged_at is not None for record in own) for name, own in records.items()}
        winners[method] = max(names, key=lambda name: (-diverged[name], merits[name]))
        trials[method] = [
            {
                "lr": experiment.methods[name].solver.lr,
                "judged_by": column,
                "best": sign * merits[name] if math.isfinite(merits[name]) else None,
                "diverged": diverged[name],
                "chosen": name == winners[method],
            }
            for name in names
        ]
    methods = {method: experiment.methods[name] for method, name in winners.items()}
    return replace(experiment, methods=methods), {method: plan[name] for method, name in winners.items()}, trials
