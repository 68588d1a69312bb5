"""The weights that `save_weights=true` keeps."""

from os import PathLike

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from pcgd.errors import UserError, require, require_choice
from pcgd.store.files import typed_path
from pcgd.store.runs import weights_file
from pcgd.store.views import read_provenance


def serialised(tensors: dict[str, Tensor]) -> bytes:
    """Copied, since safetensors refuses tensors that share memory."""
    return save({name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()})


def saved_weights(folder: str | PathLike[str], method: str, seed: int = 0, which: str = "final") -> dict[str, Tensor]:
    """The state dict of a run of the latest command that wrote to `folder`, or to that point of a sweep."""
    require_choice("which", which, ("final", "best"))
    place = typed_path(str(folder))
    methods = read_provenance(place).methods
    require(bool(methods), "folder", str(folder), "it holds no provenance.json")
    require_choice("method", method, methods)
    hashes = {run["seed"]: run["hash"] for run in methods[method]["runs"]}
    require(seed in hashes, "seed", seed, f"must be 0 to {max(hashes)}")
    for out in place, place.resolve().parent:
        if (file := weights_file(out / "runs" / hashes[seed], which)).exists():
            try:
                return load(file.read_bytes())
            except SafetensorError as error:
                raise UserError(f"{file} is damaged: {error}") from None
    raise UserError(f"{method}, seed {seed} has no {which} weights: it diverged, or lacked save_weights=true")
