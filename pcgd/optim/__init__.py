"""Update rules, as `torch.optim` optimizers."""

# Settings are checked against the rules before torch is loaded.
__lazy_modules__ = [
    f"pcgd.optim.{name}" for name in ("adagrad", "caffe", "delayed_nag", "judge", "muon", "spectral", "wrapper")
]

from pcgd.optim.adagrad import FullAdaGrad
from pcgd.optim.caffe import CaffeSGD
from pcgd.optim.delayed_nag import DelayedNAG
from pcgd.optim.judge import Judge
from pcgd.optim.muon import Muon
from pcgd.optim.spectral import SSD, AdaSpectral, RMSspectral
from pcgd.optim.wrapper import PCGD, RNA, Averaged, Lookahead

__all__ = [
    "PCGD",
    "RNA",
    "SSD",
    "AdaSpectral",
    "Averaged",
    "CaffeSGD",
    "DelayedNAG",
    "FullAdaGrad",
    "Judge",
    "Lookahead",
    "Muon",
    "RMSspectral",
]
