"""One transformer layer over a library's own weights, with a shortcut for the layer whose output is pooled."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cirp.layered.readers import Padded


class Block(nn.Module):
    """Self-attention and an MLP. `pre_norm` is the order of CLIP and ViT; BERT normalises after each sum."""

    def __init__(
        self,
        qkv: tuple[nn.Linear, ...],
        out: nn.Module,
        mlp: nn.Module,
        norms: tuple[nn.LayerNorm, nn.LayerNorm],
        heads: int,
        *,
        pre_norm: bool = True,
        causal: bool = False,
    ) -> None:
        super().__init__()
        self.query, self.key, self.value = qkv
        self.out, self.mlp = out, mlp
        self.norm1, self.norm2 = norms
        self.heads, self.pre_norm, self.causal = heads, pre_norm, causal

    def forward(self, batch: Padded) -> Padded:
        inputs = self.norm1(batch.values) if self.pre_norm else batch.values
        query, key, value = (
            linear(inputs).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for linear in (self.query, self.key, self.value)
        )
        mask = None if self.causal else batch.mask[:, None, None]  # padding comes last, so causality hides it
        mixed = functional.scaled_dot_product_attention(query, key, value, mask, is_causal=self.causal)
        return Padded(self.feed(batch.values + self.out(mixed.transpose(1, 2).flatten(2))), batch.lengths)

    def attend_at(self, batch: Padded, positions: Tensor) -> Tensor:
        """The input of `feed` at one position of each sequence, which must see the whole sequence.

        With one query, the key and value matrices and the norm's gain can act on that query and on the attended
        mean. No token then needs a matrix product, or a gradient if the layers below are frozen.
        """
        tokens = batch.values
        chosen = tokens[torch.arange(len(tokens), device=tokens.device), positions].to(self.query.weight.dtype)
        query = self.query(self.norm1(chosen) if self.pre_norm else chosen).unflatten(-1, (self.heads, -1))
        by_head = (self.heads, query.shape[-1], -1)
        # The key's bias and the norm's shift add the same to every score, which the softmax ignores.
        probe = torch.einsum("bhd,hdw->bhw", query * query.shape[-1] ** -0.5, self.key.weight.view(by_head))
        if self.pre_norm:
            tokens = functional.layer_norm(tokens, tokens.shape[-1:], eps=self.norm1.eps)
            probe = probe * self.norm1.weight.to(probe.dtype)
        tokens = tokens.to(probe.dtype)
        scores = (probe @ tokens.transpose(1, 2)).masked_fill(~batch.mask[:, None], -torch.inf)
        attended = scores.softmax(-1) @ tokens
        if self.pre_norm:
            attended = torch.addcmul(self.norm1.bias.to(attended.dtype), attended, self.norm1.weight.to(attended.dtype))
        mixed = torch.einsum("bhw,hdw->bhd", attended, self.value.weight.view(by_head))
        return chosen + self.out(mixed.flatten(1) + self.value.bias)

    @property
    def feed_modules(self) -> list[nn.Module]:
        return [self.mlp, self.norm2] if self.pre_norm else [self.norm1, self.mlp, self.norm2]

    def feed(self, states: Tensor) -> Tensor:
        """The layer's second half, which treats each position alone."""
        if self.pre_norm:
            return states + self.mlp(self.norm2(states))
        states = self.norm1(states)
        return self.norm2(states + self.mlp(states))


def linear_of(weight: Tensor, bias: Tensor | None = None) -> nn.Linear:
    """A layer over existing weights."""
    layer = nn.Linear(weight.shape[1], weight.shape[0], bias=bias is not None, device="meta")
    layer.weight = nn.Parameter(weight.detach().contiguous())
    if bias is not None:
        layer.bias = nn.Parameter(bias.detach())
    return layer


def split_qkv(weight: Tensor, bias: Tensor) -> tuple[nn.Linear, ...]:
    return tuple(linear_of(*part) for part in zip(weight.chunk(3), bias.chunk(3), strict=True))
