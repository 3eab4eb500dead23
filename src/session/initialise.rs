//! Seeded values for parameters.

use crate::error::Error;
use tilewright_ir::{
    HostTensor, Init, Role,
    valid::{Node, Parameter},
};

/// The values depend on nothing but the arguments. Users keep seeds, so the recipe must not change.
pub(super) fn initialise(
    parameter: &Parameter,
    node: &Node,
    seed: u64,
) -> Result<HostTensor, Error> {
    let mut random = SplitMix(seed);
    for byte in parameter.name.bytes() {
        random = SplitMix(random.next() ^ u64::from(byte));
    }
    let init = match parameter.init {
        Init::Auto
            if parameter.role != Role::State && node.dtype.is_float() && node.shape.len() >= 2 =>
        {
            Init::Uniform((node.shape[1..].iter().product::<usize>() as f64).sqrt().recip())
        }
        init => init,
    };
    if matches!(init, Init::Auto) || matches!(init, Init::Constant(it) if it.to_bits() == 0) {
        return Ok(tilewright_backend::zeros(node.dtype, &node.shape)?);
    }
    let values = tilewright_backend::generate(node.dtype, &node.shape, || match init {
        Init::Constant(value) => value,
        Init::Uniform(bound) => (2.0 * random.fraction() - 1.0) * bound,
        Init::Normal(deviation) => random.normal() * deviation,
        _ => 0.0,
    });
    Ok(values?)
}

/// Steele, Lea and Flood's SplitMix64.
struct SplitMix(u64);

impl SplitMix {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let bits = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ (bits >> 31)
    }

    /// Uniform in `0..1`.
    fn fraction(&mut self) -> f64 {
        (self.next() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// By Box and Muller's method, with `libm` so that every platform gives the same bits.
    fn normal(&mut self) -> f64 {
        let radius = (-2.0 * libm::log(1.0 - self.fraction())).sqrt();
        radius * libm::cos(std::f64::consts::TAU * self.fraction())
    }
}
