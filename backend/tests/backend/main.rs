//! Sessions on every target, held against the evaluator.

mod checkpoints;
mod data_flow;
mod dropout;
mod edges;
mod gradients;
mod harness;
mod models;
mod primitives;
mod random;
mod reports;
mod sessions;
mod training;
mod weights;
