"""Trains a small network with PyTorch, and stores what the training tests expect.

Usage: python tools/training_reference.py tests/data/pytorch.safetensors
It needs torch and safetensors.
"""

import copy
import sys
from collections import OrderedDict
from collections.abc import Callable

import torch
from safetensors.torch import save_file
from torch import Tensor, nn

STEPS = 10
Optimizer = Callable[[list[nn.Parameter]], torch.optim.Optimizer]
OPTIMIZERS: dict[str, Optimizer] = {
    "sgd": lambda p: torch.optim.SGD(p, lr=0.1),
    "momentum": lambda p: torch.optim.SGD(p, lr=0.1, momentum=0.9, weight_decay=0.05),
    "adamw": lambda p: torch.optim.AdamW(p, lr=0.1),
    "tuned": lambda p: torch.optim.AdamW(p, lr=0.1, betas=(0.5, 0.9), eps=1e-3, weight_decay=0.3),
}


def network() -> nn.Module:
    layers: OrderedDict[str, nn.Module] = OrderedDict(
        conv=nn.Conv2d(2, 3, 3, padding=1, bias=False),
        norm=nn.BatchNorm2d(3),
        relu=nn.ReLU(),
        pool=nn.MaxPool2d(2),
        flatten=nn.Flatten(),
        fc=nn.Linear(12, 3),
    )
    return nn.Sequential(layers)


def state(prefix: str, model: nn.Module) -> dict[str, Tensor]:
    tensors = model.state_dict().items()
    return {f"{prefix}.{name}": values for name, values in tensors if values.is_floating_point()}


def train(name: str, model: nn.Module, data: dict[str, Tensor]) -> dict[str, Tensor]:
    """The run named `tuned` freezes the convolution, and lowers the squared error."""
    if name == "tuned":
        model.get_submodule("conv").requires_grad_(False)
    optimizer = OPTIMIZERS[name](list(model.parameters()))
    losses = []
    for step in range(STEPS):
        if step == STEPS // 2:
            optimizer.param_groups[0]["lr"] = 0.03
        logits = model(data["x"][step])
        if name == "tuned":
            loss = nn.functional.mse_loss(logits, data["targets"][step])
        else:
            loss = nn.functional.cross_entropy(logits, data["labels"][step])
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        losses.append(loss.detach())
    return {f"losses.{name}": torch.stack(losses), **state(name, model)}


def main() -> None:
    torch.manual_seed(0)
    model = network().double()
    data = {
        "x": torch.randn(STEPS, 4, 2, 4, 4, dtype=torch.float64),
        "labels": torch.randint(3, (STEPS, 4)),
        "targets": torch.randn(STEPS, 4, 3, dtype=torch.float64),
    }
    stored = {**data, **state("start", model)}
    for name in OPTIMIZERS:
        stored |= train(name, copy.deepcopy(model), data)
    save_file(stored, sys.argv[1], metadata={"torch": str(torch.__version__)})


if __name__ == "__main__":
    main()
