import io
import os
import signal

import pytest
import torch
from hypothesis import settings
from rich.console import Console

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # read when the kernels are first imported

from pcgd.engines.repeatable import repeatable

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PCGD_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def exact():
    with repeatable():
        yield


@pytest.fixture
def console():
    return Console(file=io.StringIO(), markup=False, soft_wrap=True, width=200)


@pytest.fixture(autouse=True)
def _ctrl_c_is_heard():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    yield
    signal.signal(signal.SIGINT, before)
