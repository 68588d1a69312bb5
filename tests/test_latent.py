"""The RBM and the belief net, against sums over all their states."""

import itertools
from importlib.util import find_spec

import pytest
import torch
from torch.nn import functional as F

from pcgd.errors import UserError
from pcgd.nets.latent import RBM, BeliefNet
from pcgd.nets.latent.posterior import fastest_flips, plain_flips
from pcgd.nets.latent.visible import Binary
from tests.support import FUSED_DEVICE, needs_numba, numbers, plan_runs, stop_and_resume, train

pytestmark = pytest.mark.usefixtures("exact")
DATA = {
    "binary": torch.tensor([[1.0, 0, 1, 1, 0], [0, 0, 0, 1, 1], [1, 1, 1, 0, 0], [1, 0, 1, 1, 1]]),
    "softmax": torch.tensor([[2.0, 0, 1, 0, 0], [0, 0, 0, 1, 0], [1, 1, 0, 0, 2], [0, 3, 0, 0, 0]]),
}
EACH_LAYER = pytest.mark.parametrize("visible", DATA)
SMALL = [
    *("dataset=digits", "dataset.binarize=true", "task=density", "device=cpu", "net.hidden=6", "net.temperatures=5"),
    *("solver.max_iter=8", "solver.test_interval=4", "solver.batch_size=20", "solver.lr=0.05"),
    *(f"task.metrics.{name}.examples=30" for name in ("log_likelihood", "test_log_likelihood")),
]


def model(kind, visible, hidden=10, **options):
    torch.manual_seed(0)
    net = kind(5, hidden, visible, **options)
    for tensor in net.parameters():
        torch.nn.init.normal_(tensor, std=0.8)
    return net


def states(units):
    return torch.tensor(list(itertools.product([0.0, 1], repeat=units)))


def outcomes(visible, example):
    """Every example of this one's size. Counts come once for each order of their words."""
    if visible == "binary":
        return states(5)
    return F.one_hot(torch.tensor(list(itertools.product(range(5), repeat=int(example.sum())))), 5).sum(1).float()


def log_joint(net, visible, example, examples=None):
    """As (example, hidden state), from the definitions."""
    hidden, every = states(len(net.weight)), outcomes(visible, example)
    scale = example.sum() if visible == "softmax" and isinstance(net, RBM) else 1

    def energy(data):
        return data @ (hidden @ net.weight + net.visible_bias).T + scale * hidden @ net.hidden_bias

    own = energy(example[None] if examples is None else examples)
    if isinstance(net, RBM):
        return own - energy(every).logsumexp((0, 1))
    return own - energy(every).logsumexp(0) + (hidden @ net.hidden_bias).log_softmax(0)


def log_likelihoods(net, visible):
    return torch.cat([log_joint(net, visible, example).logsumexp(1) for example in DATA[visible]])


def gradient(net, values):
    return torch.cat([own.flatten() for own in torch.autograd.grad(values.mean(), list(net.parameters()))])


def assert_near(found, expected, tolerance):
    torch.testing.assert_close(found, expected.detach(), atol=tolerance, rtol=0)


@EACH_LAYER
@pytest.mark.parametrize(("kind", "temperatures", "chains"), [(RBM, 100, 500), (BeliefNet, 30, 500)])
def test_annealing_finds_the_likelihood(kind, visible, temperatures, chains):
    net = model(kind, visible, temperatures=temperatures, chains=chains).eval()
    assert_near(net(DATA[visible]), log_likelihoods(net, visible), 0.08)


@EACH_LAYER
@pytest.mark.parametrize(("kind", "options"), [(RBM, {"steps": 30}), (BeliefNet, {"sweeps": 12})])
def test_long_chains_give_the_likelihoods_gradient(kind, visible, options):
    net = model(kind, visible, **options)
    assert_near(gradient(net, net(DATA[visible].repeat(3000, 1))), gradient(net, log_likelihoods(net, visible)), 0.03)


@EACH_LAYER
@pytest.mark.parametrize("steps", [1, 2])
def test_contrastive_divergence_takes_exactly_its_steps(visible, steps):
    net, expected = model(RBM, visible, hidden=4, steps=steps), []
    for example in DATA[visible]:
        joint = log_joint(net, visible, example, outcomes(visible, example))
        own = log_joint(net, visible, example)
        up, down = joint.softmax(1), joint.softmax(0).T
        ends = (own.softmax(1) @ down @ (up @ down).matrix_power(steps - 1)).detach()
        expected.append(own.logsumexp(1) - ends @ joint.logsumexp(1))
    assert_near(gradient(net, net(DATA[visible].repeat(20_000, 1))), gradient(net, torch.cat(expected)), 0.01)


@EACH_LAYER
def test_persistent_chains_get_where_one_step_from_the_data_does_not(visible):
    net, batch = model(RBM, visible, steps=1, persistent=True), DATA[visible].repeat(3000, 1)
    expected = gradient(net, log_likelihoods(net, visible))
    first, *_, last = (gradient(net, net(batch)) for _ in range(30))
    assert_near(last, expected, 0.03)
    assert (first - expected).abs().max() > 0.06


def test_the_partition_function_is_found_once_for_the_same_weights():
    net = model(RBM, "binary", temperatures=50, chains=200).eval()
    assert net(DATA["binary"])[2:].tolist() == pytest.approx(net(DATA["binary"][2:]).tolist(), abs=1e-5)
    net.hidden_bias.data += 1
    assert_near(net(DATA["binary"]), log_likelihoods(net, "binary"), 0.1)


def assert_flips_as_torch_does(flips_for, std, device, units):
    torch.manual_seed(0)
    weight, hidden = (std * torch.randn(units, 784)).to(device), torch.rand(3, units).round().to(device)
    allowances = (30 * std * torch.randn(3, units)).to(device)
    found, expected = hidden.clone(), hidden.double()
    growth = flips_for(weight)(found, hidden @ weight, allowances)
    assert_near(
        growth.double(), plain_flips(Binary(), weight.double(), expected, expected @ weight.double(), allowances), 0.05
    )
    assert found.double().equal(expected)
    assert not found.equal(hidden)


@needs_numba
@pytest.mark.parametrize("std", [0.05, 0.5, 3, 8, 12, 30])
def test_the_cpu_kernel_is_right_even_where_probabilities_underflow(std):
    from pcgd.nets.latent.flips_cpu import BinaryFlips

    assert_flips_as_torch_does(BinaryFlips, std, "cpu", 60)
    assert isinstance(fastest_flips(Binary(), torch.full((2, 2), 10.0 * std)), BinaryFlips)  # or it is timed as slow


@pytest.mark.skipif(find_spec("triton") is None, reason="no Triton")
@pytest.mark.parametrize("std", [0.5, 8])
def test_the_gpu_kernel_is_right(std):
    from pcgd.nets.latent.flips_cuda import binary_flips

    assert_flips_as_torch_does(lambda weight: lambda *rest: binary_flips(weight, *rest), std, FUSED_DEVICE, 7)


@pytest.mark.parametrize("net", [["net=rbm", "net.persistent=true", "net.steps=1"], ["net=sbn"]])
def test_a_run_learns_and_repeats_after_a_stop_and_beside_others(net, tmp_path, console):
    alone = train(plan_runs(*SMALL, *net, "methods=[sgd]", "seeds=1", f"out={tmp_path}/a"), console)[0]
    runs = plan_runs(*SMALL, *net, "methods=[sgd,nag]", "seeds=2", f"out={tmp_path}/b")
    assert numbers(stop_and_resume(runs, console, 7)[0]) == numbers(alone)
    first, last = alone.curve[0], alone.curve[-1]
    assert first["log_likelihood"] == pytest.approx(-256 * 0.693, abs=2)
    assert last["log_likelihood"] > first["log_likelihood"] + 10
    assert last["test_log_likelihood"] != last["log_likelihood"]


@EACH_LAYER
@pytest.mark.parametrize("kind", [RBM, BeliefNet])
def test_weights_that_have_diverged_give_no_number_and_no_error(kind, visible):
    net = model(kind, visible, temperatures=3)
    net.weight.data.fill_(torch.nan)
    assert net(DATA[visible]).isnan().all()
    assert net.eval()(DATA[visible]).isnan().all()


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("dataset.binarize=false", "zeros and ones: set dataset.binarize=true"),
        ("net.visible=sofmax", "did you mean softmax"),
        ("net.steps=0", "net.steps: 0"),
        ("task.metrics.log_likelihood.split=training", "did you mean train"),
        ("task.metrics.log_likelihood.examples=0", "above 0"),
    ],
)
def test_mistakes_are_named(override, cause, tmp_path, console):
    with pytest.raises(UserError, match=cause):
        train(plan_runs(*SMALL, "net=rbm", "methods=[sgd]", "seeds=1", f"out={tmp_path}", override), console)
