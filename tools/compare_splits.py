"""Check that the examples give the numbers of `host` when they are split over small chips.

Where a split is what makes a model fit, it must not fit on one such chip.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from pretrained import Array, build_example, relative_error

TOLERANCE = 1e-4
NEW_TOKENS = 8


@dataclass(frozen=True)
class Model:
    example: str
    arguments: list[str]
    # Those of a chip that cannot hold the weights, and of one that can.
    few_tiles: int
    more_tiles: int
    # Whether the latter is still too small for the whole batch.
    has_large_batch: bool


def models(folder: Path) -> dict[str, Model]:
    pixels = np.random.default_rng(0).integers(0, 256, (24, 24, 3), dtype=np.uint8)
    Image.fromarray(pixels).resize((235, 235)).save(folder / "image.png")
    sentences = [f"ferry {number} came in " * 25 for number in range(24)]
    question = ["Why is the sky blue?", f"--tokens={NEW_TOKENS}", "--context=64"]
    return {
        "minilm": Model("minilm", sentences, 128, 180, True),
        "resnet50": Model("resnet", ["--model=resnet50", f"{folder}/image.png"], 96, 256, False),
        "smollm": Model("llama", question, 512, 1024, False),
    }


def run(command: list[str]) -> tuple[Array, list[int]]:
    """The numbers, and for a language model the new tokens."""
    found = json.loads(subprocess.check_output(command))
    if isinstance(found, dict):
        return np.array(found["logits"]), found["new_ids"]
    return np.array(found), []


def systems(model: Model, folder: Path) -> Iterator[tuple[str, int, str, bool]]:
    """Each target, with its chips, its split, and whether one chip must be too small."""
    few, more = (folder / f"{tiles}-tiles.toml" for tiles in (model.few_tiles, model.more_tiles))
    few.write_text(f"format = 1\ntiles = {model.few_tiles}\n")
    more.write_text(f"format = 1\ntiles = {model.more_tiles}\n")
    yield from ((str(few), 3, split, True) for split in ("tensor", "pipeline", "auto"))
    yield str(more), 3, "replicas", model.has_large_batch
    yield "wormhole", 1, "auto", False
    yield from (("wormhole", 2, split, False) for split in ("tensor", "pipeline", "replicas"))


def check(model: Model, folder: Path) -> Iterator[tuple[str, bool]]:
    program = build_example(model.example, "--release", "--features=hub")
    command = [program, "--json", *model.arguments]
    expected, expected_ids = run([*command, "--target=host"])
    for target, chips, split, needs_several in systems(model, folder):
        on_one = [*command, f"--target={target}"]
        found, ids = run([*on_one, f"--chips={chips}", f"--split={split}"])
        error = relative_error(found, expected)
        passes = error <= TOLERANCE and ids == expected_ids
        if needs_several:
            alone = subprocess.run(on_one, capture_output=True, text=True, check=False)
            passes = passes and "does not fit" in alone.stderr
        yield f"{split} on {chips} of {Path(target).stem}: error {error:.1e}", passes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", choices=("minilm", "resnet50", "smollm"))
    failures = 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for model in parser.parse_args().models:
            for case, passes in check(models(folder)[model], folder):
                failures += not passes
                print(f"{model}, {case} {'ok' if passes else 'FAILED'}", flush=True)
    sys.exit(f"{failures} checks failed" if failures else 0)


if __name__ == "__main__":
    main()
