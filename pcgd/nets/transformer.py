"""A small causal transformer."""

import torch
from torch import Tensor, nn


class Transformer(nn.Module):
    """Tokens (example, position) to the next token's scores (example, token, position)."""

    def __init__(
        self, num_classes: int, context: int = 64, width: int = 64, depth: int = 2, heads: int = 4, dropout: float = 0.1
    ) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(num_classes, width), nn.Embedding(context, width)
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(width, heads, 4 * width, dropout, "gelu", batch_first=True, norm_first=True)
            for _ in range(depth)
        )
        self.norm, self.scores = nn.LayerNorm(width), nn.Linear(width, num_classes)
        for embedding in self.tokens, self.positions:
            nn.init.normal_(embedding.weight, std=0.02)

    def forward(self, tokens: Tensor) -> Tensor:
        length = tokens.shape[1]
        future = torch.ones(length, length, dtype=torch.bool, device=tokens.device).triu(1)
        x = self.tokens(tokens) + self.positions.weight[:length]
        for block in self.blocks:
            x = block(x, future, is_causal=True)
        return self.scores(self.norm(x)).transpose(1, 2)
