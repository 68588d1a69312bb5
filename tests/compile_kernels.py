"""Compiles every kernel that a net launches, for a card that need not be here, and prints what each uses.

Usage: python -m tests.compile_kernels CAPABILITY NET:PRECISION[:all].... `all` adds the tiles that tuning would try.
NET may be `short`, which leaves out the test pass. It has a process of its own because
Triton's interpreter, once on, cannot be turned off.
"""

import json
import re
import subprocess
import sys
import tempfile
import time

import triton
from triton.backends.compiler import GPUTarget
from triton.runtime import JITFunction, driver

from pcgd.engines.backend import Backend
from pcgd.engines.fused.tuning import Tuned
from tests.support import make_runs, noise, start

# Every kind of kernel, with the quick net's largest tiles, in little more than half its time.
SHORT = (
    "net.layers=[{name:a,type:conv,outputs:32,kernel:5,pad:2,std:1},{name:b,type:max_pool,kernel:3,stride:2},"
    "{name:c,type:relu},{name:d,type:within_channel_lrn,size:3,alpha:1,beta:1},"
    "{name:e,type:conv,outputs:64,kernel:5,pad:2,std:1},{name:f,type:relu},"
    "{name:g,type:average_pool,kernel:3,stride:2},{name:h,type:inner_product,std:1}]"
)


class AbsentCard:
    def __init__(self, capability):
        self.get_current_target = lambda: GPUTarget("cuda", capability, 32)
        self.get_current_device = lambda: 0
        self.get_current_stream = lambda device: 0


def main(capability, *cases):
    driver.set_active(AbsentCard(int(capability)))
    run, compiled, usual = JITFunction.run, {}, set()

    def compile_only(self, *args, grid, warmup, **kwargs):
        began = time.perf_counter()
        kernel = run(self, *args, grid=grid, warmup=True, **kwargs)
        compiled.setdefault(kernel.hash, (kernel, precision, kwargs, time.perf_counter() - began))
        if not trying:
            usual.add(kernel.hash)

    def launch_each(self, launch):
        for index, tile in enumerate(self._tiles[: None if every_tile else 1]):
            trying[:] = [tile] * index
            launch(tile)
        trying.clear()

    JITFunction.run, Tuned.__call__, trying = compile_only, launch_each, []
    for case in cases:
        net, precision, *every_tile = case.split(":")
        images, backend, counts = noise((3, 32, 32), count=112), Backend("cpu", "fused", precision), []
        for seeds in (0,), (0, 1, 2):
            group = start(
                make_runs(
                    "experiment=caffe",
                    SHORT if net == "short" else f"net={net}",
                    images=images,
                    backend=backend,
                    seeds=seeds,
                )
            )
            group.advance(1)
            if net != "short":
                group.engine.logits(images.test.pixels)
            counts.append(len(compiled))
        assert counts[0] == counts[1], "a group of another size would run other kernels"
    print(json.dumps([facts(*entry) | {"usual": key in usual} for key, entry in compiled.items()]))


def facts(kernel, precision, tile, seconds):
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(kernel.asm["cubin"])
        file.flush()
        usage = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", file.name], text=True)
    return {
        "name": kernel.name,
        "precision": precision,
        "tile": list(tile.values()),
        "seconds": round(seconds, 1),
        "shared": kernel.metadata.shared,
        "registers": int(re.search(r"REG:(\d+)", usage)[1]),
        "spilled": int(re.search(r"STACK:(\d+)", usage)[1]),
        "tensor_cores": bool(re.search(r"mma\.sync|wgmma\.mma_async", kernel.asm["ptx"])),
        "copy_bytes": sorted({int(n, 0) for n in re.findall(r"cp\.async\.c[ag]\S* .*\], (\w+)", kernel.asm["ptx"])}),
    }


if __name__ == "__main__":
    main(*sys.argv[1:])
