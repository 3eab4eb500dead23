"""Stores a batch, a small GRU, and the gradients that PyTorch gives for them.

Usage: python tools/recurrent_reference.py examples/data/recurrent.safetensors
It needs torch and safetensors. The results are computed in float64.
"""

import sys

import torch
from safetensors.torch import save_file
from torch import Tensor, nn

BATCH, STEPS, WIDTH, HIDDEN, CLASSES = 3, 6, 8, 4, 10


def reference() -> dict[str, Tensor]:
    torch.manual_seed(0)
    gru = nn.GRU(WIDTH, HIDDEN, batch_first=True).double()
    head = nn.Linear(HIDDEN, CLASSES).double()
    rows = torch.randn(BATCH, STEPS, WIDTH).double().requires_grad_()
    labels = torch.randint(CLASSES, (BATCH,))
    loss = nn.functional.cross_entropy(head(gru(rows)[1][0]), labels)
    torch.autograd.backward(loss)

    parameters: dict[str, Tensor] = {"head.weight": head.weight, "head.bias": head.bias}
    for kind in ("weight", "bias"):
        parameters[f"cell.input.{kind}"] = gru.get_parameter(f"{kind}_ih_l0")
        parameters[f"cell.hidden.{kind}"] = gru.get_parameter(f"{kind}_hh_l0")
    # Inputs have a first axis for the batches of a step.
    tensors = parameters | {"rows": rows[None], "loss": loss}
    for name, tensor in (parameters | {"rows": rows}).items():
        assert tensor.grad is not None
        tensors[f"{name}.grad"] = tensor.grad
    floats = {name: tensor.detach().float() for name, tensor in tensors.items()}
    return floats | {"labels": labels[None].int()}


if __name__ == "__main__":
    save_file(reference(), sys.argv[1])
