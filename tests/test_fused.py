"""The kernels run on the GPU where there is one, and in Triton's interpreter elsewhere."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

pytest.importorskip("triton")

from triton.runtime import interpreter

from pcgd.cli import main
from pcgd.data.loading import load
from pcgd.engines.agreement import TOLERANCES, disagreement, relative_errors
from pcgd.engines.backend import Backend
from pcgd.engines.fused import tuning
from pcgd.engines.fused.engine import FusedEngine
from pcgd.engines.streams import Lanes
from pcgd.settings.dataset import DataSource
from tests.support import FUSED_DEVICE, LOUD_NET, ROOT, SMALL_NET, TINY, make_runs, noise, start, train
from tests.test_data import PIXELS, write_folders

ON_GPU = FUSED_DEVICE == "cuda"
if ON_GPU and torch.cuda.get_device_capability() < (8, 0):
    pytest.skip("Triton does not exist for this card", allow_module_level=True)
pytestmark = [
    pytest.mark.usefixtures("exact", "within_bounds"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning:triton.runtime.interpreter"),  # NumPy's, on overflow
]
needs_gpu = pytest.mark.skipif(not ON_GPU, reason="no GPU")


def fused(precision):
    return Backend(FUSED_DEVICE, "fused", precision)


def layers(*specs):
    named = (f"{{name:layer{index},type:{spec}}}" for index, spec in enumerate(specs))
    return f"net.layers=[{','.join(named)}]"


@pytest.fixture
def quicker_interpreter(monkeypatch):
    """The interpreter patches the whole language anew at every call of a helper. Once a launch is enough."""
    if ON_GPU:
        return
    patch, launch, patched = interpreter._patch_lang, interpreter.GridExecutor.__call__, set()

    def patch_once(function):
        if function.__module__ not in patched:
            patched.add(function.__module__)
            return patch(function)
        return None

    monkeypatch.setattr(interpreter, "_patch_lang", patch_once)
    monkeypatch.setattr(interpreter.GridExecutor, "__call__", lambda *a, **k: (patched.clear(), launch(*a, **k)))
    builder = interpreter.interpreter_builder  # its overflow checks are computed, then thrown away
    monkeypatch.setattr(builder, "options", replace(builder.options, sanitize_overflow=False))
    monkeypatch.setattr("pcgd.engines.fused.matrices._BLOCK", 2**16)
    monkeypatch.setattr("pcgd.engines.fused.conv_stage._FOLD_BLOCK", 2**13)
    monkeypatch.setattr("pcgd.methods.fused_update._BLOCK", 2**15)


@pytest.fixture
def within_bounds(quicker_interpreter, monkeypatch):
    """The interpreter follows any pointer. This fails an access that leaves the tensor it starts in."""
    executor, builder, extents = interpreter.GridExecutor, interpreter.InterpreterBuilder, []
    launch = executor.__call__

    def noting_extents(self, *args, **kwargs):
        storages = [arg.untyped_storage() for arg in args if torch.is_tensor(arg)]
        extents[:] = [(storage.data_ptr(), storage.data_ptr() + storage.nbytes()) for storage in storages]
        return launch(self, *args, **kwargs)

    def checked(access, mask_position):
        def check(self, *args):
            if len(used := args[0].data[np.broadcast_to(args[mask_position].data, args[0].data.shape) != 0]):
                low, high = used.min(), used.max()
                assert any(begin <= low and high < end for begin, end in extents), "out of bounds"
            return access(self, *args)

        return check

    monkeypatch.setattr(executor, "__call__", noting_extents)
    monkeypatch.setattr(builder, "create_masked_load", checked(builder.create_masked_load, 1))
    monkeypatch.setattr(builder, "create_masked_store", checked(builder.create_masked_store, 2))


ODD_NET = layers(
    "conv,outputs:20,kernel:3,pad:1,std:0.01",
    "average_pool,kernel:2,stride:2",
    "within_channel_lrn,size:3,alpha:2,beta:0.75",
    "conv,outputs:7,kernel:1,std:0.3",
    "max_pool,kernel:3,stride:2",
    "within_channel_lrn,size:5,alpha:9,beta:0.5",
    "inner_product,outputs:70,std:0.1",
    "relu",
    "inner_product,std:0.1",
)
WIDE_KERNEL_NET = layers(
    "conv,outputs:3,kernel:7,pad:3,std:0.01", "max_pool,kernel:2,stride:2", "relu", "inner_product,std:0.1"
)


@pytest.mark.parametrize(
    ("net", "shape", "classes", "batch"),
    [
        pytest.param("net=quick", (3, 32, 32), 10, 2, id="quick"),
        pytest.param("net=full", (1, 14, 9), 10, 3, id="full"),
        pytest.param(ODD_NET, (3, 11, 13), 37, 5, id="odd"),
        pytest.param(WIDE_KERNEL_NET, (5, 5, 6), 2, 1, id="one image"),
        pytest.param(SMALL_NET, (1, 6, 6), 100, 131, id="several slices"),
        pytest.param(SMALL_NET, (1, 9, 66), 3, 2, id="several strips"),
        pytest.param(SMALL_NET.replace("max_", "average_"), (1, 11, 35), 3, 2, id="averaged strips"),
    ],
)
def test_float32_kernels_match_the_plain_engine(net, shape, classes, batch):
    run = make_runs(net, f"solver.batch_size={batch}", images=noise(shape, classes), backend=fused("float32"))[0]
    errors = relative_errors(run.backend, run.workload)
    assert max(errors.values()) < (TOLERANCES["float32"] if ON_GPU else 1e-4), errors


def test_normalised_and_augmented_batches_reach_the_kernels():
    images = replace(noise(), scale=torch.tensor([0.5, 0.01, 2]))
    overrides = *TINY, SMALL_NET, "methods=[sgd]", "solver.lr=1e-5", "dataset.crop=2", "dataset.flip=true"
    (run,) = make_runs(*overrides, images=images, backend=fused("float32"))
    losses = [start([own]).advance(2) for own in (run, run.in_float32(), *make_runs(*overrides[:-2], images=images))]
    torch.testing.assert_close(losses[0], losses[1], rtol=1e-4, atol=0)
    assert not torch.allclose(losses[0], losses[2], rtol=1e-3)


def gradients(run, first_bias=0):
    engine = start([run]).engine
    run.workload.layout.views(engine.weights)["layer0.bias"][:] = first_bias
    engine.backward(run.workload.images.train, torch.arange(run.workload.batch_size, device=FUSED_DEVICE)[None])
    return engine.gradients


TWO_STAGES = layers(
    "conv,outputs:4,kernel:3,pad:1,std:0.01",
    "relu",
    "average_pool,kernel:3,stride:2",
    "conv,outputs:20,kernel:3,pad:1,std:0.1",
    "max_pool,kernel:3,stride:2",
    "inner_product,std:0.1",
)


@pytest.mark.parametrize("relu", [[], ["relu"]], ids=["bare", "relu"])
def test_of_equal_values_the_first_wins_as_in_caffe(relu):
    net = layers("conv,outputs:4,kernel:3,pad:1,std:0", "max_pool,kernel:3,stride:2", *relu, "inner_product,std:0.1")
    (run,) = make_runs(net, "methods=[sgd]", "solver.batch_size=2", backend=fused("float32"))
    found, expected = (gradients(own, torch.tensor([1.0, -1, 0.3, -0.3])) for own in (run, run.in_float32()))
    assert (found - expected).norm() < 1e-4 * expected.norm()


@pytest.mark.parametrize("choice", [1, 2])
def test_every_tile_that_tuning_tries_is_right(monkeypatch, choice):
    (run,) = make_runs(
        TWO_STAGES, "methods=[sgd]", "solver.batch_size=5", images=noise((3, 22, 18)), backend=fused("float16")
    )
    monkeypatch.setattr(tuning.Tuned, "__call__", lambda self, launch: launch(self._tiles[0]))
    expected = gradients(run)
    monkeypatch.setattr(tuning.Tuned, "__call__", lambda self, launch: launch(self._tiles[choice]))
    assert (gradients(run) - expected).norm() < 1e-3 * expected.norm()


def test_work_on_other_streams_may_be_as_late_as_the_join(monkeypatch):
    (run,) = make_runs(TWO_STAGES, "methods=[sgd]", "solver.batch_size=2", backend=fused("float16"))
    expected, late = gradients(run), []
    monkeypatch.setattr(Lanes, "aside", lambda self, work: late.append(work))
    monkeypatch.setattr(Lanes, "join", lambda self: [late.pop()() for _ in range(len(late))])
    assert torch.equal(gradients(run), expected)
    assert not late


@pytest.mark.parametrize("net", ["quick", "full"])
def test_float16_kernels_pass_the_start_up_check(net):
    digits = load(DataSource("Digits", "digits"), None, print)
    run = make_runs(f"net={net}", "solver.batch_size=8", images=digits, backend=fused("float16"))[0]
    assert disagreement(run.backend, run.workload) is None


@needs_gpu
@pytest.mark.parametrize("precision", ["float16", "bfloat16"])
@pytest.mark.parametrize("net", ["quick", "full"])
@pytest.mark.parametrize(("shape", "batch"), [((3, 32, 32), 100), ((1, 28, 28), 37), ((3, 32, 32), 512)])
def test_16_bit_kernels_at_real_sizes(precision, net, shape, batch):
    images = noise(shape, count=600)
    run = make_runs(f"net={net}", f"solver.batch_size={batch}", images=images, backend=fused(precision))[0]
    assert disagreement(run.backend, run.workload) is None


def test_a_run_in_a_group_equals_that_run_alone(monkeypatch):
    monkeypatch.setattr("pcgd.engines.fused.engine._TEST_PIXELS", 200 * 8 * 8)  # the group tests in two passes
    net, count = ("net=quick", 12) if ON_GPU else (SMALL_NET, 4)
    overrides = *TINY, net, "methods=[sgd,nag_pcgd]"
    runs = make_runs(*overrides, images=noise(count=140), backend=fused("float16"), seeds=[0, 1])[::3]
    together, alone = start(runs), start(runs[-1:])
    assert torch.equal(together.advance(count)[:, -1], alone.advance(count)[:, 0])
    assert torch.equal(together.state[:, -1], alone.state[:, 0])
    pixels = runs[0].workload.images.test.pixels
    assert torch.equal(together.engine.logits(pixels)[-1], alone.engine.logits(pixels)[0])


def test_training_follows_the_plain_engine_through_predictions_and_a_rate_drop():
    (run,) = make_runs(*TINY, SMALL_NET, "methods=[nag_pcgd]", "solver.lr=1e-5", backend=fused("float32"))
    found, expected = start([run]), start([run.in_float32()])
    torch.testing.assert_close(found.advance(12), expected.advance(12), rtol=1e-3, atol=0)
    torch.testing.assert_close(found.state, expected.state, rtol=1e-3, atol=1e-6)
    assert found.engine.scores() == expected.engine.scores()


def test_tiny_gradients_do_not_vanish_in_float16():
    images = noise(classes=2)
    images.train.labels.zero_()
    (run,) = make_runs(*TINY, SMALL_NET, "methods=[sgd]", images=images, backend=fused("float16"))
    groups = start([run]), start([run.in_float32()])
    for group in groups:
        run.workload.layout.views(group.state[0])["ip1.bias"][:, 0] = 12  # so sure that p - 1 is about 1e-5
        group.engine.backward(run.workload.images.train, torch.arange(10, device=FUSED_DEVICE)[None])
    found, expected = (run.workload.layout.views(group.engine.gradients)["conv1.weight"] for group in groups)
    assert (found - expected).norm() < 0.05 * expected.norm()


def test_an_overflow_is_redone_in_float32(tmp_path, console):
    (run,) = make_runs(*TINY, *LOUD_NET, "methods=[sgd]", "solver.max_iter=2", backend=fused("float16"), out=tmp_path)
    wide = run.in_float32()
    (found,), (expected,) = train([run], console), train([wide], console)
    assert (found.diverged_at, found.redone_in_float32) == (None, [[0, 0], [0, 2]])
    assert found.curve[-1]["train_loss"] == expected.curve[-1]["train_loss"]


def command(out, *overrides):
    pictures = {f"{split}/{i % 2}/{i}.png": PIXELS[i, :6, :6] for split in ("train", "test") for i in range(12)}
    data = f"dataset.path={write_folders(out / 'data', pictures)}"
    main([*TINY, SMALL_NET, data, f"device={FUSED_DEVICE}", "methods=[sgd]", f"out={out}", *overrides])
    return json.loads((out / "provenance.json").read_text())["backend"]


def test_the_command_trains_on_the_fused_engine(tmp_path):
    assert command(tmp_path, "engine=fused") == {"device": FUSED_DEVICE, "engine": "fused", "precision": "float16"}


@pytest.mark.parametrize(
    ("fault", "told"),
    [
        (lambda engine: engine.gradients[1].mul_(1.06), "disagrees with the plain one on the gradient of conv1.weight"),
        (lambda engine: engine.gradients.fill_(torch.nan), "disagrees with the plain one .* by nan"),
        (lambda engine: 1 / 0, "failed to start .ZeroDivisionError"),
    ],
)
def test_kernels_that_disagree_are_never_trained_on(tmp_path, monkeypatch, capsys, fault, told):
    backward = FusedEngine.backward
    monkeypatch.setattr(FusedEngine, "backward", lambda self, *batch: (backward(self, *batch), fault(self)))
    with pytest.raises(SystemExit, match=told):
        command(tmp_path, "engine=fused")
    assert not list(tmp_path.rglob("run.json"))

    monkeypatch.setattr("pcgd.launch.choose", lambda *_: (fused("float16"), "as on a GPU"))
    assert command(tmp_path, "engine=auto") == {"device": FUSED_DEVICE, "engine": "torch", "precision": "float32"}
    assert "(the fused engine " + told.split()[0] in capsys.readouterr().out


# The most shared memory that a block may use, from the CUDA programming guide's table of compute capabilities.
@pytest.mark.parametrize(
    ("capability", "kilobytes", "cases"),
    [
        (80, 163, "short:float16"),
        (86, 99, "short:float32"),
        (89, 99, "short:bfloat16"),
        (90, 227, "full:float16"),
    ],
)
def test_kernels_compile_within_each_cards_shared_memory(capability, kilobytes, cases):
    compiling = [sys.executable, "-m", "tests.compile_kernels", str(capability), *cases.split()]
    environment = os.environ | {"TRITON_INTERPRET": "0"}
    output = subprocess.run(compiling, cwd=ROOT, env=environment, stdout=subprocess.PIPE, check=True).stdout
    kernels = json.loads(output)
    assert len({kernel["name"] for kernel in kernels}) == 13
    for kernel in kernels:
        assert kernel["shared"] <= kilobytes * 1024, kernel
        if kernel["name"] in ("convolve_and_pool", "convolve", "correlate") and kernel["precision"] != "float32":
            assert (kernel["tensor_cores"], kernel["copy_bytes"]) == (True, [16]), kernel
