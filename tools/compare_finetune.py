"""Compare the finetune example with PEFT, and kill it to see that it resumes."""

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from compare_models import STORY, Check, run
from peft import LoraConfig, get_peft_model, set_peft_model_state_dict
from pretrained import SMOLLM, build_example, relative_error
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.optimization import get_cosine_with_min_lr_schedule_with_warmup

STEPS, RANK, RATE, KILLS = 20, 8, 2e-4, 5


def adapted(checkpoint: Path) -> Any:
    network = AutoModelForCausalLM.from_pretrained(SMOLLM, dtype=torch.float32)
    config = LoraConfig(r=RANK, lora_alpha=2 * RANK, target_modules="all-linear")
    network = get_peft_model(network, config)
    adapters = {
        f"base_model.model.{key}": values
        for key, values in load_file(checkpoint).items()
        if key.startswith("model.")
    }
    set_peft_model_state_dict(network, adapters)
    return network


def peft_losses(network: Any, ids: Any) -> list[float]:
    optimizer = torch.optim.AdamW([it for it in network.parameters() if it.requires_grad], RATE)
    schedule = get_cosine_with_min_lr_schedule_with_warmup(
        optimizer, STEPS // 10, STEPS, min_lr_rate=0.1
    )
    losses = []
    for _ in range(STEPS):
        loss = network(ids, labels=ids).loss
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        losses.append(loss.item())
    return losses


def against_peft(finetune: str, llama: str, folder: Path) -> Iterator[Check]:
    """The text is one padded window, so its order plays no part."""
    text, first, out = folder / "short.txt", folder / "first", folder / "out"
    text.write_text(STORY)
    ids = AutoTokenizer.from_pretrained(SMOLLM)(STORY, return_tensors="pt").input_ids
    command = [finetune, str(text), "--batch=1", f"--length={ids.shape[1] + 3}", f"--rank={RANK}"]
    # At the rate 0, the checkpoint holds the first values.
    run(*command, "--steps=1", "--rate=0", f"--out={first}")
    printed = run(*command, f"--steps={STEPS}", f"--rate={RATE}", f"--out={out}")
    found = np.array(re.findall(r"loss ([\d.]+)", printed), float)
    error = np.abs(found - peft_losses(adapted(first), ids)).max()
    yield Check(f"{STEPS} losses, from {found[0]} to {found[-1]}", float(error), 1e-3)

    answer = json.loads(run(llama, STORY, "--raw", "--json", "--tokens=1", f"--adapters={out}"))
    expected = adapted(out)(ids).logits[0, -1].detach().numpy()
    yield Check("logits after merging", relative_error(np.array(answer["logits"]), expected), 1e-3)


def killed(finetune: str, folder: Path) -> Iterator[Check]:
    text, whole, broken = folder / "long.txt", folder / "whole", folder / "broken"
    text.write_text(STORY * 4)
    command = [finetune, str(text), f"--steps={STEPS}", "--length=16", "--save-every=1"]
    run(*command, f"--out={whole}")
    for _ in range(KILLS):
        with subprocess.Popen([*command, f"--out={broken}"], stdout=subprocess.PIPE) as child:
            # Two steps show how long one takes, with its save. The kill falls into the third.
            assert child.stdout
            times = [time.monotonic() for _ in islice(child.stdout, 2)]
            time.sleep(random.uniform(0, times[1] - times[0]))
            assert child.poll() is None, "the run ended before it was killed"
            child.kill()
    run(*command, f"--out={broken}")
    differs = whole.read_bytes() != broken.read_bytes()
    yield Check(f"the checkpoint's bytes after {KILLS} kills", float(differs), 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, help="a folder of built examples")
    built = parser.parse_args().programs
    finetune, llama = (
        str(built / name) if built else build_example(name, "--features=hub", "--release")
        for name in ("finetune", "llama")
    )
    with tempfile.TemporaryDirectory() as folder:
        checks = [*against_peft(finetune, llama, Path(folder)), *killed(finetune, Path(folder))]
    for check in checks:
        print(f"{check.case}: error {check.error:.1e}, limit {check.limit}")
    sys.exit(0 if all(check.error <= check.limit for check in checks) else "a check failed")


if __name__ == "__main__":
    main()
