import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from pcgd.errors import UserError
from pcgd.nets import build
from pcgd.nets.modules import MaxPool, WithinChannelLRN
from pcgd.settings.layers import Pool, Shape
from tests.support import make_runs, noise


@pytest.mark.parametrize(("name", "size", "head"), [("quick", 145_578, (64, 1024)), ("full", 89_578, (10, 1024))])
def test_caffes_shapes(name, size, head):
    net = build(name)
    assert sum(weights.numel() for weights in net.parameters()) == size
    assert (net.conv1.weight.shape, net.ip1.weight.shape) == ((32, 3, 5, 5), head)
    assert net(torch.zeros(2, 3, 32, 32)).shape == (2, 10)


def test_a_seed_alone_fixes_caffes_initial_weights():
    state = torch.get_rng_state()
    net = build("quick", seed=3)
    assert torch.equal(state, torch.get_rng_state())
    assert torch.equal(net.conv2.weight, build("quick", seed=3).conv2.weight)
    assert not torch.equal(net.conv2.weight, build("quick", seed=4).conv2.weight)
    deviations = [weights.std().item() for weights in net.parameters()]
    assert deviations == pytest.approx([1e-4, 0, 0.01, 0, 0.01, 0, 0.1, 0, 0.1, 0], rel=0.1)


def test_the_full_nets_multipliers():
    layout = make_runs("net=full")[0].workload.layout
    rates, decays = (
        [view.unique().item() for view in layout.views(layout.multipliers(key)).values()]
        for key in ("lr_mult", "decay_mult")
    )
    assert (rates, decays) == ([1, 2, 1, 2, 1, 1, 1, 2], [1, 1, 1, 1, 1, 1, 250, 0])


def test_an_average_divides_by_the_clipped_window():
    image = torch.zeros(1, 1, 4, 4)
    image[..., 2, 2] = 36
    assert build("quick").pool2(image).flatten().tolist() == [36 / 9, 36 / 6, 36 / 6, 36 / 4]


def test_lrn_stays_within_a_channel_and_counts_its_padding():
    image = torch.tensor([[[[3.0, 0.0], [0.0, 6.0]], [[0.0, 3.0], [0.0, 0.0]]]])
    found = WithinChannelLRN(3, alpha=3, beta=0.5)(image)  # bases: 1 + 3 * 45 / 9 = 16, and 1 + 3 * 9 / 9 = 4
    assert found.flatten().tolist() == pytest.approx([0.75, 0, 0, 1.5, 0, 1.5, 0, 0])


@given(st.integers(3, 12), st.integers(3, 12), st.integers(1, 4), st.integers(1, 4))
def test_max_pooling_is_the_same_with_and_without_gradients(height, width, kernel, stride):
    layer = Pool(name="pool", type="max_pool", kernel=max(kernel, stride), stride=stride)
    shape = layer.output(Shape(3, height, width), 0)
    image = torch.randn(2, 3, height, width, generator=torch.Generator().manual_seed(0))
    if min(shape) > 0:
        found = MaxPool(layer.kernel, stride)(image)
        assert torch.equal(found, F.max_pool2d(image, layer.kernel, stride, ceil_mode=True))
        assert found.shape[1:] == shape


@pytest.mark.parametrize(
    ("overrides", "shape", "message"),
    [
        ([], (3, 4, 4), r"net.layers.8 \(pool3\) does not fit 4x4 images"),
        (["net.layers.10.outputs=3"], (3, 8, 8), "net.layers.10.outputs: 3 .the data has 10 classes"),
    ],
)
def test_a_net_that_does_not_fit_the_data(overrides, shape, message):
    with pytest.raises(UserError, match=message):
        make_runs(*overrides, images=noise(shape))
