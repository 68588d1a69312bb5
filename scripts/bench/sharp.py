"""The sharp operator on the quick net: each form's step beside SGD's, its own time beside an SVD's, and its error."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, interpolate

from pcgd.data.digits import Digits
from pcgd.engines.repeatable import repeatable
from pcgd.nets import build
from pcgd.optim import CaffeSGD
from pcgd.optim.plain import is_matrix
from pcgd.optim.sharp import FORMS, Sharp
from pcgd.settings.layers import Shape
from scripts.bench import product
from scripts.bench.turns import ON_GPU, speed_up, take_turns, timed

ROUNDS, STEPS, RUNS = (5, 100, 20) if ON_GPU else (7, 15, 1)
_OPERATOR_ROUNDS = 5 if ON_GPU else 31
_SPECTRAL = [("ssd", "newton_schulz"), ("rmsspectral", "newton_schulz"), *[("ssd", "exact")] * (not ON_GPU)]
_TRAINED_STEPS, _BATCH, _STACKED = 30, 100, 20


def _gradients() -> list[Tensor]:
    """The quick net's matrices of gradients, after a few steps of SGD on the digits at 32 pixels, as (run, ...)."""
    digits = next(Digits().decode())
    images = interpolate(torch.tensor(digits.pixels).permute(0, 3, 1, 2).float(), 32).expand(-1, 3, -1, -1)
    device = "cuda" if ON_GPU else "cpu"
    images, labels = (images - images.mean(0)).to(device), torch.tensor(digits.labels, device=device)
    net = build("quick", (3, 32, 32), 10, 0).to(device)
    optimizer, generator, found = CaffeSGD(net.parameters(), 0.001, 0.9), torch.Generator().manual_seed(0), []
    for picks in torch.randint(len(labels), (_TRAINED_STEPS + _STACKED, _BATCH), generator=generator):
        optimizer.zero_grad()
        cross_entropy(net(images[picks]), labels[picks]).backward()
        optimizer.step()
        found.append([own.grad.flatten(1) for own in net.parameters() if own.grad is not None and is_matrix(own)])
    return [torch.stack(own) for own in zip(*found[_TRAINED_STEPS:], strict=True)]


def _by_svd(matrix: Tensor, rank: int | None = None) -> Tensor:
    left, values, right = torch.linalg.svd(matrix, full_matrices=False)
    return values[:rank].sum() * left[:, :rank] @ right[:rank]


def _report_errors(stacks: list[Tensor]) -> None:
    print("\nError against a float64 SVD, as a share of its Frobenius norm")
    print(f"{'matrix':<12}{'rank':>5}" + "".join(f"{form:>15}" for form in FORMS) + "   randomized, against its rank")
    for matrix in (stack[0] for stack in stacks):
        rank = int(torch.linalg.matrix_rank(matrix.double(), rtol=1e-6))
        found = [Sharp(form)(matrix) for form in [*FORMS, "randomized"]]
        expected = [_by_svd(matrix.double(), own) for own in [*[rank] * len(FORMS), min(rank, Sharp.rank)]]
        errors = [(ours - theirs).norm() / theirs.norm() for ours, theirs in zip(found, expected, strict=True)]
        print(f"{'x'.join(map(str, matrix.shape)):<12}{rank:>5}" + "".join(f"{own:>15.1e}" for own in errors))


def _report_operators(stacks: list[Tensor]) -> None:
    def each(operator: Callable[[Tensor], Tensor], inputs: list[Tensor]) -> list[Tensor]:
        return list(map(operator, inputs))

    works = {"torch.linalg.svd": partial(each, _by_svd, [matrix for stack in stacks for matrix in stack])}
    works |= {form: partial(each, Sharp(form), stacks) for form in FORMS}
    _, *rounds = ([timed(work) for work in works.values()] for _ in range(_OPERATOR_ROUNDS + 1))
    seconds = dict(zip(works, zip(*rounds, strict=True), strict=True))
    runs = len(stacks[0])
    print(f"\nThe operator alone on a run's five matrices, {runs} at once, with no CUDA graph: microseconds, speed-up")
    for name, own in seconds.items():
        print(f"  {name:<18}{median(own) / runs * 1e6:>8,.0f}  {speed_up(seconds['torch.linalg.svd'], own)}")


def main(overrides: list[str]) -> None:
    images = product.noise(Shape(3, 32, 32), 10, 10 * _BATCH)
    settings = {"sgd": ["methods=[sgd]"]} | {
        f"{name}, {form}": [f"methods=[{name}]", f"method.{name}.sharp={form}", f"method.{name}.lr=1e-7"]
        for name, form in _SPECTRAL
    }
    with repeatable(), TemporaryDirectory() as out, ExitStack() as stack:
        plans = [
            product.plan(images, STEPS, Path(out), [*own, f"seeds={RUNS}", *overrides]) for own in settings.values()
        ]
        contenders = [stack.enter_context(product.contender(*pair)) for pair in zip(settings, plans, strict=True)]
        take_turns(contenders, ROUNDS)
        print(f"{plans[0][0].backend.hardware}, torch {torch.__version__}, runs: {RUNS}, medians of {ROUNDS} rounds")
        print("A run's step with its gradients: microseconds, and in steps of SGD")
        for own in contenders:
            ratio = speed_up(own.training, contenders[0].training)
            print(f"  {own.name:<60}{median(own.training) * 1e6:>8,.0f}  {ratio}")
        stacks = _gradients()
        for count in 1, _STACKED:
            _report_operators([stack[:count] for stack in stacks])
        _report_errors(stacks)
