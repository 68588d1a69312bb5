"""What cannot be trained in two halves."""

import torch

from pcgd.settings.schema import Experiment


def split_obstacle(device: str, experiment: Experiment) -> str | None:
    if device == "mps" or (device == "cuda" and torch.cuda.device_count() < 2):
        return "it needs two CUDA devices, or device=cpu"
    if (experiment.launching.workers or 1) > 1:
        return "it has two processes of its own, so leave workers out"
    for name, method in experiment.methods.items():
        if method.optimizer:
            return f"it updates with Caffe's solver, and {name} has an optimizer of its own"
        if (forecast := method.forecast) and (forecast.fit != "polynomial" or forecast.adapt == "net"):
            return f"each device has a part of the weights, and {name} predicts from sums over all of them"
        if method.solver.batch_size < 2:
            return "it needs a batch of at least 2"
    return None
