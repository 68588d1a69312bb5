"""Checks an engine against the plain one, in float32, on the device and data at hand."""

from dataclasses import replace

import torch
from torch import Tensor

from pcgd.engines.backend import Backend
from pcgd.engines.base import Workload
from pcgd.engines.plain import PlainEngine
from pcgd.errors import first_line

TOLERANCES = {"float32": 5e-3, "float16": 5e-2, "bfloat16": 2.5e-1}  # relative L2, for each tensor
_RUNS = 2  # a second run shows a wrong stride between runs


def disagreement(backend: Backend, workload: Workload) -> str | None:
    """Why the backend's engine must not be trained on, if so."""
    engine = f"the {backend.engine} engine"
    try:
        errors = relative_errors(backend, workload)
    except Exception as failure:  # a missing compiler, a driver too old, too little memory: Triton has no one type
        return f"{engine} failed to start ({type(failure).__name__}: {first_line(failure)})"
    limit = TOLERANCES[backend.precision]
    for name, error in errors.items():
        if not error <= limit:
            return f"{engine} disagrees with the plain one on {name}, by {error:.2g} (the limit is {limit:g})"
    return None


def relative_errors(backend: Backend, workload: Workload) -> dict[str, float]:
    """The worst run's error in the logits, the loss and each tensor's gradient."""
    layout, seeds = workload.layout, range(_RUNS)
    generator = torch.Generator().manual_seed(0)
    weights = torch.stack([layout.initial(seed) for seed in seeds])
    for name, view in layout.views(weights).items():
        if name.endswith(".bias"):  # left at zero, they would go unchecked
            view.normal_(0, 0.003, generator=generator)
    weights = weights.to(workload.device)
    picks = torch.randint(len(workload.images.train.labels), (_RUNS * workload.batch_size,), generator=generator)
    train = workload.images.centred(workload.images.train.take(picks))
    picks = torch.arange(len(picks), device=workload.device).flip(0).view(_RUNS, -1)
    judged = backend.start(workload, weights, seeds)
    reference = PlainEngine(replace(workload, dtype=torch.float32), weights, seeds)
    backward = judged.repeated(train, picks)
    backward()
    if workload.device.type == "cuda":  # training runs on the graph, so judge that
        judged.gradients.zero_()
        backward()
    reference.backward(train, picks)
    results = []
    for engine in judged, reference:
        outputs = {"the logits": engine.logits(train.pixels[picks[0]]), "the loss": engine.losses[:, None]}
        results.append(outputs | {f"the gradient of {n}": view for n, view in layout.views(engine.gradients).items()})
    found, expected = results
    return {name: _relative(found[name], expected[name]) for name in expected}


def _relative(found: Tensor, expected: Tensor) -> float:
    difference, size = (tensor.flatten(1).cpu().double().norm(dim=1) for tensor in (found - expected, expected))
    return (difference / size.clamp_min(torch.finfo(torch.float32).tiny)).max().item()
