"""Compiles every kernel that a net launches, for a card that need not be here, and prints what each uses.

Usage: python -m tests.compile_kernels CAPABILITY NET:PRECISION.... It has a process of its own because
Triton's interpreter, once on, cannot be turned off.
"""

import json
import re
import sys

import torch
from triton.backends.compiler import GPUTarget
from triton.runtime import JITFunction, driver

from pcgd.engines.backend import Backend
from tests.support import make_runs, noise, start


class AbsentCard:
    def __init__(self, capability):
        self.get_current_target = lambda: GPUTarget("cuda", capability, 32)
        self.get_current_device = lambda: 0
        self.get_current_stream = lambda device: 0


def main(capability, *cases):
    driver.set_active(AbsentCard(int(capability)))
    launch, compiled = JITFunction.run, {}

    def compile_only(self, *args, grid, warmup, **kwargs):
        kernel = launch(self, *args, grid=grid, warmup=True, **kwargs)
        compiled[kernel.hash] = kernel, precision

    JITFunction.run = compile_only
    for case in cases:
        net, precision = case.split(":")
        images, backend, counts = noise((3, 32, 32), count=112), Backend("cpu", "fused", precision), []
        for seeds in (0,), (0, 1, 2):
            engine = start(make_runs(f"net={net}", "methods=[sgd]", images=images, backend=backend, seeds=seeds)).engine
            engine.backward(torch.zeros(len(seeds), 100, dtype=torch.int64))
            engine.logits(images.test.pixels)
            counts.append(len(compiled))
        assert counts[0] == counts[1], "a group of another size would run other kernels"
    facts = [
        {
            "name": kernel.name,
            "shared": kernel.metadata.shared,
            "precision": precision,
            "tensor_cores": bool(re.search(r"mma\.sync|wgmma\.mma_async", kernel.asm["ptx"])),
            "copy_bytes": sorted(
                {int(n, 0) for n in re.findall(r"cp\.async\.c[ag]\S* .*\], (\w+)", kernel.asm["ptx"])}
            ),
        }
        for kernel, precision in compiled.values()
    ]
    print(json.dumps(facts))


if __name__ == "__main__":
    main(*sys.argv[1:])
