"""A user's class folders and arrays."""

import os
import re
import shlex
import struct
import unicodedata
import zlib

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from pcgd.cli import main
from pcgd.errors import UserError
from pcgd.settings.experiments import read_experiments
from tests.support import ROOT, TINY
from tests.test_data import LABELS, PIXELS, Reader, assert_is_the_sample, write_folders

KERAS = ("x_train", "y_train", "x_test", "y_test")


@pytest.fixture
def read(tmp_path):
    return Reader(tmp_path)


def write_npz(folder, pixels=PIXELS, labels=LABELS, keys=KERAS, save=np.savez, **others):
    arrays = dict(zip(keys, (pixels[:10], labels[:10], pixels[10:], labels[10:]), strict=True))
    save(folder / "data.npz", **arrays | others)
    return folder / "data.npz"


def test_folders_as_people_have_them(read, tmp_path):
    grey = np.full((2, 2), 200, np.uint8)
    pictures = {
        "train/café/1.PNG": grey,
        "train/café/2.png": grey.astype(np.uint16) * 257,
        "train/café/more/3.png": Image.fromarray(grey).convert("P"),
        "train/a b/clear.png": np.zeros((2, 2, 4), np.uint8),
        "train/a b/dark.JPEG": Image.new("CMYK", (2, 2), (0, 0, 0, 255)),
        "train/__MACOSX/1.png": grey,
        f"test/{unicodedata.normalize('NFD', 'café')}/1.bmp": grey,
    }
    root = write_folders(tmp_path / "data", pictures)
    for litter in ".DS_Store", "café/._1.PNG", "café/Thumbs.db", "café/4.heic":
        (root / "train" / litter).write_bytes(b"litter")
    images = read("folders", root)
    assert (images.classes, images.shape, images.test.labels.tolist()) == (2, (1, 2, 2), [1])
    assert images.train.labels.tolist() == [0, 0, 1, 1, 1]
    assert images.train.pixels[:, 0, 0, 0].tolist() == [255, 0, 200, 200, 200]
    assert read.said[0] == f"Not part of the data: {root / 'train/café/4.heic'}"


@pytest.mark.parametrize(
    ("train", "test", "origin"),
    [("Train", "TEST", "class folders"), ("training", "testing", "class folders"), ("train", "val", "tested on val/")],
)
def test_splits_under_other_names_inside_an_unpacked_archive(read, tmp_path, train, test, origin):
    root = write_folders(tmp_path / "data/data")
    (root / "train").rename(root / train)
    (root / "test").rename(root / test)
    (root.parent / "__MACOSX").mkdir()
    assert_is_the_sample(images := read("folders", root.parent))
    assert images.origin.endswith(origin)


def test_mixed_sizes_are_turned_upright_and_resized(read, tmp_path):
    dark_above = np.repeat(np.uint8([[0], [200]]), 50, axis=0).repeat(30, axis=1)
    root = write_folders(tmp_path / "data", {"train/a/1.png": dark_above, "test/a/1.png": dark_above[10:90, :9]})
    (root / "train/b").mkdir()
    orientation = Image.Exif()
    orientation[0x112] = 6
    Image.fromarray(np.rot90(dark_above)).save(root / "train/b/1.png", exif=orientation)
    images = read("folders", root, size=[8, 5])
    assert images.shape == (1, 8, 5)
    for picture in *images.train.pixels, *images.test.pixels:
        assert (picture[:3] == 0).all()
        assert (picture[5:] == 200).all()


def test_files_and_arrays_are_resized_alike(read, tmp_path):
    forms = write_folders(tmp_path / "data"), write_npz(tmp_path)
    (small,), (same,) = ({read("folders", path, size=size).fingerprint for path in forms} for size in ([9, 40], 32))
    assert small != same == read("folders", forms[0]).fingerprint


def claim_size(file, width, height):
    """Only the header changes, so a reader that got past it would fail in another way."""
    content = file.read_bytes()
    header = b"IHDR" + struct.pack(">2I", width, height) + content[24:29]
    file.write_bytes(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda root: (root / "train/3/a.png").write_text("<html>"), "3.a.png cannot be read as an image"),
        (lambda root: os.truncate(root / "train/3/a.png", 500), "3.a.png cannot be read .*truncated"),
        (lambda root: Image.new("L", (32, 32)).save(root / "train/3/a.png", "EPS"), "3.a.png .*cannot identify"),
        (lambda root: claim_size(root / "train/3/a.png", 4097, 9), "3.a.png is 4097x9, and the limit is 4096"),
        (lambda root: claim_size(root / "train/3/a.png", 13_000, 13_000), "3.a.png has more than 150,000,000"),
        (lambda root: claim_size(root / "train/3/a.png", 10**6, 10**6), "3.a.png .*exceeds limit"),
        (lambda root: (root / "train/3/a.png").unlink(), "train.3 holds no images"),
        (lambda root: (root / "train/3/up").symlink_to(root / "train"), "3.up is a link to a folder that holds it"),
        (lambda root: write_folders(root, {"test/x/a.png": PIXELS[0]}), "test.x holds 1 images of a class"),
        (lambda root: write_folders(root, {"test/1/b.png": PIXELS[0, :9]}), "b.png is 32x9.*dataset.size"),
        (lambda root: (root / "test").rename(root / "x"), "test is missing"),
        (lambda root: (root / "train").rename(root / "x"), "dataset.path.*train_32x32.mat.*class folders"),
        (lambda root: root.rename(root.with_name("moved")), "dataset.path.*nothing is there"),
    ],
)
def test_faults_in_folders_are_named(read, tmp_path, damage, message):
    damage(write_folders(tmp_path / "data"))
    with pytest.raises(UserError, match=message):
        read("svhn", tmp_path / "data")


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"save": np.savez_compressed},
        {"keys": ("X_train", "Y_train", "X_valid", "Y_valid")},
        {"keys": ("trainX", "trainY", "testX", "testY")},
        {"keys": ("train_images", "train_labels", "test_images", "test_labels"), "val_images": 0, "val_labels": 0},
        {"class_names": np.array([{}])},
        {"pixels": PIXELS.transpose(0, 3, 1, 2)},
        {"x_train": np.asfortranarray(PIXELS[:10])},
        {"pixels": PIXELS / 255},
        {"pixels": np.float16(PIXELS / 255)},
        {"pixels": PIXELS.astype(">f4")},
        {"pixels": PIXELS.astype(np.int64)},
        {"pixels": PIXELS.astype(np.uint16) * 257},
        {"labels": np.uint8(LABELS)[:, None]},
        {"labels": LABELS + 1.0},
        {"labels": np.eye(10)[LABELS]},
        {"labels": np.array(list("abcdefghié"))[LABELS]},
        {"labels": np.array(list("abcdefghij"), "S")[LABELS]},
    ],
)
def test_arrays_as_people_save_them(read, tmp_path, monkeypatch, form):
    monkeypatch.setattr("pcgd.data.sources.PIECE_BYTES", 10_000)
    assert_is_the_sample(read("npz", write_npz(tmp_path, **form)))


@pytest.mark.parametrize("shape", [(32, 32), (32, 32, 1), (1, 32, 32), (1024,)])
def test_grey_arrays(read, tmp_path, shape):
    bright = PIXELS[..., :1] > 99
    images = read("npz", write_npz(tmp_path, bright.reshape(12, *shape)))
    assert np.array_equal(images.train.pixels, 255 * bright[:10])


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({"keys": "abcd"}, "needs x_train, y_train, x_test and y_test, and has a, b, c, d"),
        ({"train_images": PIXELS}, "has x_train and train_images: keep one"),
        ({"x_test": PIXELS[:0]}, "x_test in .* is empty"),
        ({"x_test": PIXELS[:2, :9]}, r"x_test in .* \(2, 9, 32, 3\), but x_train"),
        ({"pixels": PIXELS.reshape(12, -1)}, r"x_train in .* \(10, 3072\): expected"),
        ({"pixels": np.zeros((12, 1, 4097), np.uint8)}, "x_train in .* 4097x1, and the limit is 4096"),
        ({"pixels": PIXELS / 64 - 2}, "x_train in .* from -2 to 1.98"),
        ({"pixels": PIXELS / 200}, "x_train in .* from 0 to 1.275"),
        ({"pixels": np.where(PIXELS == 7, np.nan, PIXELS)}, "x_train in .* from nan"),
        ({"pixels": PIXELS.astype("U3")}, "x_train in .* not pixels"),
        ({"x_train": PIXELS[:10] / 255}, "x_train in .* 0 to 1, but x_test from 0 to 255"),
        ({"y_train": LABELS[:9]}, "y_train in .* each of the 10 images of x_train"),
        ({"labels": np.ones((12, 3))}, "y_train in .* one-hot"),
        ({"labels": 0 * LABELS}, "y_train in .* at least two classes"),
        ({"labels": LABELS - 1}, "y_train in .* the label -1"),
        ({"labels": np.where(LABELS == 4, 255, LABELS)}, "y_train in .* the label 255 but no 4"),
        ({"labels": LABELS / 2}, "y_train in .* the label 0.5"),
        ({"y_test": [0, 10]}, "y_test in .* the label 10, which y_train lacks"),
    ],
)
def test_faults_in_arrays_are_named(read, tmp_path, form, message):
    with pytest.raises(UserError, match=message):
        read("npz", write_npz(tmp_path, **form))


def test_a_damaged_npz_is_named(read, tmp_path):
    whole = (file := write_npz(tmp_path)).read_bytes()
    for content in whole[:-99], b"<html>", whole.replace(PIXELS[9, 0].tobytes(), PIXELS[0, 0].tobytes()):
        file.write_bytes(content)
        with pytest.raises(UserError, match=r"data\.npz cannot be read"):
            read("npz", file)


def test_an_npz_cannot_run_code(read, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(UserError, match=r"y_test in .* pickled objects"):
        read("npz", write_npz(tmp_path, y_test=[MakesAFolder()] * 2))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "override", ["size=0", "size=4097", "size=big", "size=[8]", "size=[]", "validation=1.5", "validation=-1", "crop=-1"]
)
def test_an_impossible_setting_is_named(override):
    with pytest.raises(UserError, match=f"^Invalid dataset.{override.partition('=')[0]}: "):
        read_experiments([f"dataset.{override}"])


def test_the_how_to(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_folders(write_folders(tmp_path / "leaves"), {"train/0/wide.JPG": PIXELS[0].repeat(2, 1)})
    arrays = dict(zip(KERAS, (PIXELS, LABELS % 2, PIXELS, LABELS % 2), strict=True))
    how_to = (ROOT / "docs/data.md").read_text("utf-8").partition("## Your own data")[2].partition("\n## ")[0]
    for language, code in re.findall(r"```(\w+)\n(.*?)```", how_to, re.DOTALL):
        if language == "python":
            exec(code, arrays | {"numpy": np})
        else:
            main([*shlex.split(code)[1:], *TINY, "methods=[sgd]"])
    for out in "leaves", "arrays":
        curves = pd.read_csv(tmp_path / "results" / out / "curves.csv")
        assert curves["accuracy"].notna().tolist() == [True] * 4
