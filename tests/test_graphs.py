"""What a compiler or a CUDA graph would freeze, shown on a CPU with torch's tracers."""

import pytest
import torch
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx

from pcgd.engines import compiled
from pcgd.engines.agreement import disagreement
from pcgd.engines.backend import Backend
from pcgd.nets import build
from pcgd.settings.layers import Shape
from scripts.bench import product
from scripts.bench.turns import take_turns
from tests.support import SMALL_NET, TINY, make_runs, plan_runs, start

pytestmark = pytest.mark.usefixtures("exact")


def frozen(work, device):
    """Like a graph, it repeats the tensor operations of one call, with that call's Python values."""
    traces = []
    return lambda: torch.no_grad()(traces[0])() if traces else traces.append(make_fx(work)())


@pytest.mark.parametrize("method", ["nag_pcgd", "adam"])
def test_replayed_work_follows_the_batches_the_rate_and_the_optimizers_counters(monkeypatch, method):
    monkeypatch.setattr("pcgd.engines.plain.across_cores", map)  # a tracer sees one thread
    runs = plan_runs(*TINY, SMALL_NET, f"methods=[{method}]", "solver.lr=1e-5", "dataset.flip=true")
    eager = start(runs)
    monkeypatch.setattr("pcgd.engines.base.replayed", frozen)
    replayed = start(runs)
    assert torch.equal(eager.advance(12), replayed.advance(12))
    assert torch.equal(eager.state, replayed.state)


def test_the_compiled_engine_traces_once_for_the_check_and_every_group(monkeypatch):
    graphs, real = [], torch.compile

    def counting(function, options, **keywords):
        return real(function, backend=lambda graph, _: graphs.append(graph) or graph, **keywords)

    monkeypatch.setattr(torch, "compile", counting)
    monkeypatch.setattr(compiled, "_compiled", compiled.cache(compiled._compiled.__wrapped__))
    monkeypatch.setattr("pcgd.engines.plain.across_cores", map)
    backend = Backend("cpu", "compiled", "float32")
    runs = make_runs(*TINY, SMALL_NET, "methods=[sgd]", backend=backend, seeds=range(3))
    assert disagreement(backend, runs[0].workload) is None
    start(runs).advance(2)
    assert len(graphs) == 2  # the loss and the logits


def test_pools_are_built_as_inductor_differentiates_them_rightly():
    pools = [layer for layer in build("quick") if isinstance(layer, nn.AvgPool2d)]
    assert [pool.count_include_pad for pool in pools] == [False, False]


def test_the_benchmark_takes_turns_in_the_real_loop(tmp_path):
    runs = product.plan(product.noise(Shape(1, 8, 8), 3, 20), 2, tmp_path, [SMALL_NET, "device=cpu", "engine=torch"])
    with product.contender("", runs) as contender:
        take_turns([contender], 3)
    assert (contender.runs, len(contender.training), len(contender.testing)) == (4, 3, 3)
