//! The language and the builders, as users write them, checked against the evaluator.

mod arguments;
mod closures;
mod conditions;
mod configs;
mod control;
mod deferred;
mod editing;
mod extremes;
mod functions;
mod matches;
mod methods;
mod numbers;
mod outputs;
mod parameters;
mod patterns;
mod places;
mod reference;
mod result_types;
mod returns;
mod slicing;
mod state;
mod support;
mod tuples;
mod typed;
mod typed_hyper_map;
mod typed_operators;
