//! Checks of `#[param(init = ..)]`, which fail the constant being evaluated.

use super::signature::ElementType;
use tilewright_ir::{Init, rules::Text};

/// `init`, if a parameter of this type can take it. Validation checks a generic type.
#[track_caller]
pub const fn fitting_init(init: Init, element: ElementType) -> Init {
    if let ElementType::Known(dtype) = element
        && let Some(number) = init.misfit(dtype)
    {
        let mut text = Text::EMPTY;
        number.write_misfit(text.push("init: "), dtype);
        panic!("{}", text.as_str());
    }
    init
}

/// Refuses a `quotient` that Rust has truncated. One of floats is off by no more than an `f32` is.
#[track_caller]
pub const fn exact_quotient(quotient: f64, dividend: f64, divisor: f64) {
    let fraction = dividend / divisor;
    if (quotient - fraction).abs() > fraction.abs() * f32::EPSILON as f64 {
        let mut text = Text::EMPTY;
        text.push("init: the integer quotient ").push_int(dividend as i128).push(" / ");
        text.push_int(divisor as i128).push(" is truncated to ").push_int(quotient as i128);
        panic!("{}", text.push("; write `a as f64 / b as f64`").as_str());
    }
}
