"""The choice of engine, on cards and systems that need not be here."""

import pytest
import torch

from pcgd.engines import backend
from pcgd.engines.backend import Backend, choose
from pcgd.errors import UserError
from pcgd.settings.experiments import read_experiments


@pytest.fixture
def choose_on(monkeypatch):
    def pretend(*overrides, card=(9, 0), system="linux", triton=True):
        (experiment,) = read_experiments(list(overrides))
        with monkeypatch.context() as patch:
            patch.delenv("TRITON_INTERPRET", raising=False)
            patch.setattr(torch.cuda, "is_available", lambda: card is not None)
            patch.setattr(torch.backends.mps, "is_available", lambda: system == "darwin")
            patch.setattr(torch.cuda, "get_device_capability", lambda: card)
            patch.setattr(backend.sys, "platform", system)
            patch.setattr(backend, "find_spec", lambda name: triton or None)
            return choose(experiment)

    return pretend


@pytest.mark.parametrize("net", ["quick", "full"])
def test_auto_picks_the_fused_engine_where_it_applies(choose_on, net):
    assert choose_on(f"net={net}", card=(8, 0))[0] == Backend("cuda", "fused", "float16")


@pytest.mark.parametrize(
    ("overrides", "machine", "device", "reason"),
    [
        ([], {"card": None, "system": "darwin"}, "mps", "needs an NVIDIA GPU"),
        ([], {"card": (7, 5)}, "cuda", "this card is sm_75"),
        ([], {"system": "win32"}, "cuda", "needs Linux"),
        ([], {"triton": False}, "cuda", "needs Triton"),
        (["net.layers.3.stride=2"], {}, "cuda", "conv2 does not keep its input's size"),
        (["net.layers.1.kernel=4"], {}, "cuda", "conv1 is not followed by a pool"),
        (["net.layers.1.type=average_pool"], {}, "cuda", "relu1 has no kernel"),
    ],
)
def test_elsewhere_auto_says_why_not_and_fused_is_refused(choose_on, overrides, machine, device, reason):
    chosen, why = choose_on(*overrides, **machine)
    assert chosen == Backend(device, "torch", "float32")
    assert reason in why
    with pytest.raises(UserError, match=f"Invalid engine.*{reason}"):
        choose_on(*overrides, "engine=fused", **machine)


def test_a_cpu_gets_the_fourier_engine(choose_on):
    assert choose_on(card=None)[0] == choose_on("device=cpu")[0] == Backend("cpu", "fourier", "float32")
    assert choose_on("engine=torch", card=None)[0] == Backend("cpu", "torch", "float32")


@pytest.mark.parametrize(
    ("overrides", "reason"),
    [
        (["engine=fused", "device=cpu"], "needs an NVIDIA GPU"),
        (["engine=compiled", "device=cpu"], "needs a CUDA device"),
        (["engine=fourier"], "on a CPU"),
        (["engine=fourier", "device=cpu", "precision=bfloat16"], "for float32"),
    ],
)
def test_an_engine_is_refused_where_it_cannot_run(choose_on, overrides, reason):
    with pytest.raises(UserError, match=f"Invalid engine.*{reason}"):
        choose_on(*overrides)


def test_a_given_precision_is_kept(choose_on):
    assert choose_on("precision=float32")[0] == Backend("cuda", "torch", "float32")
    assert choose_on("precision=bfloat16", card=None)[0] == Backend("cpu", "torch", "bfloat16")


def test_a_missing_device_is_refused(choose_on):
    with pytest.raises(UserError, match="Invalid device: 'cuda'"):
        choose_on("device=cuda", card=None)
