"""Write cases for what ONNX's suite lacks, with the outputs of onnxruntime or ONNX's reference.

usage: make_cases.py FOLDER

Each goes to FOLDER/GROUP/NAME. The group says how close a result has to be: `exact` is for the
suite's tolerances, `sums` for sums that may cancel, and `rounded` for steps in 8 or 16 bits.
"""

import itertools
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

Array = NDArray[Any]
RANDOM = np.random.RandomState(0)
WRITTEN = Counter[str]()
FLOAT8 = ["FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ"]


@dataclass
class Fed:
    """An input of the model, with its first axes open. Plain arrays are initializers."""

    values: Array
    open_axes: int = 2


class Op:
    """A node of others, `Fed`s, arrays or `None`s. A leading dot means onnxruntime's domain."""

    def __init__(self, name: str, *inputs: Any, **attributes: Any) -> None:
        self.name, self.inputs, self.attributes = name, inputs, attributes


def model_of(last: Op, outputs: str, opset: int) -> tuple[onnx.ModelProto, dict[str, Array]]:
    """`outputs` has a letter for each of the last node's, and `_` for one that is left out."""
    nodes, inputs, constants, feeds = [], [], [], {}
    numbers = itertools.count()

    def add(part: Op | Fed | Array | None, results: Sequence[str] = ()) -> str:
        name = "" if part is None else f"t{next(numbers)}"
        if isinstance(part, Op):
            domain = "com.microsoft" if part.name.startswith(".") else ""
            operands = [add(operand) for operand in part.inputs]
            node = helper.make_node(part.name.lstrip("."), operands, results or [name])
            node.attribute.extend(helper.make_attribute(*it) for it in part.attributes.items())
            node.domain = domain
            nodes.append(node)
        elif isinstance(part, Fed):
            feeds[name], lengths = part.values, part.values.shape
            shape = [*(f"n{n}" for n in lengths[: part.open_axes]), *lengths[part.open_axes :]]
            dtype = helper.np_dtype_to_tensor_dtype(part.values.dtype)
            inputs.append(helper.make_tensor_value_info(name, dtype, shape))
        elif part is not None:
            constants.append(numpy_helper.from_array(part, name))
        return name

    add(last, [letter.strip("_") for letter in outputs])
    results = [onnx.ValueInfoProto(name=letter) for letter in outputs.replace("_", "")]
    graph = helper.make_graph(nodes, "case", inputs, results, constants)
    imports = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=imports, ir_version=11), feeds


def case(
    op: Op, outputs: str = "y", group: str = "sums", opset: int = 21, like: Op | None = None
) -> None:
    """`like` spells out an operator for which onnxruntime has no kernel on a CPU."""
    model, feeds = model_of(op, outputs, opset)
    known, given = model_of(like, outputs, opset) if like else (model, feeds)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    engine: Any
    if opset > 23:
        engine = ReferenceEvaluator(known)
    else:
        engine = onnxruntime.InferenceSession(known.SerializeToString(), options)
    name = op.name.lstrip(".")
    WRITTEN[name] += 1
    data = Path(sys.argv[1], group, f"{name}-{WRITTEN[name]}", "test_data_set_0")
    data.mkdir(parents=True, exist_ok=True)
    onnx.save(model, data.with_name("model.onnx"))
    for role, arrays in {"input": feeds.values(), "output": engine.run(None, given)}.items():
        for index, array in enumerate(arrays):
            onnx.save_tensor(numpy_helper.from_array(array), data / f"{role}_{index}.pb")


def noise(*shape: int, dtype: Any = np.float32) -> Array:
    return np.asarray(RANDOM.standard_normal(shape), dtype)


def scales(*shape: int, dtype: Any = np.float32) -> Array:
    return np.asarray(RANDOM.uniform(0.01, 0.04, shape), dtype)


def codes(*shape: int, dtype: Any = np.uint8) -> Array:
    return np.asarray(RANDOM.randint(0, 256, shape)).astype(dtype)


def ints(values: Any) -> Array:
    return np.array(values, np.int32)


def floats(values: Any) -> Array:
    return np.array(values, np.float32)


def narrow(name: str, values: Array) -> Array:
    return values.astype(helper.tensor_dtype_to_np_dtype(TensorProto.DataType.Value(name)))


def norms() -> None:
    for dtype, group in [(np.float32, "sums"), (np.float16, "rounded")]:
        x, (gain, shift, bias) = Fed(noise(2, 3, 8, dtype=dtype)), noise(3, 8, dtype=dtype)
        case(Op("SimplifiedLayerNormalization", x, gain, epsilon=0.1), "yi", group)
        case(Op("LayerNormalization", x, gain, shift), group=group, opset=11)
        for shape in [(2, 3, 8), (1, 3, 8), (3, 8)]:
            skip = noise(*shape, dtype=dtype)
            case(Op(".SkipLayerNormalization", x, skip, gain, shift, bias), "y__s", group)
            case(Op(".SkipSimplifiedLayerNormalization", x, skip, gain, bias), "y__s", group)
        for name in [".SkipLayerNormalization", ".SkipSimplifiedLayerNormalization"]:
            case(Op(name, x, x, gain, epsilon=0.1), "ymis", group)
    words, segments = Fed(ints([[1, 4, 2], [0, 3, 3]])), Fed(ints([[0, 1, 1], [0, 0, 1]]))
    mask, tables = Fed(ints([[1, 1, 0], [1, 1, 1]])), [*noise(3, 5, 8), *noise(2, 8)]
    case(Op(".EmbedLayerNormalization", words, segments, *tables, mask), "yms")
    rest = [None, *tables[3:], None, ints([[2, 0, 1]])]
    case(Op(".EmbedLayerNormalization", words, None, *tables[:2], *rest, epsilon=0.1), "ym")
    coded = [*codes(3, 5, 8), *codes(2, 8), mask]
    grids = [scales() for _ in range(5)] + [codes() for _ in range(5)]
    case(Op(".QEmbedLayerNormalization", words, segments, *coded, *grids), "ym")

    image, skip, (gain, shift, bias) = Fed(noise(2, 3, 5, 8)), noise(2, 8), noise(3, 8)

    def normed(x: Op | Fed) -> Op:
        first = Op("Transpose", x, perm=[0, 3, 1, 2])
        normal = Op("GroupNormalization", first, gain, shift, num_groups=2)
        return Op("Transpose", normal, perm=[0, 2, 3, 1])

    silu = Op(".QuickGelu", normed(image), alpha=1.0)
    case(Op(".GroupNorm", image, gain, shift, groups=2, activation=1), like=silu)
    summed = normed(Op("Add", image, (skip + bias)[:, None, None]))
    case(Op(".SkipGroupNorm", image, gain, shift, skip, bias, groups=2, activation=0), like=summed)


def fused() -> None:
    x, bias, weights, rest = Fed(noise(2, 3, 8)), noise(8), noise(8, 8), noise(2, 3, 8)
    for name in [".Gelu", ".FastGelu", ".QuickGelu"]:
        case(Op(name, x))
    for name in [".BiasGelu", ".FastGelu"]:
        case(Op(name, x, bias))
    case(Op(".BiasAdd", x, bias, rest), like=Op("Add", x, bias + rest))
    product = Op("MatMul", x, weights)
    case(Op(".GemmFastGelu", x, weights, bias), like=Op(".FastGelu", product, bias))
    left, right = np.split(x.values + bias, 2, axis=-1)
    case(Op(".BiasSplitGelu", x, bias), like=Op("Mul", left, Op("Gelu", right)))
    for flags in itertools.product([0, 1], repeat=4):
        options = dict(zip(["transA", "transB", "transBatchA", "transBatchB"], flags, strict=True))
        case(Op(".FusedMatMul", Fed(noise(3, 3, 3, 3)), noise(3, 3, 3, 3), alpha=0.5, **options))
    case(Op(".TransposeMatMul", x, weights, transB=1))
    image, filters = Fed(noise(2, 4, 5, 5)), noise(6, 2, 3, 3)
    taken = {"Relu": 0, "Tanh": 0, "Sigmoid": 0, "LeakyRelu": 1, "HardSigmoid": 2, "Clip": 2}
    for name, count in taken.items():
        given = {"activation_params": [0.2, 0.6][:count]} if count else {}
        operands = [filters, noise(6), noise(2, 6, 3, 3)]
        case(Op(".FusedConv", image, *operands, group=2, activation=name, **given))
    del taken["Clip"]
    taken |= {"Softplus": 0, "Softsign": 0, "Elu": 1, "ThresholdedRelu": 1}
    for name, count in taken.items():
        named = dict([("activation_alpha", 0.2), ("activation_beta", 0.6)][:count])
        case(Op(".FusedGemm", Fed(noise(3, 8)), weights, bias, transB=1, activation=name, **named))
    first = Op("Conv", Op("Transpose", image, perm=[0, 3, 1, 2]), filters := noise(6, 5, 3, 2))
    last = Op("Transpose", first, perm=[0, 2, 3, 1])
    case(Op(".NhwcConv", image, filters.transpose(0, 2, 3, 1)), like=last)


def attention() -> None:
    x, weights, bias = Fed(noise(2, 3, 8)), noise(8, 24) / 3, noise(24)
    padded, square = ints([[1, 1, 0], [0, 0, 0]]), ints(noise(2, 3, 3) > 0) | ints(np.eye(3))
    for causal in [0, 1]:
        options: dict[str, Any] = {"num_heads": 2, "unidirectional": causal}
        for mask in [ints([2, 3]), ints([2, 3, 0, 1]), padded, square]:
            # Scores that are lowered by 10,000 keep few digits.
            group = "rounded" if mask.shape in [(4,), (2, 3)] else "sums"
            case(Op(".Attention", x, weights, bias, Fed(mask), **options), group=group)
        past, long = Fed(noise(2, 2, 2, 4, 4), 0), Fed(ints([[1] * 7, [0] + [1] * 6]))
        case(Op(".Attention", x, weights, bias, long, past, **options), "yp")
        case(Op(".Attention", x, weights, bias, None, None, noise(1, 2, 3, 3), **options))
        case(Op(".Attention", x, weights, bias, qkv_hidden_sizes=[6, 6, 12], scale=0.3, **options))
        coded = [Fed(codes(2, 3, 8)), codes(8, 24, dtype=np.int8) // 2, bias, scales(), scales(24)]
        zeros = [codes(), np.zeros(24, np.int8)]
        case(Op(".QAttention", *coded, Fed(ints([2, 3])), *zeros, past, **options), "yp")

        new = [Fed(noise(2, 3, 8)) for _ in range(3)]
        old = [Fed(noise(2, 2, 4, 4), 3) for _ in range(2)]
        case(Op(".MultiHeadAttention", *new, **options))
        case(Op(".MultiHeadAttention", *new, bias, Fed(square), mask_filter_value=-2.0, **options))
        case(Op(".MultiHeadAttention", *new, bias, long, noise(2, 1, 3, 7), *old, **options), "ykv")
        step = [Fed(noise(2, 1, 8)) for _ in range(3)]
        case(Op(".MultiHeadAttention", *step, None, None, None, *old, **options), "ykv")
        longer = [Fed(noise(2, 5, 8)) for _ in range(2)]
        case(Op(".MultiHeadAttention", x, *longer, **options))
        lowest = {"mask_filter_value": float(np.finfo(np.float32).min), "rotary_embedding_dim": 0}
        left = Fed(ints([[0, 1, 1], [0, 0, 1]]))
        case(Op(".Attention", x, weights, bias, left, **lowest, **options))
    cross = [Fed(noise(2, 5, 8)), Fed(noise(2, 5, 12)), noise(28), Fed(ints([4, 2]))]
    case(Op(".MultiHeadAttention", x, *cross, num_heads=2))
    case(Op(".MultiHeadAttention", x, *old, bias, num_heads=2))
    packed = noise(2, 3, 2, 3, 4)
    query, *others = (packed[:, :, :, part].reshape(2, 3, 8) for part in range(3))
    apart = Op(".MultiHeadAttention", query, *others, num_heads=2)
    case(Op(".MultiHeadAttention", Fed(packed), num_heads=2), like=apart)
    case(Op(".MultiHeadAttention", Fed(query), packed[:, :, :, 1:], num_heads=2), like=apart)

    for interleaved, positions in itertools.product([0, 1], [[[4, 0, 2], [1, 1, 5]], [2]]):
        at, tables = Fed(np.array(positions), 0), noise(2, 6, 2)
        for shape in [(2, 3, 8), (2, 2, 3, 4)]:
            case(Op(".RotaryEmbedding", Fed(noise(*shape)), at, *tables, interleaved=interleaved))
        part = {"num_heads": 2, "rotary_embedding_dim": 4, "interleaved": interleaved}
        case(Op(".RotaryEmbedding", Fed(noise(2, 3, 16)), at, *tables, **part))


def grouped_attention() -> None:
    # The new tokens, the room of the past, and how long each sequence then is.
    runs = [
        (3, 0, [3, 3]),
        (1, 5, [6, 6]),
        (1, 5, [6, 3]),
        (3, 2, [5]),
        (1, 9, [4, 2]),
        (3, 9, [3]),
        (2, 5, [5]),
    ]
    for (steps, room, lengths), dtype in [*((it, "f4") for it in runs), (runs[1], "f2")]:
        batch, total = len(lengths), max(lengths)
        new = [Fed(noise(batch, steps, width, dtype=dtype)) for width in [128, 64, 64]]
        old = [Fed(noise(batch, 2, room, 32, dtype=dtype), 3) for _ in range(2)]
        rest = [*old, Fed(ints(lengths) - 1), ints(total)]
        whole, half = noise(2, 12, 16, dtype=dtype), noise(2, 12, 8, dtype=dtype)
        bias, sinks = noise(batch, 1, steps, total, dtype=dtype), noise(4, dtype=dtype)
        packed = Fed(np.concatenate([part.values for part in new], axis=2))
        forms: list[tuple[list[Any], dict[str, Any]]] = [
            ([*new, *rest], {}),
            ([packed, None, None, *rest, *whole], {"do_rotary": 1, "scale": 0.1}),
            ([*new, *rest, *half], {"do_rotary": 1, "rotary_interleaved": 1}),
            ([*new, *rest], {"local_window_size": 2, "softcap": 1.5}),
            ([*new, *rest], {"smooth_softmax": 1}),
            ([*new, *rest], {"causal": 0}),
            ([*new, *rest, None, None, None, bias, sinks], {}),
            ([*new, *rest, *whole, RANDOM.randint(0, 9, (batch, steps))], {"do_rotary": 1}),
            ([*new, *rest], {"kv_cache_bit_width": 0}),
        ]
        if total <= room:
            none = [Fed(noise(batch, 0, 64, dtype=dtype)) for _ in range(2)]
            forms.append(([new[0], *none, *rest, *whole], {"do_rotary": 1}))
        for inputs, options in forms:
            op = Op(".GroupQueryAttention", *inputs, num_heads=4, kv_num_heads=2, **options)
            case(op, "ykv", "sums" if dtype == "f4" else "rounded")


def quantized() -> None:
    for dtype in [np.uint8, np.int8]:

        def grid(dtype: Any = dtype) -> list[Array]:
            return [scales(), np.asarray(codes() // 8 + (112 if dtype == np.uint8 else 0), dtype)]

        image = [Fed(codes(2, 4, 5, 4, dtype=dtype)), *grid()]
        row, same = [codes(4, dtype=dtype), *grid()], [codes(2, 4, 5, 4, dtype=dtype), *grid()]
        case(Op(".QLinearAdd", *image, *row, *grid()))
        case(Op(".QLinearMul", *image, *row, *grid()))
        case(Op(".QLinearWhere", noise(5, 4) > 0, *image, *same, *grid()))
        case(Op(".QLinearConcat", *grid(), *image, *same, axis=-2))
        case(Op(".QLinearSigmoid", *image, *grid()))
        case(Op(".QLinearLeakyRelu", *image, *grid(), alpha=0.2))
        shares = [np.array(1 / 256, np.float32), np.array(np.iinfo(dtype).min, dtype)]
        for opset in [11, 13]:
            case(Op(".QLinearSoftmax", *image, *shares, axis=2, opset=opset))
        window = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "strides": [2, 1]}
        for last in [0, 1]:
            case(Op(".QLinearGlobalAveragePool", *image, *grid(), channels_last=last))
            case(Op(".QLinearAveragePool", *image, *grid(), channels_last=last, **window))
            filters = [codes(3, 4, 3, 2, dtype=np.int8) // 2, scales(3) / 9, np.zeros(3, np.int8)]
            rest = [*filters, *grid(), ints([9, -700, 80])]
            case(Op(".QLinearConv", *image, *rest, channels_last=last, **window))
        case(Op(".NhwcMaxPool", image[0], **window))
        case(Op(".DequantizeLinear", Op(".QuantizeLinear", Fed(noise(3, 4)), *row[1:]), *row[1:]))

        x, bias = Fed(codes(3, 8, dtype=dtype)), noise(8)
        weights, zeros = codes(8, 8, dtype=np.int8) // 2, codes(8, dtype=np.int8) // 32
        operands = [x, *grid(), weights, scales(8) / 9, zeros, codes(8, dtype=np.int32)]
        case(Op(".QGemm", *operands, *grid(), transB=1))
        case(Op(".QGemm", *operands, alpha=0.5))
        case(Op(".MatMulIntegerToFloat", x, weights, scales(), scales(8), grid()[1], zeros, bias))
        square = Fed(codes(8, 8, dtype=dtype))
        case(Op(".MatMulIntegerToFloat", square, weights, scales(8), scales()))
    case(Op(".DynamicQuantizeMatMul", Fed(noise(2, 3, 8)), weights, scales(8), zeros, bias))
    for shape in [(2,), (2, 16)]:
        matrices = [codes(2, rows, 16, dtype=np.int8) // 2 for rows in [8, 4]]
        grids = [scales(*shape) / 4, np.zeros(shape, np.int8)] * 2
        inputs = [Fed(noise(3, 2, 8)), *matrices, noise(2, 32), *[None] * 4, *grids]
        op = Op(".DynamicQuantizeLSTM", *inputs, hidden_size=4, direction="bidirectional")
        case(op, "yhc", "rounded")


def blocks() -> None:
    for bits, block, depth in itertools.product([2, 4, 8], [16, 32, 128], [96, 403]):
        count, sizes = -(-depth // block), {"K": depth, "N": 70, "bits": bits, "block_size": block}
        x, weights = (
            Fed(noise(2, 5, depth)),
            [codes(70, count, block * bits // 8), scales(70, count)],
        )
        packed = codes(70, -(-count * bits // 8))
        case(Op(".MatMulNBits", x, *weights, None, None, noise(70), **sizes))
        case(Op(".MatMulNBits", x, *weights, packed, **sizes))
        case(Op(".MatMulNBits", x, *weights, packed, accuracy_level=4, **sizes), group="rounded")
        if bits == 4:
            case(Op(".MatMulNBits", x, *weights, noise(70, count) + 8, **sizes))
            groups = ints(RANDOM.randint(0, count, depth))
            case(Op(".MatMulNBits", x, *weights, None, groups, **sizes))
            halves = [Fed(x.values.astype("f2")), weights[0], weights[1].astype("f2")]
            case(Op(".MatMulNBits", *halves, **sizes), group="rounded")
    for kind in [0, 1]:
        sizes = {"K": 21, "N": 5, "block_size": 16, "quant_type": kind}
        case(Op(".MatMulBnb4", Fed(noise(3, 21)), codes(53), scales(7), **sizes))

    at = Fed(np.array([[0, 3, -1], [19, 20, -21]]))
    for bits in [2, 4, 8]:
        table = [codes(20, 48 * bits // 8), at, scales(20, 3)]
        for zeros in [None, codes(20, -(-3 * bits // 8))]:
            case(
                Op(".GatherBlockQuantized", *table, zeros, bits=bits, block_size=16), group="exact"
            )
    for name, taken, blocked, width in itertools.product(
        ["INT4", "UINT4", "FLOAT8E4M3FN", "FLOAT4E2M1"], [0, 1], [0, 1], [20, 21]
    ):
        shape, is_whole = [(2, width), (20, 2)][blocked], "INT" in name
        values = narrow(name, codes(20, width) if is_whole else noise(20, width))
        zeros = narrow(name, codes(*shape)) if is_whole else None
        axes = {"gather_axis": taken, "quantize_axis": blocked, "block_size": 16}
        case(Op(".GatherBlockQuantized", values, at, scales(*shape), zeros, **axes), group="exact")


def narrow_types() -> None:
    for name in ["INT4", "UINT4", "INT2", "UINT2", "FLOAT4E2M1", *FLOAT8]:
        is_whole, code = "INT" in name, TensorProto.DataType.Value(name)
        values = narrow(name, codes(7, 5) if is_whole else noise(7, 5) * 2)
        forms: list[tuple[tuple[int, ...], dict[str, int]]] = [
            ((), {}),
            ((5,), {}),
            ((4, 5), {"axis": 0, "block_size": 2}),
            ((7, 1), {"block_size": 8}),
        ]
        for shape, options in forms:
            grid = [scales(*shape) * 9, narrow(name, codes(*shape) * is_whole)]
            rounded = Op("QuantizeLinear", Fed(noise(7, 5)), *grid, **options)
            for x in [values, rounded]:
                case(Op("DequantizeLinear", x, *grid, **options), group="exact", opset=28)
        rounded = Op("QuantizeLinear", Fed(noise(7, 5)), scales() * 9, output_dtype=code)
        constant = Op("Transpose", Op("Constant", value=numpy_helper.from_array(values)))
        for x in [rounded, constant]:
            case(Op("Cast", x, to=TensorProto.FLOAT), group="exact", opset=28)
    for name in [*FLOAT8, "FLOAT8E8M0"]:
        every = np.arange(256, dtype=np.uint8).view(narrow(name, noise(1)).dtype)
        case(Op("Cast", every, to=TensorProto.FLOAT), group="exact", opset=28)
        if name in FLOAT8:
            known = np.unique(every.astype(np.float32))
            known = known[np.isfinite(known)]
            ties = (known[1:] + known[:-1]) / 2
            near = [np.nextafter(it, it * side) for it in [ties, known] for side in [0, 2]]
            far = [known[-1] * floats([1.02, 1.07, 1.08, -1.2, np.inf, -np.inf, np.nan])]
            for saturate in [0, 1]:
                x = Fed(np.concatenate([known, ties, *near, *far]))
                rounded = Op("CastLike", x, every, saturate=saturate)
                case(Op("Cast", rounded, to=TensorProto.FLOAT), group="exact", opset=28)


def newest_opsets() -> None:
    x, other = Fed(noise(2, 4, 6)), noise(2, 4, 6)
    at = Fed(RANDOM.randint(0, 4, (2, 4, 6)))
    edges = floats([[-np.inf, -np.inf, 1, 200, np.inf, np.inf, np.nan, 0]])
    ops = [
        Op("Log1p", Fed(scales(5))),
        Op("Expm1", x),
        Op("SwiGLU", x, other, alpha=0.5),
        Op("GeGLU", x, other, approximate="tanh"),
        Op("Gemm", x, noise(4, 3), noise(3), transA=1),
        Op("GroupedMatMul", Fed(noise(2, 4)), noise(3, 4, 5), np.array([[2], [0]]), noise(3, 5)),
        Op("HammingWindow", np.array(7), alpha=0.6, beta=0.4),
        Op("LogCumSumExp", x, axis=1),
        Op("LogCumSumExp", Fed(edges), axis=1),
        Op("MeanVarianceNormalization", x, axes=[1], epsilon=0.5),
        Op("Mod", x, other),
        Op("ScatterElements", x, at, other, axis=1, reduction="mean"),
        Op("SpaceToDepth", Fed(noise(1, 2, 4, 6)), blocksize=2, mode="CRD"),
        Op("BitShift", Fed(codes(40, dtype="i1")), codes(40, dtype="i1") // 9, direction="RIGHT"),
    ]
    for word in [TensorProto.UINT8, TensorProto.UINT32]:
        for form in [{"bits": 3}, {"radix": 7, "group_size": 22}, {"radix": 9, "group_size": 5}]:
            packed = Op("Pack", Fed(codes(2, 31, 3) % 7), axis=1, output_type=word, **form)
            ops += [packed, Op("Unpack", packed, np.array(31), axis=1, **form)]
    for op in ops:
        case(op, group="exact", opset=29)
    corners = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
    case(Op("Resize", Fed(noise(1, 1, 5, 7)), None, floats([1, 1, 0.7, 1.5]), **corners))


if __name__ == "__main__":
    for family in [norms, fused, attention, grouped_attention, quantized, blocks, narrow_types]:
        family()
    newest_opsets()
