"""No cliffs: the engine that `auto` picks beside the plain one, on other nets, images and batches."""

from pathlib import Path
from tempfile import TemporaryDirectory

from pcgd.engines.repeatable import repeatable
from pcgd.settings.layers import Shape
from scripts.bench import product
from scripts.bench.turns import ON_GPU, speed_up, take_turns

ROUNDS, TRAINED, TESTED, SEEDS = (3, 20_000, 5000, 16) if ON_GPU else (5, 300, 400, 2)
_COLOUR = Shape(3, 32, 32)


def _widths(*outputs: int) -> list[str]:
    return [f"net.layers.conv{layer}.outputs={count}" for layer, count in enumerate(outputs, 1)]


_KERNEL_3 = [f"net.layers.conv{layer}.{key}" for layer in (1, 2, 3) for key in ("kernel=3", "pad=1")]
_CASES: list[tuple[str, list[str], Shape, int, int]] = [
    ("quick", [], _COLOUR, 10, 16),
    ("quick", [], _COLOUR, 10, 37),
    ("quick", [], _COLOUR, 100, 512),
    ("quick", [], Shape(1, 28, 28), 10, 64),
    ("quick", [], Shape(1, 16, 16), 10, 50),
    ("quick", [], Shape(3, 64, 48), 7, 32),
    ("full", ["net=full"], _COLOUR, 10, 100),
    ("full", ["net=full"], Shape(1, 28, 28), 47, 250),
    ("widths 12, 20, 24", _widths(12, 20, 24), _COLOUR, 10, 100),
    ("widths 64, 96, 128", _widths(64, 96, 128), _COLOUR, 10, 16),
    ("widths 64, 96, 128", _widths(64, 96, 128), _COLOUR, 10, 128),
    ("3x3 kernels", _KERNEL_3, _COLOUR, 10, 100),
]


def main(overrides: list[str]) -> None:
    print(
        f"{SEEDS} runs at once: speed-up over the plain engine at equal precision (median and range of {ROUNDS} rounds)"
    )
    with repeatable(), TemporaryDirectory() as out:
        for net, own, shape, classes, batch in _CASES:
            images, steps = product.noise(shape, classes, max(TESTED, batch)), max(1, TRAINED // batch)
            settings = [*own, f"solver.batch_size={batch}", "methods=[sgd]", f"seeds={SEEDS}", *overrides]
            runs = product.plan(images, steps, Path(out), settings)
            backend = runs[0].backend
            plain = product.plan(
                images, steps, Path(out), [*settings, "engine=torch", f"precision={backend.precision}"]
            )
            with product.contender("", runs) as ours, product.contender("", plain) as theirs:
                take_turns([ours, theirs], ROUNDS)
            case = f"{net}, {shape.channels}x{shape.height}x{shape.width}, {classes} classes, batch {batch}"
            training, testing = speed_up(theirs.training, ours.training), speed_up(theirs.testing, ours.testing)
            print(f"{case:<52}{backend.engine:<9}training {training}, testing {testing}", flush=True)
