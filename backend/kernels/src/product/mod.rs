//! Matrix products and convolutions.

mod block;
mod bytes;
mod coded;
mod conv;
mod depthwise;
mod direct;
mod direct_packed;
mod epilogue;
mod gemm;
mod halves;
mod integers;
mod matmul;
mod matrix;
mod multicast;
mod packed;
mod partials;
mod plain;
mod quantized;
mod winograd;
mod winograd_check;

pub use coded::{CodedMatrix, tile_coded_matmul};
pub use conv::{PackedFilters, conv, tile_conv};
pub use epilogue::{Activation, Epilogue};
pub use integers::IntegerMatrix;
pub use matmul::{matmul, tile_matmul};
pub use multicast::Multicast;
pub use packed::PackedMatrix;
pub use partials::Partials;
pub use quantized::QuantizedMatrix;

pub(crate) use gemm::small_product;
pub(crate) use matrix::Matrix;
