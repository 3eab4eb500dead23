//! Composites from the layers of vision and language models.

use super::precision::all_wide;
use crate::{Value, rules};

impl Value<'_> {
    /// Normalises each channel of each sample of `[batch, channels, spatial..]`, then scales it.
    #[track_caller]
    pub fn instance_norm(self, weight: Self, bias: Self, epsilon: f64) -> Self {
        self.operator("instance_norm", &[weight, bias], || {
            Ok(self.group_norm(weight, bias, self.dim(1).max(1), epsilon))
        })
    }

    /// The rotary position embedding: turns element `i` of both halves of the last axis, as a
    /// point in the plane, by an angle. `cos` and `sin` broadcast against one half.
    #[track_caller]
    pub fn rotary(self, cos: Self, sin: Self) -> Self {
        self.operator("rotary", &[cos, sin], || {
            let x = self.obeying(&[cos, sin], &[], |judge, shapes, _| {
                rules::rotary(judge, [shapes[0], shapes[1], shapes[2]])
            })?;
            let wide = all_wide(&[&x.split(2, -1)[..], &[cos, sin]].concat());
            let [x, y, cos, sin] = [0, 1, 2, 3].map(|at| wide[at]);
            let turned = [x * cos - y * sin, x * sin + y * cos];
            Ok(self.builder().concat(&turned.map(|half| half.cast(self.dtype())), -1))
        })
    }

    /// `log(sum(exp(x)))` along `axes`, which go unless kept, without overflow.
    #[track_caller]
    pub fn log_sum_exp(self, axes: &[i64], keep: bool) -> Self {
        self.operator("log_sum_exp", &[], || {
            let x = self.widened()?;
            let largest = x.max(axes, true).stop_gradient();
            // An infinity less itself would be NaN.
            let shift = largest.is_infinite().select(x.scalar_like(0.0), largest);
            let sums = (x - shift).exp().sum(axes, keep);
            Ok((sums.log() + shift.reshape(&sums.dims())).cast(self.dtype()))
        })
    }
}
