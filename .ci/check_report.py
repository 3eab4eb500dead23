"""Uses the HTML report in headless Chromium: check_report.py TILEWRIGHT CHROMIUM FOLDER."""

import json
import math
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from playwright.sync_api import Page, expect, sync_playwright

NAME = '</script><b>"x'
LAYERS = 300
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
COLOURS = """canvas => {
    const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return new Set(new Uint32Array(pixels.data.buffer)).size;
}"""


@dataclass
class Profile:
    page: Path
    report: dict[str, Any]


def model() -> str:
    """A chain of products in protobuf text, the first of which has a name full of markup."""

    def tensor(name: str, rows: str) -> str:
        shape = f"shape {{ dim {{ {rows} }} dim {{ dim_value: 64 }} }}"
        return f'input {{ name: "{name}" type {{ tensor_type {{ elem_type: 1 {shape} }} }} }}'

    parts = [tensor("h0", 'dim_param: "n"'), tensor("w", "dim_value: 64")]
    for layer in range(LAYERS):
        name = json.dumps(f"block.{layer // 2}/layer{layer}" if layer else NAME)
        tensors = f'input: ["h{layer}", "w"] output: "h{layer + 1}"'
        parts.append(f'node {{ name: {name} op_type: "MatMul" {tensors} }}')
    parts.append(f'output {{ name: "h{LAYERS}" }}')
    return "opset_import { version: 21 } graph {\n" + "\n".join(parts) + "}"


def decoder(folder: Path) -> Path:
    """A model with the sizes of Llama 3.1 70B, whose weights all lie in one file of holes."""
    width, shared, hidden, words = 8192, 1024, 28672, 128256
    with (folder / "holes").open("wb") as file:
        file.truncate(2 * width * words)
    parts: list[str] = []

    def weight(name: str, *shape: int) -> str:
        entries = {"location": "holes", "length": 2 * math.prod(shape)}
        data = " ".join(f'external_data {{ key: "{k}" value: "{v}" }}' for k, v in entries.items())
        place = f"data_location: EXTERNAL {data}"
        parts.append(f'initializer {{ name: "{name}" data_type: 10 dims: {list(shape)} {place} }}')
        return name

    def node(name: str, operator: str, *inputs: str, **numbers: int) -> str:
        given = (f'attribute {{ name: "{k}" type: INT i: {v} }}' for k, v in numbers.items())
        tensors = f'input: {json.dumps(inputs)} output: "{name}"'
        parts.append(f'node {{ name: "{name}" op_type: "{operator}" {tensors} {" ".join(given)} }}')
        return name

    def layer(name: str, operator: str, x: str, *shape: int) -> str:
        return node(f"{name}/{operator}", operator, x, weight(f"{name}.weight", *shape))

    x = node("/embed/Gather", "Gather", weight("embed.weight", words, width), "ids")
    for at in (f"/layers.{index}" for index in range(80)):
        y = layer(f"{at}/norm", "RMSNormalization", x, width)
        sizes = {"q": width, "k": shared, "v": shared}
        qkv = [layer(f"{at}/attention/{it}", "MatMul", y, width, n) for it, n in sizes.items()]
        y = node(f"{at}/attention/Attention", "Attention", *qkv, q_num_heads=64, kv_num_heads=8)
        x = node(f"{at}/Add", "Add", x, layer(f"{at}/attention/o", "MatMul", y, width, width))
        gate, up = (layer(f"{at}/mlp/{it}", "MatMul", x, width, hidden) for it in ["gate", "up"])
        y = node(f"{at}/mlp/Mul", "Mul", node(f"{at}/mlp/Swish", "Swish", gate), up)
        x = node(f"{at}/Add_1", "Add", x, layer(f"{at}/mlp/down", "MatMul", y, hidden, width))
    logits = layer("/head", "MatMul", x, width, words)
    shape = 'shape { dim { dim_value: 1 } dim { dim_param: "n" } }'
    parts.append(f'input {{ name: "ids" type {{ tensor_type {{ elem_type: 7 {shape} }} }} }}')
    parts.append(f'output {{ name: "{logits}" }}')
    source = folder / "70b.txtpb"
    source.write_text("opset_import { version: 24 } graph {\n" + "\n".join(parts) + "}")
    return source


def visit(page: Page, file: Path) -> None:
    page.goto(file.resolve().as_uri())
    page.screenshot(path=file.with_suffix(".png"), full_page=True)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), f"{file} is too wide"


def profile(
    program: str, folder: Path, target: str, rows: int, exit_code: int, *more: str
) -> Profile:
    source, page = folder / "<i>model.txtpb", folder / f"{target}.html"
    source.write_text(model())
    options = ["--target", target, "--dim", f"n={rows}", "--json", "--html", str(page), *more]
    call = subprocess.run([program, "profile", source, *options], capture_output=True, check=False)
    assert call.returncode == exit_code, call.stderr
    return Profile(page, json.loads(call.stdout))


def check_names_stay_text(page: Page) -> None:
    page.fill("#filter", "SCRIPT")
    expect(page.locator("#rows .place")).to_have_text([NAME])
    expect(page.locator("h1")).to_contain_text("<i>model")
    expect(page.locator("b, h1 i")).to_have_count(0)
    page.fill("#filter", "")


def check_table(page: Page, report: dict[str, Any]) -> None:
    def shown() -> list[int]:
        cells = page.locator("#rows td:nth-child(3)").all_inner_texts()
        return [int(cell.replace(",", "")) for cell in cells]

    cycles = sorted(op["cycles"]["total"] for op in report["ops"])
    assert cycles[0] < cycles[-1] and len(cycles) > 200
    assert shown() == cycles[::-1][:200]
    page.get_by_role("button", name="Cycles").click()
    page.click("#more")
    assert shown() == cycles
    expect(page.locator("#more")).to_be_hidden()
    page.get_by_role("button", name="Source line or node").click()
    places = page.locator("#rows .place").all_inner_texts()
    assert places.index("block.4/layer9") + 1 == places.index("block.5/layer10")


def check_charts(page: Page, report: dict[str, Any]) -> None:
    expect(page.locator("#figures")).to_contain_text(f"{report['cycles']['total']:,} cycles")
    for chart in ["#tiles", "#timeline"]:
        assert page.locator(chart).evaluate(COLOURS) > 2, f"{chart} is blank"
    page.hover("#tiles", position={"x": 2, "y": 2})
    fullness = report["memory"]["bytes_by_tile"][0] / report["memory"]["tile_capacity_bytes"]
    expect(page.locator("#tooltip")).to_contain_text("tile 0: ")
    expect(page.locator("#tooltip")).to_contain_text(f"{fullness:.1%} of its memory")

    timeline, tooltip = page.locator("#timeline"), page.locator("#tooltip")
    timeline.hover(position={"x": 600, "y": 50})
    expect(tooltip).to_contain_text("MatMul")
    unzoomed = tooltip.inner_text()
    timeline.drag_to(
        timeline, source_position={"x": 80, "y": 50}, target_position={"x": 200, "y": 50}
    )
    timeline.hover(position={"x": 600, "y": 50})
    assert tooltip.inner_text() != unzoomed
    page.click("#unzoom")
    timeline.hover(position={"x": 600, "y": 50})
    assert tooltip.inner_text() == unzoomed


def check_chips(page: Page, report: dict[str, Any]) -> None:
    expect(page.locator("#arrangement")).to_contain_text("a pipeline of 4 stages")
    expect(page.locator("#chips tbody td:nth-child(2)")).to_have_text(["0", "1", "2", "3"])
    expect(page.locator("#chips")).to_contain_text("DRAM")
    expect(page.locator("#links i")).to_have_count(len(report["links"]))
    expect(page.locator("#activities")).to_contain_text("link")
    assert page.locator("#timeline").evaluate(COLOURS) > 2


def check_layers(page: Page, report: dict[str, Any]) -> None:
    blocks = page.locator("#layers tbody tr").filter(has_text="block.*")
    expect(blocks.locator("td").nth(1)).to_have_text(str(LAYERS // 2))
    blocks.click()
    expect(page.locator("#count")).to_contain_text(f"{LAYERS - 1} of")
    page.fill("#filter", "block.*/layer7 ")
    expect(page.locator("#rows .place")).to_have_text(["block.3/layer7"])
    page.fill("#filter", "")
    expect(page.locator("#live tbody tr")).to_have_count(len(report["memory"]["live_at_peak"]))
    expect(page.locator("#memory-legend")).to_contain_text("activations")
    plotted = [op for op in report["ops"] if op["flops_per_byte"]]
    expect(page.locator("#roofline circle")).to_have_count(len(plotted))
    advice = [it["flags"] for it in report["advice"]]
    expect(page.locator("#advice td:nth-child(2)")).to_have_text(advice)


def check_sweep(page: Page, program: str, folder: Path) -> None:
    source, made = folder / "<i>model.txtpb", folder / "sweep.html"
    source.write_text(model().replace('"n"', json.dumps(NAME)))
    keys = ["--vary", f"{NAME}=8,64,8192", "--vary", "tiles=0,8,16", "--vary", "store=f32,q8"]
    options = ["--target", "tiny", *keys, "--json", "--html", str(made)]
    points = json.loads(subprocess.check_output([program, "sweep", source, *options]))["points"]
    visit(page, made)
    expect(page.locator("#counts")).to_have_text("18 points: 8 fit, 4 did not, and 6 failed.")
    expect(page.locator("#plots h2")).to_have_text(["Throughput and time", NAME, "tiles", "store"])
    best = sum(point["best"] for point in points)
    expect(page.locator("#plots svg").last.locator(".best")).to_have_count(best)
    assert 0 < best < 8
    expect(page.locator("b, h1 i")).to_have_count(0)


def check_comparison(page: Page, program: str, folder: Path, reports: list[Profile]) -> None:
    files, made = [folder / "<b>first.json", folder / "second.json"], folder / "compare.html"
    for file, it in zip(files, reports, strict=True):
        file.write_text(json.dumps(it.report))
    subprocess.check_output([program, "compare", *files, "--html", made])
    visit(page, made)
    expect(page.locator("h1")).to_contain_text("<b>first.json")
    fits = page.locator("tr").filter(has_text="fits").locator(".figure")
    expect(fits).to_have_text(["yes", "no"])
    expect(page.locator("#sections")).to_contain_text("block.*")
    expect(page.locator("b")).to_have_count(0)


def check_70b(page: Page, program: str, folder: Path) -> None:
    """Its report, a sweep and a comparison. It fits eight Wormholes in 8 bits, and not in 16."""
    source, made = decoder(folder), folder / "70b-sweep.html"
    subject = [str(source), "--target=wormhole", "--chips=8", "--dim=n=128"]
    for store, verdict in [("f16", "Does not fit"), ("q8", "Fits")]:
        file = folder / f"70b-{store}.html"
        command = [program, "profile", *subject, f"--store={store}", "--json", f"--html={file}"]
        report = subprocess.run(command, capture_output=True, check=False).stdout
        file.with_suffix(".json").write_bytes(report)
        visit(page, file)
        expect(page.locator("#verdict")).to_have_text(verdict)
        expect(page.locator("#chips tbody td:first-child").last).to_contain_text("7")
        layers = page.locator("#layers tbody tr").filter(has_text="layers.*").first
        expect(layers.locator("td").nth(1)).to_have_text("80")

    keys = ["--vary=chips=4,8,16", "--vary=store=q8,q4"]
    subprocess.check_output([program, "sweep", *subject, *keys, "--html", made])
    visit(page, made)
    expect(page.locator("#counts")).to_contain_text("6 points: 5 fit")

    files, made = [folder / "70b-f16.json", folder / "70b-q8.json"], folder / "70b-compare.html"
    subprocess.check_output([program, "compare", *files, "--html", made])
    visit(page, made)
    fits = page.locator("tr").filter(has_text="fits").locator(".figure")
    expect(fits).to_have_text(["no", "yes"])
    (folder / "holes").unlink()


def main(program: str, chromium: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    problems: list[str] = []
    reports: list[Profile] = []
    with sync_playwright() as playwright:
        # Chromium will not start in its sandbox as root.
        browser = playwright.chromium.launch(
            executable_path=chromium, chromium_sandbox=os.geteuid() != 0, args=QUIET
        )
        page = browser.new_page(offline=True)
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("console", lambda message: problems.append(message.text))

        for target, rows, fits in [("mk2", 512, True), ("tiny", 8192, False), ("host", 1, True)]:
            made = profile(program, folder, target, rows, exit_code=0 if fits else 1)
            visit(page, made.page)
            reports.append(made)
            expect(page.locator("#verdict")).to_have_text("Fits" if fits else "Does not fit")
            expect(page.locator("#overflow")).to_have_text(made.report["memory"]["error"] or "")
            check_names_stay_text(page)
            if target == "host":
                expect(page.locator("#timeline")).to_be_hidden()
            else:
                check_charts(page, made.report)
                check_table(page, made.report)
                check_layers(page, made.report)
                expect(page.locator("#system")).to_be_hidden()

        made = profile(program, folder, "wormhole", 2048, 0, "--chips=4", "--split=pipeline")
        visit(page, made.page)
        check_names_stay_text(page)
        check_chips(page, made.report)
        check_sweep(page, program, folder)
        check_comparison(page, program, folder, reports[:2])
        check_70b(page, program, folder)
    assert not problems, problems
    print("the report works in Chromium")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
