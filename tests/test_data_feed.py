"""The order of batches, and their crops and flips."""

from collections import Counter
from dataclasses import replace
from itertools import islice, product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode

from pcgd.data import feed as feed_module
from pcgd.data.feed import Feed, Sampling
from pcgd.data.order import BatchOrder
from pcgd.errors import UserError
from tests.support import noise

IMAGES = noise((3, 5, 7), count=23)
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
samplings = st.builds(Sampling, st.integers(0, 2), st.booleans(), st.integers(0, 4), st.booleans())


@given(st.integers(8, 30), st.integers(1, 40), st.integers(0, 9), st.booleans())
def test_batches_run_through_whole_epochs_however_they_are_asked_for(images, batch, cut, reshuffle):
    stream = BatchOrder(images, batch, 0, reshuffle).batches(0, 2 * images)
    assert np.array_equal(BatchOrder(images, batch, 0, reshuffle).batches(cut, 3), stream[cut : cut + 3])
    epochs = stream.reshape(-1, images)
    assert (np.sort(epochs) == np.arange(images)).all()
    assert np.array_equal(epochs[0], epochs[1]) != reshuffle
    assert not np.array_equal(BatchOrder(images, batch, 1, reshuffle).batches(0, 2 * images), stream)


def batches(feed, done, count):
    """Pixels and labels, each as (step, run, batch, ...)."""
    (pixels, labels), picks = feed.source, feed.picks  # held from the start, as a CUDA graph holds them
    steps = [(pixels[picks], labels[picks]) for _ in feed.steps(done, count)]
    return [torch.stack(part).cpu() for part in zip(*steps, strict=True)]


def one_by_one(sampling, batch, steps):
    picks = BatchOrder(23, batch, sampling.seed, sampling.reshuffle).batches(0, steps)
    pictures, pad = [], sampling.crop
    for place, pick in enumerate(picks.flat):
        down, across, mirrored = sampling.changes(place, 1)[:, 0]
        padded = F.pad(IMAGES.train.pixels[pick].permute(2, 0, 1), [pad] * 4, "reflect").permute(1, 2, 0)
        window = padded[pad + down :][:5, pad + across :][:, :7]
        pictures.append(window.flip(1) if mirrored else window)
    return torch.stack(pictures).unflatten(0, picks.shape), IMAGES.train.labels[picks]


@given(st.lists(samplings, min_size=1, max_size=4), st.integers(1, 6), st.integers(1, 8), st.booleans(), st.booleans())
def test_a_runs_batches_depend_on_its_sampling_alone(group, batch, cut, resident, cramped):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(feed_module, "_is_on", lambda split, device: resident)
        if cramped:
            patch.setattr(feed_module, "_STAGED_BYTES", 3000)
            patch.setattr(feed_module, "_PLANNED_STEPS", 5)
        images = IMAGES.to(DEVICE) if resident else replace(IMAGES, mean=IMAGES.mean.to(DEVICE))
        before, after = batches(Feed(images, batch, group), 0, cut), batches(Feed(images, batch, group), cut, 9 - cut)
    for run, sampling in enumerate(group):
        for early, late, expected in zip(before, after, one_by_one(sampling, batch, 9), strict=True):
            assert torch.cat([early, late])[:, run].equal(expected)


def test_every_crop_and_flip_is_equally_likely():
    changes = Sampling(0, False, 1, True).changes(0, 18_000)
    counts = Counter(map(tuple, changes.T.tolist()))
    assert counts.keys() == set(product([-1, 0, 1], [-1, 0, 1], [0, 1]))
    assert all(880 < count < 1120 for count in counts.values())
    assert not np.array_equal(Sampling(1, False, 1, True).changes(0, 18_000), changes)
    assert not Sampling(0, False).changes(0, 100).any()


class Operations(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        self.count += 1
        return operation(*arguments, **keywords or {})


@pytest.mark.parametrize("crop", [0, 2])
def test_a_step_is_one_copy_and_reads_nothing_back_however_many_follow(crop):
    images = IMAGES.to(torch.device("meta"))  # where reading a value is an error
    feed = Feed(images, 4, [Sampling(seed, False, crop) for seed in (0, 1, 0)])
    assert (feed.source is images.train) == (crop == 0)
    steps = feed.steps(10**9, 10**15)
    next(steps)
    with Operations() as operations:
        assert len(list(islice(steps, 50))) == 50
    assert operations.count == 50


def test_a_split_too_large_for_the_device_stays_on_the_host(monkeypatch):
    monkeypatch.setattr("pcgd.data.images._free_bytes", lambda device: 8000)
    small, large = IMAGES.train, noise((3, 5, 7), count=50).train
    moved = replace(IMAGES, train=large, test=small, validation=small, scale=torch.ones(3)).to(torch.device("meta"))
    places = [{tensor.device.type for tensor in split} for split in (moved.train, moved.test, moved.validation)]
    assert places == [{"cpu"}, {"meta"}, {"cpu"}]
    feed = Feed(moved, 4, [Sampling(0, False, 1, True)])
    assert len(list(feed.steps(0, 3))) == 3
    assert all(tensor.is_meta for tensor in (moved.mean, moved.scale, feed.picks, *feed.source))


def test_a_crop_as_large_as_the_image_is_refused():
    with pytest.raises(UserError, match=r"dataset\.crop: 5 .*7x5"):
        Feed(IMAGES, 4, [Sampling(0, False, 5)])
