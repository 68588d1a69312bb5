"""A net: a list of Caffe's layers, or the user's module."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any, NamedTuple, Self

from pcgd.errors import UserError, require, require_choice
from pcgd.settings.targets import TARGET, Target
from pcgd.settings.typed import require_known, section, tagged

_LATER_KEYS = ("groups", "filler", "bias")


class Shape(NamedTuple):
    channels: int
    height: int
    width: int


@dataclass(frozen=True, kw_only=True)
class Layer:
    name: str
    type: str

    def __post_init__(self) -> None:
        require(self.name.isidentifier(), "name", self.name, "must be letters, digits and underscores")
        for key in ("outputs", "kernel", "stride", "size", "groups", "k"):
            value = getattr(self, key, None)
            require(value is None or value > 0, key, value, "must be positive")
        for key in ("pad", "std", "alpha", "beta"):
            value = getattr(self, key, None)
            require(value is None or value >= 0, key, value, "must not be negative")

    @property
    def identity(self) -> dict[str, Any]:
        """A later key is left out at its default, so that adding one changes no stored run's hash."""
        unused = [
            own.name for own in fields(self) if own.name in _LATER_KEYS and getattr(self, own.name) == own.default
        ]
        return {key: value for key, value in asdict(self).items() if key not in unused}

    def output(self, shape: Shape, classes: int) -> Shape:
        return shape


@dataclass(frozen=True, kw_only=True)
class Learned(Layer):
    """Weights start as Gaussians of deviation `std`, or as Caffe's `filler` of that name has them; biases at `bias`."""

    std: float | None = None
    filler: str = "gaussian"
    bias: float = 0.0
    lr_mult: list[float] = field(default_factory=lambda: [1.0, 1.0])
    decay_mult: list[float] = field(default_factory=lambda: [1.0, 1.0])

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("filler", self.filler, ("gaussian", "xavier", "msra"))
        given = (self.std is not None) == (self.filler == "gaussian")
        require(given, "std", self.std, "a gaussian filler needs one, and the others take none")
        for key, pair in (("lr_mult", self.lr_mult), ("decay_mult", self.decay_mult)):
            require(len(pair) == 2 and min(pair) >= 0, key, pair, "must be [weight, bias], neither negative")


@dataclass(frozen=True, kw_only=True)
class Conv(Learned):
    outputs: int
    kernel: int
    stride: int = 1
    pad: int = 0
    groups: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.outputs % self.groups == 0, "groups", self.groups, f"must divide the {self.outputs} outputs")

    def output(self, shape: Shape, classes: int) -> Shape:
        return Shape(self.outputs, *((side + 2 * self.pad - self.kernel) // self.stride + 1 for side in shape[1:]))


@dataclass(frozen=True, kw_only=True)
class InnerProduct(Learned):
    outputs: int | None = None  # one per class

    def output(self, shape: Shape, classes: int) -> Shape:
        return Shape(self.outputs or classes, 1, 1)


@dataclass(frozen=True, kw_only=True)
class Pool(Layer):
    kernel: int
    stride: int

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.stride <= self.kernel, "stride", self.stride, f"must not exceed the kernel, {self.kernel}")

    @property
    def is_max(self) -> bool:
        return self.type == "max_pool"

    def output(self, shape: Shape, classes: int) -> Shape:
        """Caffe rounds up, so the last window may hang over the edge."""
        return Shape(shape.channels, *(-((self.kernel - side) // self.stride) + 1 for side in shape[1:]))


@dataclass(frozen=True, kw_only=True)
class ReLU(Layer):
    pass


@dataclass(frozen=True, kw_only=True)
class Dropout(Layer):
    ratio: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 <= self.ratio < 1, "ratio", self.ratio, "must be at least 0 and below 1")


@dataclass(frozen=True, kw_only=True)
class LRN(Layer):
    size: int
    alpha: float
    beta: float

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.size % 2 == 1, "size", self.size, "must be odd")


@dataclass(frozen=True, kw_only=True)
class WithinChannelLRN(LRN):
    pass


@dataclass(frozen=True, kw_only=True)
class AcrossChannelLRN(LRN):
    k: float = 1.0


LAYERS: dict[str, type[Layer]] = {
    "conv": Conv,
    "inner_product": InnerProduct,
    "max_pool": Pool,
    "average_pool": Pool,
    "relu": ReLU,
    "within_channel_lrn": WithinChannelLRN,
    "across_channel_lrn": AcrossChannelLRN,
    "dropout": Dropout,
}


@dataclass(frozen=True)
class Net:
    name: str
    layers: list[Layer]

    @classmethod
    def parse(cls, values: Any) -> Self:
        values = section("net", values)
        require_known(values, ("name", "layers"), "net.")
        name, items = values.get("name", "custom"), values.get("layers", [])
        require(isinstance(items, list) and bool(items), "net.layers", items, "must be a list of layers")
        layers: list[Layer] = []
        for index, item in enumerate(items):
            key = f"net.layers.{index}"
            layer = tagged(LAYERS, "type", item, key)
            require(all(layer.name != other.name for other in layers), f"{key}.name", layer.name, "is used twice")
            flattened = any(isinstance(other, InnerProduct) for other in layers)
            fits = not flattened or isinstance(layer, InnerProduct | ReLU | Dropout)
            require(fits, f"{key}.type", layer.type, "only relu, dropout and inner_product can follow an inner product")
            layers.append(layer)
        require(isinstance(layers[-1], InnerProduct), f"{key}.type", layer.type, "a net ends in an inner_product")
        return cls(str(name), layers)

    @property
    def has_dropout(self) -> bool:
        return any(isinstance(layer, Dropout) for layer in self.layers)

    def shapes(self, image: Shape, classes: int) -> list[Shape]:
        """The input of each layer, then the net's output."""
        shapes = [image]
        for index, layer in enumerate(self.layers):
            if isinstance(layer, Conv):
                rule = f"must divide the {shapes[-1].channels} input channels"
                require(shapes[-1].channels % layer.groups == 0, f"net.layers.{index}.groups", layer.groups, rule)
            shapes.append(layer.output(shapes[-1], classes))
            if min(shapes[-1]) < 1:
                raise UserError(
                    f"net.layers.{index} ({layer.name}) does not fit {image.width}x{image.height} images: "
                    f"its input is only {shapes[-2].width}x{shapes[-2].height}"
                )
        outputs = shapes[-1].channels
        require(outputs >= classes, f"net.layers.{index}.outputs", outputs, f"the data has {classes} classes")
        return shapes


@dataclass(frozen=True)
class OwnNet:
    """Any module. Where its `num_classes`, `in_channels` or `in_features` is null, the data fills it in."""

    name: str
    target: Target


def parse_net(values: Any) -> Net | OwnNet:
    values = section("net", values)
    if TARGET not in values:
        return Net.parse(values)
    require("layers" not in values, "net._target_", values[TARGET], "a net is a list of layers or a _target_, not both")
    return OwnNet(str(values.pop("name", values[TARGET])), Target.parse(values, "net"))
