"""Products of CSR matrices with dense tables."""

import warnings

import torch
from torch import Tensor
from torch.nn import functional


def csr_tensor(row_starts: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, int]) -> Tensor:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        return torch.sparse_csr_tensor(row_starts.int(), columns.int(), values, shape, check_invariants=False)


def gathered_product(matrix: Tensor, table: Tensor) -> Tensor:
    """`matrix @ table`, without a gradient. On a processor it is five times as quick as `torch.sparse.mm`."""
    columns, starts, weights = matrix.col_indices(), matrix.crow_indices()[:-1], matrix.values()
    return functional.embedding_bag(columns, table.detach(), starts, mode="sum", per_sample_weights=weights)
