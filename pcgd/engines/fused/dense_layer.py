"""Launches the kernels of one inner product."""

from typing import NamedTuple

import torch
from torch import Tensor
from triton import cdiv

from pcgd.engines.fused.buffers import Batch
from pcgd.engines.fused.kernels import dense
from pcgd.engines.fused.stages import Dense

_PRODUCT_TILE = {"BM": 32, "BN": 32, "BK": 64, "num_warps": 2}
_SUM_TILE = {"BM": 256, "BN": 16}


class _Matrix(NamedTuple):
    data: Tensor  # (run, element)
    shape: tuple[int, int]
    strides: tuple[int, int]

    @classmethod
    def of(cls, data: Tensor, rows: int, columns: int) -> "_Matrix":
        return cls(data, (rows, columns), (columns, 1))

    def transposed(self) -> "_Matrix":
        return _Matrix(self.data, self.shape[::-1], self.strides[::-1])


def sum_into(result: Tensor, source: Tensor, rows: int, columns: int, scales: Tensor | None = None) -> None:
    """Add up each run's `rows` rows, keep the first `columns` sums, and undo the run's loss scale."""
    dense.sum_rows[cdiv(columns, _SUM_TILE["BN"]), len(source)](
        source, scales, result, result.stride(0), rows, source.shape[1] // rows, columns, **_SUM_TILE
    )


class DenseLayer:
    """`result` is its output. In training, `upstream` receives the gradient of that output before its ReLU."""

    def __init__(self, batch: Batch, layer: Dense, source: Tensor) -> None:
        self._batch, self._name, self.relu = batch, layer.layer.name, layer.relu
        self.outputs, inputs = batch.workload.layout.shapes[f"{self._name}.weight"]
        self._source = _Matrix.of(source, batch.images, inputs)
        self._weight = _Matrix.of(batch.weight(f"{self._name}.weight"), self.outputs, inputs)
        self.result = batch.zeros(batch.images * self.outputs)
        if batch.training:
            self.upstream = torch.zeros_like(self.result)

    def forward(self) -> None:
        bias = self._batch.weight(f"{self._name}.bias")
        self._multiply(self._source, self._weight.transposed(), self.result, bias=bias, relu=self.relu)

    def backward(self, downstream: Tensor, after_relu: bool, scales: Tensor | None = None) -> None:
        """Fill this layer's gradients, and `downstream` with the gradient of its input, times `scales`."""
        batch = self._batch
        upstream = _Matrix.of(self.upstream, batch.images, self.outputs)
        weight, bias = (batch.gradient(f"{self._name}.{kind}") for kind in ("weight", "bias"))
        batch.lanes.aside(lambda: self._multiply(upstream.transposed(), self._source, weight))
        batch.lanes.aside(lambda: sum_into(bias, self.upstream, batch.images, self.outputs))
        self._multiply(
            upstream, self._weight, downstream, gate=self._source.data if after_relu else None, scales=scales
        )

    def _multiply(
        self,
        a: _Matrix,
        b: _Matrix,
        result: Tensor,
        bias: Tensor | None = None,
        gate: Tensor | None = None,
        scales: Tensor | None = None,
        relu: bool = False,
    ) -> None:
        (rows, inner), (_, columns) = a.shape, b.shape
        precision = "ieee" if self._batch.workload.dtype == torch.float32 else "tf32"  # as many digits as float16
        dense.multiply[cdiv(rows, _PRODUCT_TILE["BM"]), cdiv(columns, _PRODUCT_TILE["BN"]), self._batch.runs](
            a.data, b.data, result, bias, gate, scales, rows, columns,
            a.data.stride(0), *a.strides, b.data.stride(0), *b.strides, result.stride(0),
            inner, relu, precision, **_PRODUCT_TILE,
        )  # fmt: skip
