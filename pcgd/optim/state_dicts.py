"""A wrapper's state, inside the inner optimizer's state dict.

Distributed checkpoints keep only `state` and `param_groups`, and put names in place of the parameters' numbers. So the
buffers go beside each parameter's state, and the rest in the first group. Format 1 had a top-level key.
"""

import json
from typing import Any, NamedTuple

from torch import Tensor
from torch.optim.optimizer import StateDict

from pcgd.errors import require

FORMAT = 2


class Own(NamedTuple):
    steps: int
    numbers: dict[str, float]
    kept: dict[int, dict[str, Tensor]]  # by the parameter's place in the groups
    settings: dict[str, Any] | None  # the rule's, and `total_steps`. Format 1 has none


def joined(inner: StateDict, own: Own, name: str, parameters: int) -> StateDict:
    if not {"state", "param_groups"} <= inner.keys():  # an optimizer with a layout of its own
        inner = {"state": {}, "param_groups": [{"params": list(range(parameters))}], f"{name}_inner": inner}
    first, *others = inner["param_groups"]
    state, keys = dict(inner["state"]), _keys(inner)
    for index, buffers in own.kept.items():
        state[keys[index]] = state.get(keys[index], {}) | {f"{name}_{key}": value for key, value in buffers.items()}
    settings = json.dumps(own.settings, default=lambda number: number.item())  # NumPy's, which torch.load refuses
    facts = {"format": FORMAT, "steps": own.steps, "settings": settings} | own.numbers
    return inner | {"state": state, "param_groups": [first | {name: facts}, *others]}


def parted(whole: StateDict, name: str) -> tuple[StateDict, Own]:
    """`whole` is left as it is."""
    if (old := whole.get("pcgd", {})).get("format") == 1:
        sums = {index: {"forecast": total} for index, total in old["sums"].items()}
        return _without(whole, "pcgd"), Own(old["steps"], {}, sums, None)
    first, *others = whole.get("param_groups") or [{}]
    numbers, prefix = dict(first.get(name, {})), f"{name}_"
    found = numbers.pop("format", None)
    advice = "" if found else "; load an unwrapped optimizer's state with optimizer.inner.load_state_dict"
    require(found == FORMAT, "state dict format", found, f"this optimizer's state_dict() writes {FORMAT}{advice}")
    state, kept = dict(whole["state"]), {}
    for index, key in enumerate(_keys(whole)):
        if names := [own for own in state.get(key, {}) if str(own).startswith(prefix)]:
            kept[index] = {own.removeprefix(prefix): state[key][own] for own in names}
            if rest := _without(state.pop(key), *names):
                state[key] = rest
    inner = whole | {"state": state, "param_groups": [_without(first, name), *others]}
    steps, settings = numbers.pop("steps"), json.loads(numbers.pop("settings"))
    return whole.get(f"{name}_inner", inner), Own(steps, numbers, kept, settings)


def _keys(state_dict: StateDict) -> list[Any]:
    return [key for group in state_dict["param_groups"] for key in group["params"]]


def _without(values: dict[Any, Any], *keys: str) -> dict[Any, Any]:
    return {key: value for key, value in values.items() if key not in keys}
