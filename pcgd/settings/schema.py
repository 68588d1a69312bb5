"""The settings of an experiment."""

from dataclasses import dataclass, field, replace

from pcgd.errors import require, require_choice
from pcgd.settings.dataset import DataSource
from pcgd.settings.launching import Launching
from pcgd.settings.layers import Net, OwnNet
from pcgd.settings.methods import Method
from pcgd.settings.tasks import Task
from pcgd.store.paper import Paper

MAX_SEEDS = 10_000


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
    trial_rates: list[float]
    timed: bool
    save_weights: bool
    figures: list[str]
    claims: str | None
    out: str
    cache: str

    def __post_init__(self) -> None:
        distinct = 0 < len(self.methods) == len(set(self.methods))
        require(distinct, "methods", self.methods, "must name at least one method, and none twice")
        require(all(drop >= 0 for drop in self.drops), "drops", self.drops, "must not be negative")
        require(self.seeds is None or 0 < self.seeds <= MAX_SEEDS, "seeds", self.seeds, f"must be 1 to {MAX_SEEDS}")
        require(0 < self.scale <= 1, "scale", self.scale, "must be above 0 and at most 1")
        distinct = 0 < len(self.trial_rates) == len(set(self.trial_rates)) and min(self.trial_rates) > 0
        require(distinct, "trial_rates", self.trial_rates, "must be positive factors, at least one and none twice")
        require_choice("device", self.device, ("auto", "cuda", "mps", "cpu"))
        require_choice("engine", self.engine, ("auto", "fused", "fourier", "compiled", "torch", "split"))
        if self.precision is not None:
            require_choice("precision", self.precision, ("float32", "float16", "bfloat16"))
        for figure in self.figures:
            require_choice("figures", figure, ("figure1", "figure2"))
        for key in ("out", "cache"):
            require(getattr(self, key) != "", key, "", "must name a folder")


@dataclass(frozen=True)
class Experiment:
    options: Options
    net: Net | OwnNet
    task: Task
    dataset: DataSource
    methods: dict[str, Method]
    labels: dict[str, str]
    reference: Reference | None
    config_yaml: str
    launching: Launching
    overrides: list[str] = field(default_factory=list)
    swept: list[str] = field(default_factory=list)  # the overrides that set this point apart in a sweep
    trials: dict[str, list[str]] = field(default_factory=dict)  # by method, the names in `methods` of its rates
    tuning: bool = False  # its methods are trials, with seeds of their own and no score on the test split
    paper: Paper | None = None
    reshuffled: dict[str, bool] = field(default_factory=dict)  # methods' own values for `dataset.reshuffle`

    def dataset_of(self, method: str) -> DataSource:
        return replace(self.dataset, reshuffle=self.reshuffled.get(method, self.dataset.reshuffle))
