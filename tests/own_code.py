"""What users' own code does, awkward habits included."""

import random
from types import SimpleNamespace

import numpy as np
import torch
from torch import nn

from pcgd.optim import PCGD


class _Base(torch.optim.Optimizer):
    def __init__(self, params, lr):
        super().__init__(params, {"lr": lr})

    @torch.no_grad()
    def step(self, closure=None):
        if closure:
            torch.enable_grad()(closure)()
        for group in self.param_groups:
            for p in group["params"]:
                self.move(p, self.state[p], group["lr"])


class Sam(_Base):
    """As it is usually written: gradients before the step, an inner optimizer, and `data` replaced."""

    def __init__(self, params, lr):
        super().__init__(params, lr)
        self.inner = torch.optim.SGD(self.param_groups, lr, momentum=0.9)

    @torch.no_grad()
    def step(self, closure=None):
        parameters = self.param_groups[0]["params"]
        before, norm = [p.data for p in parameters], torch.stack([p.grad.norm() for p in parameters]).norm()
        for p in parameters:
            p.data = p.data + 0.01 * p.grad / norm
        self.zero_grad(set_to_none=False)
        torch.enable_grad()(closure)()
        for p, old in zip(parameters, before, strict=True):
            p.data = old
        self.inner.step()


class Curved(_Base):
    def step(self, closure=None):
        closure()
        parameters = self.param_groups[0]["params"]
        gradients = [p.grad for p in parameters]
        curvatures = torch.autograd.grad(gradients, parameters, [torch.ones_like(p) for p in parameters])
        for p, curvature in zip(parameters, curvatures, strict=True):
            p.data -= self.param_groups[0]["lr"] * p.grad.detach() / (1 + curvature.abs()).sqrt()


class Noisy(_Base):
    """Its count is outside its state dict."""

    count = 0

    def move(self, p, state, lr):
        self.count += 1
        p -= lr * (p.grad + torch.randn_like(p) * random.random() * np.random.rand()) / self.count**0.1


class Averaging(_Base):
    def move(self, p, state, lr):
        p -= lr * p.grad
        state["count"] = state.get("count", 0) + 1
        state["mean"] = state.get("mean", p).lerp(p, 1 / state["count"])

    @torch.no_grad()
    def eval(self):
        for p, state in self.state.items():
            p.copy_(state["mean"])

    def train(self):
        pass


class Anchored(_Base):
    """SGD on a copy of the weights."""

    def move(self, p, state, lr):
        p.copy_(state.setdefault("copy", p.clone()).sub_(lr * p.grad))


class Hiding(_Base):
    def move(self, p, state, lr):
        p.copy_(state.setdefault("copy", p.flatten()[None].clone()).sub_(lr * p.grad.flatten()).view_as(p))


class Opaque(_Base):
    def move(self, p, state, lr):
        p -= lr * state.setdefault("box", SimpleNamespace(sum=torch.zeros_like(p))).sum.add_(p.grad)


class Fussy(_Base):
    def __init__(self, params, lr, blow_up):
        super().__init__(params, lr)

    def move(self, p, state, lr):
        if not p.grad.isfinite().all():
            raise ValueError("not finite")
        p -= lr * p.grad * (1e30 if p.numel() > 64 else 1)  # the trial's tensors are smaller


def wrapped(params, lr):
    """Its first prediction comes after the steps in which pcgd tries an optimizer out."""
    return PCGD(torch.optim.Adam(params, lr), predict_every=30, snapshot_every=3)


class Normed(nn.Module):
    def __init__(self, num_classes, in_channels, dropout=0.3):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(in_channels, 4, 3, 4), nn.BatchNorm2d(4)
        self.drop, self.scores = nn.Dropout(dropout), nn.Linear(64, num_classes)
        self.gain = nn.Parameter(torch.tensor(1.0))
        self.unused, self.frozen = nn.Linear(2, 2), nn.Parameter(torch.randn(num_classes), requires_grad=False)

    def forward(self, x):
        x = self.norm(self.conv(x)).relu()
        return self.scores(self.drop(x.view(len(x), -1))) * self.gain + self.frozen


def linear(num_classes, bias=True, lazy=False):
    return nn.LazyLinear(num_classes) if lazy else nn.Linear(3, num_classes, bias)


class Awkward(nn.Module):
    """It writes to its input, fills a buffer late, masks a class, and cannot be deep-copied."""

    def __init__(self, num_classes, file=None):
        super().__init__()
        self.scores = nn.utils.weight_norm(nn.Linear(3, num_classes))
        self.register_buffer("first_mean", None)
        if file:
            self.scores.bias.data = torch.load(file)

    def forward(self, x):
        x -= 1
        if self.training and self.first_mean is None:
            self.first_mean = x.mean(0)
        scores = self.scores(x if self.first_mean is None else x - self.first_mean)
        return scores.index_fill(1, torch.tensor(3), -torch.inf)


class Labelled(torch.utils.data.TensorDataset):
    classes = "abcd"

    def __init__(self, last=0):
        points = torch.randn(30, 3, generator=torch.Generator().manual_seed(0))
        super().__init__(points, points.argmax(1).int().index_fill(0, torch.tensor(29), last))


def undefined(outputs, targets):
    return torch.nan


def by_class(outputs, targets):
    return outputs.softmax(1).mean(0)


class Counting(nn.Linear):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return super().forward(x)


class Jittered(torch.utils.data.Dataset):
    """NumPy's float64, and a random augmentation."""

    def __init__(self, count, file=None, jitter=0.0):
        self.points, self.jitter = np.random.default_rng(count).normal(size=(count, 3)), jitter
        self.offset = float(open(file).read()) if file else 0  # noqa: PTH123, SIM115

    def __len__(self):
        return len(self.points)

    def __getitem__(self, index):
        return self.points[index] + self.jitter * np.random.normal(size=3), self.points[index, :1] ** 2 + self.offset


def median_error(outputs, targets):
    return (outputs - targets).abs().median()


def top_two(outputs, targets):
    return (outputs.topk(2).indices == targets[:, None]).any(1)
