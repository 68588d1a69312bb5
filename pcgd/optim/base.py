"""An optimizer that steps with another and follows it with a rule."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import Optimizer, StateDict

from pcgd.errors import require
from pcgd.optim.iterates import Slot, carried
from pcgd.optim.plain import wide_type
from pcgd.optim.rule import Landing, Rule, Tensors, move, require_count
from pcgd.optim.shards import ShardedTrack, local
from pcgd.optim.state_dicts import Own, joined, parted
from pcgd.optim.twin import iterates_of


def _of_inner(name: str) -> Any:
    """Read through, since `inner` replaces these objects when it loads a state dict."""
    return property(lambda self: getattr(self.inner, name), lambda self, value: setattr(self.inner, name, value))


class Wrapper[R: Rule](Optimizer):
    """It does not pass on the inner optimizer's other attributes. So a `GradScaler` never takes it for a fused
    optimizer, and leaves out the whole of a step that has overflowed.
    """

    param_groups, defaults = _of_inner("param_groups"), _of_inner("defaults")
    _cached: ShardedTrack | None
    _signature: list[Any]  # of the parameters that `_cached` holds

    def __init__(self, inner: Optimizer, rule: R, total_steps: int | None = None) -> None:
        require(hasattr(inner, "param_groups"), "inner optimizer", type(inner).__name__, "must be an optimizer")
        self.inner, self.rule = inner, rule
        self.total: int | None = _checked_total(total_steps)
        self.steps = 0
        self.kept: dict[Tensor, dict[str, Tensor]] = {}  # the rule's buffers for each parameter
        self.numbers: dict[str, float] = {}
        self.iterates: tuple[Slot, ...] = iterates_of(self._core, self._parameters()) if rule.moves else ()
        self.__setstate__({})

    def __getstate__(self) -> dict[str, Any]:
        """As in torch, without hooks or a scheduler's `step`."""
        return {key: value for key, value in vars(self).items() if not key.startswith("_") and key != "step"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # sets up the hooks; Optimizer.__init__ would make groups too
        self._forget()

    @property
    def total_steps(self) -> int | None:
        return self.total

    @total_steps.setter
    def total_steps(self, value: int | None) -> None:
        """Half a period's sum, made for another length or timetable, would scale the weights. So it starts again."""
        if (total := _checked_total(value)) != self.total:
            self.total, self.kept = total, {}
            self._forget()

    @property
    def state(self) -> Any:
        # Distributed checkpoints take a step of their own with an optimizer whose state is empty, as plain SGD's is.
        return self.inner.state if self.inner.state or not self.kept else {weights: {} for weights in self.kept}

    @state.setter
    def state(self, value: Any) -> None:
        self.inner.state = value

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        self.inner.add_param_group(param_group)

    def zero_grad(self, *args: Any, **kwargs: Any) -> None:
        self.inner.zero_grad(*args, **kwargs)

    def train(self) -> None:
        getattr(self.inner, "train", lambda: None)()

    def eval(self) -> None:
        getattr(self.inner, "eval", lambda: None)()

    def step(self, closure: Callable[[], Any] | None = None, **keywords: Any) -> Any:
        if torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
            raise RuntimeError(f"A CUDA graph would freeze {type(self).__name__}'s count of steps: step outside it")
        args: tuple[Any, ...] = (self,) if closure is None else (self, closure)
        for before in self._optimizer_step_pre_hooks.values():
            args, keywords = before(self, args, keywords) or (args, keywords)
        if not self.steps:
            self._track(0)
        loss = self._inner_step(*args[1:], **keywords)
        self.steps += 1
        if self.steps == self._turn:
            self._take_turn()
        for after in self._optimizer_step_post_hooks.values():
            after(self, args, keywords)
        return loss

    # torch would wrap it to run the hooks. The inner step runs the global ones, and the wrapping is slow.
    step.hooked = True  # type: ignore[attr-defined]

    def state_dict(self) -> StateDict:
        for before in self._optimizer_state_dict_pre_hooks.values():
            before(self)
        if self.steps:
            self._complete()
        kept = {index: self.kept[own] for index, own in enumerate(self._parameters()) if own in self.kept}
        settings = asdict(self.rule) | {"total_steps": self.total}
        own = Own(self.steps, dict.fromkeys(self.rule.numbers, 0.0) | self.numbers, kept, settings)
        state_dict = joined(self.inner.state_dict(), own, self._name, len(self._parameters()))
        for after in self._optimizer_state_dict_post_hooks.values():
            state_dict = after(self, state_dict) or state_dict
        return state_dict

    def load_state_dict(self, state_dict: StateDict) -> None:
        """As torch does with hyperparameters, this restores the keywords too. `total_steps` stays as it is."""
        state_dict = dict(state_dict)
        for before in self._optimizer_load_state_dict_pre_hooks.values():
            state_dict = before(self, state_dict) or state_dict
        inner, own = parted(state_dict, self._name)
        settings = own.settings or self._settings_of_format_1() | {"total_steps": self.total}
        rule = self._stored_rule({key: value for key, value in settings.items() if key != "total_steps"})
        parameters, expected = self._parameters(), self._expected(rule, own.numbers)
        for index, buffers in own.kept.items():
            require(buffers.keys() == expected, "state dict", list(buffers), f"these settings keep {sorted(expected)}")
            for buffer in buffers.values():
                fits = index < len(parameters) and buffer.shape == parameters[index].shape
                require(fits, "state dict", tuple(buffer.shape), f"is not the shape of parameter {index}")
        self.inner.load_state_dict(inner)
        self.rule, self.steps, self.numbers = rule, own.steps, dict(own.numbers)
        self.kept = {
            parameters[index]: {name: _wide(parameters[index], buffer) for name, buffer in buffers.items()}
            for index, buffers in own.kept.items()
        }
        self.total, self.total_steps = settings["total_steps"], self.total
        self._forget()
        for after in self._optimizer_load_state_dict_post_hooks.values():
            after(self)

    def _settings_of_format_1(self) -> dict[str, Any]:
        return {}

    def _stored_rule(self, settings: dict[str, Any]) -> R:
        alike = settings.keys() == asdict(self.rule).keys()
        require(alike, "state dict", settings, f"these are not the keywords of {type(self).__name__}")
        return type(self.rule)(**settings)

    def _expected(self, rule: R, numbers: Mapping[str, float]) -> set[str]:
        return set(rule.buffers)

    def _complete(self) -> None:
        """Give late weights their buffers, so that every checkpoint has the same keys."""
        self._track(self.steps + 1, keep_frozen=True)

    def _inner_step(self, closure: Callable[[], Any] | None = None, **keywords: Any) -> Any:
        return self.inner.step(**keywords) if closure is None else self.inner.step(closure, **keywords)

    def _choose(self, weights: Tensors, landings: list[Landing]) -> Landing | None:
        return landings[0]

    @torch.no_grad()
    def _take_turn(self) -> None:
        rule, step, total = self.rule, self.steps, self.total
        self._turn = rule.next_turn(step, total)
        if not (track := self._track(step)).weights:
            return
        rule.record(track, step, total)
        if rule.last_move(step, total) == step:
            try:
                if landing := self._choose(track.weights, rule.landings(track, step, total)):
                    move(track.weights, landing(), [(i, local(own)) for i, own in self._carried(track.parameters)])
            finally:
                rule.landed(track)

    def _carried(self, parameters: Tensors) -> Iterator[tuple[int, Tensor]]:
        for wrapper in self._wrapped:
            for index, weights in enumerate(parameters):
                yield from ((index, wrapper.kept[weights][n]) for n in wrapper.rule.iterates if weights in wrapper.kept)
        yield from carried(self._core, parameters, self.iterates)

    @torch.no_grad()
    def _track(self, step: int, keep_frozen: bool = False) -> ShardedTrack:
        """Before the turn at `step`. Weights that join late count as having stood still, and frozen ones leave."""
        trained = [own for own in self._parameters() if own.requires_grad or (keep_frozen and own in self.kept)]
        signature = [(id(own), own.device, own.dtype) for own in trained]
        if self._cached is None or self._cached.is_view or signature != self._signature:
            rest = self.rule.at_rest(step, self.total)
            self.kept = {
                own: {name: buffer.to(own.device, wide_type(own)) for name, buffer in self.kept[own].items()}
                if own in self.kept
                else {name: _wide(own, own).mul_(share) for name, share in rest.items()}
                for own in trained
                if own.layout == torch.strided
            }
            self._cached, self._signature = ShardedTrack(self.kept, self.rule.buffers, self.numbers), signature
        return self._cached

    def _forget(self) -> None:
        self._turn = self.rule.next_turn(self.steps, self.total)
        self._cached, self._signature = None, []

    def _parameters(self) -> Tensors:
        return [weights for group in self.param_groups for weights in group["params"]]

    @property
    def _wrapped(self) -> "list[Wrapper[Any]]":
        return [self.inner, *self.inner._wrapped] if isinstance(self.inner, Wrapper) else []

    @property
    def _core(self) -> Optimizer:
        return (self._wrapped or [self])[-1].inner

    @property
    def _name(self) -> str:
        return f"pcgd{len(self._wrapped) or ''}"


def _checked_total(steps: float | None) -> int | None:
    if steps is None:
        return None
    whole = isinstance(steps, float) and steps.is_integer()  # a count of steps often comes from a division
    require_count("total_steps", int(steps) if whole else steps, least=1)
    return int(steps)


@torch.no_grad()
def _wide(weights: Tensor, values: Tensor) -> Tensor:
    return torch.empty_like(weights, dtype=wide_type(weights)).copy_(values)
