"""Export the ResNets and distilgpt2 from PyTorch to target/models, for benchmark.py."""

import sys
from typing import Any

import numpy as np
import onnxruntime
import torch
from pretrained import onnx_file, relative_error, seeded_inputs, torch_model

INPUT_NAMES = {"resnet18": "image", "resnet50": "image", "distilgpt2": "input_ids"}


class Logits(torch.nn.Module):  # type: ignore[misc]
    """A language model without its other outputs."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, input_ids: Any) -> Any:
        return self.network(input_ids, attention_mask=torch.ones_like(input_ids)).logits


def export(model: str, input_name: str) -> None:
    network = torch_model(model)
    if model == "distilgpt2":
        network = Logits(network).eval()
    values = seeded_inputs()[input_name]
    tensor = torch.from_numpy(values)
    path = onnx_file(model)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".part")
    # In torch 2.10, the dynamo exporter gives two convolutions of a ResNet the same bias.
    torch.onnx.export(
        network, (tensor,), str(draft), dynamo=False, opset_version=18, input_names=[input_name]
    )
    found = onnxruntime.InferenceSession(draft).run(None, {input_name: values})[0]
    error = relative_error(found, np.asarray(network(tensor)))
    if not error <= 1e-3:
        sys.exit(f"{model}: the export differs from PyTorch by {error:.1e} of the largest logit")
    print(draft.replace(path))


if __name__ == "__main__":
    for item in INPUT_NAMES.items():
        export(*item)
