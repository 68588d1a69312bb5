"""The predictor study's settings: `configs/predictor_study.yaml`, and what the user typed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pcgd.errors import UserError, require, require_choice
from pcgd.settings import library
from pcgd.settings.experiments import read_experiments
from pcgd.settings.overrides import sweep_points
from pcgd.settings.schema import Experiment
from pcgd.settings.typed import require_known, section, typed
from pcgd.tuning.arguments import head_of, key_of, meant_for, out_of
from pcgd.tuning.selection import Effort
from pcgd.tuning.spaces import Values, draw_trials
from pcgd.tuning.variants import with_variants

_SIZES = {"full": "predictor_study", "small": "predictor_study_small"}
_OWN_KEYS = ("study", "size", "only", "out")
_SET_BY_STUDY = ("methods", "seeds", "schedule", "solver.lr", "solver.momentum")


@dataclass(frozen=True)
class _Shared:
    overrides: list[str]


@dataclass(frozen=True)
class _Heading:
    label: str
    rival: bool = False


@dataclass(frozen=True)
class Candidate:
    label: str
    rival: bool  # it is measured, but cannot win
    predictor: Values  # the search space of the keys that stay as they are once it has won
    schedule: Values  # that of its schedule

    @classmethod
    def parse(cls, values: Values, key: str) -> Self:
        spaces = [section(f"{key}.{name}", values.pop(name, None)) for name in ("predictor", "schedule")]
        heading = typed(_Heading, values, key)
        return cls(heading.label, heading.rival, *spaces)


@dataclass(frozen=True)
class _Outline:
    label: str
    overrides: list[str]
    iterations: int
    tests: int
    below: float

    def __post_init__(self) -> None:
        require(0 < self.tests <= self.iterations, "tests", self.tests, f"must be 1 to iterations, {self.iterations}")
        require(self.below >= 0, "below", self.below, "must not be negative")


@dataclass(frozen=True)
class Setting:
    name: str
    label: str
    experiment: Experiment
    effort: Effort
    below: float  # the lower level's distance from the best
    solver: Values

    def trials(self, schedule: Values, predictor: Values) -> list[Values]:
        """Trial by trial, all the methods get the same rate and momentum."""
        return draw_trials(self.solver | {"schedule": schedule} | predictor, self.effort.trials)


@dataclass(frozen=True)
class Protocol:
    out: Path
    settings: list[Setting]  # the first is for development
    chosen: list[Setting]  # those that this command runs
    schedule: Values  # the baseline's and the control's search space
    candidates: dict[str, Candidate]


def read_protocol(arguments: list[str]) -> Protocol:
    """`study.<key>` changes the study, `<setting>.<key>` one setting's experiment, and other keys every experiment."""
    (point,) = sweep_points([own for own in arguments if head_of(own) in _OWN_KEYS], multirun=False)
    given: dict[str, Any] = {own.key: own.value for own in point}
    require_choice("size", size := given.get("size", "full"), _SIZES)
    changes = {key.removeprefix("study."): value for key, value in given.items() if key.startswith("study.")}
    require_known(given.keys() - {f"study.{key}" for key in changes}, ("size", "only", "out"), "")
    config = library.load_plain(_SIZES[size], changes)
    require_known(config, library.load_plain(_SIZES[size]), "study.")
    written, only = _sections(config, "settings"), given.get("only")
    for name in (chosen := list(written) if only is None else only if isinstance(only, list) else [only]):
        require_choice("only", name, written)
    require(bool(chosen), "only", only, "must name a setting")
    candidates = {
        name: Candidate.parse(values, f"study.candidates.{name}")
        for name, values in _sections(config, "candidates").items()
    }
    require(any(not own.rival for own in candidates.values()), "study.candidates", [*candidates], "none can win")
    out = out_of(arguments, "results/predictor")
    shared = typed(_Shared, {"overrides": config["overrides"]}, "study").overrides

    def setting(name: str, values: Values) -> Setting:
        key = f"study.settings.{name}"
        effort = typed(Effort, values.pop("effort", None), f"{key}.effort")
        solver, own = section(f"{key}.solver", values.pop("solver", None)), typed(_Outline, values, key)
        length = f"solver.max_iter={own.iterations}", f"solver.test_interval={own.iterations // own.tests}"
        for_it = meant_for(name, arguments, [*_OWN_KEYS, *written])
        for taken in set(map(key_of, for_it)) & set(_SET_BY_STUDY):
            raise UserError(f"{taken} has no effect: the study sets it")
        overrides = [*shared, *own.overrides, *length, *for_it, f"out={out / name}"]
        (experiment,) = read_experiments(overrides)
        return Setting(name, own.label, experiment, effort, own.below, solver)

    settings = [setting(name, values) for name, values in written.items()]
    protocol = Protocol(out, settings, [own for own in settings if own.name in chosen], config["schedule"], candidates)
    _check_spaces(protocol)
    return protocol


def _sections(config: Values, key: str) -> dict[str, Values]:
    """A null leaves one out."""
    found = section(f"study.{key}", config[key])
    return {name: section(f"study.{key}.{name}", own) for name, own in found.items() if own is not None}


def _check_spaces(protocol: Protocol) -> None:
    """So that a mistake in one shows before any training."""
    for setting in protocol.chosen:
        spaces = {"control": setting.trials(protocol.schedule, {})}
        if setting is protocol.settings[0]:
            spaces |= {name: setting.trials(own.schedule, own.predictor) for name, own in protocol.candidates.items()}
        with_variants(setting.experiment, {f"{n} {i}": t for n, own in spaces.items() for i, t in enumerate(own)}, 1)
