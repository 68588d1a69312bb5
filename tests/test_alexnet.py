"""AlexNet's layers, data and scores."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from pcgd.cli import main
from pcgd.data.feed import Feed, Sampling
from pcgd.data.order import BatchOrder
from pcgd.engines.agreement import disagreement
from pcgd.engines.backend import Backend
from pcgd.errors import UserError
from pcgd.metrics import accuracy, top_error
from pcgd.nets import build
from pcgd.nets.modules import AcrossChannelLRN
from pcgd.settings.experiments import read_experiments
from pcgd.settings.layers import Net
from tests.support import FUSED_DEVICE, TINY, make_runs, needs_numba, numbers, plan_runs, start, stop_and_resume, train
from tests.test_data import Reader, write_folders

pytestmark = pytest.mark.usefixtures("exact")
_NARROW = {"conv1": 4, "conv2": 6, "conv3": 6, "conv4": 6, "conv5": 4, "fc6": 9, "fc7": 7}


@pytest.fixture
def read(tmp_path):
    return Reader(tmp_path)


def photographs(folder, grey=False):
    """JPEG files of many shapes in ImageNet's layout. The brightness tells the class."""
    random, pictures = np.random.default_rng(0), {}
    for split, count in ("train", 23), ("val", 11):
        for index in range(count):
            shape = (*random.integers(20, 40, 2), *[3] * (not grey))
            pictures[f"{split}/n{index % 7}/{index}.JPEG"] = (
                random.integers(70, size=shape, dtype=np.uint8) + index % 7 * 30
            )
    return write_folders(folder / "photographs", pictures)


def narrow_alexnet(folder):
    """Overrides for every layer of AlexNet and all of its treatment of data, at a size that trains in a moment."""
    widths = [f"net.layers.{name}.outputs={outputs}" for name, outputs in _NARROW.items()]
    starts = [f"net.layers.{name}.std=0.2" for name in [*_NARROW, "fc8"] if name != "conv1"]
    data = [f"dataset.path={photographs(folder)}", "dataset.size=72", "dataset.window=67"]
    return ["experiment=alexnet", *TINY, *widths, *starts, *data]


def test_the_net_is_caffes_alexnet():
    net = build("alexnet", (3, 227, 227), 1000, seed=0).eval()
    assert sum(own.numel() for own in net.parameters()) == 60_965_224
    images = 50 * torch.randn(1, 3, 227, 227, generator=torch.Generator().manual_seed(0))

    def towers(x, conv, pad):
        halves = zip(x.chunk(2, 1), conv.weight.chunk(2), conv.bias.chunk(2), strict=True)
        return torch.cat([F.conv2d(*own, padding=pad) for own in halves], 1).relu()

    def norm_and_pool(x):
        return F.max_pool2d(F.local_response_norm(x, 5, 1e-4, 0.75, 1), 3, 2)

    with torch.no_grad():
        x = norm_and_pool(F.conv2d(images, net.conv1.weight, net.conv1.bias, 4).relu())
        x = F.conv2d(norm_and_pool(towers(x, net.conv2, 2)), net.conv3.weight, net.conv3.bias, padding=1).relu()
        x = F.max_pool2d(towers(towers(x, net.conv4, 1), net.conv5, 1), 3, 2)
        torch.testing.assert_close(net(images), net.fc8(net.fc7(net.fc6(x).relu()).relu()))
    assert [(name, own.p) for name, own in net.named_children() if isinstance(own, nn.Dropout)] == [
        ("drop6", 0.5),
        ("drop7", 0.5),
    ]
    assert (net.conv1.bias.max(), net.conv2.bias.min()) == (0, 0.1)


def test_lrn_across_channels_has_torchs_values_and_gradients():
    x = (9 * torch.randn(2, 7, 3, 4, dtype=torch.float64)).requires_grad_()
    results = AcrossChannelLRN(5, 0.3, 0.75, 2)(x), F.local_response_norm(x, 5, 0.3, 0.75, 2)
    torch.testing.assert_close(*((own, *torch.autograd.grad(own.sin().sum(), x)) for own in results))


@pytest.mark.parametrize(("filler", "variance", "bounded"), [("xavier", 1, True), ("msra", 2, False)])
def test_caffes_fillers_count_the_inputs(filler, variance, bounded):
    net = Net.parse({"layers": [{"name": "ip", "type": "inner_product", "filler": filler}]})
    weight = build(net, (3, 10, 10), 90, seed=0).ip.weight
    assert 300 * weight.var().item() == pytest.approx(variance, rel=0.03)
    assert (weight.abs().max() <= 0.1) == bounded


@needs_numba
@pytest.mark.parametrize("size", [1, 5])
def test_the_fourier_engine_leaves_grouped_convolutions_alone(size):
    layers = (
        f"net.layers=[{{name:a,type:conv,outputs:33,kernel:{size},groups:3,std:0.01}},{{name:p,type:max_pool,kernel:2,stride:1}},"
        "{name:b,type:conv,outputs:33,kernel:5,pad:2,groups:3,std:0.1},{name:n,type:across_channel_lrn,size:3,alpha:1,beta:1},"
        "{name:c,type:inner_product,std:0.1}]"
    )
    run, *_ = make_runs(layers, "solver.batch_size=20")
    assert disagreement(Backend("cpu", "fourier", "float32"), run.workload) is None


@pytest.mark.parametrize(("grey", "validation"), [(False, None), (False, 5), (True, None)])
def test_streamed_folders_are_the_cached_ones_without_a_copy(read, tmp_path, grey, validation):
    root = photographs(tmp_path, grey)
    settings = {"size": 16, "keep_aspect": True, "window": 12, "colour_noise": 1, "validation": validation}
    streamed = read("folders", root, stream=True, **settings)
    assert {file.name for file in read.cache.glob("*/*")} == {"facts.json", "mean"}
    cached = read("folders", root, **settings)
    assert (streamed.fingerprint, streamed.shape) == (cached.fingerprint, (1 if grey else 3, 12, 12))
    for split in cached.sizes:
        torch.testing.assert_close(*(list(own.batches(split, 4)) for own in (streamed, cached)), rtol=0, atol=0)
    torch.testing.assert_close(*(fed(own, 0, 9) for own in (streamed, cached)), rtol=0, atol=0)


def test_a_damaged_file_stops_streaming_before_the_training(read, tmp_path):
    root = photographs(tmp_path)
    (root / "val/n3/3.JPEG").write_text("<html>")
    with pytest.raises(UserError, match=r"3\.JPEG cannot be read"):
        read("folders", root, stream=True, size=16)


def test_keeping_the_aspect_cuts_the_longer_side(read, tmp_path):
    wide = np.zeros((4, 12), np.uint8)
    wide[:, 4:8] = 200
    root = write_folders(tmp_path / "a", {"train/a/0.png": wide, "train/b/0.png": wide.T, "test/a/0.png": wide})
    assert read("folders", root, size=4).train.pixels.min() == 0
    assert (read("folders", root, size=4, keep_aspect=True).train.pixels == 200).all()


def fed(images, done, steps, batch=5, flip=True):
    feed = Feed(images, batch, [Sampling(3, True, 0, flip)])
    return torch.cat([feed.source.pixels[feed.picks[0]] for _ in feed.steps(done, steps)])


def test_training_sees_every_window_and_mirror_and_can_start_anywhere(read, tmp_path):
    images = read("folders", photographs(tmp_path), size=[9, 10], window=[8, 7])
    seen, crops = set(), fed(images, 0, 40)
    for crop, pick in zip(crops, BatchOrder(23, 5, 3, True).batches(0, 40).flat, strict=True):
        windows = images.train.pixels[pick].unfold(0, 8, 1).unfold(1, 7, 1).movedim(2, -1)
        (place,) = torch.stack([windows == crop, windows == crop.flip(1)]).flatten(3).all(3).nonzero().tolist()
        seen.add(tuple(place))
    assert seen == set(np.ndindex(2, 2, 4))
    noisy = replace(images, colour_noise=9 * torch.eye(3))
    assert torch.equal(fed(noisy, 17, 3), fed(noisy, 0, 20)[-15:])
    torch.testing.assert_close(images.mean[3, 4], images.train.pixels.float().mean((0, 1, 2)))


def test_colour_noise_follows_the_principal_components(read, tmp_path):
    colours = np.random.default_rng(0).uniform(-1, 1, (9, 4, 4, 3)) @ [[30, 20, 5], [0, -15, 25], [9, 0, -9]] + 128
    pixels = colours.astype(np.uint8)
    root = write_folders(
        tmp_path / "a", {"test/0/0.png": pixels[0]} | {f"train/{i}/0.png": p for i, p in enumerate(pixels)}
    )
    plain, noisy = (fed(read("folders", root, colour_noise=own), 0, 10, 500, False).int() for own in (0, 4))
    shifts = (noisy - plain).flatten(1, 2)
    assert (shifts == shifts[:, :1]).all()
    values, vectors = np.linalg.eigh(np.cov(pixels.reshape(-1, 3).T / 255, bias=True))
    expected = vectors * (4 * 255 * values) ** 2 @ vectors.T + np.eye(3) / 12  # with the rounding
    np.testing.assert_allclose(np.cov(shifts[:, 0].T), expected, atol=0.05 * expected.max())
    assert fed(read("folders", root, colour_noise=1e4), 0, 1).unique().tolist() == [0, 255]


def test_a_test_averages_the_probabilities_of_torchvisions_ten_crops(tmp_path):
    from torchvision.transforms.functional import ten_crop

    (run,) = plan_runs(*narrow_alexnet(tmp_path), "dataset.stream=false", "dataset.size=[71,75]")
    images, net = run.workload.images, run.workload.layout.module(0).eval()
    crops = ten_crop(images.test.pixels.permute(0, 3, 1, 2), [67, 67])
    with torch.no_grad():
        chances = sum(net(crop - images.mean.permute(2, 0, 1)).softmax(1) for crop in crops) / 10
    ranks = (chances > chances.gather(1, images.test.labels[:, None])).sum(1).double()
    expected = {f"top{k}_error": 100 * (ranks >= k).double().mean().item() for k in (1, 5)}
    expected["loss"] = F.nll_loss(chances.log(), images.test.labels).item()
    assert start([run]).engine.scores() == [pytest.approx(expected, rel=1e-5)]


def test_top_errors_of_ties_and_of_few_classes():
    outputs, labels = torch.zeros(7, 7), torch.arange(7)
    assert top_error(outputs, labels, 5).tolist() == [0] * 5 + [100] * 2
    assert torch.equal(top_error(outputs, labels), 100 - accuracy(outputs, labels))
    assert not top_error(outputs[:3, :3], labels[:3], 5).any()


def test_a_streamed_run_resumes_to_the_numbers_of_a_cached_one(tmp_path, console):
    """Where there is a GPU, the cached images are on it and the streamed ones are not."""
    overrides = *narrow_alexnet(tmp_path), "methods=[pcgd]", "solver.test_interval=6", f"device={FUSED_DEVICE}"
    (whole,) = train(plan_runs(*overrides, "dataset.stream=false", f"out={tmp_path}/a"), console)
    (resumed,) = stop_and_resume(plan_runs(*overrides, f"out={tmp_path}/b"), console, 9)
    assert numbers(resumed) == numbers(whole)


def test_the_command_trains_with_dropout_on_the_plain_engine(tmp_path, capsys):
    main([*narrow_alexnet(tmp_path), "engine=auto", "solver.max_iter=2", f"out={tmp_path}/out"])
    assert "Engine: torch" in capsys.readouterr().out
    last = pd.read_csv(tmp_path / "out/curves.csv").iloc[-1]
    assert 0 < last.top5_error < last.top1_error


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("dataset.window=73", "only 72x72"),
        ("dataset.window=null", "ten_crop.*needs dataset.window"),
        ("dataset.window=30", "pool5.* does not fit"),
        ("dataset.size=null", "keep_aspect"),
        ("dataset.path=null", "must name the data"),
        ("net.layers.conv1.groups=2", "divide the 3 input channels"),
        ("net.layers.conv2.groups=4", "divide the 6 outputs"),
        ("net.layers.drop6.ratio=1", "below 1"),
        ("net.layers.fc6.filler=msra", "the others take none"),
    ],
)
def test_mistakes_are_named(tmp_path, override, message):
    with pytest.raises(UserError, match=message):
        plan_runs(*narrow_alexnet(tmp_path), override)


def test_the_fused_engine_refuses_groups():
    pytest.importorskip("triton")
    with pytest.raises(UserError, match="no grouped convolutions"):
        plan_runs("engine=fused", "net.layers.conv2.groups=2")


def test_keys_added_since_the_release_leave_a_layers_identity_alone():
    plain, grouped = (read_experiments([f"net.layers.conv2.groups={count}"])[0].net.layers[3] for count in (1, 2))
    assert {*plain.identity} == {"name", "type", "std", "lr_mult", "decay_mult", "outputs", "kernel", "stride", "pad"}
    assert grouped.identity == plain.identity | {"groups": 2}
