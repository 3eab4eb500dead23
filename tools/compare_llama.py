"""Compare the llama example with Transformers, in f32: logits, and the likeliest tokens."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from compare_models import STORY, TARGETS, Check
from pretrained import SMOLLM, build_example, relative_error
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

QUESTION = "Tell me a story about a lighthouse keeper and a goat."
NEW_TOKENS = 50
SMALL = {
    "hidden_size": 48,
    "intermediate_size": 80,
    "num_hidden_layers": 2,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
}
LLAMA3 = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
OPTIONS: dict[str, dict[str, Any]] = {
    "llama": {"model_type": "llama"},
    "tied": {"model_type": "llama", "tie_word_embeddings": True},
    "no groups": {"model_type": "llama", "num_key_value_heads": 6},
    "head_dim": {"model_type": "llama", "head_dim": 20},
    "attention_bias": {"model_type": "llama", "attention_bias": True},
    "mlp_bias": {"model_type": "llama", "mlp_bias": True},
    "llama3": {"model_type": "llama", "rope_parameters": LLAMA3},
    "qwen2": {"model_type": "qwen2", "rope_parameters": {"rope_theta": 1e6}},
}


def compare(
    command: list[str], network: Any, ids: list[int], targets: list[str]
) -> Iterator[Check]:
    prompt = torch.tensor([ids])
    logits = network(prompt).logits[0, -1].numpy()
    text = network.generate(
        prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=NEW_TOKENS, do_sample=False
    )
    new_ids = text[0, len(ids) :].tolist()
    for target in targets:
        flags = [f"--target={target}", f"--tokens={NEW_TOKENS}", f"--context={text.shape[1]}"]
        found = json.loads(subprocess.check_output([*command, "--json", *flags]))
        error = relative_error(np.array(found["logits"]), logits)
        yield Check(f"logits after {len(ids)} tokens on {target}", error, 1e-3)
        differs = (found["prompt_ids"], found["new_ids"]) != (ids, new_ids)
        yield Check(f"{len(new_ids)} new tokens on {target}", float(differs), 0)


def chat_ids(tokenizer: Any, prompt: str) -> list[int]:
    messages = [{"role": "user", "content": prompt}]
    return list(tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"])


def random_network(options: dict[str, Any], vocabulary: int) -> Any:
    """Biases and norms are random too, and the weights so large that attention is uneven."""
    torch.manual_seed(0)
    config = AutoConfig.for_model(**(SMALL | options), vocab_size=vocabulary)
    network = AutoModelForCausalLM.from_config(config).eval()
    for name, parameter in network.named_parameters():
        parameter.normal_(1.0 if "norm" in name else 0.0, 0.2)
    return network


def spell_rope_the_older_way(path: Path) -> None:
    config = json.loads(path.read_text())
    rope = config.pop("rope_parameters")
    config["rope_theta"] = rope.pop("rope_theta")
    config["rope_scaling"] = None if rope["rope_type"] == "default" else rope
    path.write_text(json.dumps(config))


def checks(program: str, model: str, targets: list[str]) -> Iterator[tuple[str, Check]]:
    tokenizer = AutoTokenizer.from_pretrained(SMOLLM)
    if model == "smollm":
        network = AutoModelForCausalLM.from_pretrained(SMOLLM, dtype=torch.float32)
        found = compare([program, QUESTION], network, chat_ids(tokenizer, QUESTION), targets)
        yield from (("SmolLM2", check) for check in found)
        return
    for name, options in OPTIONS.items():
        network = random_network(options, len(tokenizer))
        with tempfile.TemporaryDirectory() as folder:
            network.save_pretrained(folder, max_shard_size="10MB")
            tokenizer.save_pretrained(folder)
            command = [program, "--weights", folder]
            found = compare([*command, QUESTION], network, chat_ids(tokenizer, QUESTION), targets)
            yield from ((name, check) for check in found)
            if "rope_parameters" in options:
                spell_rope_the_older_way(Path(folder) / "config.json")
                story = STORY * 8
                ids = tokenizer(story).input_ids
                found = compare([*command, "--raw", story], network, ids, targets)
                yield from ((f"{name} with rope_theta, raw", check) for check in found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", choices=("smollm", "random"))
    parser.add_argument("--targets", nargs="+", default=list(TARGETS))
    parser.add_argument("--program", help="a build of the example, in place of Cargo's")
    arguments = parser.parse_args()
    program = arguments.program or build_example("llama", "--features=hub")
    torch.set_grad_enabled(False)
    failures = 0
    for model in arguments.models:
        for name, check in checks(program, model, arguments.targets):
            passes = check.error <= check.limit
            failures += not passes
            verdict = "ok" if passes else f"FAILED: the limit is {check.limit}"
            print(f"{name}, {check.case}: error {check.error:.1e} {verdict}", flush=True)
    sys.exit(f"{failures} checks failed" if failures else 0)


if __name__ == "__main__":
    main()
