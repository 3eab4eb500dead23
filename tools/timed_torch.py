"""The PyTorch side of benchmark_training.py. It answers as examples/examples/timed_training.rs does.

usage: timed_torch.py MODEL THREADS RATE BATCH.safetensors
"""

import sys
from time import perf_counter
from typing import Any

import torch
from pretrained import REPOSITORIES, SMOLLM, torch_model
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM


def load(model: str) -> Any:
    """In evaluation mode, so that nothing is dropped out and the losses can be compared."""
    if model == "resnet18":
        return torch_model(model).requires_grad_(True)
    repository = SMOLLM if model == "smollm" else REPOSITORIES[model]
    return AutoModelForCausalLM.from_pretrained(
        repository, dtype=torch.float32, attn_implementation="sdpa", use_cache=False
    )


def main(model: str, threads: str, rate: str, batch: str) -> None:
    torch.set_num_threads(int(threads))
    network, tensors = load(model), load_file(batch)
    optimizer = torch.optim.AdamW(network.parameters(), lr=float(rate))

    def logits() -> Any:
        if "image" in tensors:
            return network(tensors["image"])
        return network(tensors["input_ids"]).logits.flatten(0, 1)

    for _ in sys.stdin:
        start = perf_counter()
        loss = torch.nn.functional.cross_entropy(logits(), tensors["labels"].flatten())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        print(perf_counter() - start, loss.item(), flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    main(*sys.argv[1:])
