"""Users' code draws from the global generators. Seeding them before each call leaves no random state to store."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum, auto

import numpy as np
import torch


class Purpose(IntEnum):
    WEIGHTS = auto()
    DATA = auto()
    PASS = auto()
    TEST = auto()
    STEP = auto()


def reseed(purpose: Purpose, seed: int, iteration: int = 0, device: torch.device | None = None, turn: int = 0) -> None:
    number = int(np.random.SeedSequence([purpose, seed, iteration, turn]).generate_state(1)[0])
    random.seed(number)
    np.random.seed(number)
    torch.default_generator.manual_seed(number)  # torch.manual_seed takes a millisecond where there is no GPU
    if device and device.type != "cpu":
        torch.get_device_module(device).manual_seed(number)


@contextmanager
def seeded(purpose: Purpose, seed: int) -> Iterator[None]:
    """Like `reseed`, for a caller whose own random numbers must go on as they were."""
    theirs = random.getstate(), np.random.get_state(), torch.get_rng_state()
    try:
        reseed(purpose, seed)
        yield
    finally:
        random.setstate(theirs[0])
        np.random.set_state(theirs[1])
        torch.set_rng_state(theirs[2])
