"""Takes runs from their start, or their checkpoints, to their end."""

import math
from collections import Counter
from time import monotonic, perf_counter

from pcgd.interruptions import uninterrupted
from pcgd.plan import Run
from pcgd.split.group import SplitGroup
from pcgd.training.group import Group
from pcgd.training.progress import Progress
from pcgd.training.trainee import Trainee

_SECONDS_AT_ONCE = 0.5  # progress, checkpoints and interruptions wait for this much training
_MAX_STEPS_AT_ONCE = 1000


def train(runs: list[Run], progress: Progress, checkpoint_seconds: float = math.inf) -> None:
    """Finish one group's runs, and store them. An interruption saves them as they stand."""
    trainees = [Trainee(run) for run in runs]
    for iteration, count in sorted(Counter(trainee.iteration for trainee in trainees).items()):
        if iteration:
            progress.say(f"Resuming {count} of {len(runs)} runs from iteration {iteration:,}")
    loop = _Loop(trainees, progress, checkpoint_seconds)
    try:
        loop.finish()
    except (KeyboardInterrupt, SystemExit):  # submitit ends a pre-empted job with the latter
        loop.save()
        raise


class _Loop:
    def __init__(self, trainees: list[Trainee], progress: Progress, checkpoint_seconds: float) -> None:
        self._trainees, self._progress, self._checkpoint_seconds = trainees, progress, checkpoint_seconds
        self._saved = monotonic()
        self._test_seconds = 0.0

    def finish(self) -> None:
        """The runs furthest behind go first, until they meet the next ones and join them."""
        while unfinished := [trainee for trainee in self._trainees if not trainee.finished]:
            if redoing := [trainee for trainee in unfinished if trainee.stretch.in_float32]:
                self._together(redoing[:1], None)
            else:
                last, *ahead = sorted({trainee.position for trainee in unfinished})
                self._together([t for t in unfinished if t.position == last], min(ahead, default=None))

    def save(self) -> None:
        with uninterrupted():
            for trainee in self._trainees:
                if trainee.unsaved:
                    trainee.save()
        self._saved = monotonic()

    def _together(self, members: list[Trainee], goal: tuple[int, int] | None) -> None:
        """Train until the position `goal`, or until a member ends or changes its precision."""
        first, redoing = members[0], members[0].stretch.in_float32
        runs = [member.run.in_float32() if redoing else member.run for member in members]
        kind = SplitGroup if runs[0].backend.engine == "split" else Group
        group = kind(runs, [member.state for member in members], first.iteration)
        for row, member in enumerate(members):
            member.join(group, row)
        steps = 1
        while first.position != goal and not any(m.finished or m.stretch.in_float32 != redoing for m in members):
            stop = min(first.next_test, goal[0]) if goal else first.next_test
            testing = first.iteration == first.next_test
            if monotonic() - self._saved + testing * self._test_seconds >= self._checkpoint_seconds:
                self.save()
            if testing:
                self._test(group, members)
            else:
                seconds_a_step = self._advance(group, members, min(steps, stop - first.iteration))
                steps = min(math.ceil(_SECONDS_AT_ONCE / seconds_a_step), _MAX_STEPS_AT_ONCE)
        for member in members:
            member.leave()

    def _advance(self, group: Group, members: list[Trainee], steps: int) -> float:
        with uninterrupted():
            for member in members:
                member.before_steps()
            began = perf_counter()
            losses = group.advance(steps)
            seconds = perf_counter() - began
            for member, own in zip(members, losses.T.tolist(), strict=True):
                member.after_steps(own, seconds / len(members))
                self._progress.expect(member.run, *member.position)
        self._progress.trained(len(members) * steps, seconds)
        return seconds / steps

    def _test(self, group: Group, members: list[Trainee]) -> None:
        began = perf_counter()
        with group.tested():  # it may take long and leaves no trace, so it can be interrupted
            scores = group.engine.scores()
            finite = group.state.isfinite().all(2).all(0).tolist()
            self._test_seconds = perf_counter() - began
            self._progress.tested(len(members), self._test_seconds)
            with uninterrupted():
                for member, own, intact in zip(members, scores, finite, strict=True):
                    if news := member.after_test(own if intact else None):
                        self._progress.say(f"{member.run.name}, seed {member.run.seed}: {news}")
                    self._progress.expect(member.run, *member.position, ended=member.finished)
        if not any(trainee.stretch.in_float32 for trainee in self._trainees):
            tested = [t for t in self._trainees if t.record.curve and t.record.iteration == group.iteration]
            results = [(t.run, t.record.curve[-1][t.metric.name], t.best) for t in tested]
            self._progress.log_test(group.iteration, results)
