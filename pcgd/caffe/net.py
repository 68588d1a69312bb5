"""A Caffe net, in one phase, becomes a layer list and the settings of its data."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from pcgd.caffe.fields import Fields, Findings
from pcgd.caffe.layers import ENTRIES, Entry

_DATA_LAYERS = {"Data": "data_param", "ImageData": "image_data_param"}
_CHAIN = "the net must be one chain from a data layer to a SoftmaxWithLoss"


@dataclass
class Chain:
    layers: list[Entry] = field(default_factory=list)
    source: str = ""
    batch_size: int = 0
    reshuffle: bool = False
    flip: bool = False
    window: int = 0
    mean_image: bool = False


def read_chain(net: Any, phase: str, state: Any, findings: Findings) -> Chain:
    """The layers that Caffe keeps in this phase, given the solver's `state` for it."""
    chain, training = Chain(), phase == "TRAIN"
    if net.layers:
        findings.refused["an old format: convert it with Caffe's upgrade_net_proto_text"].append("layers")
        return chain
    kept = [layer for layer in net.layer if _is_kept(layer, phase, net.state, state)]
    blob, label, scored = None, None, False
    for message in kept:
        layer = Fields(message, f"{message.name}.", findings)
        layer.skip("name", "phase", "include", "exclude")
        kind, bottoms, tops = layer["type"], layer["bottom"], layer["top"]
        if any(weight != (kind == "SoftmaxWithLoss") for weight in layer["loss_weight"]):
            layer.refuse("loss_weight", "the one loss has the weight 1")
        if kind in _DATA_LAYERS:
            if blob is not None or len(tops) != 2:
                layer.refuse("top", _CHAIN)
            blob, label = [*tops, None, None][:2]
            _read_data(layer, layer.part(_DATA_LAYERS[kind]), chain)
        elif kind == "SoftmaxWithLoss":
            if scored or bottoms != [blob, label]:
                layer.refuse("bottom", _CHAIN)
            scored = True
            _read_loss(layer)
        elif kind in ("Accuracy", "Softmax", "Silence") and not set(bottoms) & set(tops):
            layer.skip("softmax_param")
            layer.note("pcgd reports the top-1 accuracy on all labels", "accuracy_param")
        elif kind in ENTRIES or kind == "Flatten":
            if scored or bottoms != [blob] or len(tops) != 1:
                layer.refuse("bottom", _CHAIN)
            blob = next(iter(tops), blob)
            if kind == "Flatten":  # an inner product flattens its own input
                layer.part("flatten_param")
            else:
                chain.layers.append({"name": message.name} | ENTRIES[kind](layer, training))
        else:
            layer.refuse("type", "pcgd has no such layer")
            # The chain carries on past it, so that the layers after it are not blamed.
            blob, label = (next(iter(tops), blob), label) if bottoms else [*tops, None, None][:2]
            scored = scored or kind.endswith("Loss")
            continue
        layer.refuse_the_rest()
    if training:
        if not scored:
            findings.refused[_CHAIN].append("no loss in the TRAIN phase")
        shared = Counter(spec.name for layer in kept for spec in layer.param if spec.name)
        for name in [name for name, uses in shared.items() if uses > 1]:
            findings.refused["layers cannot share weights"].append(f"param {name}")
    _rename(chain.layers, findings)
    return chain


def _is_kept(layer: Any, phase: str, *states: Any) -> bool:
    stages = {stage for state in states for stage in state.stage}
    level = [0, *(state.level for state in states if state.HasField("level"))][-1]

    def holds(rule: Any) -> bool:
        return (
            (not rule.HasField("phase") or rule.Phase.Name(rule.phase) == phase)
            and (not rule.HasField("min_level") or level >= rule.min_level)
            and (not rule.HasField("max_level") or level <= rule.max_level)
            and stages.issuperset(rule.stage)
            and stages.isdisjoint(rule.not_stage)
        )

    return any(map(holds, layer.include)) if layer.include else not any(map(holds, layer.exclude))


def _read_data(layer: Fields, values: Fields, chain: Chain) -> None:
    transform = layer.part("transform_param")
    chain.flip, chain.window = transform["mirror"], transform["crop_size"]
    chain.mean_image = bool(transform["mean_file"])
    if chain.window and transform["mean_value"]:
        transform.note("pcgd computes the training set's mean colour", "mean_value")
    elif not chain.mean_image:
        transform.refuse("mean_file", "is needed, as pcgd always subtracts the mean")
    transform.note("pcgd computes the training set's mean image", "mean_file")
    values.note("the seed draws the order", "rand_skip")
    values.skip("backend", "prefetch", "root_folder")
    chain.source, chain.batch_size = values["source"], values["batch_size"]
    chain.reshuffle = "shuffle" in values and values["shuffle"]


def _read_loss(layer: Fields) -> None:
    layer.part("softmax_param").skip("engine")
    values = layer.part("loss_param")
    values.skip("normalize")  # with one label an image and none ignored, every divisor is the batch size
    if values["normalization"] == "NONE":
        values.refuse("normalization", "the loss is the batch's mean")


def _rename(layers: list[Entry], findings: Findings) -> None:
    """Caffe takes any name, even twice. torch needs distinct identifiers."""
    taken = set()
    for layer in layers:
        name = re.sub(r"\W|^(?=\d|$)", "_", layer["name"], flags=re.ASCII)
        while name in taken:
            name += "_"
        taken.add(name)
        if name != layer["name"]:
            findings.noted["renamed"].append(f"{layer['name']} to {name}")
        layer["name"] = name
