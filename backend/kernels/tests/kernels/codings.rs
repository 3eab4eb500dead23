//! Weights in fewer bits, against the description of each coding.

use crate::support::*;
use half::f16;
use tilewright_kernels::*;

const CODINGS: [Coding; 4] = [Coding::F16, Coding::Bf16, Coding::Q8, Coding::Q4];

fn encoded(coding: Coding, lines: &Tensor) -> Result<Tensor, OutOfRange> {
    let shape = [lines.shape[0], lines.shape[1].div_ceil(32), coding.block_bytes()];
    let mut bytes = vec![0x55; shape.iter().product()];
    coding.encode(&lines.view(), &mut bytes)?;
    Ok(Tensor::new(Type::U8, &shape, &decode(Type::U8, &bytes)))
}

/// The numbers that blocks stand for.
fn meaning(coding: Coding, blocks: &Tensor) -> Vec<f64> {
    let of_block = |block: &[u8]| -> Vec<f64> {
        let (codes, &scale) = block.split_last_chunk().unwrap();
        let scaled = |code: u8, zero| (f64::from(code) - zero) * f16::from_ne_bytes(scale).to_f64();
        match coding {
            Coding::F16 => decode(Type::F16, block),
            Coding::Bf16 => decode(Type::BF16, block),
            Coding::Q8 => codes.iter().map(|&code| scaled(code, 128.0)).collect(),
            Coding::Q4 => {
                (0..32).map(|at| scaled(codes[at % 16] >> (at / 16 * 4) & 15, 8.0)).collect()
            }
        }
    };
    blocks.dense_bytes().chunks(coding.block_bytes()).flat_map(of_block).collect()
}

fn largest(numbers: &[f64]) -> f64 {
    numbers.iter().fold(0.0, |most, number| number.abs().max(most))
}

#[test]
fn each_weight_stays_within_a_step_of_its_block() {
    on_each_isa(|| {
        for (coding, size) in
            CODINGS.into_iter().flat_map(|it| [1e-6, 1e-3, 1.0, 6e4].map(|x| (it, x)))
        {
            let (k, ty) = (fastrand::usize(1..100), pick(&[Type::F32, Type::F16, Type::BF16]));
            let lines = Tensor::from_fn(ty, &[19, k], || size * (2.0 * fastrand::f64() - 1.0));
            let (blocks, padded) = (encoded(coding, &lines).unwrap(), k.next_multiple_of(32));
            let found = run(Type::F32, 19 * padded, |out, threads| {
                coding.decode(&blocks.view(), out, threads)
            });
            assert_eq!(found, meaning(coding, &blocks));
            for (line, found) in
                decode(ty, &lines.dense_bytes()).chunks(k).zip(found.chunks(padded))
            {
                assert!(found[k..].iter().all(|&padding| padding == 0.0));
                for (block, found) in line.chunks(32).zip(found.chunks(32)) {
                    // Half a step, but for the side of Q4 that has one step less.
                    let steps = match coding {
                        Coding::F16 => 2048.0,
                        Coding::Bf16 => 256.0,
                        Coding::Q8 => 253.0,
                        Coding::Q4 => 7.9,
                    };
                    let errors = Vec::from_iter(block.iter().zip(found).map(|(a, b)| a - b));
                    assert!(largest(&errors) <= largest(block) / steps + 6e-8, "{coding:?} {size}");
                }
            }
        }
    });
}

#[test]
fn a_weight_that_has_no_code_is_refused() {
    let outcome =
        |coding, weight| encoded(coding, &Tensor::new(Type::F32, &[1, 2], &[1.0, weight])).err();
    for (coding, kept, lost) in
        [(Coding::F16, 65504.0, -65520.0), (Coding::Q8, 8e6, -9e6), (Coding::Q4, 5e5, 6e5)]
    {
        assert_eq!(outcome(coding, kept), None);
        assert_eq!(outcome(coding, lost), Some(OutOfRange(lost as f32)));
    }
    assert_eq!(outcome(Coding::Bf16, f32::MAX.into()), Some(OutOfRange(f32::MAX)));
    for (coding, weight) in CODINGS.into_iter().flat_map(|it| [(it, f64::NAN), (it, f64::INFINITY)])
    {
        assert_eq!(outcome(coding, weight).is_some(), matches!(coding, Coding::Q8 | Coding::Q4));
    }
}

/// Checks both kernels on rows that rounding to 8 bits leaves as they are.
fn check_product(coding: Coding, a: &Tensor, lines: &Tensor) {
    let ([m, k], n) = ([a.shape[0], a.shape[1]], lines.shape[0]);
    let (blocks, padded) = (encoded(coding, lines).unwrap(), k.next_multiple_of(32));
    let (rows, weights) = (decode(a.ty, &a.dense_bytes()), meaning(coding, &blocks));
    let sum = |row: usize, column: usize| -> f64 {
        rows[row * k..][..k].iter().zip(&weights[column * padded..]).map(|(a, b)| a * b).sum()
    };
    let (sums, case) =
        (Vec::from_iter((0..m * n).map(|at| sum(at / n, at % n))), (coding, m, k, n));
    let found =
        run(Type::F32, m * n, |out, _| tile_coded_matmul(&a.view(), coding, &blocks.view(), out));
    assert_close(Type::F32, &found, sums.iter().copied(), case);

    let mut matrix = CodedMatrix::zeroed(coding, [n, padded / 32]);
    matrix.write([0, 0], &blocks.view());
    assert_eq!(
        run(Type::U8, blocks.dense_bytes().len(), |out, _| matrix.read(0, out)),
        decode(Type::U8, &blocks.dense_bytes())
    );
    let [bias, residual] = [n, m * n].map(|len| Tensor::random(Type::F32, &[len]));
    let (bias_bytes, residual_bytes) = (bias.dense_bytes(), residual.dense_bytes());
    let activation = Some(Activation::Function(UnaryOp::Abs));
    let epilogue = Epilogue {
        bias: Some(&bias_bytes),
        residual: Some(&residual_bytes),
        activation,
        scale: None,
    };
    let found = run(Type::F32, m * n, |out, threads| {
        matrix.multiply(&a.view(), Type::F32, &epilogue, out, threads)
    });
    let finished = (0..m * n).map(|at| (sums[at] + bias.at(&[at % n]) + residual.at(&[at])).abs());
    assert_close(Type::F32, &found, finished, case);
}

#[test]
fn products_are_those_of_the_decoded_weights() {
    on_each_isa(|| {
        let shapes =
            [[0, 5, 3], [2, 0, 3], [9, 0, 3], [1, 640, 700], [70, 400, 150], [67, 3000, 33]];
        let small = (0..40).map(|m| [m % 13 + 1, fastrand::usize(1..100), fastrand::usize(1..70)]);
        for [m, k, n] in small.chain(shapes) {
            let mut positions = (0..k).cycle();
            let a = Tensor::from_fn(pick(&[Type::F32, Type::F16]), &[m, k], || {
                let at = positions.next().unwrap();
                let whole = if at % 32 == 0 { pick(&[-127, 127]) } else { fastrand::i8(-127..) };
                f64::from(whole) / f64::from(256 << (at / 32 % 3))
            });
            let lines = Tensor::random(Type::F32, &[n, k]);
            CODINGS.into_iter().for_each(|coding| check_product(coding, &a, &lines));
        }
    });
}

#[test]
fn the_largest_factors_do_not_overflow_narrow_sums() {
    on_each_isa(|| {
        // Each bit of a pattern gives the sign at one of four neighbouring positions.
        let signs = |count: usize| {
            let sign = |at: usize| if (at / 64) >> (at % 4) & 1 == 1 { -1.0 } else { 1.0 };
            Tensor::new(Type::F32, &[count, 64], &Vec::from_iter((0..count * 64).map(sign)))
        };
        CODINGS.into_iter().for_each(|coding| check_product(coding, &signs(17), &signs(16)));
    });
}

#[test]
fn a_row_that_is_not_finite_spoils_only_its_own_results() {
    on_each_isa(|| {
        for (coding, bad) in
            CODINGS.into_iter().flat_map(|it| [(it, f64::NAN), (it, f64::INFINITY)])
        {
            let blocks = encoded(coding, &Tensor::from_fn(Type::F32, &[1, 2], || 1.0)).unwrap();
            let mut matrix = CodedMatrix::zeroed(coding, [1, 1]);
            matrix.write([0, 0], &blocks.view());
            let a = Tensor::new(Type::F32, &[3, 2], &[1.0, bad, 0.0, 0.0, 1e-44, 0.0]);
            let found = run(Type::F32, 3, |out, threads| {
                matrix.multiply(&a.view(), Type::F32, &Epilogue::default(), out, threads)
            });
            assert!(
                !found[0].is_finite() && found[1] == 0.0 && found[2].abs() < 1e-40,
                "{found:?}"
            );
        }
    });
}

#[test]
fn weights_that_came_quantised_multiply_as_they_are() {
    on_each_isa(|| {
        for _ in 0..60 {
            let (bits, block) = (pick(&[2, 4, 4, 8]), pick(&[16, 32, 64, 256]));
            let [m, k, n] = [14, 450, 80].map(|most| fastrand::usize(1..most));
            let (blocks, may_round) = (k.div_ceil(block), fastrand::bool());
            let bytes =
                |shape: &[usize]| Tensor::from_fn(Type::U8, shape, || fastrand::u8(..).into());
            let code = |bytes: &Tensor, line: &[usize], at: usize| {
                let byte = bytes.at(&[line, &[at * bits / 8]].concat()) as usize;
                (byte >> (at * bits % 8) & ((1 << bits) - 1)) as f64
            };
            let codes = bytes(&[n, blocks, block * bits / 8]);
            let scales = Tensor::from_fn(Type::F32, &[n, blocks], || pick(&[0.5, -1.0, 2.0]));
            let zeros = match fastrand::u8(..3) {
                0 => None,
                1 => Some(bytes(&[n, blocks.div_ceil(8 / bits)])),
                _ => Some(Tensor::from_fn(Type::F32, &[n, blocks], || pick(&[0.0, 2.5, 3.0]))),
            };
            let weight = |column: usize, step: usize| {
                let line = [column, step / block];
                let zero = match &zeros {
                    None => (1 << (bits - 1)).into(),
                    Some(zeros) if zeros.ty == Type::U8 => code(zeros, &[column], step / block),
                    Some(zeros) => zeros.at(&line),
                };
                (code(&codes, &line, step % block) - zero) * scales.at(&line)
            };
            let weights = Vec::from_iter((0..n * k).map(|at| weight(at / k, at % k)));
            // Each 32 hold a 127, so rounding takes the quarters off. All sums are exact.
            let number =
                |at| if at % k % 32 == 0 { 127.0 } else { f64::from(fastrand::i8(-3..3)) + 0.25 };
            let rows = Vec::from_iter((0..m * k).map(number));
            let is_rounded = may_round && bits > 2 && block > 16;
            let seen = |x: f64| if is_rounded { x.floor() } else { x };
            let sum = |at: usize| -> f64 {
                let pairs = rows[at / n * k..][..k].iter().zip(&weights[at % n * k..]);
                pairs.map(|(&x, weight)| seen(x) * weight).sum()
            };

            let (a, zeros) =
                (Tensor::new(Type::F32, &[m, k], &rows), zeros.as_ref().map(Tensor::view));
            let (codes, scales) = (&codes.view(), &scales.view());
            let matrix = QuantizedMatrix { bits, codes, scales, zeros: zeros.as_ref() };
            let found = run(Type::F32, m * n, |out, threads| {
                matrix.multiply(&a.view(), may_round, &Epilogue::default(), out, threads)
            });
            assert_eq!(
                found,
                Vec::from_iter((0..m * n).map(sum)),
                "{matrix:?} {m} {k} {may_round}"
            );
        }
    });
}
