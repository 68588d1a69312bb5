"""The cache, data larger than memory, validation splits and normalisation."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from pcgd.data.feed import Feed, Sampling
from pcgd.data.folders import ClassFolders
from pcgd.errors import UserError
from tests.support import ROOT
from tests.test_data import PIXELS, Reader, assert_is_the_sample, write_folders
from tests.test_data_own import write_npz


@pytest.fixture
def read(tmp_path):
    return Reader(tmp_path)


@pytest.fixture
def root(tmp_path):
    return write_folders(tmp_path / "data")


def entries(read):
    return [path for path in read.cache.iterdir() if path.is_dir()]


def test_images_are_decoded_once_and_again_when_they_change(read, root):
    first = read("folders", root)
    assert_is_the_sample(read("folders", root))
    assert len(read.said) == 1
    write_folders(root, {"test/0/a.png": PIXELS[0]})
    assert read("folders", root).fingerprint != first.fingerprint


def test_a_damaged_or_half_written_entry_is_made_again(read, root):
    read("folders", root)
    (entry,) = entries(read)
    for file in list(entry.iterdir()):
        for length in 0, file.stat().st_size - 8:
            os.truncate(file, length)
            assert_is_the_sample(read("folders", root))
    entry.rename(entry.with_suffix(".draft"))  # as a killed command leaves it
    assert_is_the_sample(read("folders", root))
    assert entries(read) == [entry]


def test_a_full_disk_is_named_and_leaves_nothing_behind(read, root, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    for owner, name, fake in (os, "fsync", full), (shutil, "disk_usage", lambda path: SimpleNamespace(free=30_000)):
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, fake)
            with pytest.raises(UserError, match=r"Cannot write images to .*(No space left|GB is free)"):
                read("folders", root)
        assert not entries(read)
    assert_is_the_sample(read("folders", root))


def test_of_two_commands_at_once_one_decodes_and_one_waits(read, root, monkeypatch):
    decode, decodes, waiting = ClassFolders.decode, [], threading.Event()

    def slowly(source):
        decodes.append(waiting.wait(20))
        return decode(source)

    monkeypatch.setattr(ClassFolders, "decode", slowly)
    read.said = SimpleNamespace(append=lambda line: line.startswith("Waiting") and waiting.set())
    with ThreadPoolExecutor(2) as pool:
        for images in pool.map(read, ["folders"] * 2, [root] * 2):
            assert_is_the_sample(images)
    assert decodes == [True]


def test_several_cores_give_the_same_images_and_errors(read, root, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    monkeypatch.setattr("pcgd.data.folders._FILES_PER_TASK", 2)
    monkeypatch.setattr("pcgd.data.folders._TASKS_PER_WORKER", 2)
    assert_is_the_sample(read("folders", root))
    (root / "train/7/a.png").write_text("<html>")
    with pytest.raises(UserError, match=r"7.a\.png cannot be read"):
        read("folders", root)


@pytest.mark.skipif(os.name != "posix", reason="it needs signals")
def test_workers_end_when_their_command_is_killed():
    script = """if True:
        import joblib, os, time
        from pcgd.data.workers import pool
        joblib.cpu_count = lambda: 2
        def work(command):
            os.kill(command, 9)
            time.sleep(600)
        pool(2)([joblib.delayed(work)(os.getpid())])
    """
    command = subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, stdout=subprocess.PIPE, start_new_session=True)
    try:
        command.communicate(timeout=120)  # until the last process that inherited the pipe has ended
    except subprocess.TimeoutExpired:
        os.killpg(command.pid, signal.SIGKILL)
        raise
    assert command.returncode == -signal.SIGKILL


def test_colour_is_kept_when_only_the_last_image_has_any(read, tmp_path):
    pictures = {"train/a/1.png": PIXELS[0, ..., 0], "train/b/1.png": PIXELS[1, ..., 0], "test/a/1.png": PIXELS[2]}
    images = read("folders", write_folders(tmp_path / "data", pictures))
    assert np.array_equal(images.train.pixels, PIXELS[:2, ..., [0, 0, 0]])


@pytest.mark.parametrize("form", ["folders", "npz"])
def test_decoding_holds_a_small_part_of_the_data(read, tmp_path, monkeypatch, form):
    for module in "sources", "folders":
        monkeypatch.setattr(f"pcgd.data.{module}.PIECE_BYTES", 50_000)
    monkeypatch.setattr("joblib.cpu_count", lambda: 1)
    pixels, labels = np.ones((200, 128, 128, 3), np.uint8) * np.uint8([1, 2, 3]), np.arange(200) % 2
    if form == "npz":
        path = write_npz(tmp_path, pixels, labels, x_train=pixels, y_train=labels)
    else:
        names = [f"{'train' if index else 'test'}/{label}/{index}.bmp" for index, label in enumerate(labels)]
        path = write_folders(tmp_path / "data", dict(zip(names, pixels, strict=True)))
    read(form, path)  # whatever is loaded on first use
    shutil.rmtree(read.cache)
    tracemalloc.start()
    try:
        images = read(form, path, validation=0.1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < images.train.pixels.nbytes / 2


@pytest.mark.skipif(os.name == "nt", reason="the file would not be sparse")
def test_a_split_far_larger_than_memory_gives_batches(read, root, request):
    read("folders", root)
    request.addfinalizer(lambda: shutil.rmtree(read.cache))
    (entry,) = entries(read)
    count, shape = 300_000, [1024, 1024, 1]
    facts = json.loads((entry / "facts.json").read_text()) | {"counts": {"train": count, "test": 2}, "shape": shape}
    (entry / "facts.json").write_text(json.dumps(facts))
    for name, size in {
        "train.pixels": count << 20,
        "train.labels": 8 * count,
        "test.pixels": 2 << 20,
        "mean": 4 << 20,
    }.items():
        os.truncate(entry / name, size)
    images = read("folders", root).to(torch.device("cpu"))
    feed = Feed(images, 2, [Sampling(0, True)])
    assert images.train.pixels.nbytes > 300e9
    assert [feed.source.pixels[feed.picks].shape for _ in feed.steps(0, 2)] == [(1, 2, *shape)] * 2


@pytest.fixture
def numbered(tmp_path):
    """100 training images that show their own number, in classes of 69, 30 and 1."""
    pixels = np.arange(100, dtype=np.uint8).reshape(100, 1, 1, 1)
    return write_npz(tmp_path, pixels[:12], np.zeros(12), x_train=pixels, y_train=np.repeat([0, 1, 2], [69, 30, 1]))


def test_validation_takes_each_classs_share_off_the_training_set(read, numbered):
    whole, images = read("npz", numbered), read("npz", numbered, validation=0.1)
    kept, held = (split.pixels.flatten().tolist() for split in (images.train, images.validation))
    assert held == [2, 3, 11, 13, 20, 53, 59, 69, 88, 92]  # in every release, since stored runs depend on it
    assert kept == [number for number in range(100) if number not in held]
    assert images.validation.labels.tolist() == [0] * 7 + [1] * 3
    assert images.train.labels.equal(whole.train.labels[kept])
    assert images.test.pixels.equal(whole.test.pixels)
    assert images.mean.item() == pytest.approx(np.mean(kept))
    assert whole.validation is None
    assert whole.fingerprint != images.fingerprint == read("npz", numbered, validation=10).fingerprint


def test_validation_leaves_every_class_an_image(read, numbered):
    assert read("npz", numbered, validation=97).train.labels.tolist() == [0, 1, 2]
    for amount in 98, 0.001:
        with pytest.raises(UserError, match=r"dataset\.validation.*must be 1 to 97"):
            read("npz", numbered, validation=amount)


def test_normalised_training_images_have_mean_0_and_deviation_1_in_each_channel(read, tmp_path):
    file = write_npz(tmp_path, PIXELS // np.uint8([1, 5, 1]) * np.uint8([1, 1, 0]), np.arange(12) % 2)
    plain, images = read("npz", file, validation=4), read("npz", file, validation=4, normalise=True)
    deviations, means = torch.std_mean((images.train.pixels - images.mean) * images.scale, (0, 1, 2), correction=0)
    assert [*means, *deviations] == pytest.approx([0, 0, 0, 1, 1, 0], abs=1e-5)
    assert images.mean.is_contiguous()
    assert images.mean.equal(images.mean[0, 0].expand(32, 32, 3))
    assert plain.scale is None
    assert plain.fingerprint != images.fingerprint


def test_the_digits_take_every_option_and_no_cache(read):
    images = read("digits", size=8, validation=198, normalise=True)
    assert [len(split.pixels) for split in (images.train, images.validation, images.test)] == [1000, 198, 599]
    assert images.shape == (1, 8, 8)
    assert not read.cache.exists()
