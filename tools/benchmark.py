"""Time tilewright against onnxruntime, in turns. docs/performance.md gives the method."""

import argparse
import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from pretrained import (
    EXPORTS,
    REPOSITORIES,
    Array,
    build_example,
    onnx_file,
    peak_bytes,
    positive,
    relative_error,
    seeded_inputs,
)
from safetensors.numpy import save_file

CONVERTED = ["minilm-q4", "minilm-q4a8", "minilm-fused"]
MODELS = [*REPOSITORIES, "minilm-q8", *CONVERTED]
# Where activations are rounded to 8 bits, a last bit can move one by a whole step.
TOLERANCES = {"minilm-q8": 5e-2, "minilm-q4a8": 5e-2}
RUNS_PER_TURN = 3
# Idle threads spin for a while, which would take a core from the next engine.
PAUSE_SECONDS = 0.2
COLUMNS = (
    "Model",
    "Threads",
    "Engine",
    "Run, ms",
    "Run / ORT",
    "Gain",
    "Load, ms",
    "Load / ORT",
    "Lowering, ms",
    "Peak, MB",
    "Peak / ORT",
    "Peak / weights",
)


class Engine:
    """A process that holds one session, and runs it when asked."""

    def __init__(self, name: str, command: list[str], threads: int, folder: Path) -> None:
        self.name = name
        self.threads = threads
        self.output = folder / f"{name}-{threads}.bin"
        self.process = subprocess.Popen(
            [*command, str(threads), folder / "inputs.safetensors", self.output],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self.load_seconds = self.read_seconds()
        self.lowering_seconds = self.read_seconds()
        self.run_seconds: list[float] = []
        self.peak_bytes = 0

    def read_seconds(self) -> float:
        assert self.process.stdout
        return float(self.process.stdout.readline() or sys.exit(f"{self.name} failed"))

    def run(self) -> float:
        assert self.process.stdin
        self.process.stdin.write(b"\n")
        return self.read_seconds()

    def take_turn(self) -> None:
        time.sleep(PAUSE_SECONDS)
        self.run()  # Wakes its threads and fills the caches.
        self.run_seconds += [self.run() for _ in range(RUNS_PER_TURN)]

    def finish(self) -> Array:
        """Notes the peak memory, ends the process, and gives the model's output."""
        self.peak_bytes = peak_bytes(self.process.pid)
        self.process.communicate()
        if self.process.returncode:
            sys.exit(f"{self.name} failed")
        return np.fromfile(self.output, np.float32)


def measure(
    commands: dict[str, list[str]], threads: list[int], rounds: int, tolerance: float
) -> list[Engine]:
    """Runs each engine on each number of threads, in turns, and checks against the first."""
    with tempfile.TemporaryDirectory() as folder:
        save_file(seeded_inputs(), Path(folder) / "inputs.safetensors")
        engines = [
            Engine(name, command, count, Path(folder))
            for count in threads
            for name, command in commands.items()
        ]
        for _ in range(rounds):
            for engine in engines:
                engine.take_turn()
        outputs = [engine.finish() for engine in engines]
    for engine, output in zip(engines, outputs, strict=True):
        error = relative_error(output, outputs[0])
        if not error <= tolerance:
            sys.exit(f"{engine.name} is wrong by {error:.1e} of the largest output")
    return engines


def figures(engine: Engine, engines: list[Engine], weight_bytes: int) -> list[str]:
    reference = next(other for other in engines if other.threads == engine.threads)
    fewest_threads = next(other for other in engines if other.name == engine.name)
    run, lowering = median(engine.run_seconds), engine.lowering_seconds
    return [
        f"{run * 1e3:.1f}",
        f"{run / median(reference.run_seconds):.2f}",
        f"{median(fewest_threads.run_seconds) / run:.2f}",
        f"{engine.load_seconds * 1e3:.0f}",
        f"{engine.load_seconds / reference.load_seconds:.2f}",
        "" if math.isnan(lowering) else f"{lowering * 1e3:.0f}",
        f"{engine.peak_bytes / 1e6:.0f}",
        f"{engine.peak_bytes / reference.peak_bytes:.2f}",
        f"{engine.peak_bytes / weight_bytes:.2f}",
    ]


def print_row(*cells: str) -> None:
    widths = (max(len(column), 12 if column == "Model" else 0) for column in COLUMNS)
    padded = (cell.rjust(width) for cell, width in zip(cells, widths, strict=True))
    print("|", " | ".join(padded), "|", flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, help="default: all at hand")
    parser.add_argument("--threads", nargs="+", type=positive, default=[1, 2])
    parser.add_argument("--rounds", type=positive, default=7, help="turns for each engine")
    parser.add_argument("--exports", type=Path, default=EXPORTS, help="holds MODEL/model.onnx")
    parser.add_argument("--onnx", action="store_true", help="give tilewright the ONNX file too")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    files = {name: onnx_file(name, arguments.exports) for name in arguments.models or MODELS}
    for model, path in list(files.items()):
        if not path.exists():
            script = "convert_models.py" if model in CONVERTED else "export_models.py"
            problem = f"{path} is missing; tools/{script} makes it"
            if arguments.models:
                sys.exit(problem)
            print(f"skipping {model}: {problem}", file=sys.stderr)
            del files[model]
    tilewright = build_example("timed", "--release")
    reference = [sys.executable, str(Path(__file__).with_name("timed_onnxruntime.py"))]

    print(f"ORT is onnxruntime {onnxruntime.__version__}.\n")
    print_row(*COLUMNS)
    print_row(*["---"] * len(COLUMNS))
    for model, path in files.items():
        if arguments.onnx or model not in REPOSITORIES:
            source, weights = "onnx", str(path)
        else:
            source, weights = model, hf_hub_download(REPOSITORIES[model], "model.safetensors")
        # Reading both files here keeps the disk out of the time to load.
        path.read_bytes()
        weight_bytes = len(Path(weights).read_bytes())
        commands = {"ORT": [*reference, str(path)]}
        commands |= {target: [tilewright, source, weights, target] for target in ("host", "mk2")}
        tolerance = TOLERANCES.get(model, 1e-3)
        engines = measure(commands, sorted(set(arguments.threads)), arguments.rounds, tolerance)
        for engine in engines:
            row = figures(engine, engines, weight_bytes)
            print_row(model, str(engine.threads), engine.name, *row)


if __name__ == "__main__":
    main()
