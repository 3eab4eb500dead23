//! The library as a whole: sessions on every target, held against the evaluator.

mod caches;
mod calibration;
#[path = "../../backend/src/properties/case.rs"]
mod case;
mod checkpoints;
mod composites;
mod costs;
#[cfg(feature = "onnx")]
mod cuts;
mod data_flow;
mod dropout;
mod edges;
mod forks;
mod gradients;
#[path = "../../backend/src/properties/graphs.rs"]
mod graphs;
mod harness;
#[cfg(feature = "onnx")]
mod imported;
mod keep;
mod keys;
mod lora;
mod micro_batches;
mod mixed_precision;
mod models;
mod non_finite;
#[cfg(feature = "onnx")]
mod onnx_functions;
mod packed_weights;
mod planning;
mod primitives;
mod random;
mod random_graphs;
mod regions;
mod released;
mod reports;
mod rounding;
mod scaling;
mod sessions;
mod shards;
mod sizes;
mod spreading;
mod state;
mod stores;
mod studies;
mod systems;
mod training;
mod tuning;
mod unreached;
mod weights;
mod winograd;
