"""Fails if a crate's top-level modules import each other in a circle, or the backend knows too much.

A name that a crate's root exports again counts as an import of the module that it comes from.
Tests and comments do not count.
"""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

ROOTS = [
    "src/lib.rs",
    "src/bin/tilewright/main.rs",
    "backend/src/lib.rs",
    "backend/kernels/src/lib.rs",
    "dsl/src/lib.rs",
    "dsl/ir/src/lib.rs",
    "dsl/onnx/src/lib.rs",
    "macros/src/lib.rs",
]

# What the backend must not mention, but in the files that start so.
BACKEND_MUST_NOT_KNOW: dict[str, tuple[str, ...]] = {
    r"(?i)onnx": (),
    r"\b(fs|io|path|env)::|\bPath(Buf)?\b|LazyTensor|tilewright_ir::[^;]*\bfile\b": (),
    r"\b(host|tiles)::|(Preset|Machine)::Host\b": ("engine.rs", "target/"),
    # The cycle model takes a chip's figures, and without them there are no cycles to report.
    r"\.chip\(\)": ("engine.rs", "target/", "program/timing.rs", "program/host_link.rs", "report/"),
}


def code_of(file: Path) -> str:
    before_tests = re.split(r"#\[cfg\(test\)\]\s*mod \w+ \{", file.read_text())[0]
    return re.sub(r"//.*", "", before_tests)


def first_names(path: str) -> Iterator[str]:
    """Gives `a` for a text that starts with `a::b`, and `a` and `c` for `{a::{b}, c}`."""
    depth, previous = 0, ""
    for match in re.finditer(r"\w+|\S", path):
        token = match[0]
        depth += (token == "{") - (token == "}")
        if depth == 0 or (depth == 1 and previous in "{,"):
            yield token
        if depth == 0:
            return
        previous = token


def imports_of(root: Path) -> dict[str, dict[str, str]]:
    """For each module, those that it imports, and one place where it does."""
    code = code_of(root)
    modules = re.findall(r"mod (\w+);", re.sub(r"#\[cfg\(test\)\]\s*mod \w+;", "", code))
    homes: dict[str, str] = {}
    for module, rest in re.findall(r"\n(?:pub\S* )?use (?:crate::)?(\w+)::([^;]*);", code):
        if module in modules:
            homes |= dict.fromkeys(re.findall(r"\w+", rest), module)
    homes |= {module: module for module in modules}

    imports: dict[str, dict[str, str]] = {module: {} for module in modules}
    for module in modules:
        folder = root.parent / module
        for file in [*root.parent.glob(f"{module}.rs"), *sorted(folder.rglob("*.rs"))]:
            parts = file.relative_to(root.parent).with_suffix("").parts
            if "tests" in parts:
                continue
            to_root = "super::" * (len(parts) - (file.stem == "mod"))
            text = code_of(file)
            # `$crate` is resolved where the macro is used.
            for start in re.finditer(rf"(?<![\w$:])(crate::|{to_root})", text):
                for name in first_names(text[start.end() :]):
                    if homes.get(name, module) != module:
                        imports[module].setdefault(homes[name], f"{file} imports `{name}`")
    return imports


def circles() -> Iterator[str]:
    for root in ROOTS:
        imports = imports_of(Path(root))
        try:
            TopologicalSorter(imports).prepare()
        except CycleError as error:
            circle = error.args[1]
            steps = [imports[b][a] for a, b in pairwise(circle)]
            yield "\n  ".join(["modules import each other in a circle:", *steps])


def leaks() -> Iterator[str]:
    folder = Path("backend/src")
    for file in sorted(folder.rglob("*.rs")):
        if file.stem == "tests" or "properties" in file.parts:
            continue
        for pattern, allowed in BACKEND_MUST_NOT_KNOW.items():
            found = re.search(pattern, code_of(file))
            if found and not file.relative_to(folder).as_posix().startswith(allowed):
                yield f"{file} must not mention `{found[0]}`"


if __name__ == "__main__":
    sys.exit("\n".join(f"error: {fault}" for fault in [*circles(), *leaks()]) or None)
