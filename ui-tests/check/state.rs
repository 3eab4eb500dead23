//! `&mut` arguments, and assignments to parts of variables.

use tilewright::prelude::*;

graph!(
    pub struct Cache<N> {
        keys: Tensor![f32, N, 4],
        #[param(buffer)]
        hits: Tensor![i64],
    }

    fn count(hits: &mut Tensor![i64]) {
        *hits += 1;
    }

    fn grows<B>(x: Tensor![f32, B, 4], total: &mut Tensor![f32, 4]) {
        *total += x;
    }

    fn field_grows<N>(x: Tensor![f32, 1, 4], caches: &mut [Cache<N>; 2]) {
        caches[1].keys = concat([caches[1].keys, x], 0);
    }

    fn list_grows(x: Tensor![f32], last: &mut [Tensor![f32]; 2]) {
        *last = [x, x, x];
    }

    fn lends_another_shape(hits: &mut Tensor![i64, 2]) {
        count(hits);
    }

    fn lends_past_the_end(caches: &mut [Cache<8>; 2]) {
        count(&mut caches[2].hits);
    }

    fn number_in_a_part(x: Tensor![f32]) -> Tensor![f32] {
        let mut sizes = [1, 2];
        sizes[0] = 3;
        x * sizes[0]
    }

    fn buffer_by_value(x: Tensor![f32], #[param(buffer)] mut mean: Tensor![f32]) -> Tensor![f32] {
        let centred = x - mean;
        mean += 0.1 * centred;
        centred
    }

    fn field_by_value(mut cache: Cache<8>) -> Tensor![f32, 8, 4] {
        for _ in 0..2 {
            cache.hits += 1;
        }
        cache.keys
    }

    fn lent_by_value(mut cache: Cache<8>) {
        count(&mut cache.hits);
    }

    fn changes_copies(caches: &mut [Cache<8>; 2]) {
        for mut cache in caches {
            cache.hits += 1;
        }
    }

    fn number_as_state(_x: Tensor![f32], _n: &mut usize) {}

    fn not_lent(cache: &mut Cache<8>) {
        count(cache.hits);
    }
);

fn main() {}
