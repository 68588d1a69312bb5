"""A group whose updates two devices share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, cast

from torch import Tensor

from pcgd.interruptions import uninterrupted
from pcgd.plan import Run
from pcgd.split.halves import halved
from pcgd.split.net import DEVICES, HalfLayout
from pcgd.split.partner import Follower, partner, sent
from pcgd.training.group import Group, State, parts


class SplitGroup(Group):
    """Each device updates its own half. This one also has the whole, which it gathers for a test or a checkpoint."""

    def __init__(self, runs: Sequence[Run], states: Sequence[State], iteration: int) -> None:
        super().__init__(runs, states, iteration)
        workload, self._gathered_at = runs[0].workload, iteration
        self._layouts = ours, theirs = [HalfLayout(workload.layout, rank) for rank in range(DEVICES)]
        self._wholes = [Group.state_of(self, row).rows for row in range(len(runs))]
        self._partner = partner(workload.device.type)
        with self._partner.doing(Follower.load, workload.images.reload, workload.images.fingerprint):
            pass
        without_data = replace(workload, layout=theirs, data=cast(Any, None))
        extras = [state.extras for state in states]
        with self._partner.doing(
            Follower.start, [replace(run, workload=without_data) for run in runs], extras, iteration
        ):
            halves = []
            for run, whole, own in zip(runs, self._wholes, extras, strict=True):
                for part in parts(run):
                    sent(theirs.cut(whole[part]), by=0)
                halves.append(State({part: ours.cut(row) for part, row in whole.items()}, own))
            self._half = Group(halved(runs, replace(workload, layout=ours), 0), halves, iteration)

    def advance(self, steps: int) -> Tensor:
        with self._partner.doing(Follower.advance, steps):
            losses = self._half.advance(steps)
        self.iteration += steps
        return losses

    @contextmanager
    def tested(self) -> Iterator[None]:
        self._gather()
        with super().tested():
            yield

    def state_of(self, row: int) -> State:
        self._gather()
        return State(self._wholes[row], self._half.state_of(row).extras)

    def _gather(self) -> None:
        if self._gathered_at == self.iteration:
            return
        ours, theirs = self._layouts
        with uninterrupted(), self._partner.doing(Follower.send_rows):
            for row, (run, whole) in enumerate(zip(self.runs, self._wholes, strict=True)):
                own = self._half.state_of(row).rows
                for part in parts(run):
                    theirs.paste(sent(own[part].new_empty(theirs.size), by=1), whole[part])
                    ours.paste(own[part], whole[part])
            self._gathered_at = self.iteration
