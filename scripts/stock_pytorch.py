"""The quick net in stock PyTorch, from the usual script up to the best-known tuning: the baselines of the benchmark."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.transforms.functional import to_tensor

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BATCH, IMAGES = 100, 10_000
Work = Callable[[], object]
Recipe = tuple[Work, Work, int]  # one iteration, one test pass, the runs they advance


def quick(channels: int = 3, runs: int = 1) -> nn.Module:
    """The quick net; with runs > 1, that many side by side as grouped convolutions."""
    conv = partial(nn.Conv2d, groups=runs)
    # With count_include_pad left on, torch.compile gets this pool's gradient wrong.
    average = partial(nn.AvgPool2d, 3, 2, ceil_mode=True, count_include_pad=False)
    layers: list[nn.Module] = [
        conv(channels * runs, 32 * runs, 5, padding=2),
        nn.MaxPool2d(3, 2, ceil_mode=True),
        nn.ReLU(),
        conv(32 * runs, 32 * runs, 5, padding=2),
        nn.ReLU(),
        average(),
        conv(32 * runs, 64 * runs, 5, padding=2),
        nn.ReLU(),
        average(),
    ]
    if runs == 1:
        layers += [nn.Flatten(), nn.Linear(1024, 64), nn.Linear(64, 10)]
    else:
        layers += [conv(64 * runs, 64 * runs, 4), conv(64 * runs, 10 * runs, 1), nn.Flatten()]
    return nn.Sequential(*layers).to(DEVICE)


class Images(torch.utils.data.Dataset[tuple[Tensor, int]]):
    """Random pictures, served one at a time through PIL as torchvision's datasets do."""

    def __init__(self) -> None:
        self.pixels = torch.randint(256, (IMAGES, 32, 32, 3), dtype=torch.uint8).numpy()

    def __len__(self) -> int:
        return IMAGES

    def __getitem__(self, i: int) -> tuple[Tensor, int]:
        return to_tensor(Image.fromarray(self.pixels[i])), i % 10


def usual(workers: int = 4) -> Recipe:
    """The tutorial script: a DataLoader over PIL images, eager float32."""
    loader = partial(torch.utils.data.DataLoader, Images(), BATCH, num_workers=workers, persistent_workers=True)
    train, test = loader(shuffle=True), loader()
    batches = (batch for _ in range(10**6) for batch in train)
    net = quick()
    sgd = torch.optim.SGD(net.parameters(), 1e-3, momentum=0.9, weight_decay=0.004)

    def step() -> None:
        x, y = next(batches)
        sgd.zero_grad()
        F.cross_entropy(net(x.to(DEVICE)), y.to(DEVICE)).backward()
        sgd.step()

    @torch.no_grad()
    def score() -> int:
        return sum((net(x.to(DEVICE)).argmax(1).cpu() == y).sum().item() for x, y in test)

    return step, score, 1


def resident(
    tuned: bool = False, channels: int = 3, grouped: int = 1, streams: int = 1, graph: bool = False, wide: bool = False
) -> Recipe:
    """Data on the device; `tuned` adds torch.compile, channels-last, fused SGD and, unless `wide`, bfloat16."""
    dtype = torch.bfloat16 if tuned and DEVICE == "cuda" and not wide else torch.float32
    layout = torch.channels_last if tuned else torch.contiguous_format
    images = torch.randn(IMAGES, channels * grouped, 32, 32, device=DEVICE).to(dtype, memory_format=layout)
    labels = torch.randint(10, (IMAGES, grouped), device=DEVICE)
    picks = torch.randperm(IMAGES, device=DEVICE)[:BATCH]
    nets = [quick(channels, grouped).to(memory_format=layout) for _ in range(streams)]
    sgds = [torch.optim.SGD(n.parameters(), 1e-5, momentum=0.9, weight_decay=0.004, fused=tuned) for n in nets]

    def logits(net: nn.Module, x: Tensor) -> Tensor:
        with torch.autocast(DEVICE, torch.bfloat16, enabled=dtype != torch.float32):
            return net(x).view(-1, 10)

    def loss(net: nn.Module) -> Tensor:
        return F.cross_entropy(logits(net, images[picks]).float(), labels[picks].flatten())

    def hits(net: nn.Module, x: Tensor, y: Tensor) -> Tensor:
        return (logits(net, x).argmax(1) == y.flatten()).sum()

    if tuned:
        loss, hits = torch.compile(loss, dynamic=False), torch.compile(hits, dynamic=False)

    def advance(i: int) -> None:
        sgds[i].zero_grad()
        loss(nets[i]).backward()
        sgds[i].step()

    @torch.no_grad()
    def score() -> list[Tensor]:
        chunk = 2000 if DEVICE == "cuda" else BATCH
        return [hits(net, x, y) for net in nets for x, y in zip(images.split(chunk), labels.split(chunk), strict=True)]

    if not graph:
        return partial(advance, 0), score, grouped

    lanes = [torch.cuda.Stream() for _ in nets]

    def advance_all() -> None:
        for i, lane in enumerate(lanes):
            lane.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(lane):
                advance(i)
        for lane in lanes:
            torch.cuda.current_stream().wait_stream(lane)

    for _ in range(3):
        advance_all()
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        advance_all()

    def replay(keeps_the_graphs_tensors_alive: Work = advance_all) -> None:
        captured.replay()

    return replay, score, grouped * streams


def settings_of(recipe: str) -> AbstractContextManager[None]:
    """`exact` has the plain engine's precision and determinism. `usual` leaves cuDNN as it comes."""
    exact = recipe.startswith("exact")
    timed_choice = recipe != "usual" and not exact
    return torch.backends.cudnn.flags(enabled=True, benchmark=timed_choice, deterministic=exact, allow_tf32=not exact)


RECIPES: dict[str, Callable[[], Recipe]] = {"usual": usual, "eager": resident}
if DEVICE == "cuda":
    best = partial(resident, tuned=True, graph=True)
    RECIPES |= {
        "graph": partial(resident, graph=True),
        "tuned": partial(best, channels=4),
        "tuned-streams-4": partial(best, channels=4, streams=4),
        "tuned-streams-16": partial(best, channels=4, streams=16),
        "tuned-grouped-16": partial(best, channels=8, grouped=16),
        "exact-streams-16": partial(best, channels=4, streams=16, wide=True),
    }
else:
    RECIPES["tuned"] = partial(resident, tuned=True)
