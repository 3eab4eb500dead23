//! Branches and loops that the run decides.

use tilewright::prelude::*;

graph!(
    fn mask_as_condition<N>(x: Tensor![f32, N]) -> Tensor![f32, N] {
        if x > 0.0 { x } else { -x }
    }

    fn mask_in_while<N>(mut x: Tensor![f32, N]) -> Tensor![f32, N] {
        while x > 1.0 {
            x *= 0.5;
        }
        x
    }

    fn known_while(_x: Tensor![f32, 3]) {
        while true {}
    }

    fn float_as_condition(x: Tensor![f32]) -> Tensor![f32] {
        if x { x } else { -x }
    }

    fn results_differ<N>(x: Tensor![f32, N]) -> Tensor![f32, _] {
        if x.sum(0) > 0.0 { x } else { concat([x, x], 0) }
    }

    fn one_branch_reshapes<N>(mut x: Tensor![f32, N]) -> Tensor![f32] {
        if x.sum(0) > 0.0 {
            x = x.expand_dims(0);
        }
        x.sum(..)
    }

    fn number_as_result(x: Tensor![f32]) -> Tensor![f32] {
        x * if x > 0.0 { 1.0 } else { 2.0 }
    }

    fn while_grows<N>(mut x: Tensor![f32, N]) -> Tensor![f32] {
        while x.sum(0) < 9.0 {
            x = concat([x, x], 0);
        }
        x.sum(0)
    }

    fn while_counts(mut x: Tensor![f32]) -> Tensor![f32] {
        let mut turns = 0;
        while x > 1.0 {
            x *= 0.5;
            turns += 1;
        }
        x * turns
    }

    fn for_grows<T>(x: Tensor![f32, T, 4]) -> Tensor![f32, _, 4] {
        let mut all = zeros([0, 4]);
        for t in (0..T).rev() {
            all = concat([all, x.slice(s![t..t + 1])], 0);
        }
        all
    }

    fn list_grows<T>(x: Tensor![f32, T]) -> Tensor![f32] {
        let mut seen = [x.sum(0)];
        for t in 1..T {
            seen = [seen[0], x.slice(s![t])];
        }
        add_n(seen)
    }

    fn branch_on_the_index<T>(x: Tensor![f32, T, 4], total: &mut Tensor![f32]) {
        for t in 0..T {
            let rows = if t > 0 { x.slice(s![t - 1..=t]) } else { x.slice(s![..1]) };
            *total += rows.sum(..);
        }
    }

    fn doubles<T>(mut x: Tensor![f32, T]) -> Tensor![f32] {
        for _ in 0..T {
            x = concat([x, x], 0);
        }
        x.sum(0)
    }

    fn caller_leaves_it_open<N>(x: Tensor![f32, N]) -> Tensor![f32] {
        doubles(x)
    }

    fn float_as_position(x: Tensor![f32, 4]) -> Tensor![f32, 1] {
        x.read_slice(0.5, 1, 0)
    }
);

fn typed_mask<'g>(g: &'g Builder, mask: Tensor<'g, bool, (tilewright::typed::Const<3>,)>) {
    g.if_else(mask, (), |()| (), |()| ());
}

fn counter(g: &Builder) {
    g.repeat(3, 0_usize, |_, n| n + 1);
}

fn main() {}
