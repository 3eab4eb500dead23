//! Models go in through the public API, and the evaluator runs them. ONNX's own conformance cases
//! run from the root package.

mod bad_input;
mod control;
mod data_shapes;
mod export;
mod loading;
mod numbers;
mod operators;
mod quantized;
mod refusals;
mod sequences;
mod support;
