"""The Fourier engine against torch's own layers."""

import json

import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from torch import nn

from pcgd.cli import main
from pcgd.engines.agreement import TOLERANCES, relative_errors
from pcgd.engines.backend import Backend
from pcgd.engines.fourier.layers import FourierConv, SeparableAverage
from pcgd.nets.modules import WithinChannelLRN
from pcgd.settings.layers import Shape
from tests.support import TINY, make_runs, noise, start

FOURIER = Backend("cpu", "fourier", "float32")
shapes = st.builds(Shape, st.integers(1, 4), st.integers(1, 12), st.integers(1, 12))


def assert_same_function(found, expected, shape):
    x = torch.randn(3, *shape, requires_grad=True)
    upstream, results = torch.randn_like(expected(x)), []
    for module in found, expected:
        results.append([y := module(x), *torch.autograd.grad(y, [x, *module.parameters()], upstream)])
    torch.testing.assert_close(*results, rtol=1e-4, atol=5e-5)


@given(shapes, st.integers(1, 5), st.integers(1, 7), st.integers(0, 8))
def test_any_convolution_of_stride_1(shape, outputs, kernel, pad):
    assume(min(shape[1:]) + 2 * pad >= kernel)
    torch.manual_seed(0)
    conv = nn.Conv2d(shape.channels, outputs, kernel, padding=pad)
    result = Shape(*conv(torch.zeros(shape)).shape)
    assert_same_function(FourierConv(conv, shape, result), conv, shape)


@given(shapes, st.integers(1, 4), st.integers(1, 4))
def test_any_average(shape, kernel, stride):
    assume(stride <= kernel <= min(shape[1:]))
    torch.manual_seed(0)
    pool = nn.AvgPool2d(kernel, stride, ceil_mode=True, count_include_pad=False)
    for average in pool, WithinChannelLRN(2 * kernel + 1, 1, 1).average:
        assert_same_function(SeparableAverage(average, shape), average, shape)


@pytest.mark.usefixtures("exact")
@pytest.mark.parametrize(("net", "shape", "batch"), [("quick", (3, 32, 32), 53), ("full", (1, 28, 27), 20)])
def test_whole_nets_match_the_plain_engine(net, shape, batch):
    (run,) = make_runs(
        f"net={net}", "methods=[sgd]", f"solver.batch_size={batch}", images=noise(shape), backend=FOURIER
    )
    kinds = [type(layer) for layer in start([run]).engine._modules[0] if hasattr(layer, "weight")]
    assert kinds[:3] == [nn.Conv2d, FourierConv, FourierConv]  # three input channels are too few to gain
    errors = relative_errors(FOURIER, run.workload)
    assert errors["the logits"] < 1e-5
    assert max(errors.values()) < TOLERANCES["float32"], errors  # one ReLU that rounding flips can give 1e-3


def test_a_wrong_matrix_library_is_never_trained_on(tmp_path, monkeypatch, capsys):
    def engine(out):
        main([*TINY, "methods=[sgd]", f"out={out}"])
        return json.loads((out / "provenance.json").read_text())["backend"]["engine"]

    assert engine(tmp_path / "sound") == "fourier"
    monkeypatch.setattr(SeparableAverage, "forward", lambda *a, forward=SeparableAverage.forward: 1.02 * forward(*a))
    assert engine(tmp_path / "faulty") == "torch"
    assert "the fourier engine disagrees" in capsys.readouterr().out
