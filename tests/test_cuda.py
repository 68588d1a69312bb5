"""Graphs, streams and a card's memory, which no CPU can stand in for."""

import pytest
import torch

from pcgd.training.memory import train_within_memory
from pcgd.training.progress import Progress
from tests.support import ROOT, TINY, numbers, plan_runs, start, stop_and_resume, train
from tests.test_own_nets import AWKWARD, NORMED, REGRESSION

pytestmark = [pytest.mark.usefixtures("exact"), pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]
ON_CUDA = "device=cuda", "engine=auto", "seeds=2"
SAM = "methods=[sgd]", "method.sgd._target_=tests.own_code.Sam"
CASES = {
    "fused": (*TINY, "methods=[nag_pcgd]", "dataset.flip=true", "dataset.crop=1"),
    "fused, closure": (*TINY, *SAM),
    "fused, family": (*TINY, "methods=[pcgd_guarded,pcgd_per_weight,pcgd_exponential,rna,lookahead,averaged]"),
    "fused, Newton-Schulz": (*TINY, "methods=[rmsspectral]", "method.rmsspectral.sharp=newton_schulz"),
    "fused, exact and randomized": (*TINY, "methods=[adaspectral,ssd]", "method.ssd.sharp=randomized"),
    "one graph, Newton-Schulz": (*NORMED, "net.dropout=0", "methods=[ssd]", "method.ssd.sharp=newton_schulz"),
    "fused, Muon": (*TINY, "methods=[muon]"),
    "a graph each, guard": (*NORMED, "methods=[adamw_pcgd]", "pcgd.guard=2"),
    "one graph": (*NORMED, "net.dropout=0", "methods=[pcgd]"),
    "a graph each": (*NORMED, "methods=[adamw_pcgd]", "dataset.validation=30"),
    "a graph each, closure": (*NORMED, *SAM),
    "no graph": (*AWKWARD, "methods=[nag]"),
    "dataset": (*REGRESSION, "dataset.reshuffle=true"),
    "bfloat16": (*NORMED, "methods=[sgd]", "precision=bfloat16"),
    "transformer": ("experiment=text", *TINY, "methods=[adamw]", f"dataset.path='{ROOT / 'README.md'}'"),
}


@pytest.mark.filterwarnings("ignore:.*weight_norm")
@pytest.mark.parametrize("case", CASES)
def test_a_run_is_the_same_alone_in_a_group_and_resumed(tmp_path, console, case):
    (alone,) = train(plan_runs(*CASES[case], *ON_CUDA, f"out={tmp_path / 'alone'}")[1:2], console)
    _, resumed, *_ = stop_and_resume(plan_runs(*CASES[case], *ON_CUDA, f"out={tmp_path}"), console, 8)
    assert numbers(resumed) == numbers(alone)
    assert alone.diverged_at is None


@pytest.mark.parametrize("case", [case for case in CASES if case.startswith(("one graph", "a graph each"))])
def test_graphs_change_no_number(monkeypatch, case):
    runs = plan_runs(*CASES[case], *ON_CUDA)
    replayed = start(runs).advance(12)
    monkeypatch.setattr("pcgd.engines.graphs._Replayed", lambda work, pool=None: work)
    assert torch.equal(start(runs).advance(12), replayed)


def test_a_group_that_does_not_fit_is_halved(tmp_path, console):
    def runs(out):
        return plan_runs(*TINY, *ON_CUDA, "methods=[sgd]", "seeds=32", "solver.batch_size=512", f"out={out}")

    expected, crowded = train(runs(tmp_path / "roomy"), console), runs(tmp_path)
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 2**28) / torch.cuda.mem_get_info()[1])
    try:
        train_within_memory(crowded, Progress(console, crowded), 60)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert "do not fit" in console.file.getvalue()
    assert [numbers(run.folder.finished()) for run in crowded] == [numbers(record) for record in expected]
