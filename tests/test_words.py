import unicodedata

import pytest

from pcgd.data.words import WordCounts
from pcgd.errors import UserError
from tests.support import plan_runs, train

TEXT = "The café: THE 2 cafés,\nthe हिन्दी"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return str(folder)


def documents(dataset):
    return [{w: n for w, n in zip(dataset.words, counts.flatten().tolist(), strict=True) if n} for counts, _ in dataset]


@pytest.mark.parametrize(
    "saved",
    [TEXT, TEXT.encode("utf-8-sig"), unicodedata.normalize("NFD", TEXT.replace("\n", "\r\n"))],
)
def test_a_file_gives_the_same_counts_however_it_was_saved(saved, tmp_path):
    litter = {"train/.DS_Store": b"\xff", "train/.git/HEAD": "ref", "train/a.png": b"\x89PNG", "train/empty.txt": ""}
    path = write(tmp_path, {"train/news/A.TXT": saved, "test/1": "the unseen"} | litter)
    assert documents(WordCounts(path, "train")) == [{"the": 3, "café": 1, "cafés": 1, "हिन्दी": 1}]
    assert documents(WordCounts(path, "test")) == [{"the": 1}]


def test_another_encoding_can_be_named(tmp_path):
    path = write(tmp_path, dict.fromkeys(["a.txt", "b.txt"], "café".encode("utf-16")))
    assert documents(WordCounts(path, "test", encoding="utf-16")) == [{"café": 1}]


def test_every_tenth_file_is_for_testing_and_has_no_say_in_the_vocabulary(tmp_path):
    files = {f"{n:02}.txt": "a a b " + ("c" if n == 1 else "d d d " * 50 * (n % 10 == 0)) for n in range(20)}
    path = write(tmp_path, files)
    assert documents(WordCounts(path, "test", vocabulary=2)) == [{"a": 2, "b": 1}] * 2
    assert len(WordCounts(path, "train")) == 18


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.txt": "one"}, "for training and for testing"),
        ({"a.txt": "one", "b.txt": "123"}, "have no words"),
        ({"a.txt": "one", "b.txt": "two"}, "none of the training files' words"),
        ({"a.txt": "one", "b.txt": "café".encode("latin-1")}, r"b\.txt is not utf-8 text"),
    ],
)
def test_a_folder_that_will_not_do_is_explained(files, cause, tmp_path):
    with pytest.raises(UserError, match=cause):
        WordCounts(write(tmp_path, files), "test")


@pytest.mark.parametrize("net", ["rbm", "sbn"])
def test_both_models_learn_the_topics_of_a_folder(net, tmp_path, console):
    """Word frequencies alone would give 8 log(1/4), which is -11.1."""
    path = write(tmp_path / "texts", {f"{n:02}.txt": ("cat dog ", "sun sky ")[n // 10 % 2] * 4 for n in range(40)})
    sizes = "net.hidden=4", "net.chains=50", "net.temperatures=20", "solver.max_iter=100", "solver.batch_size=36"
    method = "methods=[adam]", "method.adam.lr=0.05", "device=cpu", f"out={tmp_path}/out"
    (record,) = train(plan_runs("experiment=words", f"net={net}", f"dataset.path={path}", *sizes, *method), console)
    assert -8 < record.curve[-1]["test_log_likelihood"] < -6
