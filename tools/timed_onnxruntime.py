"""The onnxruntime side of benchmark.py. It answers as examples/examples/timed.rs does.

usage: timed_onnxruntime.py MODEL.onnx THREADS INPUTS.safetensors OUTPUT
"""

import sys
from time import perf_counter

import onnxruntime
from safetensors.numpy import load_file


def main(model: str, threads: str, inputs: str, output: str) -> None:
    tensors = load_file(inputs)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(threads)

    start = perf_counter()
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    # It has no lowering that could be timed alone.
    print(perf_counter() - start, "nan", sep="\n", flush=True)

    feeds = {info.name: tensors[info.name] for info in session.get_inputs()}
    for _ in sys.stdin:
        start = perf_counter()
        session.run(None, feeds)
        print(perf_counter() - start, flush=True)
    session.run(None, feeds)[0].tofile(output)


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    main(*sys.argv[1:])
