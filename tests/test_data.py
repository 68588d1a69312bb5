import hashlib
import os
import pickle
import tarfile
import threading
import unicodedata
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.io import savemat
from torchvision.datasets import CIFAR10, SVHN

from pcgd.data.loading import load
from pcgd.data.order import BatchOrder
from pcgd.errors import UserError
from pcgd.settings.dataset import DataSource

PIXELS = np.random.default_rng(0).integers(256, size=(12, 32, 32, 3), dtype=np.uint8)
LABELS = np.arange(12) % 10
BATCHES = [*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"]


@pytest.fixture
def said():
    return []


@pytest.fixture
def read(tmp_path, said):
    return lambda source, path=None: load(DataSource("Data", source, path and str(path)), tmp_path / "c", said.append)


def assert_is_the_sample(images):
    assert np.array_equal(np.concatenate([images.train.pixels, images.test.pixels]), PIXELS)
    assert (images.train.labels.tolist(), images.test.labels.tolist()) == (list(range(10)), [0, 1])
    np.testing.assert_allclose(images.mean, PIXELS[:10].mean(0), rtol=1e-6)
    assert (images.classes, images.shape) == (10, (3, 32, 32))


def write_svhn(folder, labels=LABELS):
    folder.mkdir(exist_ok=True)
    for name, part in ("train", slice(10)), ("test", slice(10, 12)):
        digits = np.where(labels[part] == 0, 10, labels[part]).astype(np.uint8)[:, None]
        savemat(folder / f"{name}_32x32.mat", {"X": PIXELS[part].transpose(1, 2, 3, 0), "y": digits})
    return folder


def python_2_pickle(planes, labels):
    """The opcodes of the real files: byte strings for text, and NumPy's old module name."""

    def text(value):
        return b"T" + len(value).to_bytes(4, "little") + value

    dtype = b"cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb"
    array = b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R"
    array += b"(K\x01K%cM\x00\x0c\x86%s\x89%stb" % (len(planes), dtype, text(planes.tobytes()))
    numbers = b"](%se" % b"".join(b"K%c" % label for label in labels)
    return b"\x80\x02}(" + text(b"data") + array + text(b"labels") + numbers + b"u."


ENCODINGS = {
    "python 2": python_2_pickle,
    "python 3": lambda planes, labels: pickle.dumps({"data": planes, "labels": labels}),
    "binary": lambda planes, labels: np.column_stack([np.uint8(labels), planes]).tobytes(),
}


def write_cifar(root, encoding="python 2", packed=False):
    binary = encoding == "binary"
    folder = root / ("cifar-10-batches-bin" if binary else "cifar-10-batches-py")
    folder.mkdir(parents=True)
    planes = PIXELS.transpose(0, 3, 1, 2).reshape(6, 2, -1)
    for name, own, labels in zip(BATCHES, planes, LABELS.reshape(6, 2).tolist(), strict=True):
        (folder / (name + ".bin" * binary)).write_bytes(ENCODINGS[encoding](own, labels))
    if not packed:
        return folder
    file = root / f"cifar-10-{'binary' if binary else 'python'}.tar.gz"
    with tarfile.open(file, "w:gz") as archive:
        archive.add(folder, folder.name)
    return file


def write_folders(root, pictures=None):
    for name, picture in (
        pictures or {f"{'test' if i > 9 else 'train'}/{i % 10}/a.png": PIXELS[i] for i in range(12)}
    ).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (picture if isinstance(picture, Image.Image) else Image.fromarray(picture)).save(root / name)
    return root


def test_svhn_files_with_zero_labelled_ten(read, tmp_path):
    images = read("svhn", write_svhn(tmp_path / "svhn"))
    assert_is_the_sample(images)
    assert "unverified" in images.origin
    assert_is_the_sample(read("svhn", tmp_path / "svhn/test_32x32.mat"))


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("packed", [False, True])
def test_cifar_files_by_their_own_path_or_their_folders(read, tmp_path, encoding, packed):
    assert_is_the_sample(read("cifar10", write_cifar(tmp_path / "cifar", encoding, packed)))
    assert_is_the_sample(read("cifar10", tmp_path / "cifar"))


def test_the_same_images_have_one_fingerprint_in_every_form(read, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    write_folders(tmp_path / "mes données [1]")
    forms = read("svhn", "~/mes données [1]"), read("svhn", write_svhn(tmp_path / "svhn"))
    assert_is_the_sample(forms[0])
    assert forms[0].fingerprint == forms[1].fingerprint


def test_images_are_decoded_once_and_again_when_they_or_the_cache_change(read, said, tmp_path):
    root = write_folders(tmp_path / "data")
    first = read("folders", root)
    assert_is_the_sample(read("folders", root))
    assert len(said) == 1
    (entry,) = (tmp_path / "c").glob("*.safetensors")
    entry.write_bytes(entry.read_bytes()[:-100])
    assert_is_the_sample(read("folders", root))
    write_folders(root, {"test/0/a.png": PIXELS[0]})
    assert read("folders", root).fingerprint != first.fingerprint


def test_folders_as_people_have_them(read, tmp_path):
    grey = np.full((2, 2), 200, np.uint8)
    pictures = {
        "train/café/1.PNG": grey,
        "train/café/2.png": grey.astype(np.uint16) * 257,
        "train/café/more/3.png": Image.fromarray(grey).convert("P"),
        "train/a b/clear.png": np.zeros((2, 2, 4), np.uint8),
        "train/__MACOSX/1.png": grey,
        f"test/{unicodedata.normalize('NFD', 'café')}/1.bmp": grey,
    }
    root = write_folders(tmp_path / "data", pictures)
    for litter in ".DS_Store", "café/._1.PNG", "café/Thumbs.db":
        (root / "train" / litter).write_bytes(b"litter")
    images = read("folders", root)
    assert (images.classes, images.shape, images.test.labels.tolist()) == (2, (1, 2, 2), [1])
    assert images.train.labels.tolist() == [0, 1, 1, 1]
    assert images.train.pixels[:, 0, 0, 0].tolist() == [255, 200, 200, 200]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda root: (root / "train/3/a.png").write_text("<html>"), "3.a.png is not a readable image"),
        (lambda root: (root / "train/3/a.png").unlink(), "train.3 holds no images"),
        (lambda root: write_folders(root, {"test/x/a.png": PIXELS[0]}), "test.x holds 1 images of a class"),
        (lambda root: write_folders(root, {"test/1/b.png": PIXELS[0, :9]}), "b.png is 32x9"),
        (lambda root: (root / "test").rename(root / "val"), "test is missing"),
        (lambda root: (root / "train").rename(root / "x"), "dataset.path.*train_32x32.mat.*class folders"),
        (lambda root: root.rename(root.with_name("moved")), "dataset.path.*nothing is there"),
    ],
)
def test_faults_in_folders_are_named(read, tmp_path, damage, message):
    damage(write_folders(tmp_path / "data"))
    with pytest.raises(UserError, match=message):
        read("svhn", tmp_path / "data")


def test_faults_in_official_files_are_named(read, tmp_path):
    archive = write_cifar(tmp_path / "cifar", packed=True)
    archive.write_bytes(archive.read_bytes()[:9000])
    with pytest.raises(UserError, match=r"cifar-10-python\.tar\.gz cannot be read"):
        read("cifar10", archive)
    svhn = write_svhn(tmp_path / "svhn", LABELS + 2)
    with pytest.raises(UserError, match=r"train_32x32\.mat .* label 11"):
        read("svhn", svhn)
    (svhn / "train_32x32.mat").write_text("<html>Not found</html>")
    with pytest.raises(UserError, match=r"train_32x32\.mat cannot be read"):
        read("svhn", svhn)


def test_a_pickle_cannot_run_code(read, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    folder = write_cifar(tmp_path / "cifar")
    (folder / "data_batch_2").write_bytes(pickle.dumps(MakesAFolder()))
    with pytest.raises(UserError, match=r"data_batch_2 .* asks to run \w+\.mkdir"):
        read("cifar10", folder)
    assert not (tmp_path / "ran").exists()


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """A folder served on loopback, from which torchvision now downloads both datasets."""
    root = write_svhn(tmp_path / "served")
    write_cifar(root, packed=True)
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def listing(name):
        return [
            f"http://127.0.0.1:{server.server_port}/{name}",
            name,
            hashlib.md5((root / name).read_bytes()).hexdigest(),
        ]

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(SVHN, "split_list", {split: listing(f"{split}_32x32.mat") for split in ("train", "test")})
    for attribute, value in zip(("url", "filename", "tgz_md5"), listing(CIFAR10.filename), strict=True):
        monkeypatch.setattr(CIFAR10, attribute, value)
    yield root
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("source", ["svhn", "cifar10"])
def test_a_download_is_checked_and_happens_once(read, said, publisher, source):
    assert_is_the_sample(read(source))
    publisher.rename(publisher.with_name("gone"))
    assert read(source).origin == "official files"
    assert [line.split()[0] for line in said] == ["Downloading", "Decoding"]


@pytest.mark.parametrize(("page", "cause"), [(None, "404"), ("<html>Sign in</html>", "checksum")])
def test_a_failed_download_says_which_file_to_put_where(read, publisher, tmp_path, page, cause):
    served = publisher / CIFAR10.filename
    genuine, place = served.read_bytes(), tmp_path / "c/downloads" / served.name
    served.write_text(page) if page else served.unlink()
    with pytest.raises(UserError, match=cause) as caught:
        read("cifar10")
    assert f"{CIFAR10.url} as {place}" in str(caught.value)
    place.write_bytes(genuine)
    assert_is_the_sample(read("cifar10"))


@given(st.integers(8, 30), st.integers(1, 40), st.integers(0, 9), st.booleans())
def test_batches_run_through_whole_epochs_however_they_are_asked_for(images, batch, cut, reshuffle):
    stream = BatchOrder(images, batch, 0, reshuffle).batches(0, 2 * images)
    assert np.array_equal(BatchOrder(images, batch, 0, reshuffle).batches(cut, 3), stream[cut : cut + 3])
    epochs = stream.reshape(-1, images)
    assert (np.sort(epochs) == np.arange(images)).all()
    assert np.array_equal(epochs[0], epochs[1]) != reshuffle
    assert not np.array_equal(BatchOrder(images, batch, 1, reshuffle).batches(0, 2 * images), stream)
