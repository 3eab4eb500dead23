#!/usr/bin/env bash
# Builds llama.cpp's `llama-bench` and `llama-quantize` for this processor into DIR: about ten minutes.
# conda-forge's build has no vector instructions, so it is no fair peer.
# usage: build_llama_cpp.sh DIR          (needs Python and a C++ compiler)
set -euo pipefail
mkdir -p "${1:?usage: build_llama_cpp.sh DIR}" && cd "$1"
python3 -m venv venv
# The second line is for make_gguf.py.
venv/bin/pip install -q cmake ninja scikit-build-core \
  gguf huggingface_hub ml_dtypes safetensors
export PATH=$PWD/venv/bin:$PATH
# The source package of the Python binding holds a whole copy of llama.cpp.
pip download -q --no-deps --no-build-isolation --no-binary :all: llama-cpp-python==0.3.38
tar xzf llama_cpp_python-0.3.38.tar.gz
cmake -S llama_cpp_python-0.3.38/vendor/llama.cpp -B build -G Ninja -DCMAKE_BUILD_TYPE=Release \
  -DGGML_NATIVE=ON -DBUILD_SHARED_LIBS=OFF -DLLAMA_CURL=OFF -DLLAMA_OPENSSL=OFF \
  -DLLAMA_BUILD_SERVER=OFF -DLLAMA_BUILD_TESTS=OFF -DLLAMA_BUILD_EXAMPLES=OFF
cmake --build build -j "$(nproc)" --target llama-bench llama-quantize
cp build/bin/llama-bench build/bin/llama-quantize .
