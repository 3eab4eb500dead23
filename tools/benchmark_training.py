"""Time steps of training against PyTorch's, in turns. docs/performance.md gives the method."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from huggingface_hub import hf_hub_download
from pretrained import REPOSITORIES, SMOLLM, Array, build_example, peak_bytes, positive
from safetensors.numpy import save_file

MODELS = {"smollm": SMOLLM} | {name: REPOSITORIES[name] for name in ("distilgpt2", "resnet18")}
LEARNING_RATE = 1e-5
# The first steps touch new memory, and PyTorch makes the optimizer's state in them.
UNTIMED_STEPS = 2
# Idle threads spin for a while, which would take a core from the other engine.
PAUSE_SECONDS = 0.2
TOLERANCE = 1e-3
COLUMNS = (
    "Model",
    "Batch",
    "PyTorch, ms",
    "`host`, ms",
    "Ratio",
    "PyTorch, MB",
    "`host`, MB",
    "Ratio",
    "Losses differ by",
)


class Trainer:
    """A process that holds one model, and takes a step when asked."""

    def __init__(self, name: str, command: list[str]) -> None:
        self.name = name
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )
        self.seconds: list[float] = []
        self.losses: list[float] = []

    def step(self) -> None:
        assert self.process.stdin and self.process.stdout
        time.sleep(PAUSE_SECONDS)
        self.process.stdin.write(b"\n")
        answer = self.process.stdout.readline() or sys.exit(f"{self.name} failed")
        seconds, loss = map(float, answer.split())
        self.seconds.append(seconds)
        self.losses.append(loss)

    def finish(self) -> tuple[float, float]:
        """Ends the process, and gives the milliseconds of a step and the megabytes at the peak."""
        peak = peak_bytes(self.process.pid)
        self.process.communicate()
        return median(self.seconds[UNTIMED_STEPS:]) * 1e3, peak / 1e6


def seeded_batch(model: str, rows: int, length: int) -> dict[str, Array]:
    random = np.random.default_rng(0)
    if model == "resnet18":
        image = random.standard_normal((rows, 3, length, length), dtype=np.float32)
        return {"image": image, "labels": random.integers(0, 1000, rows, dtype=np.int64)}
    ids = random.integers(1000, 30000, (rows, length + 1), dtype=np.int64)
    return {"input_ids": ids[:, :-1].copy(), "labels": ids[:, 1:].copy()}


def measure(program: str, model: str, batch: dict[str, Array], threads: int, steps: int) -> str:
    """The cells of a row, from the times on."""
    weights = hf_hub_download(MODELS[model], "model.safetensors")
    script = str(Path(__file__).with_name("timed_torch.py"))
    with tempfile.TemporaryDirectory() as folder:
        settings = [str(threads), str(LEARNING_RATE), f"{folder}/batch.safetensors"]
        save_file(batch, settings[-1])
        theirs = Trainer("PyTorch", [sys.executable, script, model, *settings])
        ours = Trainer("tilewright", [program, model, weights, *settings])
        for _ in range(UNTIMED_STEPS + steps):
            theirs.step()
            ours.step()
        figures = zip(theirs.finish(), ours.finish(), strict=True)
    difference = np.abs(np.subtract(ours.losses, theirs.losses)).max()
    if not difference <= TOLERANCE:
        sys.exit(f"the losses are {ours.losses}, and PyTorch's are {theirs.losses}")
    cells = [f"{reference:,.0f} | {own:,.0f} | {own / reference:.2f}" for reference, own in figures]
    return " | ".join([*cells, f"{difference:.0e}"])


def size(text: str) -> tuple[int, int]:
    rows, length = map(positive, text.split("x"))
    return rows, length


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=["smollm"])
    parser.add_argument(
        "--batches",
        nargs="+",
        type=size,
        default=[(1, 128), (4, 128)],
        metavar="ROWSxLENGTH",
        help="the length is that of a text, or of an image's side",
    )
    parser.add_argument("--threads", type=positive, default=2)
    parser.add_argument("--steps", type=positive, default=7, help="timed steps for each engine")
    arguments = parser.parse_args()
    program = build_example("timed_training", "--release")

    print("|", " | ".join(COLUMNS), "|")
    print("|", " --- |" * len(COLUMNS), sep="")
    for model in arguments.models:
        for rows, length in arguments.batches:
            batch = seeded_batch(model, rows, length)
            cells = measure(program, model, batch, arguments.threads, arguments.steps)
            print(f"| {model} | {rows} x {length} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
