"""A text file as a Dataset of characters."""

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from pcgd.errors import UserError, require, require_choice
from pcgd.store.files import typed_path

_TEST_SHARE = 0.1


class Characters(Dataset[tuple[Tensor, Tensor]]):
    """Pieces of `context` characters, each with the characters that follow them. The test split is the text's end."""

    def __init__(self, path: str, split: str, context: int = 64) -> None:
        require_choice("split", split, ("train", "test"))
        require(context > 0, "context", context, "must be positive")
        try:
            text = typed_path(path).read_text("utf-8-sig")
        except UnicodeDecodeError as error:
            raise UserError(f"{path} is not UTF-8 text: {error}") from None
        alphabet, tokens = np.unique(np.frombuffer(text.encode("utf-32-le"), np.uint32), return_inverse=True)
        self.classes = [chr(code) for code in alphabet]
        border = len(text) - int(_TEST_SHARE * len(text))
        if len(text) - border <= context:
            raise UserError(f"{path} has {len(text):,} characters, too few to test on pieces of {context}")
        own = tokens[:border] if split == "train" else tokens[border:]
        self._pieces = torch.from_numpy(own).unfold(0, context + 1, context)

    def __len__(self) -> int:
        return len(self._pieces)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        piece = self._pieces[index]
        return piece[:-1], piece[1:]
