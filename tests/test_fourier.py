"""The Fourier engine against torch's own layers."""

import json
import math
from unittest import mock

import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from torch import nn

pytest.importorskip("numba")

from pcgd.cli import main
from pcgd.engines.agreement import TOLERANCES, relative_errors
from pcgd.engines.backend import Backend
from pcgd.engines.fourier.layers import FirstStage, FourierConv, SeparableAverage
from pcgd.nets.modules import MaxPool, WithinChannelLRN
from pcgd.settings.layers import Shape
from tests.support import TINY, make_runs, noise, start

FOURIER = Backend("cpu", "fourier", "float32")
channels = st.sampled_from([1, 3, 8, 32, 37])
shapes = st.builds(Shape, channels, st.integers(1, 12), st.integers(1, 12))
MARGIN = 64


def assert_same_function(found, expected, shape, images=3, of_input=True):
    """The kernels' arrays start as NaN, between margins that must stay so."""
    x, guarded = torch.randn(images, *shape, requires_grad=of_input), []

    def empty(*size):
        guarded.append(torch.full([math.prod(size) + 2 * MARGIN], math.nan))
        return guarded[-1][MARGIN:-MARGIN].view(size).numpy()

    upstream, results = torch.randn_like(expected(x)), []
    with mock.patch("pcgd.engines.fourier.layers._empty", empty):
        for module in found, expected:
            results.append([y := module(x), *torch.autograd.grad(y, [*[x] * of_input, *module.parameters()], upstream)])
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)
    assert all(torch.cat([own[:MARGIN], own[-MARGIN:]]).isnan().all() for own in guarded)


@given(shapes, channels, st.integers(1, 7), st.integers(0, 8), st.booleans(), st.integers(1, 10))
def test_any_convolution_of_stride_1(shape, outputs, kernel, pad, relu, images):
    assume(min(shape[1:]) + 2 * pad >= kernel)
    torch.manual_seed(0)
    conv = nn.Conv2d(shape.channels, outputs, kernel, padding=pad)
    result = Shape(*conv(torch.zeros(shape)).shape)
    assert_same_function(
        FourierConv(conv, relu, shape, result), nn.Sequential(conv, *[nn.ReLU()] * relu), shape, images
    )


@given(shapes, channels, st.integers(1, 5), st.integers(0, 3), st.integers(1, 4), st.integers(1, 4), st.booleans())
def test_any_first_stage(shape, outputs, kernel, pad, window, stride, relu):
    assume(stride <= window <= min(shape[1:]) + 2 * pad - kernel + 1)
    torch.manual_seed(0)
    conv, pool = nn.Conv2d(shape.channels, outputs, kernel, padding=pad), MaxPool(window, stride)
    convolved = conv(torch.zeros(1, *shape))
    found = FirstStage(conv, pool, relu, (shape, Shape(*convolved.shape[1:]), Shape(*pool(convolved).shape[1:])))
    assert_same_function(found, nn.Sequential(conv, pool, *[nn.ReLU()] * relu), shape, of_input=False)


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
    assert kinds[:3] == [FirstStage, FourierConv, FourierConv]
    errors = relative_errors(FOURIER, run.workload)
    assert errors["the logits"] < 1e-5
    assert max(errors.values()) < TOLERANCES["float32"], errors  # one ReLU that rounding flips can give 1e-3


def test_kernels_that_disagree_are_never_trained_on(tmp_path, monkeypatch, capsys):
    def engine(out):
        main([*TINY, "engine=auto", "methods=[sgd]", f"out={out}"])
        return json.loads((out / "provenance.json").read_text())["backend"]["engine"]

    assert engine(tmp_path / "sound") == "fourier"
    monkeypatch.setattr(SeparableAverage, "forward", lambda *a, forward=SeparableAverage.forward: 1.02 * forward(*a))
    assert engine(tmp_path / "faulty") == "torch"
    assert "the fourier engine disagrees" in capsys.readouterr().out
