//! The mended twin of `build/arithmetic.rs`.

use tilewright::{
    Bindings, Builder, Tensor,
    typed::{All, At, Const, End, One, Over, Plus, Span, Times, concat, stack, symbols},
};

symbols!(B, T);

fn element_count(g: &Builder) {
    let x = g.typed_input::<f32, (Const<4>, Const<6>)>("x");
    let _ = x.reshape::<(Const<3>, Const<8>)>();
}

fn slice_past_a_number(g: &Builder) {
    let x = g.typed_input::<f32, (B, Const<9>)>("x");
    let _ = x.slice::<(All, Span<Const<0>, Const<9>>), (B, Const<9>)>();
}

fn slice_past_a_symbol(g: &Builder) {
    let x = g.typed_input::<f32, (Plus<T, One>,)>("x");
    let _ = x.slice::<(Span<One, Plus<T, One>>,), (T,)>();
}

fn step_zero(g: &Builder) {
    let x = g.typed_input::<f32, (Const<8>,)>("x");
    let _ = x.slice::<(Span<Const<0>, End, 2>,), (Const<4>,)>();
}

fn heads<const D: usize, const H: usize>(
    x: Tensor<f32, (B, Const<D>)>,
) -> Tensor<f32, (B, Const<H>, Over<Const<D>, Const<H>>)> {
    x.reshape()
}

fn heads_do_not_divide(g: &Builder) {
    let _ = heads::<100, 10>(g.typed_input("x"));
}

fn symbols_reordered(g: &Builder) {
    let x = g.typed_input::<f32, (B, T, Const<64>)>("x");
    let _: Tensor<f32, (T, B, Const<64>)> = x.transpose(At::<0>, At::<1>);
}

fn kernel_too_large(g: &Builder) {
    let x = g.typed_input::<f32, (B, One, Const<8>)>("x");
    let w = g.typed_parameter::<f32, (One, One, Const<5>)>("w");
    let x: Tensor<f32, (B, One, Const<2>)> = x.conv1d(w, Const::<2>, Const::<0>);
    let _: Tensor<f32, (B, One, One)> = x.conv1d(w, Const::<2>, Const::<2>);
}

fn joined_length(g: &Builder) {
    let x = g.typed_input::<f32, (B, Const<3>)>("x");
    let _: Tensor<f32, (B, Const<6>)> = concat([x, x], At::<1>);
}

fn nothing_to_join(g: &Builder) {
    let x = g.typed_input::<f32, (B,)>("x");
    let _ = stack([x; 1], At::<0>);
}

fn uneven_split(g: &Builder) {
    let x = g.typed_input::<f32, (B, Const<9>)>("x");
    let [_, _, _]: [Tensor<f32, (B, Const<3>)>; 3] = x.split(At::<1>);
}

fn flattened_length(g: &Builder) {
    let x = g.typed_input::<f32, (B, T, Const<3>)>("x");
    let _: Tensor<f32, (B, Times<T, Const<3>>)> = x.flatten(At::<1>);
}

fn padded_axes(g: &Builder) {
    let x = g.typed_input::<f32, (B, Const<3>)>("x");
    let _: Tensor<f32, (B, Const<5>)> = x.pad((Const::<0>, One), 0.0);
}

fn pooled_size(g: &Builder) {
    let x = g.typed_input::<f32, (B, One, Const<7>)>("x");
    let _: Tensor<f32, (B, One, Const<3>)> = x.max_pool1d(Const::<2>, Const::<2>, Const::<0>);
}

fn grouped_channels(g: &Builder) {
    let x = g.typed_input::<f32, (B, Const<6>, T)>("x");
    let w = g.typed_parameter::<f32, (Const<4>, Const<3>, One)>("w");
    let _: Tensor<f32, (B, Const<4>, T)> = x.conv(w, One, Const::<0>, One, Const::<2>);
}

fn too_many_largest(g: &Builder) {
    let _ = g.typed_input::<f32, (B, Const<4>)>("x").top_k(Const::<4>, At::<1>);
}

fn rotary_half(g: &Builder) {
    let angles = g.typed_input::<f32, (T, Const<4>)>("angles");
    let _ = g.typed_input::<f32, (B, T, Const<8>)>("x").rotary(angles.cos(), angles.sin());
}

fn tiled_length(g: &Builder) {
    let _: Tensor<f32, (Plus<T, T>,)> = g.typed_input::<f32, (T,)>("x").tile((Const::<2>,));
}

fn nothing_to_resize(g: &Builder) {
    let _ = g.typed_input::<f32, (Const<2>,)>("x").resize_nearest((Const::<4>,));
}

fn norm_groups(g: &Builder) {
    let x = g.typed_input::<f32, (B, Const<6>, T)>("x");
    let w = g.typed_parameter::<f32, (Const<6>,)>("w");
    let _ = x.group_norm(w, w, Const::<3>, 1e-5);
}

fn slice_too_long(g: &Builder) {
    let x = g.typed_input::<f32, (B, Const<4>)>("x");
    let _ = x.read_slice(g.typed_input::<i64, ()>("at"), Const::<4>, At::<1>);
}

fn part_too_long(g: &Builder) {
    let x = g.typed_input::<f32, (B, Const<4>)>("x");
    let part = g.typed_input::<f32, (B, Const<4>)>("part");
    let _ = x.write_slice(g.typed_input::<i64, ()>("at"), part, At::<1>);
}

fn sizes_of_parts(g: &Builder) {
    let x = g.typed_input::<f32, (B, Const<8>)>("x");
    let _ = x.split_with_sizes((Const::<2>, Const::<6>), At::<1>);
}

fn repeated_length(g: &Builder) {
    let x = g.typed_input::<f32, (B, Const<4>)>("x");
    let _: Tensor<f32, (B, Const<8>)> = x.repeat_interleave(Const::<2>, At::<1>);
}

fn assigned_value(g: &Builder) {
    let x = g.typed_input::<f32, (B, Const<8>)>("x");
    let value = g.typed_input::<f32, (Const<4>,)>("value");
    let _ = x.slice_assign::<(All, Span<Const<0>, End, 2>), _>(value);
}

fn groups_of_heads(g: &Builder) {
    let q = g.typed_input::<f32, (Const<8>, T, Const<4>)>("q");
    let k = g.typed_input::<f32, (Const<2>, T, Const<4>)>("k");
    let _ = q.causal_attention(k, k, None);
}

fn main() {
    for build in [
        element_count,
        slice_past_a_number,
        slice_past_a_symbol,
        step_zero,
        heads_do_not_divide,
        symbols_reordered,
        kernel_too_large,
        joined_length,
        nothing_to_join,
        uneven_split,
        flattened_length,
        padded_axes,
        pooled_size,
        grouped_channels,
        too_many_largest,
        rotary_half,
        tiled_length,
        nothing_to_resize,
        norm_groups,
        slice_too_long,
        part_too_long,
        sizes_of_parts,
        repeated_length,
        assigned_value,
        groups_of_heads,
    ] {
        let g = Builder::new();
        let _ = (g.size::<B>(), g.size::<T>());
        build(&g);
        let graph = g.finish();
        graph.check(&Bindings::new().bind("B", 2).bind("T", 16)).unwrap();
    }
}
