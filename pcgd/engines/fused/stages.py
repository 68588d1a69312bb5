"""Reads a layer list as the stages that the kernels implement. It needs no Triton."""

from collections import deque
from dataclasses import dataclass

from pcgd.settings.layers import Conv, InnerProduct, Layer, Net, Pool, ReLU, WithinChannelLRN


class Unsupported(Exception):
    pass


@dataclass(frozen=True)
class Stage:
    """A convolution, an optional ReLU, a pool and an optional LRN."""

    conv: Conv
    relu: bool
    pool: Pool
    lrn: WithinChannelLRN | None


@dataclass(frozen=True)
class Dense:
    layer: InnerProduct
    relu: bool


def split_net(net: Net) -> tuple[list[Stage], list[Dense]]:
    pending = deque(net.layers)

    def take[T: Layer](kind: type[T]) -> T | None:
        layer = pending[0] if pending else None
        if not isinstance(layer, kind):
            return None
        pending.popleft()
        return layer

    stages, head = [], []
    while conv := take(Conv):
        if conv.stride != 1 or conv.kernel != 2 * conv.pad + 1:
            raise Unsupported(f"{conv.name} does not keep its input's size")
        relu, pool = take(ReLU), take(Pool)
        if pool is None or pool.stride != 2 or pool.kernel > 3:
            raise Unsupported(f"{conv.name} is not followed by a pool of stride 2 and kernel 2 or 3")
        if pool.is_max:  # a maximum and a ReLU commute
            relu = take(ReLU) or relu
        stages.append(Stage(conv, relu is not None, pool, take(WithinChannelLRN)))
    if not stages:
        raise Unsupported("it does not start with a convolution")
    while dense := take(InnerProduct):
        head.append(Dense(dense, take(ReLU) is not None))
    if pending:
        raise Unsupported(f"{pending[0].name} has no kernel in that place")
    return stages, head
