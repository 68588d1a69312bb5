"""Modules, tasks and Datasets by `_target_`."""

import re
import shlex

import pandas as pd
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from pcgd.cli import main
from pcgd.data.order import BatchOrder
from pcgd.data.text import Characters
from pcgd.engines.module_habits import find_habits
from pcgd.engines.scoring import Scorer
from pcgd.errors import UserError
from pcgd.nets import build, saved_weights
from pcgd.settings.tasks import Metric, Task
from tests import own_code
from tests.support import ROOT, SMALL_NET, TINY, needs_numba, numbers, plan_runs, start, stop_and_resume, train

pytestmark = pytest.mark.usefixtures("exact")
NORMED = *TINY, "net=resnet18", "net._target_=tests.own_code.Normed", "net.in_channels=null", "dataset.normalise=true"
REGRESSION = (
    *TINY,
    "methods=[adam]",
    "net=resnet18",
    "net._target_=tests.own_code.linear",
    "net.num_classes=1",
    "task.loss={_target_:torch.nn.MSELoss}",
    "task.metrics={accuracy:null,error:{_target_:tests.own_code.median_error,better:lower},loss:{better:lower}}",
    "dataset.source=torch",
    "dataset.train={_target_:tests.own_code.Jittered,count:50,jitter:0.1}",
    "dataset.test={_target_:tests.own_code.Jittered,count:25}",
)


def regression(*overrides):
    return plan_runs(*REGRESSION, *overrides)


def test_batch_norm_trains_and_tests_as_in_a_script():
    (run,) = plan_runs(*NORMED, "net.dropout=0", "methods=[adam]", "method.adam.eps=1e-3", "schedule=fixed")
    (group := start([run])).advance(12)
    images, net = run.workload.images, run.workload.layout.module(0)
    optimizer = torch.optim.Adam(net.parameters(), eps=1e-3)
    for picks in BatchOrder(len(images.train.labels), 10, 0, False).batches(0, 12):
        optimizer.zero_grad()
        F.cross_entropy(
            net(images.prepare(images.train.pixels[picks]).clone(memory_format=torch.contiguous_format)),
            images.train.labels[picks],
        ).backward()
        optimizer.step()
    with group.tested():
        torch.testing.assert_close(group.engine.state_dict(0), net.state_dict(), rtol=1e-3, atol=1e-5)
        expected = net.eval()(images.prepare(images.test.pixels).clone(memory_format=torch.contiguous_format))
        torch.testing.assert_close(group.engine.logits(images.test.pixels)[0], expected, rtol=1e-3, atol=1e-4)


def test_dropout_is_paired_across_methods_fresh_at_each_step_and_off_in_tests():
    group = start(plan_runs(*NORMED, "methods=[sgd,nag]", "seeds=2"))
    source, picks = group.runs[0].workload.images.train, torch.arange(10).expand(4, -1)
    group.state[0] = group.state[0, 0].clone()
    losses = []
    for group.engine.iteration in 0, 1:
        group.engine.backward(source, picks)
        losses.append(group.engine.losses.tolist())
    assert losses[0][0] == losses[0][2] != losses[1][0]
    scores = group.engine.logits(source.pixels[:5])
    group.engine.iteration = 2
    assert torch.equal(scores, group.engine.logits(source.pixels[:5]))


def test_after_a_prediction_a_test_measures_batch_norm_afresh_and_leaves_no_trace():
    overrides = *NORMED, "methods=[pcgd]", "solver.lr=0.05", "pcgd.skip_last=0", "pcgd.lookahead=100"
    (run,) = plan_runs(*overrides)
    (group := start([run])).advance(3)
    images, before = run.workload.images, {name: own.clone() for name, own in group.engine.buffers(0).items()}
    with group.tested():
        weights = {name: own.clone() for name, own in group.engine.state_dict(0).items()}
    picks = BatchOrder(len(images.train.labels), 10, 0, False).batches(0, 20).flatten()
    features = F.conv2d(images.prepare(images.train.pixels[picks]), weights["conv.weight"], weights["conv.bias"], 4)
    torch.testing.assert_close(weights["norm.running_mean"], features.mean((0, 2, 3)), rtol=1e-3, atol=1e-4)
    assert not torch.allclose(before["norm.running_mean"], weights["norm.running_mean"], atol=1e-3)
    torch.testing.assert_close(group.engine.buffers(0), before, rtol=0, atol=0)


def test_a_closures_further_passes_do_not_count_in_batch_norm():
    (group := start(plan_runs(*NORMED, "methods=[sgd]", "method.sgd._target_=tests.own_code.Sam"))).advance(5)
    assert (group.evaluations(0), group.engine.buffers(0)["norm.num_batches_tracked"]) == (10, 5)


@pytest.mark.parametrize(
    "runs",
    [
        lambda out: plan_runs(*NORMED, "methods=[pcgd]", "seeds=2", "dataset.flip=true", "dataset.crop=1", out),
        lambda out: plan_runs(*NORMED, "methods=[adamw_pcgd]", "seeds=2", "dataset.validation=30", out),
        lambda out: regression("seeds=2", "dataset.reshuffle=true", "dataset.validation=0.2", out),
    ],
    ids=["caffe", "adamw", "dataset"],
)
def test_a_run_is_the_same_alone_in_a_group_and_resumed(tmp_path, console, runs):
    (alone,) = train(runs(f"out={tmp_path / 'alone'}")[1:], console)
    _, resumed = stop_and_resume(runs(f"out={tmp_path}"), console, 8)
    assert numbers(resumed) == numbers(alone)


def test_a_metric_that_is_no_mean_sees_the_whole_split():
    (run,) = regression()
    net, data = run.workload.layout.module(0), own_code.Jittered(25)
    errors = net(torch.tensor(data.points).float()) - torch.tensor(data.points[:, :1] ** 2).float()
    expected = {"error": errors.abs().median().item(), "loss": errors.square().mean().item()}
    assert start([run]).engine.scores() == [pytest.approx(expected, rel=1e-5)]


@needs_numba
def test_a_metric_of_ones_own_keeps_the_fast_engine():
    metric = "task.metrics.top_two={_target_:tests.own_code.top_two,better:higher}"
    (run,) = plan_runs(*TINY, SMALL_NET, "engine=auto", "methods=[sgd]", metric, "dataset.validation=100")
    engine, held = start([run]).engine, run.workload.images.validation
    (scores,) = engine.scores()
    assert (run.backend.engine, list(scores)) == (
        "fourier",
        ["accuracy", "top_two", "validation_accuracy", "validation_top_two"],
    )
    assert (
        scores["validation_top_two"] == own_code.top_two(engine.logits(held.pixels)[0], held.labels).sum().item() / 100
    )


def test_whatever_changes_the_numbers_changes_the_hash(tmp_path):
    def with_offset(text):
        (file := tmp_path / "offset").write_text(text)
        return regression(f"dataset.train.file='{file}'")

    changes = "net.bias=false", "task.loss._target_=torch.nn.L1Loss", "dataset.train.jitter=0", "save_weights=true"
    runs = [regression(), *map(regression, changes), with_offset("1"), with_offset("2")]
    runs += [
        plan_runs(*TINY, "methods=[sgd]", f"dataset.{key}")
        for key in ("flip=true", "crop=1", "normalise=true", "crop=0")
    ]
    assert len({run.folder.path for (run,) in runs}) == len(runs)


AWKWARD = (
    *TINY, "net=resnet18", "net._target_=tests.own_code.Awkward", "task=next_token", "solver.lr=0.1",
    "task.metrics={loss:null,accuracy:null,undefined:{_target_:tests.own_code.undefined,better:higher}}",
    "task.metrics.padded={_target_:pcgd.metrics.accuracy,better:higher}", "dataset.source=torch",
    "dataset.train={_target_:tests.own_code.Labelled}", "dataset.test={_target_:tests.own_code.Labelled}",
)  # fmt: skip


@pytest.mark.filterwarnings("ignore:.*weight_norm")
def test_awkward_habits_change_no_neighbour_and_pass_for_no_divergence(tmp_path, console):
    (alone,) = train(plan_runs(*AWKWARD, "methods=[nag]", f"out={tmp_path / 'alone'}"), console)
    _, resumed = stop_and_resume(plan_runs(*AWKWARD, "methods=[sgd,nag]", f"out={tmp_path}"), console, 8)
    assert numbers(resumed) == numbers(alone)
    assert (alone.diverged_at, [row["undefined"] for row in alone.curve]) == (None, [None] * 4)


@pytest.mark.filterwarnings("ignore:.*weight_norm")
def test_an_undefined_first_metric_is_not_reported_as_divergence(tmp_path):
    main([*AWKWARD, "methods=[sgd,nag]", "figures=[figure1,figure2]", f"out={tmp_path}"])
    assert re.search(r"\| SGD \| undefined \| undefined \| 1/1 \|", (tmp_path / "score.md").read_text("utf-8"))
    assert pd.read_csv(tmp_path / "ratios.csv")["diverged"].sum() == 0


def test_padding_counts_in_neither_the_loss_nor_the_metrics():
    task = Task(metrics=(Metric("loss", "lower", None), *Task.metrics))
    scorer, outputs = (
        Scorer(task, torch.device("cpu")),
        torch.tensor([[[2.0, 0, 5], [0, 1, 0]], [[0, 0, 0], [3, 1, 1]]]),
    )
    targets = torch.tensor([[0, 0, -100], [1, -100, -100]])
    expected = F.cross_entropy(outputs, targets).item()
    assert scorer.loss(outputs, targets).item() == pytest.approx(expected)
    batches = [(outputs[None, [index]], targets[[index]]) for index in range(2)]
    assert scorer.score(batches) == [pytest.approx({"loss": expected, "accuracy": 200 / 3})]


@pytest.mark.filterwarnings("ignore:.*weight_norm")
def test_weights_that_a_net_loads_are_part_of_the_hash(tmp_path):
    def folder(value):
        torch.save(torch.full([4], value), tmp_path / "bias.pt")
        return plan_runs(*AWKWARD, "methods=[sgd]", f"net.file='{tmp_path / 'bias.pt'}'")[0].folder.path

    assert folder(1.0) == folder(1.0) != folder(2.0)


def test_a_module_that_involves_the_host_is_not_replayed():
    def replayable(module):
        return find_habits(lambda: module, lambda own, _: own(torch.ones(2, 2)), torch.device("cpu")).replayable

    assert [replayable(own) for own in (nn.BatchNorm1d(2), own_code.Counting(2, 2), nn.Dropout())] == [
        True,
        False,
        False,
    ]


def test_the_shipped_resnet_trains():
    overrides = (
        *TINY,
        "net=resnet18",
        "methods=[adam]",
        "dataset.source=torch",
        "net.num_classes=3",
        "solver.batch_size=4",
    )
    transform = "{_target_:torchvision.transforms.ToTensor}"
    fake = f"{{_target_:torchvision.datasets.FakeData,size:4,image_size:[3,8,8],num_classes:3,transform:{transform}}}"
    losses = start(plan_runs(*overrides, f"dataset.train={fake}", f"dataset.test={fake}")).advance(3)[:, 0]
    assert losses[2] < losses[0]
    assert build("resnet18", classes=7).fc.out_features == 7


def test_the_transformer_sees_no_later_character():
    net, tokens = build("transformer", classes=5, seed=0), torch.randint(5, (2, 9))
    changed = torch.cat([tokens[:, :6], (tokens[:, 6:] + 1) % 5], 1)
    with torch.no_grad():  # torch takes another path then
        torch.testing.assert_close(net.eval()(tokens)[..., :6], net(changed)[..., :6])
    torch.testing.assert_close(net(tokens)[..., :6], net(changed)[..., :6])
    assert not torch.allclose(net(tokens), net(changed))


def test_a_text_as_windows_saves_it_gives_the_same_pieces(tmp_path):
    text = "déjà vu\n" * 20
    (tmp_path / "a").write_bytes(text.encode())
    (tmp_path / "b").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    for name in "ab":
        data = Characters(str(tmp_path / name), "test", 5)
        pieces = ["".join(data.classes[token] for token in part) for index in range(len(data)) for part in data[index]]
        assert pieces == ["déjà ", "éjà v", "vu\ndé", "u\ndéj", "jà vu", "à vu\n"]


def test_the_best_weights_are_chosen_on_the_validation_split(tmp_path):
    overrides = *TINY, "solver.test_interval=1", "methods=[adam]", "dataset.validation=20", "save_weights=true"
    main(["-m", *overrides, "method.adam.lr=0.01,0.02", f"out={tmp_path}"])
    folder, images = tmp_path / "method.adam.lr=0.01", plan_runs(*overrides)[0].workload.images
    curve, net = pd.read_csv(folder / "curves.csv"), build("quick", (1, 16, 16))
    rows = {"best": curve["validation_accuracy"].idxmax(), "final": len(curve) - 1}
    assert len({*rows.values(), curve["accuracy"].idxmax()}) > 1
    for which, row in rows.items():
        net.load_state_dict(saved_weights(folder, "adam", which=which))
        hits = net(images.prepare(images.test.pixels)).argmax(1) == images.test.labels
        assert 100 * hits.double().mean().item() == pytest.approx(curve["accuracy"][row])


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ([*NORMED, "net.num_classes=4"], "gives 4 scores, and the data has 10 classes"),
        ([*NORMED, "dataset.size=8"], r"net: cannot run .*own_code\.py, line \d+.*shapes cannot be multiplied"),
        ([*TINY, "net=resnet18"], "net: cannot run .*to have 3 channels"),
        ([*TINY, "net=resnet18", "net._target_=tests.own_code.linear", "net.lazy=true"], "is lazy"),
        ([*TINY, "net=resnet18", "net._target_=torch.nn.Identity"], "no parameters"),
        ([*TINY, "task.metrics.Seed={better:lower}"], "no other column's"),
        ([*TINY, "task.metrics.accuracy.better=more"], r"task\.metrics\.accuracy\.better"),
        ([*TINY, "task.loss._target_=torch.nn.MSELoss", "solver.batch_size=7"], r"task\.loss: cannot run"),
        ([*REGRESSION, "dataset.flip=true"], "does that itself"),
        ([*REGRESSION, "dataset.test={_target_:builtins.str,_args_:[abc]}"], r"dataset\.test"),
        ([*AWKWARD, "dataset.test.last=7"], r"label in dataset\.test: 7 \(must be 0 to 3"),
        ([*AWKWARD, "dataset.train.last=-1"], r"label in dataset\.train: -1"),
        ([*AWKWARD, "task.metrics.padded._target_=tests.own_code.by_class"], r"result of task\.metrics\.padded: \[4\]"),
        (["experiment=text"], r"dataset\.path"),
        (["experiment=text", "dataset.path=nowhere.txt"], "No such file.*nowhere.txt"),
        (["experiment=text", f"dataset.path={ROOT / '.python-version'}"], "too few"),
    ],
)
@pytest.mark.filterwarnings("ignore:Using a target size", "ignore:.*weight_norm")
def test_mistakes_are_named(overrides, message):
    with pytest.raises(UserError, match=message):
        start(plan_runs(*overrides, "methods=[sgd]")).engine.scores()


def test_the_how_tos_work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "book.txt").write_text("to be or not to be " * 60)
    brief = "solver.max_iter=4", "solver.test_interval=4", "solver.batch_size=8", "seeds=1", "figures=[]", "device=cpu"
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/your-own.md").read_text("utf-8"), re.DOTALL)
    for language, text in blocks:
        if named := re.match(r"# (my_configs/\S+)\n", text):
            (file := tmp_path / named[1]).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        elif language == "python":
            exec(text, {})
        else:
            for command in text.splitlines():
                main([*shlex.split(command)[1:], *brief])
    assert sorted(path.parent.name for path in tmp_path.rglob("curves.csv")) == ["kept", "lion", "mlp", "text", "waves"]
    assert "validation_rmse" in pd.read_csv("results/waves/curves.csv")
