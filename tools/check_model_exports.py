"""Export models from graph!, check them, run them in onnxruntime, and import them again."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download
from pretrained import REPOSITORIES, Array, build_example, relative_error
from safetensors.numpy import save_file

LIMIT = 1e-4
THREADS = "2"


def example(name: str) -> str:
    """With the features of compare_models.py, so that the two share a build."""
    return build_example(name, "--features=hub")


def weights_file(model: str, folder: Path) -> Path:
    if model != "digits":
        return Path(hf_hub_download(REPOSITORIES[model], "model.safetensors"))
    path = folder / "digits.safetensors"
    subprocess.run([example("digits"), "--save", path], check=True, stdout=subprocess.DEVNULL)
    return path


def cases(model: str) -> Iterator[dict[str, Array]]:
    """Two sets of inputs that differ in every symbolic dimension, so that none can be fixed."""
    random = np.random.default_rng(0)
    for batch, length, height, width in ((1, 128, 224, 224), (3, 37, 65, 96)):
        ids = random.integers(1000, 30000, (batch, length), dtype=np.int64)
        if model == "digits":
            yield {"images": random.random((batch, 1, 8, 8), dtype=np.float32)}
        elif model == "distilgpt2":
            yield {"input_ids": ids}
        elif model == "minilm":
            lengths = length - 10 * np.arange(batch)
            yield {"input_ids": ids, "mask": np.arange(length) < lengths[:, None]}
        else:
            yield {"image": random.standard_normal((batch, 3, height, width), dtype=np.float32)}


def errors(model: str, folder: Path) -> Iterator[tuple[str, float]]:
    """How far onnxruntime and the imported model are from the graph! source, in each case."""
    weights, exported = weights_file(model, folder), folder / "model.onnx"
    subprocess.run([example("export"), model, weights, exported], check=True)
    onnx.checker.check_model(exported, full_check=True)
    session = onnxruntime.InferenceSession(exported)
    timed, inputs, output = example("timed"), folder / "inputs", folder / "output"

    def run(kind: str, file: Path) -> Array:
        command = [timed, kind, str(file), "mk2", THREADS, str(inputs), str(output)]
        subprocess.run(command, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        return np.fromfile(output, np.float32)

    for feeds in cases(model):
        save_file(feeds, inputs)
        shape, expected = list(next(iter(feeds.values())).shape), run(model, weights)
        (found,) = session.run(None, feeds)
        yield f"{shape} in onnxruntime", relative_error(found.ravel(), expected)
        yield f"{shape} imported again", relative_error(run("onnx", exported), expected)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", choices=("digits", *REPOSITORIES))
    failures = 0
    for model in parser.parse_args().models:
        with tempfile.TemporaryDirectory() as folder:
            for case, error in errors(model, Path(folder)):
                passes = error <= LIMIT
                failures += not passes
                verdict = "ok" if passes else f"FAILED: the limit is {LIMIT}"
                print(f"{model}, {case}: error {error:.1e} {verdict}", flush=True)
    sys.exit(f"{failures} checks failed" if failures else 0)


if __name__ == "__main__":
    main()
