"""Trains two small networks with PyTorch, and stores what the training tests expect.

Usage: python tools/training_reference.py tests/data
It needs torch, transformers and safetensors.
"""

import copy
import sys
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from transformers.optimization import get_cosine_with_min_lr_schedule_with_warmup

STEPS = 10
TUNED_STEPS = 20
IGNORED = -100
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


def train_tuned(name: str, model: nn.Module, data: dict[str, Tensor]) -> dict[str, Tensor]:
    """With clipping, ignored labels, smoothing, groups and a schedule."""
    rate = 0.05 if name == "adamw" else 0.3
    groups = [
        {
            "params": [values],
            "lr": rate * {"head": 2.0, "embed": 0.5}.get(key.split(".")[0], 1.0),
            "weight_decay": 0.0 if values.ndim < 2 else 0.02 if key == "embed.weight" else 0.2,
        }
        for key, values in model.named_parameters()
    ]
    optimizer: torch.optim.Optimizer = (
        torch.optim.AdamW(groups) if name == "adamw" else torch.optim.SGD(groups, momentum=0.5)
    )
    schedule = get_cosine_with_min_lr_schedule_with_warmup(
        optimizer, 4, TUNED_STEPS, min_lr_rate=0.1
    )
    steps = []
    for ids, labels in zip(data["ids"], data["labels"]):
        loss = nn.functional.cross_entropy(
            model(ids).flatten(0, 1), labels.flatten(), ignore_index=IGNORED, label_smoothing=0.1
        )
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        norm = nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        # The second group has the plain rate.
        steps.append([loss.item(), norm.item(), schedule.get_last_lr()[1]])
        optimizer.step()
        schedule.step()
    columns = torch.tensor(steps, dtype=torch.float64).T.contiguous()
    keys = [f"{it}.{name}" for it in ["losses", "norms", "rates"]]
    return {**{key: it.clone() for key, it in zip(keys, columns)}, **state(name, model)}


def tuned_runs() -> dict[str, Tensor]:
    torch.manual_seed(0)
    layers: OrderedDict[str, nn.Module] = OrderedDict(
        embed=nn.Embedding(7, 6),
        fc=nn.Linear(6, 8),
        gelu=nn.GELU(),
        norm=nn.LayerNorm(8),
        head=nn.Linear(8, 7),
    )
    model = nn.Sequential(layers).double()
    ids = torch.randint(7, (TUNED_STEPS, 3, 5))
    is_padding = torch.arange(5) >= torch.randint(1, 6, (TUNED_STEPS, 3, 1))
    data = {"ids": ids, "labels": ((3 * ids + 1) % 7).masked_fill(is_padding, IGNORED)}
    stored = {**data, **state("start", model)}
    for name in ["adamw", "sgd"]:
        stored |= train_tuned(name, copy.deepcopy(model), data)
    return stored


def plain_runs() -> dict[str, Tensor]:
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
    return stored


def main() -> None:
    for name, stored in [("pytorch", plain_runs()), ("tuned", tuned_runs())]:
        path = Path(sys.argv[1]) / f"{name}.safetensors"
        save_file(stored, path, metadata={"torch": str(torch.__version__)})


if __name__ == "__main__":
    main()
