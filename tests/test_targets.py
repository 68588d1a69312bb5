"""Classes and functions that configs name with `_target_`."""

import hashlib
import json
import os
import pickle
import py_compile
import subprocess
import sys
from dataclasses import asdict, replace

import pytest
import torch

from pcgd.errors import UserError
from pcgd.settings import user_code
from pcgd.settings.folders import VARIABLE, using_config_dirs
from pcgd.settings.library import escaped
from pcgd.settings.targets import Target
from tests.support import ROOT


@pytest.fixture(autouse=True)
def write(tmp_path, monkeypatch):
    def write(name, text):
        (file := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.encode())
        os.utime(file, (1e9, 1e9))  # as if every edit fell within one second
        return file

    for folder in "mine", "here", "site":
        (tmp_path / folder).mkdir()
    monkeypatch.chdir(tmp_path / "here")
    monkeypatch.setenv(VARIABLE, str(tmp_path / "mine"))
    monkeypatch.syspath_prepend(tmp_path / "site")
    yield write
    user_code.forget()
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


def target(path, **arguments):
    return Target.parse({"_target_": path, **arguments}, "method.mine")


def install(write, name, version, text="def make(): return 1\n"):
    write(f"site/{name}/__init__.py", text)
    write(f"site/{name}.dist-info/METADATA", f"Name: {name}\nVersion: {version}\n")
    write(f"site/{name}.dist-info/RECORD", f"{name}/__init__.py,sha256={hashlib.sha256(text.encode()).hexdigest()},\n")


def test_a_target_is_plain_data_that_remembers_its_key():
    adam = target("nowhere.Adam", _partial_=True, betas=[0.5, 0.6])
    assert json.loads(json.dumps(asdict(adam))) == {"path": "nowhere.Adam", "arguments": {"betas": [0.5, 0.6]}}
    assert {adam} == {Target("nowhere.Adam", {"betas": [0.5, 0.6]})}
    with pytest.raises(UserError, match=r"^method\.mine: .*No module named 'nowhere'.*--config-dir"):
        replace(pickle.loads(pickle.dumps(adam)), arguments={}).build()


def test_it_builds_an_optimizer_and_nested_modules():
    adam = target("torch.optim.Adam", betas=[0.5, 0.6], lr=1)
    group = adam.build([torch.zeros(1)], lr=0.25).param_groups[0]
    assert (group["lr"], list(group["betas"])) == (0.25, [0.5, 0.6])
    assert (adam.resolve(), adam.accepts("lr"), adam.accepts("momentum")) == (torch.optim.Adam, True, False)
    layers = [{"_target_": "torch.nn.Linear", "in_features": 2, "out_features": 3}, {"_target_": "torch.nn.ReLU"}]
    assert target("torch.nn.Sequential", _args_=layers).build()(torch.zeros(2)).shape == (3,)


def test_a_callee_gets_plain_copies(write):
    write("mine/a.py", "def make(sizes, text: 'Unknown', **more): return sizes.pop(), type(sizes), text")
    make = target("a.make", sizes=[1, 2], text=escaped("${x}"))
    assert make.build() == make.build() == (2, list, "${x}")
    assert not make.accepts("more")


@pytest.mark.parametrize("folder", ["mine", "mine/method", "here", "site"])
def test_a_module_is_found_and_an_edit_is_run_despite_its_pyc(write, folder):
    py_compile.compile(write(f"{folder}/optim.py", "def make(): return 1"))
    make = target("optim.make")
    first = make.fingerprint()
    write(f"{folder}/optim.py", "def make(): return 2")
    assert make.build() == 1  # the runs were planned with this code
    assert (make.fingerprint() != first, make.build()) == (True, 2)
    write(f"{folder}/optim.py", "def make(): return 3")
    user_code.forget()
    assert make.build() == 3


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"lr": 1}, "Missing key net._target_"),
        ({"_target_": "Adam"}, "Invalid net._target_: 'Adam'"),
        ({"_target_": 1.5}, "Invalid net._target_"),
        ({"_target_": "a.b", "x": [{"_target_": "my-file.f"}]}, "Invalid net.x.0._target_"),
        ({"_target_": "a.b", "x": float("inf")}, "Invalid net.x: inf"),
        ({"_target_": "a.b", "x": {1: 2}}, "Invalid net.x: .*keys must be text"),
    ],
)
def test_a_bad_section_is_named(values, message):
    with pytest.raises(UserError, match=message):
        Target.parse(values, "net")


@pytest.mark.parametrize(
    ("source", "arguments", "message"),
    [
        ("\ndef make(:", {}, r"a\.py, line 2: SyntaxError"),
        ("import b", {}, r"b\.py, line 3: ZeroDivisionError"),
        ("import absent", {}, r"a\.py, line 1: No module named 'absent'"),
        ("import sys\nsys.exit(2)", {}, r"a\.py, line 2: SystemExit"),
        ("def made(): pass", {}, r"a has no make \(did you mean made\?\)"),
        ("make = 3", {}, "must be a class or a function"),
        ("def make():\n  raise ValueError('one\\ntwo')", {}, r"a\.py, line 2: ValueError: one$"),
        ("def make(rate=1): pass", {"rat": 2}, r"Unknown key method\.mine\.rat \(did you mean rate\?\)"),
        ("def make(rate): pass", {}, "missing 1 required positional argument: 'rate'"),
        ("def make(x=0): 1 / x", {"x": {"_target_": "a.make"}}, r"method\.mine\.x: .*a\.py, line 1: ZeroDivision"),
        ("def make(x): pass", {"x": [{"_target_": "b.f"}]}, r"method\.mine\.x\.0: .*b\.py, line 3"),
    ],
)
def test_a_failure_is_one_line_with_the_key_and_the_users_line(write, source, arguments, message):
    write("mine/a.py", source)
    write("mine/b.py", "\n\n1 / 0")
    with pytest.raises(UserError, match=message) as caught:
        target("a.make", **arguments).build()
    assert "method.mine" in str(caught.value)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(("name", "through"), [("random", None), ("time", None), ("model", None), ("random", "a")])
def test_a_file_with_an_installed_modules_name_is_refused(write, name, through):
    install(write, "model", "1")
    write(f"mine/{name}.py", "def make(): return 2")
    write("mine/a.py", f"from {name} import make")
    with pytest.raises(UserError, match=rf"mine.{name}\.py has the same name as .*: rename it"):
        target(f"{through or name}.make").build()


@pytest.mark.parametrize(
    ("statement", "file"),
    [
        ("import b", "mine/b.py"),
        ("def later():\n  from b import x", "here/b.py"),
        ("import middle", "site/b.py"),
        ("import p.q.b", "mine/p/q/b.py"),
        ("from pack import inner", "mine/pack/b.py"),
        ("import pack.inner", "mine/pack/__init__.py"),
        ("from star import *", "mine/star/b.py"),
        ("import importlib; importlib.import_module('b')", "here/b.py"),
        ("import importlib; importlib.import_module('B'.lower())", "mine/b.py"),
        ("import sys; sys.path.append('../far'); import b", "far/b.py"),
    ],
)
def test_the_fingerprint_follows_imports(write, statement, file):
    write("mine/a.py", f"def make(): pass\n{statement}")
    write("mine/middle.py", "import a, b")
    write("mine/pack/inner.py", "from . import b")
    write("mine/pack/b.py", "")
    write("mine/star/__init__.py", "__all__ = ['b']")
    write(file, "x = 1")
    nested = target("builtins.dict", inner=[{"_target_": "a.make"}])
    first = nested.fingerprint()
    write("here/unrelated.py", "x = 1")
    assert nested.fingerprint() == first
    write(file, "x = 2")
    assert nested.fingerprint() != first


def test_the_fingerprint_covers_releases_and_the_source_of_an_unreleased_package(write):
    write("mine/a.py", "from theirs import make")
    prints = []
    for version in "1", "1", "2":
        install(write, "theirs", version, f"def make(): return {len(prints)}")
        prints.append((target("theirs.make").fingerprint(), target("a.make").fingerprint()))
    assert prints[0] == prints[1]
    assert not set(prints[1]) & set(prints[2])
    write("site/theirs.dist-info/direct_url.json", '{"url": "file:///theirs", "dir_info": {}}')
    first = target("theirs.make").fingerprint()
    install(write, "theirs", "2", "def make(): return 'reinstalled'")
    assert target("theirs.make").fingerprint() != first


def test_an_installed_package_in_a_namespace_outlives_a_reload(write):
    write("site/lab/theirs/__init__.py", "def make(): return 1")
    write("site/theirs.dist-info/METADATA", "Name: theirs\nVersion: 1\n")
    write("site/theirs.dist-info/RECORD", "lab/theirs/__init__.py,,\n")
    for value in 1, 2:
        write("mine/own/b.py", f"x = {value}")
        write("mine/a.py", "import lab.theirs\nfrom own import b\ndef make(): return lab.theirs.make(), b.x")
        target("a.make").fingerprint()
        assert target("a.make").build() == (1, value)


def test_another_process_agrees_after_a_move_without_torch(write, tmp_path, monkeypatch):
    source = "import json, yaml, b\ndef make():\n  import torch\n"
    write("mine/a.py", source)
    write("mine/b.py", "x = 1\n")
    here = target("a.make").fingerprint()
    write("moved/a.py", "\ufeff" + source.replace("\n", "\r\n"))
    write("moved/b.py", "x = 1\n")
    script = """
import sys; sys.modules['torch'] = None
from pcgd.settings.targets import Target
print(Target.parse({'_target_': 'a.make'}, 'net').fingerprint())
try: Target('a.absent').resolve()
except Exception: pass
"""
    monkeypatch.delenv(VARIABLE)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    with using_config_dirs(["../moved"]):
        result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (result.stdout.strip(), result.stderr) == (here, "")
