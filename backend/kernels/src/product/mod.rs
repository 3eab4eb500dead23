//! Matrix products and convolutions.

mod block;
mod conv;
mod depthwise;
mod direct;
mod direct_packed;
mod epilogue;
mod gemm;
mod matmul;
mod matrix;
mod multicast;
mod partials;
mod plain;
mod winograd;
mod winograd_check;

pub use conv::{PackedFilters, conv, tile_conv};
pub use epilogue::{Activation, Epilogue};
pub use matmul::{PackedMatrix, matmul, tile_matmul};
pub use multicast::Multicast;
pub use partials::Partials;

pub(crate) use gemm::small_product;
pub(crate) use matrix::Matrix;
