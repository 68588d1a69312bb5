"""Two CPU processes under DDP and FSDP2 give one process's weights, across a distributed checkpoint."""

import os
import sys
from datetime import timedelta

import pytest
import torch
from torch import distributed, multiprocessing, nn

from tests.loop_support import (
    CLIP,
    HALVES,
    OPTIMIZERS,
    STEPS,
    STOP,
    assert_as_in_a_plain_loop,
    flat,
    loss_of,
    network,
    scheduled,
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the loopback interface has another name")
CASES = [("ddp", name) for name in ("line", "guarded")] + [
    ("fsdp2", name) for name in OPTIMIZERS if name != "unwrapped"
]


def parallel(kind):
    from torch.distributed.fsdp import fully_shard

    model = network()
    if kind == "ddp":
        return nn.parallel.DistributedDataParallel(model)
    mesh = distributed.init_device_mesh("cpu", (2,))
    fully_shard(model[0], mesh=mesh)
    return fully_shard(model, mesh=mesh)


def trained(kind, name, batches, folder):
    from torch.distributed import checkpoint
    from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict

    for start, stop in (0, STOP), (STOP, STEPS):
        model = parallel(kind)
        optimizer = OPTIMIZERS[name](model, batches)
        scheduler = scheduled(optimizer)
        if start:
            state = dict(zip(["model", "optim"], get_state_dict(model, optimizer), strict=True))
            checkpoint.load(state, checkpoint_id=folder)
            set_state_dict(model, optimizer, model_state_dict=state["model"], optim_state_dict=state["optim"])
        for batch in batches[start:stop]:
            optimizer.zero_grad()
            loss_of(model, batch).backward()
            nn.utils.clip_grad_norm_(model.parameters(), CLIP)
            optimizer.step()
            scheduler.step()
        if not start:
            state = dict(zip(["model", "optim"], get_state_dict(model, optimizer), strict=True))
            checkpoint.save(state, checkpoint_id=folder)
    optimizer.eval()
    return flat(own.full_tensor() if kind == "fsdp2" else own for own in model.parameters())


def work(rank, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    distributed.init_process_group("gloo", (folder / "store").as_uri(), timedelta(seconds=120), 2, rank)
    weights = {(kind, name): trained(kind, name, HALVES[rank::2], folder / kind / name) for kind, name in CASES}
    torch.save(weights, folder / f"{rank}.pt")
    distributed.destroy_process_group()


def test_two_processes_agree_with_one(tmp_path, subtests):
    multiprocessing.spawn(work, (tmp_path,), nprocs=2)
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in range(2))
    for kind, name in CASES:
        with subtests.test(kind=kind, name=name):
            assert torch.equal(first[kind, name], second[kind, name])
            assert_as_in_a_plain_loop(first[kind, name], name)
