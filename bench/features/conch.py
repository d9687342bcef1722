"""CONCH's embedding before projection (Lu et al., Nature Medicine, 2024).

One learned query attends to all of the trunk's tokens, the class token included:
`[crops, tokens, token_width]` to `[crops, width]`. Attributes are named as in the checkpoint.
"""

import torch
from torch import nn

HEADS = 8


class ConchPooler(nn.Module):
    def __init__(self, token_width: int, width: int = 512) -> None:
        super().__init__()
        self.query = nn.Parameter(torch.empty(1, width))
        self.ln_q = nn.LayerNorm(width, eps=1e-5)
        self.ln_k = nn.LayerNorm(token_width, eps=1e-5)
        self.attn = nn.MultiheadAttention(
            width, HEADS, kdim=token_width, vdim=token_width, batch_first=True
        )
        self.ln_contrast = nn.LayerNorm(width, eps=1e-5)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        tokens = self.ln_k(tokens)
        query = self.ln_q(self.query).expand(len(tokens), 1, -1)
        pooled, _ = self.attn(query, tokens, tokens, need_weights=False)
        return self.ln_contrast(pooled[:, 0])
