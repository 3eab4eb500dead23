"""Measure the llama example's perplexity on a text, with the weights in each store.

The text is cut into windows, each of which starts from an empty cache and runs a token at a time.
Every token but the first of a window counts.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path

from huggingface_hub import hf_hub_download
from pretrained import SMOLLM, build_example, positive
from tokenizers import Tokenizer

STORES = ("f32", "f16", "bf16", "q8", "q4")
TOLERANCE = 1e-3


def with_transformers(model: str, ids: list[int], window: int) -> float:
    import torch
    from transformers import AutoModelForCausalLM

    network = AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
    windows = [part[None] for part in torch.tensor(ids).split(window) if len(part) > 1]
    counts = [part.shape[1] - 1 for part in windows]
    with torch.no_grad():
        losses = [float(network(part, labels=part).loss) for part in windows]
    return math.exp(sum(a * b for a, b in zip(losses, counts, strict=True)) / sum(counts))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="a file of UTF-8")
    parser.add_argument("--model", default=SMOLLM)
    parser.add_argument("--stores", nargs="+", choices=STORES, default=STORES)
    parser.add_argument("--tokens", type=positive, default=4096, help="how much of the text")
    parser.add_argument("--window", type=positive, default=512)
    parser.add_argument("--transformers", action="store_true", help="check f32 against it")
    parser.add_argument("--program", help="a build of the example, in place of Cargo's")
    arguments = parser.parse_args()
    if arguments.transformers and "f32" not in arguments.stores:
        parser.error("--transformers needs the store f32")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    program = arguments.program or build_example("llama", "--release", "--features=hub")
    tokenizer = Tokenizer.from_file(hf_hub_download(arguments.model, "tokenizer.json"))
    whole = arguments.text.read_text(encoding="utf-8")
    text = tokenizer.decode(tokenizer.encode(whole).ids[: arguments.tokens])
    ids = tokenizer.encode(text).ids

    print(f"{len(ids)} tokens, in windows of {arguments.window}\n")
    print(f"| Store | Perplexity | Over {arguments.stores[0]} |\n| --- | --- | --- |")
    found: dict[str, float] = {}
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(text.encode())
        command = [program, f"--model={arguments.model}", f"--context={arguments.window}"]
        for store in arguments.stores:
            output = subprocess.check_output([*command, f"--store={store}", "--score", file.name])
            found[store] = json.loads(output)["perplexity"]
            rise = found[store] / found[arguments.stores[0]] - 1
            print(f"| {store} | {found[store]:.3f} | {rise:+.2%} |", flush=True)
    if arguments.transformers:
        expected = with_transformers(arguments.model, ids, arguments.window)
        print(f"\nTransformers gives {expected:.3f} in f32.")
        if not math.isclose(found["f32"], expected, rel_tol=TOLERANCE):
            sys.exit(f"that differs by more than {TOLERANCE:.1%}")


if __name__ == "__main__":
    main()
