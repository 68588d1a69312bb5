"""A Caffe solver and its nets become a recipe."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise, zip_longest
from pathlib import Path
from typing import Any

from pcgd.caffe.fields import Fields, Findings
from pcgd.caffe.layers import TRAINING_KEYS
from pcgd.caffe.net import Chain, read_chain
from pcgd.caffe.prototxt import Prototxt, read_net, read_solver
from pcgd.errors import InvalidValue, UserError
from pcgd.settings.layers import Net
from pcgd.settings.methods import Solver
from pcgd.settings.schedules import SCHEDULES
from pcgd.settings.typed import tagged, typed

_METHODS = {"SGD": "sgd", "NESTEROV": "nag"}
_POLICY_FIELDS = {
    "fixed": (),
    "step": ("gamma", "stepsize"),
    "multistep": ("gamma", "stepvalue"),
    "exp": ("gamma",),
    "inv": ("gamma", "power"),
    "poly": ("power",),
}
_NOTES = {
    "pcgd tests on the whole test set, from iteration 0": ("test_iter", "test_initialization", "test_compute_loss"),
    "pcgd has its own log": ("display", "average_loss", "debug_info"),
    "pcgd has its own checkpoints": (
        *("snapshot", "snapshot_prefix", "snapshot_format", "snapshot_diff", "snapshot_after_train"),
    ),
    "set device=": ("solver_mode", "device_id", "layer_wise_reduce"),
    "set seeds=": ("random_seed",),
}


@dataclass(frozen=True)
class Recipe:
    chain: Chain
    method: str
    solver: Solver
    schedule: dict[str, Any]


def read_recipe(files: list[Path], findings: Findings) -> Recipe:
    """Several solvers are stages, each resuming the one before at a lower rate, as in Caffe's CIFAR-10 examples."""
    first, *later = stages = [_read_stage(file, findings) for file in files]
    if not later:
        return first
    gamma = later[0].solver.lr / first.solver.lr
    for file, (before, stage) in zip(files[1:], pairwise(stages), strict=True):
        resumed = replace(before, solver=replace(before.solver, lr=stage.solver.lr, max_iter=stage.solver.max_iter))
        lowers = gamma <= 1 and math.isclose(stage.solver.lr / before.solver.lr, gamma)
        continues = stage == resumed and stage.solver.max_iter > before.solver.max_iter
        if not (continues and lowers and stage.schedule["policy"] == "fixed"):
            raise UserError(
                f"{file} is no further stage: stages have the fixed lr_policy, and differ only in a higher max_iter "
                "and a base_lr that falls by one factor"
            )
    drops = [stage.solver.max_iter for stage in stages[:-1]]
    schedule = {"policy": "multistep", "gamma": float(f"{gamma:.12g}"), "stepvalue": drops}
    return replace(first, solver=replace(first.solver, max_iter=later[-1].solver.max_iter), schedule=schedule)


def _read_stage(file: Path, findings: Findings) -> Recipe:
    read = [read_solver(file)]
    solver = Fields(read[0].message, "", findings)
    chain = _read_nets(solver, read, findings)
    kind = "solver_type" if "solver_type" in solver else "type"
    if solver[kind].upper() not in _METHODS:
        solver.refuse(kind, "must be SGD or Nesterov")
    values = {
        "lr": solver["base_lr"],
        "momentum": solver["momentum"],
        "weight_decay": solver["weight_decay"],
        "batch_size": chain.batch_size * solver["iter_size"],  # Caffe averages that many batches' gradients
        "max_iter": solver["max_iter"],
        "test_interval": solver["test_interval"] or solver["max_iter"],
    }
    schedule = _schedule(solver)
    for reason, names in _NOTES.items():
        solver.note(reason, *names)
    solver.skip("delta", "momentum2", "rms_decay")  # only other types read them
    solver.refuse_the_rest()
    # After the refusals, because a layer that pcgd lacks has unknown fields of its own.
    findings.raise_refusals(file)
    for prototxt in read:
        if prototxt.unknown:
            raise UserError(prototxt.unknown)
    try:
        Net.parse({"layers": chain.layers})
        tagged(SCHEDULES, "policy", schedule, "schedule")
        return Recipe(chain, _METHODS[solver[kind].upper()], typed(Solver, values, "solver"), schedule)
    except InvalidValue as error:
        key = error.key.replace("solver.lr", "base_lr").removeprefix("solver.").removeprefix("schedule.")
        for index, layer in enumerate(chain.layers):
            key = key.replace(f"net.layers.{index}.", f"{layer['name']}.")
        raise UserError(f"Cannot import {file}: {key}: {error.value} ({error.rule})") from None


def _schedule(solver: Fields) -> dict[str, Any]:
    policy, drops = solver["lr_policy"], solver["stepvalue"]
    if policy not in _POLICY_FIELDS:
        solver.refuse("lr_policy", f"must be one of {', '.join(_POLICY_FIELDS)}")
    if policy == "multistep" and drops != sorted(set(drops)):
        solver.refuse("stepvalue", "must rise")  # Caffe would wait for each in turn
    solver.skip("gamma", "power", "stepsize")  # Caffe too reads only those of its policy
    return {"policy": policy} | {name: solver[name] for name in _POLICY_FIELDS.get(policy, ())}


def _read_nets(solver: Fields, read: list[Prototxt], findings: Findings) -> Chain:
    """The training net, which every test net must match. The files that are opened join `read`."""
    file = read[0].file

    def opened(net: Any) -> Any:
        if not isinstance(net, str):
            return net
        read.append(read_net(_locate(net, file)))
        findings.nets.append(read[-1].file)
        return read[-1].message

    given = [name for name in ("net", "net_param", "train_net", "train_net_param") if name in solver]
    if len(given) != 1:
        raise UserError(f"{file} must be a solver with exactly one of net, net_param, train_net and train_net_param")
    net = opened(solver[given[0]])
    chain = read_chain(net, "TRAIN", solver["train_state"], findings)
    tests = [opened(each) for each in solver["test_net_param"] + solver["test_net"]]
    if not given[0].startswith("train"):
        tests += [net] * (len(solver["test_iter"]) - len(tests))
    states = solver["test_state"]
    shape = [{key: value for key, value in layer.items() if key not in TRAINING_KEYS} for layer in chain.layers]
    for index, test in enumerate(tests):
        state = states[index] if index < len(states) else type(test.state)()
        other = read_chain(test, "TEST", state, findings)
        if other.flip:
            findings.refused["pcgd mirrors no test image at random"].append("mirror in the TEST phase")
        if other.window != chain.window:
            findings.refused["differs between TRAIN and TEST"].append("crop_size")
        for trained, tested in zip_longest(shape, other.layers):
            if trained != tested:
                findings.refused["differs between TRAIN and TEST"].append((trained or tested)["name"])
                break
    return chain


def _locate(typed_path: str, solver: Path) -> Path:
    """Caffe starts at the working directory, by custom its own root, which lies somewhere above the solver."""
    path = Path(typed_path.replace("\\", "/"))
    places = [path, *(folder / path for folder in solver.resolve().parents), solver.with_name(path.name or "net")]
    for place in places:
        if place.is_file():
            return place
    raise UserError(
        f"{solver} names {typed_path}, which is not in the working directory, beside the solver or above it"
    )
