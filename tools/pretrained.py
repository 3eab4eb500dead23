"""What the scripts about pretrained models share: their sources, their inputs, and Cargo."""

import argparse
import json
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

Array = NDArray[Any]

ROOT = Path(__file__).resolve().parent.parent
REPOSITORIES = {
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "resnet18": "timm/resnet18.a1_in1k",
    "resnet50": "timm/resnet50.a1_in1k",
    "distilgpt2": "distilbert/distilgpt2",
}
VIT = "google/vit-base-patch16-224"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
MINILM_ONNX = "Xenova/all-MiniLM-L6-v2"
PUBLISHED = {"minilm": "onnx/model.onnx", "minilm-q8": "onnx/model_quantized.onnx"}
EXPORTS = ROOT / "target" / "models"


def onnx_file(model: str, exports: Path = EXPORTS) -> Path:
    """MiniLM is published as ONNX. export_models.py and convert_models.py write the others."""
    if model in PUBLISHED:
        return Path(hf_hub_download(MINILM_ONNX, PUBLISHED[model]))
    return exports / model / "model.onnx"


def seeded_inputs() -> dict[str, Array]:
    """One image and 128 tokens, under every name that one of the models has for them."""
    random, tokens = np.random.default_rng(0), (1, 128)
    return {
        "image": random.standard_normal((1, 3, 224, 224), dtype=np.float32),
        "input_ids": random.integers(1000, 30000, tokens, dtype=np.int64),
        "token_type_ids": np.zeros(tokens, np.int64),
        "attention_mask": np.ones(tokens, np.int64),
        "mask": np.ones(tokens, np.bool_),
    }


def torch_model(model: str) -> Any:
    """A ResNet, the ViT or distilgpt2 in PyTorch, which only some commands need installed."""
    if model == "distilgpt2":
        from transformers import AutoModelForCausalLM

        network = AutoModelForCausalLM.from_pretrained(
            REPOSITORIES[model], attn_implementation="eager", use_cache=False
        )
    elif model == "vit":
        from transformers import AutoModelForImageClassification

        network = AutoModelForImageClassification.from_pretrained(VIT)
    else:
        import timm

        network = timm.create_model(f"hf_hub:{REPOSITORIES[model]}", pretrained=True)
    return network.eval().requires_grad_(False)


def relative_error(found: Array, expected: Array) -> float:
    """The largest difference, as a fraction of the largest expected value."""
    if found.shape != expected.shape:
        raise ValueError(f"expected the shape {expected.shape}, found {found.shape}")
    return float(np.abs(found - expected).max() / np.abs(expected).max())


def build_example(name: str, *flags: str) -> str:
    """Builds a program of the examples package, and gives its path."""
    command = ["cargo", "build", "-p", "tilewright-examples", "--example", name, *flags]
    command.append("--message-format=json-render-diagnostics")
    messages = map(json.loads, subprocess.check_output(command, cwd=ROOT).splitlines())
    return str(next(message["executable"] for message in messages if message.get("executable")))


def peak_bytes(process_id: int) -> int:
    """The most memory that a running process has had resident."""
    # Not ru_maxrss, which starts from the size of the parent.
    status = Path(f"/proc/{process_id}/status").read_text().split()
    return int(status[status.index("VmHWM:") + 1]) * 1024


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return int(text)
