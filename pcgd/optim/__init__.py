"""Update rules, as `torch.optim` optimizers."""

# Settings are checked against the rules before torch is loaded.
__lazy_modules__ = ["pcgd.optim.caffe", "pcgd.optim.delayed_nag", "pcgd.optim.judge", "pcgd.optim.wrapper"]

from pcgd.optim.caffe import CaffeSGD
from pcgd.optim.delayed_nag import DelayedNAG
from pcgd.optim.judge import Judge
from pcgd.optim.wrapper import PCGD, RNA, Averaged, Lookahead

__all__ = ["PCGD", "RNA", "Averaged", "CaffeSGD", "DelayedNAG", "Judge", "Lookahead"]
