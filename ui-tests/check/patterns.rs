//! The patterns of `rearrange` and the equations of `einsum`.

use tilewright::prelude::*;

graph!(
    fn no_arrow<B>(x: Tensor![f32, B, 8]) {
        let _ = x.rearrange("b d => d b");
    }

    fn commas<B>(x: Tensor![f32, B, 8]) {
        let _ = x.rearrange("b, d -> d, b");
    }

    fn number_for_a_name<B>(x: Tensor![f32, B, 8]) {
        let _ = x.rearrange("b (4 d) -> b 4 d");
    }

    fn open_parenthesis<B>(x: Tensor![f32, B, 4, 2]) {
        let _ = x.rearrange("b h d -> b (h d");
    }

    fn names_without_spaces<B, T>(x: Tensor![f32, B, T, 8]) {
        let _ = x.rearrange("btd -> bdt");
    }

    fn repeated_name<B>(x: Tensor![f32, B, 8, 8]) {
        let _ = x.rearrange("b t t -> b (t t)");
    }

    fn misspelt_name<B, T>(x: Tensor![f32, B, T, 8]) {
        let _ = x.rearrange("b t d -> b d s");
    }

    fn new_name<B>(x: Tensor![f32, B, 8]) {
        let _ = x.rearrange("b d -> b h d", h = 4);
    }

    fn lost_name<B, T>(x: Tensor![f32, B, T, 8]) {
        let _ = x.rearrange("b t d -> b d");
    }

    fn ellipsis_in_a_group<B>(x: Tensor![f32, B, 8]) {
        let _ = x.rearrange("b (...) -> b ...");
    }

    fn too_many_axes(x: Tensor![f32, 4, 4, 4, 4, 4]) {
        let _ = x.rearrange("(a b) (c d) (e f) (g h) i -> (a c e g) (b d f h) i", a = 2, c = 2, e = 2, g = 2);
    }

    fn no_size<B>(x: Tensor![f32, B, 8]) {
        let _ = x.rearrange("b (h d) -> b h d");
    }

    fn misspelt_size<B>(x: Tensor![f32, B, 8]) {
        let _ = x.rearrange("b (h d) -> b h d", heads = 4);
    }

    fn needless_size<B>(x: Tensor![f32, B, 8]) {
        let _ = x.rearrange("b d -> d b", h = 4);
    }

    fn size_given_twice<B>(x: Tensor![f32, B, 8]) {
        let _ = x.rearrange("b (h d) -> b h d", h = 4, h = 2);
    }

    fn negative_size<B>(x: Tensor![f32, B, 8]) {
        let _ = x.rearrange("b (h d) -> b h d", h = 4, d = -1);
    }

    fn size_of_zero<B>(x: Tensor![f32, B, 0]) {
        let _ = x.rearrange("b (h d) -> b h d", h = 0);
    }

    fn size_does_not_divide<B, T>(x: Tensor![f32, B, T, 64]) {
        let _ = x.rearrange("b t (h d) -> b h t d", h = 5);
    }

    fn sizes_differ<B, H, W>(image: Tensor![f32, B, H, W, 8]) {
        let x = image.rearrange("b h w c -> b (h w) c");
        let _ = x.rearrange("b (h w) c -> b c h w", h = H, w = H);
    }

    fn axis_is_not_one<B>(x: Tensor![f32, B, 2, 8]) {
        let _ = x.rearrange("b 1 d -> b d");
    }

    fn split_heads<B, D>(x: Tensor![f32, B, D], heads: usize) -> Tensor![f32, heads, B, D / heads] {
        x.rearrange("b (h d) -> h b d", h = heads)
    }

    fn size_of_a_caller<B>(x: Tensor![f32, B, 100]) {
        let _ = split_heads(x, 12);
    }
);

graph!(
    fn missing_operand<T>(q: Tensor![f32, T, 8]) {
        let _ = nn::einsum("td,sd->ts", [q]);
    }

    fn no_letter<T>(q: Tensor![f32, T, 8]) {
        let _ = nn::einsum("td,sd=>ts", [q, q]);
    }

    fn group<T>(q: Tensor![f32, T, 8]) {
        let _ = nn::einsum("td,sd->(ts)", [q, q]);
    }

    fn two_ellipses<T>(q: Tensor![f32, T, 8]) {
        let _ = nn::einsum("...t...->t", [q]);
    }

    fn missing_letter<B, T>(q: Tensor![f32, B, 4, T, 16]) {
        let _ = nn::einsum("btd,bsd->bts", [q, q]);
    }

    fn letters_swapped<B, T>(q: Tensor![f32, B, 4, T, 16], k: Tensor![f32, B, T, 4, 16]) {
        let _ = nn::einsum("bhtd,bhsd->bhts", [q, k]);
    }

    fn ellipses_differ<B>(q: Tensor![f32, B, 8], k: Tensor![f32, 3, 8]) {
        let _ = nn::einsum("...d,...d", [q, k]);
    }

    fn accidental_diagonal<T, S>(weights: Tensor![f32, T, S], v: Tensor![f32, S, 8]) {
        let _ = nn::einsum("tt,td->td", [weights, v]);
    }

    fn repeated_result<T>(q: Tensor![f32, T, 8]) {
        let _ = nn::einsum("td,td->tt", [q, q]);
    }

    fn misspelt_result<T>(q: Tensor![f32, T, 8]) {
        let _ = nn::einsum("td,sd->tk", [q, q]);
    }

    fn new_letter<T>(q: Tensor![f32, T, 8]) {
        let _ = nn::einsum("td,td->ts", [q, q]);
    }
);

fn main() {}
