import math

import pytest
from hydra import compose, initialize_config_dir
from hypothesis import given, settings
from hypothesis import strategies as st

from pcgd.errors import UserError
from pcgd.nets import build
from pcgd.settings.experiments import read_experiments
from pcgd.settings.library import CONFIGS, GROUPS, choices


def read(*overrides):
    (experiment,) = read_experiments(list(overrides))
    return experiment


@pytest.mark.parametrize(("group", "choice"), [(group, choice) for group in GROUPS for choice in choices(group)])
def test_every_shipped_config_loads(group, choice):
    plain = "dataset.path=somewhere", "methods=[sgd]", "method.sgd.lr=0.001", "trial_rates=[1]"
    assert 0 < read(f"{group}={choice}", *plain).methods["sgd"].rate(0) <= 0.001


@pytest.mark.parametrize(
    ("name", "iterations", "interval", "drops", "growth", "level"),
    [("svhn", 9000, 50, [4000], 6, 92.06), ("cifar10", 195_000, 250, [60_000, 125_000], 4, 81.7)],
)
def test_the_papers_experiments(name, iterations, interval, drops, growth, level):
    experiment = read(f"experiment={name}")
    kinds = {key: (method.nesterov, bool(method.forecast)) for key, method in experiment.methods.items()}
    assert kinds == {"sgd": (False, False), "nag": (True, False), "pcgd": (False, True), "nag_pcgd": (True, True)}
    pcgd = experiment.methods["pcgd"]
    assert (pcgd.solver.max_iter, pcgd.solver.test_interval, pcgd.schedule.stepvalue) == (iterations, interval, drops)
    assert (pcgd.forecast.length(0, iterations), pcgd.forecast.length(iterations, iterations)) == (15, 20)
    assert (pcgd.forecast.growth, experiment.reference.accuracy, experiment.dataset.reshuffle) == (growth, level, False)


def test_the_papers_level_is_not_carried_to_other_data():
    assert read("experiment=svhn", "dataset=cifar10").reference is None


@pytest.mark.parametrize(
    ("overrides", "factors"),
    [
        ("schedule=fixed", {0: 1, 8999: 1}),
        ("schedule=multistep drops=[4000,6000]", {3999: 1, 4000: 0.1, 5999: 0.1, 6000: 0.01}),
        ("schedule=step", {3999: 1, 4000: 0.1, 8000: 0.01}),
        ("schedule=exp schedule.gamma=0.999", {0: 1, 1000: 0.36769542}),
        ("schedule=inv schedule.gamma=0.003 schedule.power=0.5", {0: 1, 1000: 0.5}),
        ("schedule=poly schedule.power=2", {0: 1, 4500: 0.25}),
        ("schedule=cosine", {0: 1, 3000: 0.75, 4500: 0.5}),
    ],
)
def test_schedules_and_their_shortened_forms(overrides, factors):
    whole, tenth = (read("experiment=svhn", *overrides.split(), f"scale={s}").methods["sgd"] for s in (1, 0.1))
    assert tenth.solver.max_iter == 900
    for done, factor in factors.items():
        assert math.isclose(whole.rate(done), 0.001 * factor, rel_tol=1e-6)
        assert math.isclose(tenth.rate(done // 10), 0.001 * factor, rel_tol=1e-6)


def test_a_layer_is_picked_by_name_or_position():
    layers = read("net.layers.conv2.outputs=48", "net.layers.0.outputs=16").net.layers
    assert (layers[0].outputs, layers[3].outputs) == (16, 48)


def test_a_methods_own_values_replace_the_shared_ones():
    overrides = "solver.lr=2e-3", "method.nag.lr=3e-4", "method.pcgd.lookahead=3", "method.pcgd.max_iter=1e4"
    methods = read(*overrides).methods
    assert [method.solver.lr for method in methods.values()] == [2e-3, 3e-4, 2e-3, 2e-3]
    assert (methods["pcgd"].forecast.lookahead, methods["nag_pcgd"].forecast.lookahead) == ([3, 3], [5, 10])
    assert methods["pcgd"].solver.max_iter == 10_000


@pytest.mark.parametrize(
    ("override", "named"),
    [
        ("solver.lrr=1", r"Unknown key solver.lrr \(did you mean lr\?\)"),
        ("sovler.lr=1", r"sovler \(did you mean solver\?\)"),
        ("experiment=cifar", r"experiment: 'cifar' \(did you mean cifar10\?\)"),
        ("methods=[sgd,pgcd]", "methods: 'pgcd'"),
        ("methods=sgd,nag", r"methods=\[sgd,nag\]"),
        ("method=sgd", r"methods=\[sgd\]"),
        ("method.sgd.lrr=1", "method.sgd.lrr"),
        ("method.adam.lr=1", "method.adam.lr has no effect"),
        ("method.sgd.degree=2", "method.sgd.degree has no effect"),
        ("pcgd.snapshot_every=7", "pcgd.predict_every: 30 .*snapshot_every, 7"),
        ("solver.lr=0.1,0.2", "solver.lr.*add -m"),
        ("schedule.power=2", "schedule.power"),
        ("net.layers.0.kernal=3", "net.layers.0.kernal"),
        ("net.layers.99.kernel=3", "net.layers.99"),
        ("net.layers.conv.kernel=3", r"net.layers.conv.kernel \(did you mean conv"),
        ("drops.first=3", "drops.first"),
        ("solver.lr.base=3", "solver.lr"),
        ("solver.lr=interval(0,1)", "solver.lr"),
        ("solver.lr=${nowhere}", "solver.lr"),
        ("solver.lr=[", "solver.lr"),
        ("dataset=folders", "dataset.path"),
        ("hydra.run.dir=x", "Unknown key hydra"),
        ("svhn", "key=value"),
    ],
)
def test_a_mistake_is_named_in_one_line(override, named):
    with pytest.raises(UserError, match=named) as caught:
        read(override)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    "override",
    """solver.lr=-1 solver.lr=fast solver.lr=nan solver.lr=true solver.lr=null solver.lr= solver.momentum=1
    solver.batch_size=0 solver.batch_size=2.5 solver.test_interval=0 solver=3 seeds=0 seeds=99999999 scale=0 scale=2
    device=gpu engine=fast precision=half methods=[] methods=[sgd,sgd] methods=sgd drops=[-1] drops=[[1]] figures=[3]
    pcgd.degree=10 pcgd.lookahead=[1,2,3] pcgd.skip_last=-1 method.nag.lr=0 method.nag=1 dataset.reshuffle=maybe out=
    schedule.gamma=2 net.layers.0.outputs=0 net.layers.2.type=tanh net.layers.1.name=conv1 net.layers=[]""".split(),  # noqa: SIM905
)
def test_an_impossible_value_is_named(override):
    with pytest.raises(UserError, match=f"^Invalid {override.partition('=')[0]}: "):
        read(override)


@given(st.text("~/\\ aé数[](){}=,:;#$%&@!*?'\".1", min_size=1))
@settings(max_examples=20)
def test_paths_arrive_as_typed(tail):
    path = f"~/{tail}"
    experiment = read("methods=[sgd]", f"out={path}", f"dataset.path={path}")
    assert experiment.options.out == experiment.dataset.path == path


@pytest.mark.parametrize(("typed", "meant"), [("007", "007"), ("1e3", "1e3"), ("'a b'", "a b")])
def test_a_path_is_text(typed, meant):
    assert read(f"out={typed}").options.out == meant


def test_a_sweep_covers_every_combination():
    points = read_experiments(["solver.lr=0.1,0.2", "net=quick,full", "out=a,b", "drops=[1,2]"], multirun=True)
    assert [(point.methods["sgd"].solver.lr, point.net.name, point.options.out) for point in points] == [
        (lr, net, "a,b") for lr in (0.1, 0.2) for net in ("quick", "full")
    ]
    assert points[1].swept == ["solver.lr=0.1", "net=full"]


def test_a_net_can_be_built_inside_another_hydra_app():
    with initialize_config_dir(str(CONFIGS), version_base="1.3"):
        assert len(build("quick")) == 11
        assert compose("net/full").net.name == "full"
