//! Slices, padding and indexing.

use tilewright::prelude::*;

graph!(
    fn too_many_cuts(x: Tensor![f32, 3, 4]) {
        let _ = x.slice(s![.., .., 0]);
    }

    fn index_past_the_end(x: Tensor![f32, 3, 4]) {
        let _ = x.slice(s![3]);
    }

    fn start_before_the_beginning(x: Tensor![f32, 3, 4]) {
        let _ = x.slice(s![-4..]);
    }

    fn inclusive_end(x: Tensor![f32, 3, 4]) {
        let _ = x.slice(s![.., 1..=4]);
    }

    fn padding_of_too_few_axes(x: Tensor![f32, 3, 4]) {
        let _ = x.pad([1], 0.0);
    }

    fn negative_padding(x: Tensor![f32, 3, 4]) {
        let _ = x.pad([(0, 0), (1, -1)], 0.0);
    }

    fn fill_that_is_no_scalar(x: Tensor![f32, 3, 4]) {
        let _ = x.pad(1, x);
    }

    fn indices_of_another_shape(x: Tensor![f32, 3, 4], at: Tensor![i64, 2, 2]) {
        let _ = x.gather_elements(at, 1);
    }

    fn updates_of_another_shape(x: Tensor![f32, 3, 4], at: Tensor![i64, 3, 2]) {
        let _ = x.scatter(at, x, 1);
    }

    fn position_that_is_no_scalar(x: Tensor![f32, 3, 4], at: Tensor![i64, 1]) {
        let _ = x.read_slice(at, 2, 1);
    }

    fn slice_of_negative_length(x: Tensor![f32, 3, 4], at: Tensor![i64]) {
        let _ = x.read_slice(at, -1, 1);
    }

    fn slice_longer_than_its_axis(x: Tensor![f32, 3, 4], at: Tensor![i64]) {
        let _ = x.read_slice(at, 4, 0);
    }

    fn part_of_another_width(x: Tensor![f32, 3, 4], at: Tensor![i64], part: Tensor![f32, 1, 3]) {
        let _ = x.write_slice(at, part, 0);
    }
);

fn main() {}
