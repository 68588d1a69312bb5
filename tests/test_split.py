"""Two processes train as one does."""

import shutil

import pytest
import torch

from pcgd.errors import UserError
from pcgd.split.group import SplitGroup
from pcgd.split.partner import partner
from pcgd.training.group import initial_state
from tests.support import interrupt, numbers, plan_runs, start, train
from tests.test_alexnet import narrow_alexnet

pytestmark = pytest.mark.usefixtures("exact")
DEVICE = "cuda" if torch.cuda.device_count() > 1 else "cpu"


@pytest.fixture
def plan(tmp_path):
    overrides = *narrow_alexnet(tmp_path), f"device={DEVICE}", "solver.batch_size=5", "dataset.ten_crop=false"
    return lambda *more: plan_runs(*overrides, "engine=split", *more)


@pytest.fixture(scope="module", autouse=True)
def _no_process_outlives_the_tests():
    yield
    if partner.cache_info().currsize:
        partner(DEVICE).close()


def split(runs):
    return SplitGroup(runs, [initial_state(run) for run in runs], 0)


def test_two_devices_match_one(plan):
    """The batch and the inner products are of odd sizes, so the halves differ."""
    methods = "methods=[nag_pcgd,pcgd_guarded,averaged]"
    one, two = start(plan(methods, "engine=torch")), split(plan(methods))
    first = one.state[0].clone()
    torch.testing.assert_close(two.advance(7), one.advance(7), rtol=1e-5, atol=0)
    layout = one.runs[0].workload.layout
    for row in range(len(one.runs)):
        found, expected = (own.state_of(row).rows for own in (two, one))
        torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-5)
        moves = (layout.views(own["weights"] - first[row]).values() for own in (found, expected))
        assert all((own - other).norm() < 1e-3 * other.norm() for own, other in zip(*moves, strict=True))
    with one.tested(), two.tested():
        assert two.engine.scores() == [pytest.approx(own, rel=1e-5) for own in one.engine.scores()]
    shapes = [own.shapes for own in (layout, *two._layouts)]
    assert [own["fc6.weight"][0] for own in shapes] == [9, 5, 4]
    assert len({own["conv2.weight"] for own in shapes}) == 1


def test_an_interrupted_run_carries_on_exactly(plan, tmp_path, console):
    (whole,) = train(plan("methods=[pcgd]", f"out={tmp_path}/a"), console)
    runs = plan("methods=[pcgd]", f"out={tmp_path}/b")
    interrupt(runs, console, 5)
    assert runs[0].folder.checkpoint().iteration == 5
    assert numbers(*train(runs, console)) == numbers(whole)


@pytest.mark.skipif(DEVICE == "cuda", reason="NCCL waits for its timeout")
def test_a_failure_of_the_second_process_is_named(plan, tmp_path):
    group = split(plan())
    shutil.move(tmp_path / "photographs", tmp_path / "elsewhere")
    with pytest.MonkeyPatch.context() as patch:  # so that this process reads on
        patch.setattr("pcgd.data.pictures.read", lambda file, size: torch.zeros(72, 72, 3).numpy())
        with pytest.raises(UserError, match=r"second device's process failed: .*JPEG cannot be read"):
            group.advance(2)
    assert not torch.distributed.is_initialized()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("methods=[adam]", "optimizer of its own"),
        ("methods=[rna]", "sums over all"),
        ("methods=[pcgd_adaptive]", "sums over all"),
        ("workers=2", "leave workers out"),
        ("solver.batch_size=1", "at least 2"),
    ],
)
def test_what_cannot_be_halved_is_refused(plan, override, message):
    with pytest.raises(UserError, match=f"engine.*{message}"):
        plan(override)
