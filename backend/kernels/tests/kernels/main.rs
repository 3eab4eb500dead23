//! Every kernel against a naive reference, on each instruction set and with several thread counts.

mod codings;
mod elementwise;
mod movement;
mod overflow;
mod products;
mod rows;
mod support;
mod tiles;
mod windows;
mod winograd;
