"""Drives the rules of `pcgd.optim` over a group's rows."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from torch import Tensor

from pcgd.interruptions import uninterrupted
from pcgd.optim.rule import Landing, Rule, Track, move
from pcgd.settings.methods import Method

type Choose = Callable[[int, Mapping[int, list[Landing]]], Mapping[int, Landing | None]]


class _Cohort(NamedTuple):
    """The runs that have one rule. They record together, and each moves alone, so no sum crosses rows."""

    rule: Rule
    together: Track
    tracks: dict[int, Track]


class Rules:
    """`rows` has each run's weights and buffers by name. `choose` picks among the landings of the runs that have
    several, and `jumped` hears of each run that has moved.
    """

    def __init__(
        self,
        methods: Sequence[Method],
        rows: Sequence[Mapping[str, Tensor]],
        numbers: Sequence[dict[str, float]],
        jumped: Callable[[int], None],
        choose: Choose,
    ) -> None:
        self._methods, self._rows, self._jumped, self._choose = methods, rows, jumped, choose
        self._total = methods[0].solver.max_iter

        def track(rule: Rule, runs: list[int], own: dict[str, float]) -> Track:
            buffers = {name: [rows[run][name] for run in runs] for name in rule.buffers}
            return Track([rows[run]["weights"] for run in runs], buffers, own)

        def cohorts(rules: Sequence[Rule | None]) -> Iterator[_Cohort]:
            names = list(map(repr, rules))
            for name, rule in dict(zip(names, rules, strict=True)).items():
                if rule:
                    runs = [run for run, own in enumerate(names) if own == name]
                    yield _Cohort(rule, track(rule, runs, {}), {run: track(rule, [run], numbers[run]) for run in runs})

        self._stages = [list(cohorts(rules)) for rules in zip(*(method.rules for method in methods), strict=True)]
        self._last_turn, self._next_turn = 0, 0.0

    def follow(self, step: int) -> None:
        if self._last_turn < step < self._next_turn:
            return
        self._last_turn, self._next_turn = step, math.inf
        for stage in self._stages:
            moving: dict[int, tuple[Rule, Track]] = {}
            for rule, together, tracks in stage:
                self._next_turn = min(self._next_turn, rule.next_turn(step, self._total))
                if rule.next_turn(step - 1, self._total) == step:
                    rule.record(together, step, self._total)
                    if rule.last_move(step, self._total) == step:
                        moving |= {run: (rule, track) for run, track in tracks.items()}
            if moving:
                self._move(moving, step)

    @contextmanager
    def tested(self, run: int, step: int) -> Iterator[int]:
        """Meanwhile the run has the weights to test. Yields the last step at which a rule moved them, or 0."""
        method, rows = self._methods[run], self._rows[run]
        if not (method.average and method.average.has_begun(step)):
            yield max((rule.last_move(step, self._total) for rule in method.rules if rule), default=0)
            return
        training = rows["weights"].clone()
        try:
            rows["weights"].copy_(method.average.tested({name: [row] for name, row in rows.items()})[0])
            yield step
        finally:
            with uninterrupted():
                rows["weights"].copy_(training)

    def _move(self, moving: Mapping[int, tuple[Rule, Track]], step: int) -> None:
        landings = {run: rule.landings(track, step, self._total) for run, (rule, track) in moving.items()}
        guarded = {run: own for run, own in landings.items() if moving[run][0].guard}
        chosen = self._choose(step, guarded) if guarded else {}
        for run, (rule, track) in moving.items():
            if landing := chosen.get(run, landings[run][0]):
                others = (other for other in self._methods[run].rules if other and other != rule)
                move(track.weights, landing(), [(0, self._rows[run][name]) for own in others for name in own.iterates])
                self._jumped(run)
            rule.landed(track)
