"""Trains a group in as many parts as the device's memory demands."""

import gc

import torch

from pcgd.errors import UserError
from pcgd.plan import Run
from pcgd.training.loop import train
from pcgd.training.progress import Progress


def train_within_memory(runs: list[Run], progress: Progress, checkpoint_seconds: float) -> None:
    """A run's numbers do not depend on its group, so halving one that does not fit changes no result."""
    at_once = len(runs)
    while unfinished := [run for run in runs if run.folder.finished() is None][:at_once]:
        try:
            train(unfinished, progress, checkpoint_seconds)
            continue
        except torch.OutOfMemoryError:
            pass  # the exception holds the group's tensors until this block ends
        if len(unfinished) == 1:
            raise UserError("The device has too little memory for one run: lower solver.batch_size")
        gc.collect()
        torch.cuda.empty_cache()
        at_once = -(-len(unfinished) // 2)
        progress.say(f"{len(unfinished)} runs do not fit in the device's memory: training {at_once} at a time")
