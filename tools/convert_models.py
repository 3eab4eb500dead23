"""Quantise and fuse MiniLM with onnxruntime's own tools, into target/models, for benchmark.py."""

import onnx
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.optimizer import optimize_model
from pretrained import onnx_file


def four_bits(accuracy_level: int | None) -> onnx.ModelProto:
    quantizer = MatMulNBitsQuantizer(
        onnx.load(onnx_file("minilm")),
        block_size=32,
        is_symmetric=True,
        accuracy_level=accuracy_level,
    )
    quantizer.process()
    model: onnx.ModelProto = quantizer.model.model
    return model


def save(name: str, model: onnx.ModelProto) -> None:
    path = onnx_file(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".part")
    onnx.save(model, draft)
    print(draft.replace(path))


if __name__ == "__main__":
    save("minilm-q4", four_bits(None))
    save("minilm-q4a8", four_bits(4))
    save("minilm-fused", optimize_model(str(onnx_file("minilm")), "bert", opt_level=0).model)
