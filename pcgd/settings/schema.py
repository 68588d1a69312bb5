"""The settings of an experiment."""

from dataclasses import dataclass, field

from pcgd.errors import require, require_choice
from pcgd.optim.forecast import Forecast
from pcgd.settings.dataset import DataSource
from pcgd.settings.launching import Launching
from pcgd.settings.layers import Net
from pcgd.settings.schedules import Schedule

MAX_SEEDS = 10_000


@dataclass(frozen=True)
class Solver:
    lr: float
    momentum: float
    weight_decay: float
    batch_size: int
    max_iter: int
    test_interval: int

    def __post_init__(self) -> None:
        require(0 <= self.momentum < 1, "momentum", self.momentum, "must be at least 0 and below 1")
        require(self.weight_decay >= 0, "weight_decay", self.weight_decay, "must not be negative")
        for key in ("lr", "batch_size", "max_iter", "test_interval"):
            require(getattr(self, key) > 0, key, getattr(self, key), "must be positive")


@dataclass(frozen=True)
class MethodKind:
    """The keys of a method's file, beside its own values for keys of `solver` and `pcgd`."""

    label: str
    nesterov: bool = False
    predict: bool = False


@dataclass(frozen=True)
class Method:
    """Everything that decides a method's updates, with `scale` applied."""

    solver: Solver
    schedule: Schedule
    nesterov: bool
    forecast: Forecast | None

    def rate(self, done: int) -> float:
        return self.solver.lr * self.schedule.factor(done, self.solver.max_iter)

    @property
    def predictions(self) -> int | None:
        return self.forecast.predictions(self.solver.max_iter) if self.forecast else None


@dataclass(frozen=True)
class Reference:
    """A published accuracy on the named dataset."""

    dataset: str
    source: str
    accuracy: float

    def __post_init__(self) -> None:
        require(0 <= self.accuracy <= 100, "accuracy", self.accuracy, "must be a percentage")


@dataclass(frozen=True)
class Options:
    """The top-level keys that are not sections."""

    name: str
    methods: list[str]
    drops: list[int]
    seeds: int | None
    scale: float
    device: str
    engine: str
    precision: str | None
    figures: list[str]
    out: str
    cache: str

    def __post_init__(self) -> None:
        distinct = 0 < len(self.methods) == len(set(self.methods))
        require(distinct, "methods", self.methods, "must name at least one method, and none twice")
        require(all(drop >= 0 for drop in self.drops), "drops", self.drops, "must not be negative")
        require(self.seeds is None or 0 < self.seeds <= MAX_SEEDS, "seeds", self.seeds, f"must be 1 to {MAX_SEEDS}")
        require(0 < self.scale <= 1, "scale", self.scale, "must be above 0 and at most 1")
        require_choice("device", self.device, ("auto", "cuda", "mps", "cpu"))
        require_choice("engine", self.engine, ("auto", "fused", "fourier", "compiled", "torch"))
        if self.precision is not None:
            require_choice("precision", self.precision, ("float32", "float16", "bfloat16"))
        for figure in self.figures:
            require_choice("figures", figure, ("figure1", "figure2"))
        for key in ("out", "cache"):
            require(getattr(self, key) != "", key, "", "must name a folder")


@dataclass(frozen=True)
class Experiment:
    options: Options
    net: Net
    dataset: DataSource
    methods: dict[str, Method]
    labels: dict[str, str]
    reference: Reference | None
    config_yaml: str
    launching: Launching
    overrides: list[str] = field(default_factory=list)
    swept: list[str] = field(default_factory=list)  # the overrides that set this point apart in a sweep
