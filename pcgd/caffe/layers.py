"""One Caffe layer becomes one entry of a net's list."""

from collections.abc import Callable
from typing import Any

from pcgd.caffe.fields import Fields

type Entry = dict[str, Any]

TRAINING_KEYS = ("std", "filler", "bias", "lr_mult", "decay_mult")
# The fields that each type of filler reads. Caffe ignores the others.
_READ_BY = {"constant": {"value"}, "gaussian": {"mean", "std"}, "xavier": {"variance_norm"}, "msra": {"variance_norm"}}
_FILLER_FIELDS = {"min", "max"}.union(*_READ_BY.values())


def _convolution(layer: Fields, training: bool) -> Entry:
    values = layer.part("convolution_param")
    values.skip("engine", "force_nd_im2col")
    if set(values["dilation"]) - {1}:
        values.refuse("dilation", "pcgd has no such setting")
    window = {
        "kernel": _side(values, "kernel", 0),
        "stride": _side(values, "stride", 1),
        "pad": _side(values, "pad", 0),
    } | ({} if values["group"] == 1 else {"groups": values["group"]})
    return {"type": "conv", "outputs": values["num_output"], **window, **_learning(layer, values, training)}


def _inner_product(layer: Fields, training: bool) -> Entry:
    values = layer.part("inner_product_param")
    return {"type": "inner_product", "outputs": values["num_output"], **_learning(layer, values, training)}


def _pooling(layer: Fields, training: bool) -> Entry:
    values = layer.part("pooling_param")
    values.skip("engine")
    if values["pool"] == "STOCHASTIC":
        values.refuse("pool", "pools take the maximum or the average")
    kind = "max_pool" if values["pool"] == "MAX" else "average_pool"
    return {"type": kind, "kernel": _side(values, "kernel", 0), "stride": _side(values, "stride", 1)}


def _relu(layer: Fields, training: bool) -> Entry:
    layer.part("relu_param").skip("engine")
    return {"type": "relu"}


def _lrn(layer: Fields, training: bool) -> Entry:
    values = layer.part("lrn_param")
    values.skip("engine", "k")
    entry = {"size": values["local_size"], "alpha": values["alpha"], "beta": values["beta"]}
    if values["norm_region"] == "WITHIN_CHANNEL":
        return {"type": "within_channel_lrn", **entry}  # here Caffe ignores k too
    return {"type": "across_channel_lrn", **entry, "k": values["k"]}


def _dropout(layer: Fields, training: bool) -> Entry:
    return {"type": "dropout", "ratio": layer.part("dropout_param")["dropout_ratio"]}


ENTRIES: dict[str, Callable[[Fields, bool], Entry]] = {
    "Convolution": _convolution,
    "InnerProduct": _inner_product,
    "Pooling": _pooling,
    "ReLU": _relu,
    "LRN": _lrn,
    "Dropout": _dropout,
}


def _side(values: Fields, name: str, default: int) -> int:
    """Caffe takes one number, a number per axis, or a height and a width."""
    field, pair = "kernel_size" if name == "kernel" else name, (f"{name}_h", f"{name}_w")
    if any(each in values for each in pair):
        field, sides = pair[0], [values[each] for each in pair]
    else:
        sides = values[field] if isinstance(values[field], list) else [values[field]]
    if len(set(sides)) > 1 or len(sides) > 2:
        values.refuse(field, "windows, strides and pads are square")
    return sides[0] if sides else default


def _learning(layer: Fields, values: Fields, training: bool) -> Entry:
    if not training:  # a test net borrows the weights
        layer.skip("param")
        values.skip("weight_filler", "bias_filler")
        return {}
    specs = layer["param"]
    if len(specs) > 2:
        layer.refuse("param", "a layer has one weight and one bias")
    multipliers = {key: [*(getattr(spec, key) for spec in specs), 1.0, 1.0][:2] for key in ("lr_mult", "decay_mult")}
    start = _weights(values.part("weight_filler")) | _biases(values.part("bias_filler"))
    return start | {key: pair for key, pair in multipliers.items() if pair != [1, 1]}


def _weights(filler: Fields) -> Entry:
    kind = filler["type"]
    filler.skip(*_FILLER_FIELDS - _READ_BY.get(kind, set()))
    if kind in ("xavier", "msra"):
        return {"filler": kind}
    if kind == "gaussian":
        return {"std": filler["std"]}
    if kind != "constant":
        filler.refuse("type", "must be gaussian, xavier, msra or constant")
    elif filler["value"]:
        filler.refuse("value", "constant weights must be 0")
    return {"std": 0.0}


def _biases(filler: Fields) -> Entry:
    filler.skip(*_FILLER_FIELDS - _READ_BY["constant"])
    if filler["type"] != "constant":
        filler.refuse("type", "biases start at a constant")
    return {"bias": filler["value"]} if filler["value"] else {}
