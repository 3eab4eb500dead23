//! What an argument of a declared operator becomes, by the trait or type in its signature.
//!
//! | Signature | `build` sees | `shape` sees |
//! | --- | --- | --- |
//! | `Tensor`, `SameType` | `ir::Value` | `&Shape` |
//! | `Operand`, `Bound` | `ir::Value`, an `Option` of it | |
//! | `IntoPosition` | `ir::Value` | `&Shape` |
//! | `IntoAxis`, `IntoAxes` | `i64`, `&[i64]` | The same |
//! | `IntoDim`, `IntoShape` | `ir::Dim`, `&[ir::Dim]` | `&Poly`, `&Shape` |
//! | `Slices` | `&[Cut]` | The same |
//! | `IntoScalar` | `Real` | |
//! | `IntoPaddings` | | `&[Padding]` |
//!
//! Any other argument stays as it was given, which in the replay is a `&Value`.

/// Adds an argument that is a tensor to those that messages show, and that can poison the operator.
macro_rules! operand {
    ($operands:ident, $it:ident: Tensor) => {
        let $it = $it.value;
        $operands.push($it);
    };
    ($operands:ident, $it:ident: impl SameType) => {
        let $it = $it.into_value();
        $operands.push($it);
    };
    ($operands:ident, $it:ident: impl Operand) => {
        let $it = $it.into_given();
        $operands.extend($crate::operand::Given::tensors([$it]));
    };
    ($operands:ident, $it:ident: impl IntoPosition) => {
        let $it = $it.into_position();
        $operands.extend($crate::operand::Given::tensors([$it]));
    };
    ($operands:ident, $it:ident: impl Bound) => {
        let $it = $it.into_bound();
        $operands.extend($crate::operand::Given::tensors($it));
    };
    ($operands:ident, $it:ident: $($other:ident)+) => {};
}

#[rustfmt::skip]
macro_rules! for_builder {
    ($x:ident, $it:ident: impl Operand) => { $it.to_tensor($x.builder(), E::DTYPE) };
    ($x:ident, $it:ident: impl Bound) => { $it.map(|it| it.to_tensor($x.builder(), E::DTYPE)) };
    ($x:ident, $it:ident: impl IntoPosition) => { $it.to_tensor($x.builder(), i64::DTYPE) };
    ($x:ident, $it:ident: impl IntoAxis) => { $it.into_axis()? };
    ($x:ident, $it:ident: impl IntoAxes) => { &$it.into_axes($x.rank())? };
    ($x:ident, $it:ident: impl IntoDim) => { $it.into_dim() };
    ($x:ident, $it:ident: impl IntoShape) => { &$it.into_dims() };
    ($x:ident, $it:ident: impl IntoScalar) => { $it.into_real() };
    ($x:ident, $it:ident: Slices) => { &$it.cuts };
    ($x:ident, $it:ident: $($other:ident)+) => { $it };
}

/// Defers the rule if the replay does not know an argument well enough.
macro_rules! for_rule {
    ($replay:ident, $x:expr, $it:ident: $(Tensor)? $(impl SameType)?) => {
        let $it = attempt!($crate::replay::tensor($it));
    };
    ($replay:ident, $x:expr, $it:ident: impl IntoPosition) => {
        let $it = &attempt!($replay.broadcast(std::slice::from_ref($it)));
    };
    ($replay:ident, $x:expr, $it:ident: impl IntoAxis) => {
        let $it = attempt!($crate::replay::int($it));
    };
    ($replay:ident, $x:expr, $it:ident: impl IntoAxes) => {
        let axes = attempt!($replay.axes($it, $x.rank));
        let $it = axes.as_slice();
    };
    ($replay:ident, $x:expr, $it:ident: impl IntoDim) => {
        let $it = &$it.as_poly();
    };
    ($replay:ident, $x:expr, $it:ident: impl IntoShape) => {
        let $it = &attempt!($replay.dims($it, 1));
    };
    ($replay:ident, $x:expr, $it:ident: impl IntoScalar) => {
        attempt!($crate::replay::settings(std::slice::from_ref($it)));
    };
    ($replay:ident, $x:expr, $it:ident: impl IntoPaddings) => {
        let paddings = attempt!($replay.around($x, $it));
        let $it = paddings.as_slice();
    };
    ($replay:ident, $x:expr, $it:ident: Slices) => {
        let cuts = attempt!($replay.cuts($it));
        let $it = cuts.as_slice();
    };
    ($replay:ident, $x:expr, $it:ident: $($other:ident)+) => {};
}
