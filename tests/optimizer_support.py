"""Small problems for the library's optimizers."""

import torch


def parameter(*values, dtype=torch.float64):
    return torch.tensor(values, dtype=dtype, requires_grad=True)


def descend(optimizer, steps):
    """Down a bowl whose bottom is at 1. Returns a copy of the parameters."""
    parameters = [weights for group in optimizer.param_groups for weights in group["params"]]
    for _ in range(steps):
        optimizer.zero_grad()
        bowl(parameters).backward()
        optimizer.step()
    return [weights.detach().clone() for weights in parameters]


def bowl(parameters):
    return sum((weights - 1).abs().float().square().sum() for weights in parameters) / 2


def walk(optimizer, weights, path):
    """Put the weights through `path`, one point a step, whatever the last step did. Yields them after each step."""
    for point in path:
        weights.data.copy_(torch.as_tensor(point, dtype=weights.dtype))
        optimizer.step()
        yield weights.detach().clone()


def idle(*weights):
    return torch.optim.SGD(weights, lr=0)


def same(first, second):
    return all(torch.equal(one, other) for one, other in zip(first, second, strict=True))
