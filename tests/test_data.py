"""The datasets that go by name, and the sample that all the tests of data use."""

import gzip
import hashlib
import os
import pickle
import socket
import ssl
import struct
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from urllib.error import URLError

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat
from torchvision.datasets import CIFAR10, CIFAR100, MNIST, SVHN, FashionMNIST

from pcgd.data.loading import OFFICIAL, load, shape_before_download
from pcgd.data.official import Download
from pcgd.data.silhouettes import Silhouettes
from pcgd.errors import UserError
from pcgd.settings.dataset import DataSource

PIXELS = np.random.default_rng(0).integers(256, size=(12, 32, 32, 3), dtype=np.uint8)
LABELS = np.arange(12) % 10
BATCHES = [*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"]


class Reader:
    def __init__(self, folder):
        self.cache, self.said = folder / "c", []

    def __call__(self, source, path=None, **settings):
        return load(DataSource("Data", source, path and str(path), **settings), self.cache, self.said.append)


@pytest.fixture
def read(tmp_path):
    return Reader(tmp_path)


def assert_is_the_sample(images):
    assert np.array_equal(np.concatenate([images.train.pixels, images.test.pixels]), PIXELS)
    assert (images.train.labels.tolist(), images.test.labels.tolist()) == (list(range(10)), [0, 1])
    np.testing.assert_allclose(images.mean, PIXELS[:10].mean(0), rtol=1e-6)
    assert (images.classes, images.shape) == (10, (3, 32, 32))


def write_svhn(folder, labels=LABELS):
    folder.mkdir(exist_ok=True)
    for name, part in ("train", slice(10)), ("test", slice(10, 12)), ("extra", slice(3, 6)):
        digits = np.where(labels[part] == 0, 10, labels[part]).astype(np.uint8)[:, None]
        savemat(folder / f"{name}_32x32.mat", {"X": PIXELS[part].transpose(1, 2, 3, 0), "y": digits})
    return folder


def write_silhouettes(folder, bits=PIXELS[:, :28, :28, 0] % 2):
    """As MATLAB keeps them: column by column, with labels from 1."""
    rows, labels = bits.swapaxes(1, 2).reshape(12, -1), np.uint8(LABELS + 1)[:, None]
    arrays = {"train_data": rows[:10], "train_labels": labels[:10], "test_data": rows[10:], "test_labels": labels[10:]}
    savemat(file := folder / "caltech101_silhouettes_28_split1.mat", arrays)
    return file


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


def write_cifar100(root, binary=False):
    folder = root / f"cifar-100-{'binary' if binary else 'python'}"
    folder.mkdir(parents=True)
    planes = PIXELS.transpose(0, 3, 1, 2).reshape(12, -1)
    for name, part in ("train", slice(10)), ("test", slice(10, 12)):
        coarse, fine = LABELS[part], 11 * LABELS[part]
        if binary:
            (folder / f"{name}.bin").write_bytes(np.column_stack([coarse, fine, planes[part]]).astype("u1").tobytes())
        else:
            batch = {"data": planes[part], "coarse_labels": coarse.tolist(), "fine_labels": fine.tolist()}
            (folder / name).write_bytes(pickle.dumps(batch))
    with tarfile.open(root / f"{folder.name}.tar.gz", "w:gz") as archive:
        archive.add(folder, folder.name)
    return folder


def write_mnist(folder, spelling="{}-idx{}-ubyte.gz", channel=0, labels=LABELS):
    folder.mkdir(parents=True)
    for split, part in ("train", slice(10)), ("t10k", slice(10, 12)):
        for kind, array in ("images", PIXELS[part, :28, :28, channel]), ("labels", np.uint8(labels[part])):
            content = struct.pack(f">{1 + array.ndim}I", 0x800 + array.ndim, *array.shape) + array.tobytes()
            file = folder / spelling.format(f"{split}-{kind}", array.ndim)
            file.write_bytes(gzip.compress(content) if file.suffix == ".gz" else content)
    return folder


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


def test_svhns_extra_images_join_the_training_set(read, tmp_path):
    images = read("svhn_extra", write_svhn(tmp_path / "svhn"))
    assert np.array_equal(images.train.pixels, PIXELS[[*range(10), 3, 4, 5]])
    assert (images.train.labels.tolist(), images.test.labels.tolist()) == ([*range(10), 3, 4, 5], [0, 1])


def assert_equals_torchvisions(images, datasets):
    for split, dataset in zip((images.train, images.test), datasets, strict=True):
        assert np.array_equal(split.pixels.squeeze(3), dataset.data)
        assert split.labels.tolist() == list(dataset.targets)


def test_cifar100_is_read_as_torchvision_reads_it(read, tmp_path, monkeypatch):
    monkeypatch.setattr(CIFAR100, "_check_integrity", lambda self: True)
    monkeypatch.setattr(CIFAR100, "_load_meta", lambda self: None)
    folders = [write_cifar100(tmp_path / "a"), write_cifar100(tmp_path / "b", binary=True)]
    for path in *folders, *tmp_path.glob("?/*.gz"):
        images = read("cifar100", path)
        assert_equals_torchvisions(images, [CIFAR100(tmp_path / "a", train) for train in (True, False)])
        assert (images.classes, images.train.labels.max()) == (100, 99)


@pytest.mark.parametrize(("source", "theirs"), [("mnist", MNIST), ("fashion_mnist", FashionMNIST)])
def test_idx_files_are_read_as_torchvision_reads_them(read, tmp_path, source, theirs):
    root = tmp_path / "root"
    write_mnist(root / theirs.__name__ / "raw", "{}-idx{}-ubyte")
    for path in root, write_mnist(tmp_path / "packed"), write_mnist(tmp_path / "unzipped", "{}.idx{}-ubyte"):
        images = read(source, path)
        assert_equals_torchvisions(images, [theirs(root, train) for train in (True, False)])
        assert (images.classes, images.shape) == (10, (1, 28, 28))


def test_the_same_images_have_one_fingerprint_in_every_form(read, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    write_folders(tmp_path / "mes données [1]")
    forms = read("svhn", "~/mes données [1]"), read("svhn", write_svhn(tmp_path / "svhn"))
    assert_is_the_sample(forms[0])
    assert forms[0].fingerprint == forms[1].fingerprint


def test_fingerprints_are_those_of_the_first_release(read, tmp_path):
    """Stored runs are found by them."""
    assert read("digits").fingerprint == "674cb1caeccadd0eba371234da01939c2c2ef2b3f9b230456a49e08b62f4ebed"
    sample = read("folders", write_folders(tmp_path / "data"))
    assert sample.fingerprint == "d963414250d19008edee47c4fd850a2bbb1c1e26f9e5527ba2eb145ebbcf85b6"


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


def test_an_archive_that_fails_its_own_sum_is_refused(read, tmp_path):
    archive = write_cifar(tmp_path / "cifar", packed=True)
    content = bytearray(gzip.compress(gzip.decompress(archive.read_bytes()), compresslevel=0))
    content[content.index(PIXELS[0, 0, :, 0].tobytes())] ^= 1
    archive.write_bytes(content)
    with pytest.raises(UserError, match=r"python\.tar\.gz cannot be read.*CRC"):
        read("cifar10", archive)


def test_faults_in_idx_files_are_named(read, tmp_path):
    folder = write_mnist(tmp_path / "mnist", labels=LABELS + 1)
    with pytest.raises(UserError, match=r"train-labels-idx1-ubyte\.gz .* label 10"):
        read("mnist", folder)
    file = folder / "train-images-idx3-ubyte.gz"
    whole = file.read_bytes()
    for content in whole[:-50], gzip.compress(gzip.decompress(whole)[:-1]), b"<html>", gzip.compress(b"<html>"):
        file.write_bytes(content)
        with pytest.raises(UserError, match=r"train-images-idx3-ubyte\.gz cannot be read as an IDX file"):
            read("mnist", folder)


def test_silhouettes_stand_upright_and_come_through_binarizing_unchanged(read, tmp_path):
    images = read("silhouettes", write_silhouettes(tmp_path), binarize=True)
    inputs = np.concatenate([images.prepare(split.pixels) for split in (images.train, images.test)])
    assert np.array_equal(inputs[:, 0], PIXELS[:, :28, :28, 0] % 2)
    assert images.train.labels.tolist() == list(range(10))
    with pytest.raises(UserError, match="not all 0 or 1"):
        read("silhouettes", write_silhouettes(tmp_path, PIXELS[:, :28, :28, 0]))


def test_binarizing_draws_each_pixel_once_with_its_own_probability(read):
    grey, binary, again = (read("digits", binarize=binarize) for binarize in (False, True, True))
    assert binary.train.pixels.equal(again.train.pixels)
    assert grey.fingerprint != binary.fingerprint == again.fingerprint
    for value in grey.train.pixels.unique().tolist():
        share = binary.train.pixels[grey.train.pixels == value].float().mean()
        assert share == pytest.approx(value / 255, abs=0.02 * (0 < value < 255))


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
    """A folder served on loopback, from which torchvision now downloads every dataset."""
    root = write_svhn(tmp_path / "served")
    write_cifar(root, packed=True)
    write_cifar100(root)
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"

    def listing(name):
        return [f"{address}/{name}", name, hashlib.md5((root / name).read_bytes()).hexdigest()]

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(SVHN, "split_list", {split: listing(name) for split, (_, name, _) in SVHN.split_list.items()})
    for cifar in CIFAR10, CIFAR100:
        for attribute, value in zip(("url", "filename", "tgz_md5"), listing(cifar.filename), strict=True):
            monkeypatch.setattr(cifar, attribute, value)
    for channel, mnist in enumerate([MNIST, FashionMNIST]):
        write_mnist(root / str(channel), channel=channel)
        monkeypatch.setattr(mnist, "mirrors", [f"{address}/{channel}/"])
        monkeypatch.setattr(mnist, "resources", [(n, listing(f"{channel}/{n}")[2]) for n, _ in mnist.resources])
    url, _, md5 = listing(write_silhouettes(root).name)
    monkeypatch.setattr(Silhouettes, "published", Download(url, md5))
    yield root
    server.shutdown()
    server.server_close()


def test_each_download_is_checked_and_happens_once(read, publisher):
    first = {source: read(source) for source in OFFICIAL}
    publisher.rename(publisher.with_name("gone"))
    assert_is_the_sample(first["svhn"])
    assert_is_the_sample(first["cifar10"])
    assert not first["mnist"].train.pixels.equal(first["fashion_mnist"].train.pixels)
    for source in OFFICIAL:
        images = read(source)
        assert (images.origin, images.fingerprint) == ("official files", first[source].fingerprint)
        assert shape_before_download(DataSource("Data", source)) == (images.shape, images.classes)
    assert [line.split()[0] for line in read.said] == ["Downloading", "Decoding"] * len(OFFICIAL)
    resized = read("mnist", size=[32, 40])
    assert resized.shape == shape_before_download(DataSource("Data", "mnist", size=[32, 40]))[0] == (1, 32, 40)


@pytest.mark.parametrize(("page", "cause"), [(None, "404"), ("<html>Sign in</html>", "checksum")])
def test_a_failed_download_says_which_file_to_put_where(read, publisher, page, cause):
    served = publisher / CIFAR10.filename
    genuine, place = served.read_bytes(), read.cache / "downloads" / served.name
    served.write_text(page) if page else served.unlink()
    with pytest.raises(UserError, match=cause) as caught:
        read("cifar10")
    assert f"{CIFAR10.url} as {place}" in str(caught.value)
    place.write_bytes(genuine)
    assert_is_the_sample(read("cifar10"))


@pytest.mark.usefixtures("publisher")
def test_a_stalled_download_or_an_expired_certificate_ends_with_a_way_round(read, monkeypatch):
    monkeypatch.setattr("pcgd.data.download._STALL_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setattr(CIFAR10, "url", f"http://127.0.0.1:{silent.getsockname()[1]}/{CIFAR10.filename}")
        with pytest.raises(UserError, match=r"timed out.*dataset\.path"):
            read("cifar10")
    assert "dataset.path" in read.said[0]

    def expired(request):
        raise URLError(ssl.SSLCertVerificationError("certificate has expired"))

    monkeypatch.setattr("urllib.request.urlopen", expired)
    with pytest.raises(UserError, match=r"certificate has expired.*dataset\.path"):
        read("cifar10")
