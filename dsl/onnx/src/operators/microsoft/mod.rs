//! The operators that onnxruntime's optimizer, quantizer and model builder write, in its domain
//! `com.microsoft`.

pub(super) mod attention;
pub(super) mod blocks;
pub(super) mod fused;
pub(super) mod norms;
pub(super) mod quantized;

use super::{Outcome, tensors::axes_from};
use tilewright_ir::Value;

/// Applies what takes its channels on axis 1 to an image that may have them last.
fn with_channels_first<'g>(
    x: Value<'g>,
    are_last: bool,
    apply: impl FnOnce(Value<'g>) -> Outcome<Value<'g>>,
) -> Outcome<Value<'g>> {
    if !are_last {
        return apply(x);
    }
    let last = x.rank() as i64 - 1;
    let y = apply(x.permute(&[0, last].into_iter().chain(1..last).collect::<Vec<_>>()))?;
    Ok(y.permute(&[vec![0], axes_from(y, 2), vec![1]].concat()))
}
