"""Six steps recorded from Caffe 1.0. The recording holds CIFAR-10 images, so it is kept outside the project."""

import os

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from pcgd.data.images import Images, Split
from pcgd.data.order import BatchOrder
from pcgd.nets import build
from pcgd.optim import CaffeSGD
from pcgd.training.group import Group, initial_state
from tests.support import ROOT, make_runs

RECORDING = os.environ.get("PCGD_CAFFE_TRAJECTORY", ROOT.parent / "shared/caffe/trajectory.npz")
pytestmark = pytest.mark.skipif(not os.access(RECORDING, os.R_OK), reason="no recording of Caffe's steps")
CASES = [("sgd", False, 0.004), ("nesterov", True, 0.004), ("sgd_wd4", False, 4.0)]


@pytest.fixture(scope="module")
def caffe():
    with np.load(RECORDING) as file:
        return {key: torch.tensor(file[key]) for key in file.files}


def tensors(caffe, prefix):
    return {key.split("/")[1]: value for key, value in caffe.items() if key.startswith(f"{prefix}/")}


def assert_same_change(found, caffe, case):
    for name, initial in tensors(caffe, "init").items():
        expected = tensors(caffe, case)[name] - initial
        assert (found[name] - initial - expected).abs().max() <= 5e-3 * expected.abs().max(), name


@pytest.mark.usefixtures("exact")
@pytest.mark.parametrize(("case", "nesterov", "decay"), CASES)
def test_the_training_loop_follows_caffe(caffe, case, nesterov, decay, monkeypatch):
    monkeypatch.setattr(BatchOrder, "_shuffled", lambda self, epoch: np.arange(self.images))
    split = Split(caffe["images"].permute(0, 2, 3, 1).contiguous(), caffe["labels"].long())
    mean = caffe["mean"].reshape(3, 32, 32).permute(1, 2, 0).float().contiguous()
    overrides = f"methods=[{'nag' if nesterov else 'sgd'}]", f"solver.weight_decay={decay}", "solver.batch_size=10"
    (run,) = make_runs(*overrides, "drops=[3]", images=Images(split, split, mean, 10, "", ""))
    layout, state = run.workload.layout, initial_state(run)
    state.rows["weights"] = layout.row(tensors(caffe, "init"))
    group = Group([run], [state], 0)

    torch.testing.assert_close(group.engine.logits(split.pixels[:10])[0], caffe["logits"], rtol=1e-3, atol=1e-6)
    losses = group.advance(6)[:, 0]

    torch.testing.assert_close(losses, caffe[f"{case}_losses"].float(), rtol=1e-4, atol=0)
    assert_same_change(layout.views(group.state[0, 0]), caffe, case)


@pytest.mark.parametrize(("case", "nesterov", "decay"), CASES)
def test_the_library_follows_caffe(caffe, case, nesterov, decay):
    net = build("quick")
    net.load_state_dict(tensors(caffe, "init"))
    groups = [{"params": [p], "lr": 0.002 if "bias" in name else 0.001} for name, p in net.named_parameters()]
    optimizer = CaffeSGD(groups, 0.001, momentum=0.9, weight_decay=decay, nesterov=nesterov)
    schedule = torch.optim.lr_scheduler.MultiStepLR(optimizer, [3])
    centred = caffe["images"] - caffe["mean"].float()
    for images, labels in zip(centred.split(10), caffe["labels"].long().split(10), strict=True):
        optimizer.zero_grad()
        F.cross_entropy(net(images), labels).backward()
        optimizer.step()
        schedule.step()
    assert_same_change(net.state_dict(), caffe, case)
