"""pcgd-import, on prototxt files that are written here."""

import re
import shlex
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

pytest.importorskip("google.protobuf")

from pcgd.caffe.cli import main
from pcgd.caffe.fields import Findings
from pcgd.caffe.solver import read_recipe
from pcgd.cli import main as pcgd
from pcgd.errors import UserError
from pcgd.settings.experiments import read_experiments
from pcgd.settings.folders import using_config_dirs
from tests.support import ROOT, TINY

RATES = "param { lr_mult: 1 } param { lr_mult: 2 }"


def conv(name, outputs, std, rates=RATES):
    filler = f'weight_filler {{ type: "gaussian" std: {std} }} bias_filler {{ type: "constant" }}'
    return name, "Convolution", f"{rates} convolution_param {{ num_output: {outputs} kernel_size: 5 pad: 2 {filler} }}"


def inner(name, outputs, std, rates=RATES):
    filler = f'weight_filler {{ type: "gaussian" std: {std} }}'
    return name, "InnerProduct", f"{rates} inner_product_param {{ num_output: {outputs} {filler} }}"


def pool(name, kind=""):
    return name, "Pooling", f"pooling_param {{ {kind} kernel_size: 3 stride: 2 }}"


def relu(name):
    return name, "ReLU", ""


def lrn(name):
    return name, "LRN", "lrn_param { norm_region: WITHIN_CHANNEL local_size: 3 alpha: 5e-5 }"


def net_text(*layers):
    lines = [
        f'layer {{ name: "images" type: "Data" top: "x" top: "y" include {{ phase: {phase} }} '
        f'transform_param {{ mean_file: "m" }} data_param {{ source: "db/cifar10_{phase.lower()}_lmdb" '
        f"batch_size: {batch} backend: LMDB }} }}"
        for phase, batch in (("TEST", 250), ("TRAIN", 100))
    ]
    blob = "x"
    for name, kind, values in layers:
        bottom, blob = blob, blob if kind == "ReLU" else name
        lines.append(f'layer {{ name: "{name}" type: "{kind}" bottom: "{bottom}" top: "{blob}" {values} }}')
    scored = f'bottom: "{blob}" bottom: "y"'
    lines.append(f'layer {{ name: "hits" type: "Accuracy" {scored} top: "hits" exclude {{ phase: TRAIN }} }}')
    lines.append(f'layer {{ name: "loss" type: "SoftmaxWithLoss" {scored} top: "loss" }}')
    return "\n".join(lines)


FIRST = conv("conv1", 32, 1e-4), pool("pool1"), relu("relu1")
SECOND = conv("conv2", 32, 0.01), relu("relu2"), pool("pool2", "pool: AVE")
THIRD = relu("relu3"), pool("pool3", "pool: AVE")
DECAYED = "param { decay_mult: 250 } param { lr_mult: 2 decay_mult: 0 }"
QUICK = net_text(*FIRST, *SECOND, conv("conv3", 64, 0.01), *THIRD, inner("ip1", 64, 0.1), inner("ip2", 10, 0.1))
FULL = net_text(
    *FIRST, lrn("norm1"), *SECOND, lrn("norm2"), conv("conv3", 64, 0.01, ""), *THIRD, inner("ip1", 10, 0.01, DECAYED)
)
NET_FIELD = 'net: "examples/cifar10/net.prototxt"'
SOLVER = f"""\
{NET_FIELD}  # from Caffe's root
base_lr: 0.001 momentum: 0.9 weight_decay: 0.004 lr_policy: "fixed"
max_iter: 4000 test_iter: 40 test_interval: 500 snapshot: 1000 solver_mode: GPU
"""
LATER = SOLVER.replace("0.001", "0.0001").replace("4000", "5000")
FOLDER = Path("caffe/examples/cifar10")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FOLDER.mkdir(parents=True)


def save(net=QUICK, solver=SOLVER, name="mine_solver", encoding="utf-8"):
    (FOLDER / "net.prototxt").write_bytes(net.encode(encoding))
    (FOLDER / f"{name}.prototxt").write_bytes(solver.encode(encoding))
    return str(FOLDER / f"{name}.prototxt")


def read(*overrides):
    with using_config_dirs(["my_configs"]):
        return read_experiments(list(overrides))[0]


def imported(*arguments, **files):
    main([save(*arguments, **files)])
    return read("experiment=mine")


def edited(old, new):
    assert old in QUICK + SOLVER
    return QUICK.replace(old, new, 1), SOLVER.replace(old, new, 1)


@pytest.mark.parametrize(("text", "name"), [(QUICK, "quick"), (FULL, "full")], ids=["quick", "full"])
def test_caffes_two_nets_become_ours(text, name, capsys):
    mine, ours = imported(text), read("experiment=caffe", f"net={name}", "schedule=fixed", "solver.max_iter=4000")
    assert (mine.net.layers, mine.methods, mine.dataset) == (ours.net.layers, ours.methods, ours.dataset)
    assert re.search("mean_file.*test_iter.*snapshot.*solver_mode", capsys.readouterr().out, re.DOTALL)


def test_the_manuals_commands(capsys):
    save(name="cifar10_quick_solver")
    save(solver=LATER, name="cifar10_quick_solver_lr1")
    commands = re.findall(r"^\$ (.*)$", (ROOT / "docs/caffe.md").read_text("utf-8"), re.MULTILINE)
    for importing, training in zip(commands[::2], commands[1::2], strict=True):
        main(shlex.split(importing)[1:])
        assert training.startswith(capsys.readouterr().out.splitlines()[-1])
        pcgd([*shlex.split(training)[1:], *TINY, "dataset=digits"])
    assert len(list(Path("results").glob("*/curves.csv"))) == 2
    assert read("experiment=staged").methods == read("experiment=caffe").methods


@pytest.mark.parametrize(
    ("policy", "factors"),
    [
        ('"step" gamma: 0.5 stepsize: 100 power: 9', {99: 1, 100: 0.5, 200: 0.25}),
        ('"multistep" gamma: 0.5 stepvalue: 10 stepvalue: 30', {9: 1, 10: 0.5, 3999: 0.25}),
        ('"exp" gamma: 0.5', {3: 0.125}),
        ('"inv" gamma: 0.003 power: 0.5', {1000: 0.5}),
        ('"poly" power: 2', {2000: 0.25}),
        ('"poly"', {2000: 1}),  # Caffe's default, not that of our schedule
    ],
)
def test_policies(policy, factors):
    method = imported(*edited('"fixed"', policy)).methods["sgd"]
    assert {done: method.rate(done) / 0.001 for done in factors} == pytest.approx(factors)


def test_caffes_defaults_and_other_spellings(capsys):
    layers = (
        ("a/3x3", "Convolution", "convolution_param { num_output: 4 kernel_h: 3 kernel_w: 3 stride: [2, 2] group: 1 }"),
        ("2", "Pooling", "pooling_param { kernel_size: 2 engine: CAFFE }"),
        relu("2"),
        ("flat", "Flatten", ""),
        inner("out", 7, 1, "param { lr_mult: 0 }"),
    )
    net = net_text(*layers).replace("cifar10_train", "cifar10_whitened_train")
    net += 'layer { name: "in" type: "Input" top: "x" include { stage: "deploy" } input_param { shape { dim: 1 } } }'
    solver = f'net_param {{ {net} }} solver_type: NESTEROV base_lr: 1e-2 lr_policy: "fixed" max_iter: 9 iter_size: 3'
    main([save("", solver), "--config-dir=my_configs"])
    *_, command = shown = capsys.readouterr().out.splitlines()
    assert "  a/3x3 to a_3x3, 2 to _2, 2 to _2_ (renamed)" in shown
    experiment = read(*shlex.split(command)[2:])
    first, second, _, last = experiment.net.layers
    assert (first.kernel, first.stride, first.pad, first.std, second.type, second.stride) == (3, 2, 0, 0, "max_pool", 1)
    assert (last.outputs, last.lr_mult, experiment.dataset.source) == (7, [0, 1], "folders")
    values = experiment.methods["nag"].solver
    assert (values.momentum, values.weight_decay, values.batch_size, values.test_interval) == (0, 0, 300, 9)


def test_alexnets_layers_and_crops(capsys):
    rates = "param { lr_mult: 1 decay_mult: 1 } param { lr_mult: 2 decay_mult: 0 }"
    fillers = 'weight_filler { type: "gaussian" std: 0.01 } bias_filler { type: "constant" value: 0.1 }'
    layers = (
        (
            "conv2",
            "Convolution",
            f"{rates} convolution_param {{ num_output: 256 pad: 2 kernel_size: 5 group: 2 {fillers} }}",
        ),
        ("norm2", "LRN", "lrn_param { local_size: 5 alpha: 0.0001 beta: 0.75 }"),
        ("drop6", "Dropout", "dropout_param { dropout_ratio: 0.5 }"),
        ("out", "InnerProduct", 'inner_product_param { num_output: 10 weight_filler { type: "xavier" std: 9 } }'),
    )
    net = net_text(*layers).replace('"m"', '"m" crop_size: 28')
    experiment = imported(net.replace("TRAIN } transform_param {", "TRAIN } transform_param { mirror: true"), SOLVER)
    *same, last = experiment.net.layers
    assert same == [own for own in read("net=alexnet").net.layers if own.name in ("conv2", "norm2", "drop6")]
    assert (last.filler, last.std, experiment.dataset.window, experiment.dataset.flip) == ("xavier", None, 28, True)
    assert "Differs from Caffe" in capsys.readouterr().out


def test_files_from_windows_that_were_copied_out_of_caffe():
    solver = SOLVER.replace(NET_FIELD, r'train_net: "D:\\a\\net.prototxt" test_net: "D:\\a\\net.prototxt"')
    texts = (text.replace("\n", "\r\n") for text in (QUICK, solver))
    assert imported(*texts, encoding="utf-8-sig").net.layers == read("net=quick").net.layers


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("pad: 2", "pad: 2 bias_term: false", r"conv1\.\w+\.bias_term: False"),
        ("pad: 2", "pad: 2 group: 5", r"conv1\.groups: 5 .must divide"),
        ("pad: 2", "pad: 2 dilation: 2", "dilation"),
        ("pad: 2", "pad_h: 2", "pad_h: 2 .*square"),
        ("stride: 2", "stride: 2 pad: 1 round_mode: FLOOR", "pool1.*round_mode: FLOOR.*pad: 1"),
        ("stride: 2", "stride: 4", "pool1.stride: 4"),
        ("pool: AVE", "pool: STOCHASTIC", "STOCHASTIC"),
        ('"gaussian"', '"uniform"', "conv1.*uniform"),
        ('"gaussian"', '"xavier" variance_norm: AVERAGE', "conv1.*AVERAGE"),
        ('"gaussian"', '"constant" value: 0.1', "weight_filler.value: 0.1"),
        ('"gaussian"', '"gaussian" mean: 1', "weight_filler.mean: 1"),
        ('"constant"', '"gaussian"', "biases start at a constant"),
        ('"ReLU"', '"ReLU" relu_param { negative_slope: 0.1 }', "negative_slope"),
        ('"ReLU"', '"ReLU" propagate_down: false', "relu1.propagate_down"),
        ('"ReLU"', '"ReLU" loss_weight: 1', "relu1.loss_weight"),
        ('"ReLU"', '"ReLU" include { phase: TRAIN }', "relu1 .differs between TRAIN and TEST"),
        ('"ReLU"', '"ReLU" exclude { max_level: 0 phase: TEST }', "relu1 .differs"),
        (RATES, 'param { name: "w" } param { name: "w" }', "share weights"),
        ('"Pooling" bottom: "conv2"', '"Pooling" bottom: "x"', "pool2.bottom .*one chain"),
        ('top: "loss"', 'top: "loss" loss_param { ignore_label: 3 normalization: NONE }', "NONE.*ignore_label"),
        ('top: "loss"', 'top: "loss" include { phase: TEST }', "no loss in the TRAIN phase"),
        ('mean_file: "m"', "scale: 0.5 mirror: true", "mean_file.*scale: 0.5.*mirror in the TEST"),
        (
            '"m" } data_param { source: "db/cifar10_train',
            '"m" crop_size: 9 } data_param { source: "',
            "crop_size .differs",
        ),
        ("momentum", 'type: "Adam" clip_gradients: 1 weights: "w" momentum', "Adam.*clip_gradients.*weights"),
        ("momentum", 'regularization_type: "L1" momentum', "L1"),
        ('"fixed"', '"sigmoid"', "lr_policy: sigmoid"),
        ('"fixed"', '"multistep" stepvalue: [9, 3]', "stepvalue .must rise"),
        ("base_lr: 0.001", "", "base_lr: 0.0 .must be positive"),
        ("momentum", "momentun", r"mine_solver\.prototxt:2:.*momentun"),
        ("kernel_size", "kernal_size", r"net\.prototxt:3:.*kernal_size"),
        ("pad: 2", "pad: two", r"net\.prototxt:3:"),
        ("layer {", "layers { type: DATA } layer {", "upgrade_net_proto_text"),
        ("net.prototxt", "lost.prototxt", "names examples/cifar10/lost.prototxt"),
        (NET_FIELD, "", "exactly one of net"),
    ],
)
def test_what_would_train_differently_is_named_and_nothing_is_written(old, new, named):
    with pytest.raises(SystemExit, match=named) as caught:
        main([save(*edited(old, new))])
    assert "\n" not in str(caught.value)
    assert not Path("my_configs").exists()


def test_every_missing_layer_is_named_at_once():
    layers = (
        ("bn", "BatchNorm", "batch_norm_param { eps: 1 }"),
        ("elu", "ELU", "elu_param { alpha: 1 }"),
    )
    with pytest.raises(SystemExit, match=r"prototxt: bn.type: BatchNorm, elu.type: ELU \(pcgd has no such layer\)$"):
        main([save(net_text(*layers, inner("ip", 10, 1)))])


@pytest.mark.parametrize(("old", "new"), [("0.9", "0.5"), ("5000", "4000"), ("0.0001", "0.01")])
def test_a_solver_that_is_no_further_stage_is_refused(old, new):
    with pytest.raises(SystemExit, match=r"later\.prototxt is no further stage"):
        main([save(), save(solver=LATER.replace(old, new), name="later")])


def test_no_file_is_overwritten_and_no_shipped_one_hidden():
    Path("my_configs/net").mkdir(parents=True)
    Path("my_configs/net/mine.yaml").write_text("mine")
    with pytest.raises(SystemExit, match=r"mine\.yaml exists"):
        main([save()])
    assert [file.read_text() for file in Path("my_configs").rglob("*.yaml")] == ["mine"]
    main([save(name="solver")])  # named after its folder, cifar10
    assert (read("experiment=cifar10_imported").net.name, read("experiment=cifar10").net.name) == (
        "cifar10_imported",
        "quick",
    )


WORDS = (QUICK + " | " + SOLVER.replace("# from Caffe's root", "")).split()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, len(WORDS) - 1), st.sampled_from(["", "-1", "nan", "{", "}", '""', '"\\U"', "[]", "9" * 30]))
def test_a_damaged_file_gives_a_recipe_or_an_error_that_names_it(position, word):
    net, _, solver = " ".join([*WORDS[:position], word, *WORDS[position + 1 :]]).partition("|")
    try:
        outcome = read_recipe([Path(save(net, solver))], Findings()).method
    except UserError as error:
        outcome = str(error)
    assert outcome == "sgd" or ".prototxt" in outcome
