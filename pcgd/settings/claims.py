"""A file of claims becomes a `Paper`."""

from dataclasses import dataclass

from pcgd.errors import require, require_choice
from pcgd.settings import library
from pcgd.settings.typed import section, typed
from pcgd.store.paper import Claim, Paper


@dataclass(frozen=True)
class _Heading:
    source: str
    recipe: str
    dataset: str


def read_claims(name: str) -> tuple[str, Paper]:
    """The name of the dataset that they are about, and the claims."""
    values = section("claims", library.load_choice("claims", name, "claims"))
    listed = values.pop("list", None)
    require(isinstance(listed, list) and bool(listed), "claims.list", listed, "must list the claims")
    heading = typed(_Heading, values, "claims")
    require_choice("claims.recipe", heading.recipe, library.choices("experiment"))
    claims = [typed(Claim, own, f"claims.list.{index}") for index, own in enumerate(listed)]
    return heading.dataset, Paper(heading.source, heading.recipe, claims)
