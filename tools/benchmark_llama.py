"""Time the llama example against llama.cpp, in turns.

Each turn starts each program afresh. Both run a prompt of 128 tokens into an empty cache, for the
logits of its last token, and then 32 single tokens after those 128. Neither time includes loading,
tokenizing or sampling. llama-bench warms up first, and so does the example: its first answer, which
also lowers the model for each length and touches its memory, counts only as the "first prompt".
llama.cpp keeps its cache in f16, and the example in f32.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean, median

from huggingface_hub import hf_hub_download
from pretrained import ROOT, SMOLLM, build_example, positive
from tokenizers import Tokenizer

TOOLS = Path(__file__).parent
GGUF_TYPES = {"f32": "F32", "f16": "F16", "bf16": "BF16", "q8": "Q8_0", "q4": "Q4_0"}
PROMPT_TOKENS = 128
NEW_TOKENS = 32
CONTEXT = 256
RUNS_PER_TURN = 2
COLUMNS = (
    "Store",
    "Token, ms",
    "llama.cpp",
    "Ratio",
    "Prompt, ms",
    "llama.cpp",
    "Ratio",
    "First prompt, ms",
    "Peak, MB",
    "llama.cpp",
    "Weights, MB",
    "Read, GB/s",
    "Read, ms",
)


@dataclass
class Turn:
    token_ms: float
    prompt_ms: float
    peak_bytes: int
    first_prompt_ms: float = float("nan")


@dataclass
class Turns:
    ours: list[Turn] = field(default_factory=list)
    theirs: list[Turn] = field(default_factory=list)
    bytes_per_second: list[float] = field(default_factory=list)


def run(*command: str | Path) -> tuple[str, int]:
    """What a program prints, and its peak memory in bytes, which is at least this script's."""
    with tempfile.TemporaryFile("w+") as messages:
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=messages, text=True)
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            messages.seek(0)
            sys.exit(f"{messages.read()}{command[0]} failed")
    return output, usage.ru_maxrss * 1024


def gguf_file(folder: Path, model: str, store: str) -> Path:
    """Makes the file on first use. All of its matrices have the one type, as the example's do."""
    path = folder / f"{model.replace('/', '--')}-{store}.gguf"
    if not path.exists():
        draft = path.with_suffix(".part")
        if store == "bf16":
            run(folder / "venv/bin/python", TOOLS / "make_gguf.py", model, draft)
        else:
            source = gguf_file(folder, model, "bf16")
            run(folder / "llama-quantize", "--pure", source, draft, GGUF_TYPES[store])
        draft.rename(path)
    return path


def prompt_for(model: str) -> str:
    """Counting, which no model ends early."""
    tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))
    ids = tokenizer.encode(", ".join(map(str, range(1, PROMPT_TOKENS)))).ids
    return str(tokenizer.decode(ids[:PROMPT_TOKENS]))


def time_example(command: list[str]) -> Turn:
    flags = [f"--tokens={NEW_TOKENS + 1}", f"--context={CONTEXT}", f"--repeat={RUNS_PER_TURN + 1}"]
    output, peak_bytes = run(*command, "--raw", "--json", *flags)
    first, *warm = map(json.loads, output.splitlines())
    counts = (len(first["prompt_ids"]), len(first["decode_ms"]))
    if counts != (PROMPT_TOKENS, NEW_TOKENS):
        sys.exit(f"the example ran {counts[0]} tokens of a prompt and {counts[1]} after it")
    token_ms = min(mean(answer["decode_ms"]) for answer in warm)
    prompt_ms = min(answer["prefill_ms"] for answer in warm)
    return Turn(token_ms, prompt_ms, peak_bytes, first["prefill_ms"])


def time_llama_cpp(folder: Path, gguf: Path, threads: int) -> Turn:
    def bench(test: str) -> tuple[float, int]:
        # With a mapped file, weights that llama.cpp repacks would count twice in its memory.
        flags = f"{test} -t {threads} -r {RUNS_PER_TURN} --load-mode none -o json".split()
        output, peak_bytes = run(folder / "llama-bench", "-m", gguf, *flags)
        return min(json.loads(output)[0]["samples_ns"]) / 1e6, peak_bytes

    prompt_ms, prompt_peak = bench(f"-p {PROMPT_TOKENS} -n 0")
    tokens_ms, tokens_peak = bench(f"-p 0 -n {NEW_TOKENS} -d {PROMPT_TOKENS}")
    return Turn(tokens_ms / NEW_TOKENS, prompt_ms, max(prompt_peak, tokens_peak))


def figures(turns: Turns, weight_bytes: int) -> list[str]:
    def compared(figure: Callable[[Turn], float]) -> list[str]:
        ours, theirs = ([figure(turn) for turn in side] for side in (turns.ours, turns.theirs))
        ratio = median(a / b for a, b in zip(ours, theirs, strict=True))
        return [f"{median(ours):.1f}", f"{median(theirs):.1f}", f"{ratio:.2f}"]

    peaks = [max(turn.peak_bytes for turn in side) for side in (turns.ours, turns.theirs)]
    bandwidth = median(turns.bytes_per_second)
    return [
        *compared(lambda turn: turn.token_ms),
        *compared(lambda turn: turn.prompt_ms),
        f"{median(turn.first_prompt_ms for turn in turns.ours):.1f}",
        *(f"{size / 1e6:.0f}" for size in (*peaks, weight_bytes)),
        f"{bandwidth / 1e9:.1f}",
        f"{weight_bytes / bandwidth * 1e3:.1f}",
    ]


def print_row(*cells: str) -> None:
    padded = (cell.rjust(len(column)) for cell, column in zip(cells, COLUMNS, strict=True))
    print("|", " | ".join(padded), "|", flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--model", default=SMOLLM, help="a Llama on the hub, in one file")
    stores = ["f32", "bf16", "q8", "q4"]
    parser.add_argument("--stores", nargs="+", choices=GGUF_TYPES, default=stores)
    parser.add_argument("--threads", type=positive, default=2)
    parser.add_argument("--rounds", type=positive, default=5, help="turns for each program")
    parser.add_argument("--program", help="a build of the example, in place of Cargo's")
    folder = ROOT / "target" / "llama.cpp"
    parser.add_argument("--llama-cpp", type=Path, default=folder, help="holds its build")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    folder, model, threads = arguments.llama_cpp.resolve(), arguments.model, arguments.threads
    if not (folder / "llama-bench").exists():
        sys.exit(f"{folder} has no llama-bench; `tools/build_llama_cpp.sh {folder}` builds it")
    program = arguments.program or build_example("llama", "--release", "--features=hub")
    example = [program, prompt_for(model), f"--model={model}", f"--threads={threads}"]

    print_row(*COLUMNS)
    print_row(*["---"] * len(COLUMNS))
    for store in arguments.stores:
        gguf, turns = gguf_file(folder, model, store), Turns()
        weight_bytes = gguf.stat().st_size
        read = [sys.executable, str(TOOLS / "read_bandwidth.py"), str(weight_bytes), str(threads)]
        for _ in range(arguments.rounds):
            turns.ours.append(time_example([*example, f"--store={store}"]))
            turns.theirs.append(time_llama_cpp(folder, gguf, threads))
            turns.bytes_per_second.append(float(run(*read)[0]))
        print_row(store, *figures(turns, weight_bytes))


if __name__ == "__main__":
    main()
