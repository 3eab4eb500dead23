"""Compare the examples with onnxruntime (minilm) and PyTorch (the others), on mk2 and host."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from pretrained import (
    MINILM_ONNX,
    REPOSITORIES,
    VIT,
    Array,
    build_example,
    onnx_file,
    relative_error,
    torch_model,
)
from tokenizers import Tokenizer

TARGETS = ("mk2", "host")
STORY = (
    "The harbour was quiet when the ferry came in, and nobody on the quay looked up from their "
    "nets, although 42 passengers, two goats and a piano were waiting to go ashore. "
)


@dataclass
class Check:
    case: str
    error: float
    limit: float


def run(program: str, *arguments: str) -> str:
    return subprocess.check_output([program, *arguments], text=True)


def run_json(program: str, target: str, *arguments: str) -> Array:
    return np.array(json.loads(run(program, "--json", "--target", target, *arguments)))


def check_minilm() -> Iterator[Check]:
    program = build_example("minilm", "--features=hub")
    session = onnxruntime.InferenceSession(onnx_file("minilm"))
    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM_ONNX, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)

    def embed(sentence: str) -> Array:
        """One sentence at a time, so that the reference involves no padding."""
        ids = np.array([tokenizer.encode(sentence).ids], np.int64)
        feeds = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        mean = session.run(None, feeds)[0][0].mean(axis=0)
        return np.asarray(mean / np.linalg.norm(mean))

    for sentences in (
        ["one sentence"],
        ["", "A cat sits.", "Größe, naïveté, 東京 🙂", STORY, STORY * 3, "word " * 126],
        ["another", STORY * 5, STORY * 9],
    ):
        expected = np.stack([embed(sentence) for sentence in sentences])
        lengths = [len(tokenizer.encode(sentence).ids) for sentence in sentences]
        for target in TARGETS:
            error = relative_error(run_json(program, target, *sentences), expected)
            yield Check(f"{lengths} tokens on {target}", error * np.abs(expected).max(), 1e-4)


def check_images(command: list[str], side: int, logits: Callable[[Any], Array]) -> Iterator[Check]:
    """The first image has the `side` that needs no resizing, so it tests the model alone."""
    from PIL import Image

    for size in ((side, side), (640, 427), (150, 201)):
        blobs = np.random.default_rng(0).integers(0, 256, (24, 24, 3), dtype=np.uint8)
        image = Image.fromarray(blobs).resize(size)
        expected = logits(image)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "image.png"
            image.save(path)
            for target in TARGETS:
                found = run_json(command[0], target, *command[1:], str(path))
                yield Check(f"{size} pixels on {target}", relative_error(found, expected), 1e-3)


def check_resnet(model: str) -> Iterator[Check]:
    import timm

    program, network = build_example("resnet", "--features=hub"), torch_model(model)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    return check_images(
        [program, "--model", model], 235, lambda image: network(transform(image)[None])[0].numpy()
    )


def check_vit() -> Iterator[Check]:
    from transformers import AutoImageProcessor

    program, network = build_example("vit", "--features=hub"), torch_model("vit")
    prepare = AutoImageProcessor.from_pretrained(VIT, backend="pil")
    return check_images(
        [program], 224, lambda image: network(**prepare(image, return_tensors="pt"))[0][0].numpy()
    )


def check_distilgpt2() -> Iterator[Check]:
    from transformers import AutoTokenizer

    program, network = build_example("gpt2", "--features=hub"), torch_model("distilgpt2")
    tokenizer = AutoTokenizer.from_pretrained(REPOSITORIES["distilgpt2"])
    for prompt in ("Hello", STORY * 3):
        ids = tokenizer(prompt, return_tensors="pt").input_ids
        expected = network(ids).logits[0].numpy()
        for target in TARGETS:
            error = relative_error(run_json(program, target, prompt), expected)
            yield Check(f"{len(expected)} tokens on {target}", error, 1e-3)

    prompt = "The harbour was quiet when"
    inputs = tokenizer(prompt, return_tensors="pt")
    text = tokenizer.decode(network.generate(**inputs, max_new_tokens=10, do_sample=False)[0])
    differs = not run(program, "--tokens=10", prompt).startswith(text + "\n\n")
    yield Check(f"continues as {text!r}", float(differs), 0)


def checks(model: str) -> Iterator[Check]:
    if model == "minilm":
        return check_minilm()
    if model == "vit":
        return check_vit()
    return check_distilgpt2() if model == "distilgpt2" else check_resnet(model)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", choices=(*REPOSITORIES, "vit"))
    failures = 0
    for model in parser.parse_args().models:
        for check in checks(model):
            passes = check.error <= check.limit
            failures += not passes
            verdict = "ok" if passes else f"FAILED: the limit is {check.limit}"
            print(f"{model}, {check.case}: error {check.error:.1e} {verdict}", flush=True)
    sys.exit(f"{failures} checks failed" if failures else 0)


if __name__ == "__main__":
    main()
