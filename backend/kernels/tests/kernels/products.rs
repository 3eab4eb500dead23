use crate::support::*;
use tilewright_kernels::*;

/// The products of dense matrices, for each position of the batch that the operands broadcast to.
fn product(a: &Tensor, b: &Tensor, batch: &[usize]) -> Vec<f64> {
    let (&[m, k], &[_, n]) = (a.shape.last_chunk().unwrap(), b.shape.last_chunk().unwrap());
    let mut sums = Vec::new();
    for index in indices(batch) {
        let matrix = |x: &Tensor, shape| {
            indices(shape).map(|within| x.at(&[&index[..], &within].concat())).collect::<Vec<_>>()
        };
        let (left, right) = ([m, k], [k, n]);
        let (a, b) = (matrix(a, &left), matrix(b, &right));
        sums.extend(
            (0..m * n).map(|at| {
                (0..k).map(|step| a[at / n * k + step] * b[step * n + at % n]).sum::<f64>()
            }),
        );
    }
    sums
}

/// Each small term is below half the last digit of the large one, so a running sum loses them all.
#[test]
fn a_long_sum_keeps_the_small_terms_after_a_large_one() {
    let (m, k, n) = (3, 20_000, 70);
    let term = |at: usize| (at / k + 1) as f32 * if at.is_multiple_of(k) { 1.0 } else { 2e-8 };
    let a = Vec::from_iter((0..m * k).map(term));
    let b = Vec::from_iter((0..k * n).map(|at| (at % n + 1) as f32));
    let left = View::dense(Type::F32, bytemuck::cast_slice(&a), &[m, k]);
    let right = View::dense(Type::F32, bytemuck::cast_slice(&b), &[k, n]);
    let found = run(Type::F32, m * n, |out, threads| {
        matmul(&left, &right, &Epilogue::default(), out, threads);
    });
    for (at, found) in found.iter().enumerate() {
        let expected = ((at / n + 1) * (at % n + 1)) as f64 * (1.0 + 2e-8 * (k - 1) as f64);
        assert!((found / expected - 1.0).abs() < 3e-5, "{found} is not {expected}");
    }
}

/// A random epilogue, with its meaning.
pub struct Extras {
    scale: Option<(Vec<f64>, Vec<u8>)>,
    bias: Option<(Vec<f64>, Vec<u8>)>,
    residual: Option<(Vec<f64>, Vec<u8>)>,
    activation: Option<Activation>,
}

impl Extras {
    pub fn random(ty: Type, channels: usize, len: usize) -> Self {
        let maybe = |len| {
            fastrand::bool()
                .then(|| Tensor::random(ty, &[len]))
                .map(|x| (x.values.clone(), x.dense_bytes()))
        };
        let curves = [UnaryOp::Relu, UnaryOp::Tanh, UnaryOp::Atan];
        let activation = fastrand::bool().then(|| match ty {
            Type::F32 | Type::F16 if fastrand::u8(..4) == 0 => Activation::Clamp([-0.25, 0.5]),
            _ if FLOATS.contains(&ty) => Activation::Function(pick(&curves)),
            _ => Activation::Function(UnaryOp::Neg),
        });
        Self { scale: maybe(channels), bias: maybe(channels), residual: maybe(len), activation }
    }

    pub fn epilogue(&self) -> Epilogue<'_> {
        let [scale, bias, residual] = [&self.scale, &self.bias, &self.residual]
            .map(|x| x.as_ref().map(|(_, bytes)| &bytes[..]));
        Epilogue { scale, bias, residual, activation: self.activation }
    }

    pub fn apply(&self, sums: &[f64]) -> Vec<f64> {
        let totals = sums.iter().enumerate().map(|(index, sum)| {
            let or = |x: &Option<(Vec<f64>, _)>, neutral: f64| {
                x.as_ref().map_or(neutral, |(values, _)| values[index % values.len()])
            };
            sum * or(&self.scale, 1.0) + or(&self.bias, 0.0) + or(&self.residual, 0.0)
        });
        let activate = |x: f64| match self.activation {
            Some(Activation::Function(UnaryOp::Relu)) => max_or_nan(x, 0.0),
            Some(Activation::Function(UnaryOp::Tanh)) => x.tanh(),
            Some(Activation::Function(UnaryOp::Atan)) => x.atan(),
            Some(Activation::Function(_)) => -x,
            Some(Activation::Clamp([floor, ceiling])) => x.clamp(floor.into(), ceiling.into()),
            None => x,
        };
        totals.map(activate).collect()
    }
}

/// Checks a tile's kernel, from zero and on top of earlier sums.
pub fn check_partials(
    ty: Type,
    sums: &[f64],
    case: impl std::fmt::Debug,
    kernel: impl Fn(Partials, &mut [u8]),
) {
    let ty = if matches!(ty, Type::F16 | Type::BF16) { Type::F32 } else { ty };
    let found = run(ty, sums.len(), |out, _| kernel(Partials { ty, accumulate: false }, out));
    assert_close(ty, &found, sums.iter().copied(), &case);
    let earlier = Tensor::random(ty, &[sums.len()]);
    let found = run(ty, sums.len(), |out, _| {
        out.copy_from_slice(&earlier.dense_bytes());
        kernel(Partials { ty, accumulate: true }, out);
    });
    assert_close(
        ty,
        &found,
        sums.iter().zip(&earlier.values).map(|(sum, earlier)| sum + earlier),
        &case,
    );
}

fn check_products(
    ty: Type,
    a_batch: &[usize],
    b_batch: &[usize],
    batch: &[usize],
    [m, k, n]: [usize; 3],
) {
    let (a, b) = (
        Tensor::random(ty, &[a_batch, &[m, k]].concat()),
        Tensor::random(ty, &[b_batch, &[k, n]].concat()),
    );
    let sums = product(&a, &b, batch);
    let (a, b, extras) = (a.view(), b.view(), Extras::random(ty, n, sums.len()));
    check_partials(ty, &sums, (a, b), |partials, out| tile_matmul(&a, &b, partials, out));
    let found =
        run(ty, sums.len(), |out, threads| matmul(&a, &b, &extras.epilogue(), out, threads));
    assert_close(ty, &found, extras.apply(&sums), (a, b));
    if b_batch.is_empty() {
        let packed = run(ty, sums.len(), |out, threads| {
            PackedMatrix::new(&b, threads).multiply(&a, &extras.epilogue(), out, threads)
        });
        assert_eq!(packed, found, "{a:?} {b:?}");
    }
}

#[test]
fn products_of_every_register_tile() {
    on_each_isa(|| {
        for m in (0..10).chain([13, 17]) {
            for n in [0, 1, 7, 8, 16, 19, 32, 41, 48, 63, 64, 77] {
                check_products(Type::F32, &[], &[], &[], [m, pick(&[0, 1, 5, 18]), n]);
            }
        }
    });
}

#[test]
fn products_of_any_type_and_batch() {
    let batches: [[&[usize]; 3]; 5] = [
        [&[2, 3], &[], &[2, 3]],
        [&[2, 1], &[3], &[2, 3]],
        [&[], &[2], &[2]],
        [&[0], &[1], &[0]],
        [&[], &[1], &[1]],
    ];
    on_each_isa(|| {
        for ty in FLOATS.into_iter().chain(INTEGERS) {
            for [a, b, batch] in batches {
                check_products(
                    ty,
                    a,
                    b,
                    batch,
                    [pick(&[1, 5, 9]), pick(&[0, 3, 11]), pick(&[2, 35])],
                );
            }
        }
    });
}

#[test]
fn products_larger_than_a_task() {
    on_each_isa(|| {
        for sizes in [[1, 400, 270], [270, 9, 140], [13, 790, 70]] {
            check_products(Type::F32, &[], &[], &[], sizes);
        }
        check_products(Type::I32, &[2], &[2], &[2], [30, 40, 70]);
    });
}

#[test]
fn f16_partial_sums_lose_what_f32_ones_keep() {
    // From 2048 on, neighbouring f16s are 2 apart, so each later 16 products of 1/32 are lost.
    let values: Vec<f64> = (0..80).map(|step| if step < 16 { 128.0 } else { 1.0 / 32.0 }).collect();
    let window = Window { size: 80, stride: 1, dilation: 1, before: 0, after: 0 };
    on_each_isa(|| {
        let x = Tensor::new(Type::F16, &[1, 1, 80], &values);
        let ones = |shape| Tensor::new(Type::F16, shape, &[1.0; 80]);
        let (column, filter) = (ones(&[80, 1]), ones(&[1, 1, 80]));
        for (ty, expected) in [(Type::F16, 2048.0), (Type::F32, 2050.0)] {
            let partials = Partials { ty, accumulate: false };
            assert_eq!(
                run(ty, 1, |out, _| tile_matmul(&x.view(), &column.view(), partials, out)),
                [expected]
            );
            assert_eq!(
                run(ty, 1, |out, _| tile_conv(
                    &x.view(),
                    &filter.view(),
                    &[window],
                    1,
                    partials,
                    out
                )),
                [expected]
            );
        }
    });
}

#[test]
fn integer_products_are_exact_at_any_size() {
    on_each_isa(|| {
        for (largest, [m, k, n]) in [(255, [9, 700, 70]), (256, [260, 3, 5]), (300, [5, 512, 3])] {
            let near_largest = || f64::from(largest - fastrand::i32(0..3));
            let a = Tensor::from_fn(Type::I32, &[m, k], near_largest);
            let b = Tensor::from_fn(Type::I32, &[k, n], || -near_largest());
            let found = run(Type::I32, m * n, |out, threads| {
                matmul(&a.view(), &b.view(), &Epilogue::default(), out, threads)
            });
            assert_eq!(found, product(&a, &b, &[]));
        }
    });
}

#[test]
fn nan_and_infinity_reach_only_their_own_sums() {
    on_each_isa(|| {
        let a = Tensor::new(Type::F32, &[3, 1], &[f64::NAN, f64::INFINITY, 1.0]);
        let b = Tensor::new(Type::F32, &[1, 3], &[0.0, -1.0, 2.0]);
        let relu = Epilogue {
            activation: Some(Activation::Function(UnaryOp::Relu)),
            ..Epilogue::default()
        };
        let found =
            run(Type::F32, 9, |out, threads| matmul(&a.view(), &b.view(), &relu, out, threads));
        assert_close(
            Type::F32,
            &found,
            product(&a, &b, &[]).into_iter().map(|x| max_or_nan(x, 0.0)),
            (),
        );
    });
}

#[test]
fn attention_is_its_decomposition() {
    on_each_isa(|| {
        let sizes = [
            [1, 1, 1, 1],
            [5, 17, 8, 3],
            [50, 67, 20, 16],
            [9, 4, 4, 2],
            [3, 0, 4, 2],
            [0, 3, 4, 2],
            [2, 3, 0, 2],
            [1, 37, 70, 20],
            [2, 16, 32, 5],
            [30, 30, 8, 8],
        ];
        let kinds = |sizes| {
            [(Type::F32, 1, sizes), (Type::F32, 3, sizes), (pick(&FLOATS), pick(&[1, 3]), sizes)]
        };
        for (ty, value_heads, [queries, keys, depth, width]) in sizes.into_iter().flat_map(kinds) {
            let (query, key, value) = (
                Tensor::random(ty, &[2, 3, queries, depth]),
                Tensor::random(ty, &[2, 1, depth, keys]),
                Tensor::random(ty, &[value_heads, keys, width]),
            );
            let mask_shape = pick(&[[2, 1, 1, keys], [1, 1, queries, keys], [1, 3, queries, 1]]);
            let mask = (fastrand::u8(..4) > 0).then(|| {
                Tensor::from_fn(ty, &mask_shape, || pick(&[0.0, 0.0, -1.0, f64::NEG_INFINITY]))
            });
            let (shape, causal) = ([2, 3, queries, keys], fastrand::bool());
            let scores = product(&query, &key, &[2, 3]).into_iter().zip(indices(&shape));
            let scores: Vec<f64> = scores
                .map(|(score, index)| {
                    let is_later = index[3] > 0 && index[3] + queries > keys + index[2];
                    let score = if causal && is_later { f64::NEG_INFINITY } else { score };
                    0.3 * score + mask.as_ref().map_or(0.0, |mask| mask.at(&index))
                })
                .collect();
            let weights: Vec<f64> = scores.chunks(keys.max(1)).flat_map(softmax_of).collect();
            let expected = Tensor::new(
                Type::F64,
                &[2, 3, queries, width],
                &product(&Tensor::new(Type::F64, &shape, &weights), &value, &[2, 3]),
            );

            let shape = [2, 1, keys, depth];
            let rows: Vec<f64> = indices(&shape).map(|i| key.at(&[i[0], 0, i[3], i[2]])).collect();
            let key = Tensor::new(ty, &shape, &rows);
            let attention = Attention {
                query: query.view(),
                key: key.view(),
                value: value.view(),
                mask: mask.as_ref().map(Tensor::view),
                causal,
                scale: 0.3,
            };
            let side_by_side = [2, queries, 3, width];
            let layout = Layout::dense(&side_by_side).transpose(1, 2);
            let found = run(ty, layout.len(), |out, threads| attention.run(out, &layout, threads));
            assert_close(
                ty,
                &found,
                indices(&side_by_side).map(|i| expected.at(&[i[0], i[2], i[1], i[3]])),
                shape,
            );
        }
    });
}

#[test]
fn products_of_bytes_are_exact_with_any_zero_points() {
    on_each_isa(|| {
        let sizes = [[1, 1, 1], [5, 33, 70], [7, 64, 64], [150, 45, 130], [2, 0, 3], [0, 4, 2]];
        for [m, k, n] in sizes.into_iter().chain((2..7).map(|m| [m, 31, 9])) {
            let bytes = |shape: &[usize]| {
                let (ty, least) = pick(&[(Type::U8, 0.0), (Type::I8, -128.0)]);
                // The ends of the range would show sums that saturate.
                Tensor::from_fn(ty, shape, || {
                    least + f64::from(pick(&[0, 255, 255, fastrand::u8(..)]))
                })
            };
            let zeros = |shape: [usize; 2]| {
                Tensor::from_fn(Type::I32, &pick(&[shape, [1, 1]]), || {
                    fastrand::i32(-128..256).into()
                })
            };
            let (a, b, a_zero, b_zero) =
                (bytes(&[m, k]), bytes(&[k, n]), zeros([m, 1]), zeros([1, n]));
            let found = run(Type::I32, m * n, |out, threads| {
                let zeros = [&a_zero.view(), &b_zero.view()];
                IntegerMatrix::new(&b.view()).multiply(&a.view(), zeros, out, threads)
            });
            let shape = [m, n];
            let expected = indices(&shape).map(|i| {
                let term =
                    |at| (a.at(&[i[0], at]) - a_zero.at(&i)) * (b.at(&[at, i[1]]) - b_zero.at(&i));
                (0..k).map(term).sum()
            });
            assert_close(Type::I32, &found, expected, [m, k, n]);
        }
    });
}

/// The gradients of one head's queries, keys and values, one after another.
fn attention_gradients_of(
    [query, key, value, gradient]: [&Tensor; 4],
    head: usize,
    bias: impl Fn(usize, usize) -> f64,
    scale: f64,
) -> Vec<f64> {
    let rows = |x: &Tensor| {
        let row = |row| Vec::from_iter((0..x.shape[2]).map(|column| x.at(&[head, row, column])));
        Vec::from_iter((0..x.shape[1]).map(row))
    };
    let [query, key, value, gradient] = [query, key, value, gradient].map(rows);
    let mut all = [&query, &key, &value].map(|x| vec![vec![0.0; x[0].len()]; x.len()]);
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let add = |to: &mut [f64], factor: f64, row: &[f64]| {
        to.iter_mut().zip(row).for_each(|(to, x)| *to += factor * x);
    };
    for i in 0..query.len() {
        let scores = (0..key.len()).map(|j| dot(&query[i], &key[j]) * scale + bias(i, j));
        let weights = softmax_of(&Vec::from_iter(scores));
        let slopes = Vec::from_iter(value.iter().map(|value| dot(&gradient[i], value)));
        for j in 0..key.len() {
            let of_product = (slopes[j] - dot(&slopes, &weights)) * weights[j] * scale;
            add(&mut all[0][i], of_product, &key[j]);
            add(&mut all[1][j], of_product, &query[i]);
            add(&mut all[2][j], weights[j], &gradient[i]);
        }
    }
    all.concat().concat()
}

#[test]
fn gradients_of_attention() {
    on_each_isa(|| {
        for [queries, keys, depth, width] in [[1, 1, 1, 1], [7, 3, 5, 18], [50, 70, 17, 4]] {
            let shapes = [[3, queries, depth], [1, keys, depth], [3, keys, width]];
            let [query, key, value] = shapes.map(|shape| Tensor::random(Type::F32, &shape));
            let gradient = Tensor::random(Type::F32, &[3, queries, width]);
            let mask = Tensor::random(Type::F32, &[pick(&[1, queries]), keys]);
            for causal in [false, true] {
                let bias = |i: usize, j: usize| match causal {
                    true if j > (keys + i).saturating_sub(queries) => f64::NEG_INFINITY,
                    true => 0.0,
                    false => mask.at(&[i, j]),
                };
                let operands = [&query, &key, &value, &gradient];
                let heads = (0..3).flat_map(|it| attention_gradients_of(operands, it, bias, 0.5));
                let expected = Vec::from_iter(heads);
                let [query, key, value, gradient] = operands.map(Tensor::view);
                let mask = (!causal).then(|| mask.view());
                let attention = Attention { query, key, value, mask, causal, scale: 0.5 };
                let found = run(Type::F32, expected.len(), |out, threads| {
                    attention.gradients(&gradient, out, threads)
                });
                assert_close(Type::F32, &found, expected, attention);
            }
        }
    });
}
