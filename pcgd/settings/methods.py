"""The settings of a method: Caffe's solver or the user's optimizer, and the rules that follow its updates."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from pcgd.errors import UserError, require
from pcgd.optim.averages import Average, SlowWeights
from pcgd.optim.forecast import PAPERS_KEYS, Forecast
from pcgd.optim.rule import Rule
from pcgd.settings.schedules import Schedule, shorten
from pcgd.settings.targets import TARGET, Target
from pcgd.settings.typed import keys, require_known, section, typed

_CAFFES_OWN = ("momentum", "weight_decay", "nesterov")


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
class _Kind:
    label: str
    nesterov: bool = False
    predict: bool = False


@dataclass(frozen=True)
class ParameterGroup:
    """The tensors that match one of `names` and have one of `rank`. An empty list takes all."""

    names: list[str]
    rank: list[int]
    options: dict[str, Any]

    @classmethod
    def parse(cls, values: object, key: str) -> Self:
        options = section(key, values)
        names, rank = (own if isinstance(own := options.pop(name, []), list) else [own] for name in ("names", "rank"))
        require(bool(names or rank), key, values, "must choose its tensors by names or rank")
        require(all(isinstance(name, str) for name in names), f"{key}.names", names, "must be text")
        require(all(type(own) is int for own in rank), f"{key}.rank", rank, "must be whole numbers")
        return cls(names, rank, options)


@dataclass(frozen=True)
class OwnOptimizer:
    target: Target
    groups: list[ParameterGroup]
    claimed: list[str] = field(default_factory=list)  # keys that pcgd took, and that might have been meant for it


@dataclass(frozen=True)
class Method:
    """Everything that decides a method's updates, with `scale` applied."""

    solver: Solver
    schedule: Schedule
    nesterov: bool
    forecast: Forecast | None
    optimizer: OwnOptimizer | None = None  # in place of Caffe's solver
    slow: SlowWeights | None = None
    average: Average | None = None

    @property
    def rules(self) -> tuple[Rule | None, ...]:
        """In the order in which they follow an update."""
        return self.slow, self.forecast, self.average

    @property
    def buffers(self) -> list[str]:
        return [name for rule in self.rules if rule for name in rule.buffers]

    @property
    def jumps(self) -> bool:
        return bool(self.slow or self.forecast)

    def rule_settings(self) -> dict[str, Any]:
        """A variant's key is left out at its default or when idle, so that adding one changes no stored run's hash."""
        forecast = self.forecast and {
            key: value
            for key, value in asdict(self.forecast).items()
            if key in PAPERS_KEYS or (value != getattr(Forecast(), key) and key not in self.forecast.idle_keys)
        }
        others = {"slow": self.slow, "average": self.average}
        return {"forecast": forecast} | {name: asdict(rule) for name, rule in others.items() if rule}

    def factor(self, done: int) -> float:
        return self.schedule.factor(done, self.solver.max_iter)

    def rate(self, done: int) -> float:
        return self.solver.lr * self.factor(done)

    @property
    def predictions(self) -> int | None:
        return self.forecast.predictions(self.solver.max_iter) if self.forecast else None


def parse_method(
    name: str,
    own: dict[str, Any],
    solver: Solver,
    forecast: Forecast,
    schedule: Callable[[Any], Schedule],
    scale: float,
) -> tuple[str, Method]:
    """A method's label and settings. `schedule` reads its `schedule` key, which is None for the experiment's."""
    key, own = f"method.{name}", dict(own)
    own.pop("search_space", None)  # for pcgd-compare
    predicting = PAPERS_KEYS if TARGET in own and not own.get("predict") else keys(Forecast)
    known = [*keys(_Kind), *keys(Solver), *predicting, *keys(SlowWeights), *keys(Average), "schedule"]
    optimizer = None
    if TARGET in own:
        groups = own.pop("groups", [])
        require(isinstance(groups, list), f"{key}.groups", groups, "must be a list")
        given = section(f"{key}.arguments", own.pop("arguments", {}))
        arguments = {name: own.pop(name) for name in list(own) if name not in known or name in _CAFFES_OWN}
        claimed = sorted(own.keys() - given.keys() - {"lr"})
        if own.get("lr", solver.lr) is None:  # the optimizer has no rate, or keeps its default
            del own["lr"]
            solver = replace(solver, lr=1)
        else:
            arguments["lr"] = typed(Solver, asdict(solver) | {"lr": own.get("lr", solver.lr)}, key).lr
        solver = replace(solver, momentum=0, weight_decay=0)  # so that Caffe's values do not change this run's hash
        parsed = [ParameterGroup.parse(group, f"{key}.groups.{index}") for index, group in enumerate(groups)]
        optimizer = OwnOptimizer(Target.parse(arguments | given, key), parsed, claimed)

    def part(cls: type) -> dict[str, Any]:
        return {name: own[name] for name in keys(cls) if name in own}

    def switched[R](cls: type[R], switch: str) -> R | None:
        if part(cls) and switch not in own:
            raise UserError(f"{key}.{next(iter(part(cls)))} has no effect without {key}.{switch}")
        return None if own.get(switch, 0) == 0 else typed(cls, part(cls), key)

    require_known(own, known, f"{key}.")
    kind = typed(_Kind, {"label": name} | part(_Kind), key)
    if part(Forecast) and not kind.predict:
        raise UserError(f"{key}.{next(iter(part(Forecast)))} has no effect: {name} makes no predictions")
    solver = typed(Solver, asdict(solver) | part(Solver), key)
    return kind.label, Method(
        solver=replace(solver, max_iter=shorten(solver.max_iter, scale)),
        schedule=schedule(own.get("schedule")).scaled(scale),
        nesterov=kind.nesterov,
        forecast=parse_forecast(asdict(forecast) | part(Forecast), key) if kind.predict else None,
        optimizer=optimizer,
        slow=switched(SlowWeights, "sync_every"),
        average=switched(Average, "average_steps"),
    )


def parse_forecast(values: object, key: str) -> Forecast:
    settings = section(key, values)
    if isinstance(settings.get("lookahead"), int | float):
        settings["lookahead"] = [settings["lookahead"]] * 2
    return typed(Forecast, settings, key)
