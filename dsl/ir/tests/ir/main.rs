//! The untyped builder, validation and the evaluator, from outside.

mod files;
mod polynomials;
mod rules;
mod validation;
