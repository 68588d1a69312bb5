"""The second report's update rules and its sharp operator, against direct NumPy."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from pcgd.errors import UserError
from pcgd.methods.spectral import is_stacked, stack_height
from pcgd.optim import SSD, AdaSpectral, FullAdaGrad, Muon, RMSspectral
from pcgd.optim.sharp import FORMS, Sharp
from tests.support import SMALL_NET, TINY, numbers, plan_runs, start, stop_and_resume, train

SHAPES = [(4, 2, 3, 3), (7, 3), (1, 5), (4,), ()]
sides, seeds = st.integers(1, 12), st.integers(0, 99)


def sharp(gradient, rank=None):
    if gradient.ndim < 2:
        return gradient
    left, values, right = np.linalg.svd(gradient.reshape(len(gradient), -1).astype(float), full_matrices=False)
    return (values[:rank].sum() * left[:, :rank] @ right[:rank]).reshape(gradient.shape)


def with_values(values, rows, columns, seed=0):
    random = np.random.default_rng(seed)
    left, right = (np.linalg.qr(random.normal(size=(side, len(values)))).Q for side in (rows, columns))
    return left * values @ right.T


def error(found, expected):
    scale = abs(expected).max()
    return np.linalg.norm((found.double().numpy() - expected) / scale) / np.linalg.norm(expected / scale)


@pytest.mark.parametrize(("form", "tolerance"), [("exact", 1e-5), ("randomized", 1e-5), ("newton_schulz", 0.02)])
@given(sides, sides, sides, st.sampled_from([-300, -30, 0, 30, 300]), st.booleans(), seeds)
def test_any_shape_rank_and_scale(form, tolerance, rows, columns, rank, exponent, wide, seed):
    rank, dtype = min(rank, rows, columns), torch.float64 if wide or abs(exponent) > 30 else torch.float32
    matrix = with_values(np.geomspace(1, 0.01, rank), rows, columns, seed) * 10.0**exponent
    found = Sharp(form)(torch.tensor(matrix, dtype=dtype))
    assert found.dtype == dtype
    assert error(found, sharp(matrix, rank)) < tolerance


@pytest.mark.parametrize(("dtype", "least"), [(torch.float32, 1e-5), (torch.float64, 1e-12)])
def test_the_exact_form_keeps_tiny_singular_values(dtype, least):
    matrix = torch.tensor(with_values(np.geomspace(1, least, 64), 64, 800), dtype=dtype)
    assert error(Sharp()(matrix), sharp(matrix.numpy())) < 1e-4


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_rounding_to_16_bits_adds_no_rank(dtype):
    matrix = with_values([3, 2, 1], 64, 200)
    rounded = torch.tensor(matrix).to(dtype)
    assert error(Sharp()(rounded), sharp(matrix, 3)) < 0.01
    assert error(Sharp()(rounded.float(), precision=dtype), sharp(matrix, 3)) < 0.01


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_zero_stays_zero_and_an_overflow_reaches_its_own_matrix_alone(form, dtype):
    stack = torch.tensor(with_values([3, 2, 1], 20, 30), dtype=dtype).repeat(4, 1, 1)
    stack[0], stack[1, 2, 3], stack[2, 0, 0] = 0, torch.nan, torch.inf
    found = Sharp(form, rank=3)(stack)
    assert not found[0].any()
    assert found.isfinite().flatten(1).all(1).tolist() == [True, False, False, True]
    torch.testing.assert_close(found[3], Sharp(form, rank=3)(stack[3]))


def test_the_randomized_form_finds_the_leading_part_and_spares_the_generator():
    matrix, before = with_values(0.8 ** np.arange(60), 60, 90), torch.get_rng_state()
    first, again, other = (Sharp("randomized", rank=8)(torch.tensor(matrix).float(), seed) for seed in (0, 0, 1))
    assert error(first, sharp(matrix, 8)) < 1e-3
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("floor", [0.3, 1e-3, 1e-6])
def test_newton_schulz_lifts_every_value_above_its_floor_to_within_1_percent(floor):
    values = np.geomspace(floor, 0.95, 200)
    pairs = torch.diag_embed(torch.tensor(np.stack([values, np.sqrt(1 - values**2)], 1)))
    found = Sharp("newton_schulz", floor=floor)(pairs).diagonal(dim1=1, dim2=2)
    np.testing.assert_allclose(found / pairs.sum((1, 2))[:, None], 1, atol=0.02)  # the sum errs as much again


def test_newton_schulz_reads_no_value_on_the_host():
    class Calls(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            assert "linalg" not in str(function)  # these check their status on the host
            return function(*args, **kwargs or {})

    weights = nn.Parameter(torch.empty(4, 2, 3, device="meta"))  # which has no values to read
    weights.grad, optimizer = torch.empty_like(weights), RMSspectral([weights], 0.1, sharp="newton_schulz")
    with Calls():
        optimizer.step()
    assert optimizer.state[weights]["step"] == 1


def stepped(make, rule, steps=4):
    """The weights after `make`'s steps, and after those of `rule`, which maps a step's gradients to its moves."""
    random = np.random.default_rng(0)
    expected = [random.normal(size=shape) for shape in SHAPES]
    found = [nn.Parameter(torch.tensor(own)) for own in expected]
    found[0].data = found[0].data.contiguous(memory_format=torch.channels_last)
    optimizer = make(found, 0.1, weight_decay=0.2)
    for _ in range(steps):
        for weights in found:
            weights.grad = torch.tensor(random.normal(size=weights.shape))
        moves = rule([weights.grad.numpy() + 0.2 * own for weights, own in zip(found, expected, strict=True)])
        expected = [own - 0.1 * move for own, move in zip(expected, moves, strict=True)]
        optimizer.step()
    return [np.concatenate([np.ravel(own) for own in each]) for each in ([own.detach() for own in found], expected)]


def test_ssd():
    np.testing.assert_allclose(*stepped(SSD, lambda gradients: map(sharp, gradients)))


@pytest.mark.parametrize(("make", "first", "kept", "added"), [(AdaSpectral, 0, 1, 1), (RMSspectral, 1, 0.95, 0.05)])
def test_the_adaptive_forms(make, first, kept, added):
    squares = [first] * len(SHAPES)

    def rule(gradients):
        for index, gradient in enumerate(gradients):
            squares[index] = kept * squares[index] + added * gradient**2
            divisor = 1e-3 + np.sqrt(squares[index])
            yield sharp(gradient / divisor**0.5) / divisor**0.5 if gradient.ndim > 1 else gradient / divisor

    np.testing.assert_allclose(*stepped(make, rule))


def test_full_adagrad():
    history = []

    def rule(gradients):
        history.append(np.concatenate([own.ravel() for own in gradients]))
        _, roots, axes = np.linalg.svd(history, full_matrices=False)  # the sum of g g' is axes' roots^2 axes
        move = axes.T @ (axes @ history[-1] / (1e-8 + roots))
        parts = np.split(move, np.cumsum([own.size for own in gradients])[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, SHAPES, strict=True)]

    np.testing.assert_allclose(*stepped(FullAdaGrad, rule), atol=1e-6)


def test_full_adagrad_refuses_a_group_that_cannot_fit_and_carries_on():
    optimizer = FullAdaGrad([nn.Parameter(torch.zeros(10_000))], 0.1)
    with pytest.raises(ValueError, match=r"145578 \(its matrix needs 847\.7 GB"):
        optimizer.add_param_group({"params": [nn.Parameter(torch.zeros(145_578))]})
    assert len(optimizer.param_groups) == 1


def test_muon_is_torchs_for_kernels_and_adamw_for_vectors():
    torch.manual_seed(0)
    kernel, bias = (
        nn.Parameter(torch.randn(4, 2, 3, 3).to(memory_format=torch.channels_last)),
        nn.Parameter(torch.randn(4)),
    )
    matrix, vector = nn.Parameter(kernel.detach().flatten(1).clone()), nn.Parameter(bias.detach().clone())
    optimizers = (
        Muon([kernel, bias], 0.1, weight_decay=0.2),
        torch.optim.Muon([matrix], 0.1, weight_decay=0.2, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW([vector], 0.1, weight_decay=0.2),
    )
    for _ in range(3):
        kernel.grad, bias.grad = torch.randn_like(kernel), torch.randn(4)
        matrix.grad, vector.grad = kernel.grad.flatten(1), bias.grad
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close([kernel.flatten(1), bias], [matrix, vector])


@pytest.mark.parametrize("make", [SSD, AdaSpectral, RMSspectral, FullAdaGrad, Muon])
def test_a_sparse_gradient_counts_as_dense_and_zero_moves_nothing(make):
    sparse, dense, still = (nn.Parameter(torch.ones(3, 2)) for _ in range(3))
    dense.grad, still.grad = torch.tensor([[1.0, 2], [0, 0], [0, 3]]), torch.zeros(3, 2)
    sparse.grad = dense.grad.to_sparse()
    make([{"params": [own]} for own in (sparse, dense, still)], 0.1).step()
    assert torch.equal(sparse, dense)
    assert (still == 1).all()
    assert dense[0, 1] < 1


@pytest.mark.parametrize(
    ("make", "keywords", "message"),
    [
        (SSD, {"lr": -1}, "learning rate"),
        (SSD, {"sharp": "newton-schulz"}, "sharp.*did you mean newton_schulz"),
        (SSD, {"sharp_rank": 0}, "sharp_rank"),
        (SSD, {"sharp_floor": 0}, "sharp_floor"),
        (AdaSpectral, {"eps": 0}, "eps"),
        (RMSspectral, {"alpha": 1}, "alpha"),
        (FullAdaGrad, {"weight_decay": -1}, "weight_decay"),
        (Muon, {"betas": [0.9]}, "betas"),
    ],
)
def test_impossible_settings_are_named(make, keywords, message):
    with pytest.raises(ValueError, match=f"Invalid {message}"):
        make([nn.Parameter(torch.ones(2, 2))], **{"lr": 0.1} | keywords)


SMALL = *TINY, SMALL_NET, "net.layers.0.outputs=2", "pcgd.skip_last=0", "pcgd.lookahead=1", "schedule=cosine"
SPECTRAL = (
    "methods=[ssd,adaspectral,rmsspectral]", "method.ssd.lr=1e-5", "method.ssd.weight_decay=10",
    "method.adaspectral.sharp=newton_schulz", "method.adaspectral.predict=true", "method.ssd.predict=true",
    "method.rmsspectral.sharp=randomized", "method.rmsspectral.sharp_rank=2",
)  # fmt: skip


@pytest.mark.usefixtures("exact")
def test_the_stacked_step_is_the_librarys():
    stacked = plan_runs(*SMALL, *SPECTRAL, "seeds=2")
    groups = [f"method.{name}.groups=[{{rank:1}}]" for name in ("ssd", "adaspectral", "rmsspectral")]
    apart = plan_runs(*SMALL, *SPECTRAL, "seeds=2", *groups)
    assert [is_stacked(run.method) for run in stacked + apart] == [True] * 6 + [False] * 6
    found, expected = start(stacked), start(apart)
    before = found.state[0].clone()
    for group in found, expected:
        group.advance(7)
    assert ((found.state[0] - expected.state[0]).norm(dim=1) < 2e-3 * (expected.state[0] - before).norm(dim=1)).all()


@pytest.mark.usefixtures("exact")
@pytest.mark.parametrize("names", ["ssd,adaspectral,rmsspectral", "adagrad,rmsprop,muon,full_adagrad"])
def test_each_inside_pcgd_is_the_same_alone_as_in_a_group_that_resumes(tmp_path, console, names):
    methods = SPECTRAL if "ssd" in names else [f"methods=[{names}]", "dataset.size=4"]
    overrides = *SMALL, *methods, *(f"method.{name}.predict=true" for name in names.split(","))
    alone = [train([run], console)[0] for run in plan_runs(*overrides, f"out={tmp_path / 'alone'}")]
    resumed = stop_and_resume(plan_runs(*overrides, f"out={tmp_path}"), console, 8)
    assert list(map(numbers, resumed)) == list(map(numbers, alone))
    assert [record.diverged_at for record in alone] == [None] * len(alone)


def test_a_timed_run_sharpens_no_empty_rows_on_a_gpu():
    assert [stack_height(145_578, torch.device("cuda"), timed) for timed in (False, True)] == [20, 1]


def test_a_rate_that_diverges_is_the_runs_to_report(tmp_path, console):
    runs = plan_runs(*SMALL, *SPECTRAL[:1], "method.ssd.lr=1e30", f"out={tmp_path}")
    assert [record.diverged_at is None for record in train(runs, console)] == [False, True, True]


def test_full_adagrad_on_the_quick_net_is_refused_before_training():
    with pytest.raises(UserError, match=r"method\.full_adagrad.*over max_gigabytes=4"):
        plan_runs(*TINY, "methods=[full_adagrad]")
