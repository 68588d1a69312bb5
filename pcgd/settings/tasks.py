"""What a net is trained to do, and how it is scored."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from typing import Any, Self

from pcgd.errors import require, require_choice
from pcgd.settings.targets import TARGET, Target
from pcgd.settings.typed import require_known, section

_COLUMNS = ("method", "seed", "iteration", "seconds", "gradient_evaluations", "train_loss")
_ADDED_PREFIXES = ("best_", "validation_")
_CROSS_ENTROPY = Target("torch.nn.functional.cross_entropy")


@dataclass(frozen=True)
class Metric:
    name: str
    better: str
    target: Target | None  # None for the task's loss
    split: str = "test"
    examples: int | None = None  # at most, evenly spaced over the split

    @classmethod
    def parse(cls, name: str, values: object) -> Self:
        key = f"task.metrics.{name}"
        values = section(key, values)
        free = name.casefold() not in _COLUMNS and not name.casefold().startswith(_ADDED_PREFIXES)
        require(name.isidentifier() and free, "task.metrics", name, "must be a plain name that is no other column's")
        better = values.pop("better", None)
        require_choice(f"{key}.better", better, ("higher", "lower"))
        split, examples = values.pop("split", "test"), values.pop("examples", None)
        require_choice(f"{key}.split", split, ("test", "train"))
        counted = examples is None or (type(examples) is int and examples > 0)
        require(counted, f"{key}.examples", examples, "must be a whole number above 0, or null for all")
        return cls(name, better, Target.parse(values, key) if values or name != "loss" else None, split, examples)


@dataclass(frozen=True)
class Task:
    """The first metric is the one that figures and ratios use. The defaults are an image classifier's."""

    loss: Target = _CROSS_ENTROPY
    metrics: tuple[Metric, ...] = (Metric("accuracy", "higher", Target("pcgd.metrics.accuracy")),)

    @classmethod
    def parse(cls, values: object) -> Self:
        values = section("task", values)
        require_known(values, ("loss", "metrics"), "task.")
        loss = {TARGET: cls.loss.path} | section("task.loss", values.get("loss", {}))
        given = section("task.metrics", values.get("metrics", {}))
        metrics = tuple(Metric.parse(str(name), own) for name, own in given.items() if own is not None)
        distinct = 0 < len(metrics) == len({metric.name.casefold() for metric in metrics})
        require(distinct, "task.metrics", list(given), "must name at least one metric, and none twice")
        return cls(Target.parse(loss, "task.loss"), metrics)

    @property
    def has_own_loss(self) -> bool:
        return self.loss != Task.loss

    @property
    def identity(self) -> dict[str, Any]:
        """Later keys are left out at their defaults, so that stored runs keep their hashes."""
        defaults = ("split", Metric.split), ("examples", Metric.examples)
        metrics = [dict(item for item in asdict(metric).items() if item not in defaults) for metric in self.metrics]
        return {"loss": asdict(self.loss), "metrics": metrics}

    def measurements(self, validated: bool) -> dict[tuple[str, int | None], dict[str, str]]:
        """For each split and number of examples, the metrics that are measured there, with their columns."""
        places = defaultdict[tuple[str, int | None], dict[str, str]](dict)
        for metric in self.metrics:
            places[metric.split, metric.examples][metric.name] = metric.name
            if validated:
                places["validation", metric.examples][metric.name] = f"validation_{metric.name}"
        return places

    def columns(self, validated: bool) -> dict[str, dict[str, str]]:
        """Each column of a run's curve, with its split and direction."""
        first, *others = [(metric.name, metric.split, metric.better) for metric in self.metrics]
        held_out = [(f"validation_{metric.name}", "validation", metric.better) for metric in self.metrics]
        columns = [first, ("train_loss", "train", "lower"), *others, *(held_out if validated else [])]
        return {name: {"split": split, "better": better} for name, split, better in columns}
