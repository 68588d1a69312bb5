"""The Triton kernels.

A grid's last axis is the run. No kernel uses atomics, and no order of summation depends on the
number of runs, so a run's numbers are the same in any group. Maxima pass NaN on, so an overflow anywhere
reaches the gradients or the logits. A pointer that a kernel compares with None is optional.
"""

import os

# Triton's default changes between releases, and it warns until this is set.
os.environ.setdefault("TRITON_DEFAULT_FP_FUSION", "1")
