"""Update rules, as `torch.optim` optimizers."""

# Settings are checked against `Forecast` before torch is loaded.
__lazy_modules__ = ["pcgd.optim.caffe", "pcgd.optim.wrapper"]

from pcgd.optim.caffe import CaffeSGD
from pcgd.optim.wrapper import PCGD

__all__ = ["PCGD", "CaffeSGD"]
