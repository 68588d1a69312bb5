"""Reads Caffe's text files with the protobuf library."""

from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf import descriptor_pool, message_factory, text_format  # type: ignore[import-untyped]
from google.protobuf.descriptor_pb2 import (  # type: ignore[import-untyped]
    DescriptorProto,
    FieldDescriptorProto,
    FileDescriptorProto,
)

from pcgd.errors import UserError, first_line

# The fields of Caffe 1.0 that a classifier's files use, each with Caffe's default, which also gives its type.
# A list is a repeated field, a dict a message and a tuple an enum. The text format has no use for field numbers.
type Schema = dict[str, Any]

_PHASE = ("TRAIN", "TEST")
_ENGINE = {"engine": ("DEFAULT", "CAFFE", "CUDNN")}
_STATE = {"phase": _PHASE, "level": 0, "stage": [""]}
_RULE = {"phase": _PHASE, "min_level": 0, "max_level": 0, "stage": [""], "not_stage": [""]}
_FILLER = {"type": "constant", "value": 0.0, "min": 0.0, "max": 1.0, "mean": 0.0, "std": 1.0, "sparse": -1}
_FILLER |= {"variance_norm": ("FAN_IN", "FAN_OUT", "AVERAGE")}
_LEARNED = {"num_output": 0, "bias_term": True, "weight_filler": _FILLER, "bias_filler": _FILLER, "axis": 1}
_SIDES = {f"{name}_{side}": 0 for name in ("kernel", "stride", "pad") for side in "hw"}
_TRANSFORM = {"scale": 1.0, "mirror": False, "crop_size": 0, "mean_file": ""}
_DATA = _TRANSFORM | {"source": "", "rand_skip": 0}
_LAYER = {
    "name": "",
    "type": "",
    "bottom": [""],
    "top": [""],
    "phase": _PHASE,
    "include": [_RULE],
    "exclude": [_RULE],
    "loss_weight": [0.0],
    "propagate_down": [True],
    "param": [{"name": "", "share_mode": ("STRICT", "PERMISSIVE"), "lr_mult": 1.0, "decay_mult": 1.0}],
    "transform_param": _TRANSFORM | {"mean_value": [0.0], "force_color": False, "force_gray": False},
    "data_param": _DATA
    | {"batch_size": 0, "backend": ("LEVELDB", "LMDB"), "force_encoded_color": False, "prefetch": 4},
    "image_data_param": _DATA
    | {"batch_size": 1, "shuffle": False, "new_height": 0, "new_width": 0, "is_color": True, "root_folder": ""},
    "input_param": {"shape": [{"dim": [0]}]},
    "convolution_param": _LEARNED
    | _SIDES
    | _ENGINE
    | {"kernel_size": [0], "stride": [0], "pad": [0], "dilation": [0], "group": 1, "force_nd_im2col": False},
    "inner_product_param": _LEARNED | {"transpose": False},
    "pooling_param": _SIDES
    | _ENGINE
    | {"pool": ("MAX", "AVE", "STOCHASTIC"), "round_mode": ("CEIL", "FLOOR"), "global_pooling": False}
    | {"kernel_size": 0, "stride": 1, "pad": 0},
    "relu_param": _ENGINE | {"negative_slope": 0.0},
    "lrn_param": _ENGINE
    | {"local_size": 5, "alpha": 1.0, "beta": 0.75, "k": 1.0, "norm_region": ("ACROSS_CHANNELS", "WITHIN_CHANNEL")},
    "dropout_param": {"dropout_ratio": 0.5},
    "flatten_param": {"axis": 1, "end_axis": -1},
    "softmax_param": _ENGINE | {"axis": 1},
    "loss_param": {"ignore_label": -1, "normalization": ("FULL", "VALID", "BATCH_SIZE", "NONE"), "normalize": True},
    "accuracy_param": {"top_k": 1, "axis": 1, "ignore_label": -1},
}
_NET: Schema = {
    "name": "",
    "input": [""],
    "input_shape": [{"dim": [0]}],
    "input_dim": [0],
    "force_backward": False,
    "debug_info": False,
    "state": _STATE,
    "layer": [_LAYER],
    "layers": [{}],  # the format before 2015, which is only told apart
}
_SOLVER: Schema = {
    **{"net": "", "train_net": "", "test_net": [""]},
    **{"net_param": _NET, "train_net_param": _NET, "test_net_param": [_NET]},
    **{"train_state": _STATE, "test_state": [_STATE]},
    **{"test_iter": [0], "test_interval": 0, "test_compute_loss": False, "test_initialization": True},
    **{"type": "SGD", "solver_type": ("SGD", "NESTEROV", "ADAGRAD", "RMSPROP", "ADADELTA", "ADAM")},
    **{"base_lr": 0.0, "momentum": 0.0, "weight_decay": 0.0, "max_iter": 0, "iter_size": 1},
    **{"lr_policy": "", "gamma": 0.0, "power": 0.0, "stepsize": 0, "stepvalue": [0]},
    **{"regularization_type": "L2", "clip_gradients": -1.0, "weights": [""], "random_seed": -1},
    **{"delta": 1e-8, "momentum2": 0.999, "rms_decay": 0.99},
    **{"snapshot": 0, "snapshot_prefix": "", "snapshot_diff": False, "snapshot_after_train": True},
    **{"snapshot_format": ("HDF5", "BINARYPROTO"), "solver_mode": ("CPU", "GPU"), "device_id": 0},
    **{"display": 0, "average_loss": 1, "debug_info": False, "layer_wise_reduce": True},
}
# Caffe's floats are read as doubles, so that 0.001 stays 0.001.
_SCALARS = {bool: "TYPE_BOOL", int: "TYPE_INT64", float: "TYPE_DOUBLE", str: "TYPE_STRING"}


class Prototxt(NamedTuple):
    file: Path
    message: Any
    unknown: str | None  # the first field that was skipped, with its line


def read_solver(file: Path) -> Prototxt:
    return _read(file, "Solver")


def read_net(file: Path) -> Prototxt:
    return _read(file, "Net")


def _read(file: Path, kind: str) -> Prototxt:
    cls = message_factory.GetMessageClass(_POOL.FindMessageTypeByName(kind))
    try:
        text = file.read_text("utf-8-sig")
        # Past the settings of layers that pcgd lacks, so that all of those can be named at once.
        message = text_format.Parse(text, cls(), allow_unknown_field=True)
    except UnicodeDecodeError:
        raise UserError(f"{file} is not UTF-8 text: save it as UTF-8") from None
    except text_format.ParseError as error:
        raise UserError(f"{file}:{first_line(error)}") from None
    try:
        text_format.Parse(text, cls())
    except text_format.ParseError as error:
        return Prototxt(file, message, f"{file}:{first_line(error)}")
    return Prototxt(file, message, None)


def _describe(name: str, schema: Schema) -> DescriptorProto:
    message = DescriptorProto(name=name)
    for number, (key, value) in enumerate(schema.items(), 1):
        repeated = isinstance(value, list)
        kind, type_name = value[0] if repeated else value, key.title().replace("_", "")
        field = FieldDescriptorProto(name=key, number=number, label="LABEL_REPEATED" if repeated else "LABEL_OPTIONAL")
        if isinstance(kind, dict):
            message.nested_type.append(_describe(type_name, kind))
            field.MergeFrom(FieldDescriptorProto(type="TYPE_MESSAGE", type_name=type_name))
        elif isinstance(kind, tuple):
            message.enum_type.add(name=type_name, value=[{"name": each, "number": i} for i, each in enumerate(kind)])
            field.MergeFrom(FieldDescriptorProto(type="TYPE_ENUM", type_name=type_name))
        else:
            default = None if repeated else str(kind).lower() if isinstance(kind, bool) else str(kind)
            field.MergeFrom(FieldDescriptorProto(type=_SCALARS[type(kind)], default_value=default))
        message.field.append(field)
    return message


_POOL = descriptor_pool.DescriptorPool()
_POOL.Add(FileDescriptorProto(name="caffe", message_type=[_describe("Solver", _SOLVER), _describe("Net", _NET)]))
