//! Sessions on every target, held against the evaluator.

mod calibration;
mod checkpoints;
mod data_flow;
mod dropout;
mod edges;
mod gradients;
mod harness;
mod keys;
mod mixed_precision;
mod models;
mod non_finite;
mod planning;
mod primitives;
mod random;
mod regions;
mod reports;
mod rounding;
mod sessions;
mod state;
mod training;
mod weights;
mod winograd;
