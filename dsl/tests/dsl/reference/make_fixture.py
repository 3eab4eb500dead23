"""Writes fixture.safetensors: operands, and what PyTorch or numpy makes of them.

    pip install torch numpy safetensors
    python make_fixture.py

An operand has a plain key, and a result the key FAMILY/CASE. Results are computed in float64.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn.attention.bias import causal_lower_right

Cases = dict[str, Tensor]

operands: Cases = {}


def given(name: str, values: Tensor) -> Tensor:
    """Stores an operand, and gives it in float64 or as indices."""
    if values.is_floating_point():
        operands[name] = values.float()
        return values.float().double()
    operands[name] = values
    return values


def sixteenths(*shape: int) -> Tensor:
    """Random values within 2 of zero, which every float type holds exactly."""
    return torch.randint(-32, 33, shape) / 16


def operand(name: str, *shape: int) -> Tensor:
    return given(name, sixteenths(*shape))


torch.manual_seed(0)
ramp = given("ramp", torch.arange(-18, 19) / 4)
block = operand("block", 3, 5, 7)
signal = operand("signal", 2, 4, 11)
image = operand("image", 2, 4, 7, 5)
volume = operand("volume", 1, 4, 3, 5, 4)


def activations() -> Cases:
    return {
        "relu": F.relu(ramp),
        "sigmoid": ramp.sigmoid(),
        "gelu": F.gelu(ramp),
        "gelu_tanh": F.gelu(ramp, approximate="tanh"),
        "silu": F.silu(ramp),
        "softplus": F.softplus(ramp),
        "mish": F.mish(ramp),
        "hard_sigmoid": F.hardsigmoid(ramp),
        "hard_swish": F.hardswish(ramp),
        "leaky_relu": F.leaky_relu(ramp, 0.2),
        "elu": F.elu(ramp, 1.5),
        "softmax": block.softmax(1),
        "log_softmax": block.log_softmax(-1),
        "square": ramp.square(),
        "recip": ramp.reciprocal(),
        "rsqrt": ramp.rsqrt(),
        "is_nan": ramp.sqrt().isnan(),
        "is_infinite": (-1 / ramp).isinf(),
        "clip": ramp.clamp(-1, 2.5),
        "crossed clip": ramp.clamp(1, -1),
        "clamp": block.clamp(max=block[0, 0]),
        "select": torch.where(block > block[0], block, 9),
    }


def reductions() -> Cases:
    values, positions = block.sort(dim=1, descending=True, stable=True)
    return {
        "sum": block.sum((0, 2)),
        "sum of all": block.sum(),
        "prod": block.prod(0, keepdim=True),
        "mean": block.mean(1),
        "mean_keepdims": block.mean((0, -1), keepdim=True),
        "var": block.var((1, 2), correction=0),
        "var_keepdims": block.var(0, correction=0, keepdim=True),
        "max": block.amax(-1),
        "min": block.amin((0, 1), keepdim=True),
        "log_sum_exp": block.logsumexp((0, 2)),
        "log_sum_exp_keepdims": block.logsumexp(1, keepdim=True),
        "argmax": block.round().argmax(1),
        "argmin": block.round().argmin(-1, keepdim=True),
        "argsort": block.round().argsort(dim=-1, stable=True),
        "top_k values": values[:, :3],
        "top_k positions": positions[:, :3],
        "cumsum": block.cumsum(1),
        "any": (block > 1.5).any(1),
        "all": (block < 1.5).all(-1, keepdim=True),
    }


def layouts() -> Cases:
    sides = ((0, 0), (1, 0), (9, 2))
    corner = block[:2, :2, :3].numpy()
    return {
        "reshape": block.reshape(7, -1),
        "flatten": block.transpose(0, 2).flatten(1),
        "permute": block.permute(1, 2, 0),
        "squeeze": block[:, 2:3].squeeze(1).unsqueeze(-1),
        "broadcast_to": block[0, :, 1:2].broadcast_to(2, 5, 3),
        "flip": block.flip(1),
        "tril": block.tril(-1),
        "triu": block.triu(2),
        "tril of all": block.tril(100),
        "pad": F.pad(block, (1, 0, 0, 2), value=-3),
        "pad_edge": torch.tensor(np.pad(corner, sides, "edge")),
        "pad_reflect": torch.tensor(np.pad(corner, sides, "reflect")),
        "pad_wrap": torch.tensor(np.pad(corner, sides, "wrap")),
        "tile": block[:, :2, :3].tile(2, 1, 3),
        "split": image.chunk(2, 1)[1],
        "concat": torch.cat([block, block[:, :2], -block], 1),
        "stack": torch.stack([block, -block], -2),
        "add_n": block + block[0] + block[0, 0],
        "resize_nearest": F.interpolate(image, (3, 8), mode="nearest-exact"),
        "resize_linear": F.interpolate(image, (3, 8), mode="bilinear"),
        "resize_linear 3-D": F.interpolate(volume, (4, 3, 5), mode="trilinear"),
        "resize_cubic": F.interpolate(image, (9, 3), mode="bicubic"),
    }


def indexing() -> Cases:
    rows = given("rows", torch.tensor([[4, -1, 0], [2, 2, -5]]))
    picks = given("picks", torch.randint(0, 7, (3, 5, 4)))
    distinct = given("distinct", torch.rand(3, 5, 7).argsort(-1)[..., :4])
    updates = operand("updates", 3, 5, 4)
    return {
        "gather": block[:, rows],
        "gather_elements": block.gather(2, picks),
        "scatter": block.scatter(2, distinct, updates),
        "scatter_add": block.scatter_add(2, picks, updates),
        "one_hot": F.one_hot(picks[0], 7).transpose(1, 2),
    }


def convolutions() -> Cases:
    w1, w2 = operand("w1", 3, 4, 3), operand("w2", 3, 4, 3, 2)
    w3 = operand("w3", 3, 4, 2, 3, 2)
    # These serve two groups, or four, and the transposes.
    g1, g2 = operand("g1", 4, 2, 3), operand("g2", 4, 2, 2, 3)
    g3, depthwise = operand("g3", 4, 2, 2, 1, 3), operand("depthwise", 4, 1, 3, 3)
    return {
        "1-D": F.conv1d(signal, w1, None, 2, 1),
        "2-D": F.conv2d(image, w2, None, (2, 1), (1, 2)),
        "3-D": F.conv3d(volume, w3, None, 2, 1),
        "1-D in full": F.conv1d(F.pad(signal, (3, 0)), g1, None, 3, 0, 2, 2),
        "2-D in full": F.conv2d(F.pad(image, (2, 1, 0, 3)), g2, None, (1, 2), 0, (3, 2), 2),
        "3-D in full": F.conv3d(F.pad(volume, (0, 2, 1, 1, 1, 0)), g3, None, (1, 3, 1), 0, 2, 2),
        "depthwise": F.conv2d(image, depthwise, None, 2, 1, 1, 4),
        "transposed 1-D": F.conv_transpose1d(signal, g1, None, 2, 1),
        "transposed 2-D": F.conv_transpose2d(image, g2, None, (1, 2), (0, 1)),
        "transposed 3-D": F.conv_transpose3d(volume, g3, None, (2, 1, 1), 0),
        "transposed 1-D in full": F.conv_transpose1d(signal, g1, None, 3, 1, 2, 2, 2),
        "transposed 2-D in full": F.conv_transpose2d(image, g2, None, 2, (3, 4), (1, 0), 2, (1, 2)),
        "transposed 3-D in full": F.conv_transpose3d(volume, g3, None, 2, (1, 2, 3), 1, 2, 1),
        "transposed, cut unevenly": F.conv_transpose1d(signal, g1, None, 2)[..., 5:-1],
    }


def pooling() -> Cases:
    return {
        "max 1-D": F.max_pool1d(signal, 3, 2, 1),
        "max 2-D": F.max_pool2d(image, (3, 2), (2, 1), (1, 0)),
        "max 3-D": F.max_pool3d(volume, 2, 2, 1),
        "max, padded unevenly": F.max_pool2d(image, 2, 2, ceil_mode=True),
        "avg 1-D": F.avg_pool1d(signal, 4, 3, 2),
        "avg 2-D": F.avg_pool2d(image, 3, 2, 1),
        "avg 3-D": F.avg_pool3d(volume, (2, 3, 1), (1, 2, 3)),
    }


def norms() -> Cases:
    weight, bias, mean = operand("weight", 4), operand("bias", 4), operand("mean", 4)
    variance = given("variance", sixteenths(4).abs())
    gain, shift = operand("gain", 7), operand("shift", 7)
    return {
        "layer": F.layer_norm(block, (7,), gain, shift, 0.1),
        "rms": F.rms_norm(block, (7,), gain, 0.1),
        "batch": F.batch_norm(image, mean, variance, weight, bias, eps=0.1),
        "batch of rank 2": F.batch_norm(signal[..., 0], mean, variance, weight, bias, eps=0.1),
        "group": F.group_norm(image, 2, weight, bias, 0.1),
        "one group": F.group_norm(signal, 1, weight, bias, 0.1),
        "instance": F.instance_norm(volume, None, None, weight, bias, eps=0.1),
    }


def products() -> Cases:
    q, k, v = operand("q", 2, 3, 5, 6), operand("k", 2, 3, 7, 6), operand("v", 2, 3, 7, 3)
    added, angles = operand("added", 3, 1, 7), operand("angles", 5, 3)
    attend = F.scaled_dot_product_attention
    left, right = q.chunk(2, -1)
    turned = torch.complex(left, right) * torch.polar(torch.ones_like(angles), angles)
    return {
        "matmul": block @ v,
        "row": block[0, 0] @ v,
        "column": block @ block[0, 0],
        "dot": ramp @ ramp,
        "attention": attend(q, k, v),
        "causal": attend(q, k, v, is_causal=True),
        "bool mask": attend(q, k, v, added > -1),
        "added mask": attend(q, k, v, added),
        "shared keys": attend(q, k[:, :1], v[:, :1], enable_gqa=True),
        "attention of rank 2": attend(q[0, 0], k[0, 0], v[0, 0]),
        "rotary": torch.cat([turned.real, turned.imag], -1),
        "einsum": torch.einsum("bhtd,bhsd->hts", q, k),
        "einsum of three": torch.einsum("...td,...sd,...sv->...vt", q, k, v),
        "einsum of a diagonal": torch.einsum("bhsh", v),
    }


def overflow() -> Cases:
    """Operands and results that fit an f16, though a plain formula's steps would not."""
    large = given("large", (sixteenths(3, 4, 37) + 3) * 4096)
    near = given("near", sixteenths(3, 4, 37) * 16 + 1024)
    wide = given("wide", sixteenths(1, 5, 64) * 24)
    ones = torch.ones(37).double()
    return {
        "mean": large.mean(-1),
        "var": (large / 32).var(-1, correction=0),
        "avg_pool": F.avg_pool1d(large, 9, 7),
        "softplus": F.softplus(large[0] - 12288),
        "softmax": near.softmax(-1),
        "log_softmax": near.log_softmax(-1),
        "log_sum_exp": near.logsumexp(-1),
        "layer_norm": F.layer_norm(large, (37,)),
        "rms_norm": F.rms_norm(large, (37,), eps=1e-5),
        "group_norm": F.group_norm(large, 2),
        "batch_norm": F.batch_norm(near, ones[:4] * 1024, ones[:4] / 8192, eps=1e-5),
        "attention": F.scaled_dot_product_attention(wide * 2, wide, wide),
    }


def layers() -> Cases:
    modules = nn.ModuleDict(
        {
            "embedding": nn.Embedding(11, 6),
            "linear": nn.Linear(6, 5),
            "layer_norm": nn.LayerNorm(6, 0.1),
            "rms_norm": nn.RMSNorm(6, 0.1),
            "conv": nn.Conv2d(4, 3, 3, 2, 1),
            "batch_norm": nn.BatchNorm2d(4, 0.1),
            "group_norm": nn.GroupNorm(2, 4, 0.1),
        }
    )
    for name, value in modules.double().eval().state_dict().items():
        if value.is_floating_point():
            values = sixteenths(*value.shape)
            value.copy_(given(f"p.{name}", values.abs() if name.endswith("_var") else values))
    x = modules["embedding"](given("ids", torch.randint(0, 11, (2, 5))))
    memory = operand("memory", 2, 7, 6)
    keep = given("keep", torch.arange(7) < torch.tensor([[7], [4]]))

    def attend(source: Tensor, mask: Tensor | None) -> Tensor:
        q, k, v = (t.unflatten(2, (3, 2)).transpose(1, 2) for t in (x, source, -source))
        return F.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(2)

    return {
        "output.0": F.gelu(modules["linear"](x)),
        "output.1.0": modules["layer_norm"](x),
        "output.1.1": modules["rms_norm"](x),
        "output.2": modules["conv"](image),
        "output.3.0": modules["batch_norm"](image),
        "output.3.1": modules["group_norm"](image),
        "output.4.0": attend(memory, None),
        "output.4.1": attend(memory, keep[:, None, None]),
        "output.4.2": attend(x, torch.ones(5, 5).tril() > 0),
    }


def methods() -> Cases:
    """The modules of `layers`, which has stored their parameters."""

    def parameters(module: str) -> tuple[Tensor, Tensor]:
        return operands[f"p.{module}.weight"].double(), operands[f"p.{module}.bias"].double()

    x = operands["p.embedding.weight"].double()[operands["ids"]]
    mean, variance = (operands[f"p.batch_norm.running_{it}"].double() for it in ("mean", "var"))
    linear, conv, batch = parameters("linear"), parameters("conv"), parameters("batch_norm")
    return {
        "output.0": F.linear(x, *linear) + F.linear(x, linear[0]),
        "output.1.0": F.layer_norm(x, (6,), *parameters("layer_norm"), 0.1),
        "output.1.1": F.rms_norm(x, (6,), operands["p.rms_norm.weight"].double(), 0.1),
        "output.2": F.conv2d(image, *conv, 2, 1) + F.conv2d(image, conv[0], None, 2, 1),
        "output.3.0": F.batch_norm(image, mean, variance, *batch, eps=0.1),
        "output.3.1": F.group_norm(image, 2, *parameters("group_norm"), 0.1),
        "output.3.2": F.batch_norm(image, None, None, *batch, training=True, eps=0.1),
    }


def editing() -> Cases:
    def assigned(where: tuple[int | slice, ...], value: Tensor | float) -> Tensor:
        result = block.clone()
        result[where] = value
        return result

    parts = block.split([2, 0, 5], -1)
    return {
        "first part": parts[0],
        "empty part": parts[1],
        "last part": parts[2],
        "repeat_interleave": block.repeat_interleave(3, 1),
        "roll": block.roll(2, -1),
        "roll of two axes": image.roll((-3, 12), (2, 3)),
        "masked_fill": block.masked_fill(block[0] > 0.5, -torch.inf),
        "assigned number": assigned(np.s_[1:, -2], 3),
        "assigned steps": assigned(np.s_[::2, 1:4, 1::3], -block[0, :3, :2]),
        "rpow": 3**block,
    }


def patterns() -> Cases:
    windows = image[:, :, :6, :4].unfold(2, 3, 3).unfold(3, 2, 2)
    return {
        "heads": signal.view(2, 2, 2, 11).permute(0, 2, 3, 1),
        "patches": windows.movedim(1, -1).reshape(2, 4, 24),
        "pixel shuffle": F.pixel_shuffle(image, 2),
        "any axes": volume[0].movedim(-1, 0).flatten(1).unsqueeze(1),
        "scores": torch.einsum("btd,bsd->bts", block, block),
        "implicit": torch.einsum("b...a,B...a", block, block[:2]),
        "broadcast": torch.einsum("ij,ij,kj->ki", block[0], block[1, :, :1], block[2]),
    }


def heads() -> Cases:
    q, k = operand("queries", 2, 6, 3, 4), operand("keys", 2, 2, 5, 4)
    v, bias = operand("values", 2, 2, 5, 3), operand("head bias", 6, 1, 5)
    last = causal_lower_right(3, 5)
    hidden = torch.ones(3, 5).triu(3) > 0

    def attend(mask: Tensor | None) -> Tensor:
        return F.scaled_dot_product_attention(q, k, v, mask, enable_gqa=True)

    return {
        "grouped": attend(None),
        "mask of each head": attend(bias),
        "mask of each sample": attend(bias[:2, None] > -1),
        "causal": F.scaled_dot_product_attention(k, k, v, is_causal=True),
        "causal, with a cache": attend(last),
        "causal, with a bool mask": attend((bias > -1) & ~hidden),
        "causal, with an added mask": attend(bias.masked_fill(hidden, -torch.inf)),
        "causal of rank 2": F.scaled_dot_product_attention(q[0, 0], k[0, 0], v[0, 0], ~hidden),
    }


def cache() -> Cases:
    """Two sequences of 5 tokens. The first forgets its third, and so has 4."""
    q = operand("all_queries", 2, 6, 5, 4)
    k, v = operand("all_keys", 2, 2, 5, 4), operand("all_values", 2, 2, 5, 4)
    given("kept", torch.tensor([2, 7]))
    frequencies = operand("frequencies", 2)

    def attend(sequence: int, tokens: list[int]) -> Tensor:
        angles = torch.arange(len(tokens))[:, None] * 100.0 ** -torch.tensor([0, 0.5]).double()

        def turn(x: Tensor) -> Tensor:
            points = torch.complex(*x[sequence][:, tokens].chunk(2, -1)) * (1j * angles).exp()
            return torch.cat([points.real, points.imag], -1)

        values = v[sequence][:, tokens]
        return F.scaled_dot_product_attention(
            turn(q), turn(k), values, is_causal=True, enable_gqa=True
        )

    whole = [0, 1, 2, 3, 4]
    positions = torch.tensor([[4, 5], [5, 6]])
    return {
        "output.0": torch.stack([attend(0, whole)[:, :3], attend(1, whole)[:, :3]]),
        "output.1": torch.stack([attend(0, [0, 1, 3, 4])[:, -2:], attend(1, whole)[:, -2:]]),
        "output.2": (positions[:, None, :, None] * frequencies).sin(),
    }


FAMILIES: list[Callable[[], Cases]] = [
    activations,
    reductions,
    layouts,
    indexing,
    convolutions,
    pooling,
    norms,
    products,
    overflow,
    layers,
    methods,
    editing,
    patterns,
    heads,
    cache,
]

if __name__ == "__main__":
    results = {
        f"{family.__name__}/{case}": result.detach().float()
        for family in FAMILIES
        for case, result in family().items()
    }
    tensors = {key: value.contiguous().clone() for key, value in (operands | results).items()}
    save_file(tensors, Path(__file__).with_name("fixture.safetensors"))
