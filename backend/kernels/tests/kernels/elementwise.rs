use crate::support::*;
use std::f64::consts::{PI, SQRT_2};
use tilewright_kernels::*;

const SPECIAL: [f64; 14] = [
    0.0,
    -0.0,
    0.5,
    -1.5,
    2.5,
    2.0,
    3.0,
    -1.0,
    1e30,
    -1e30,
    1e-30,
    f64::INFINITY,
    f64::NEG_INFINITY,
    f64::NAN,
];

type Function = fn(f64) -> f64;

const FUNCTIONS: [(UnaryOp, Function); 29] = [
    (UnaryOp::Neg, |x| -x),
    (UnaryOp::Abs, f64::abs),
    (UnaryOp::Sign, |x| if x == 0.0 { 0.0 } else { x.signum() }),
    (UnaryOp::Relu, |x| max_or_nan(x, 0.0)),
    (UnaryOp::Floor, libm::floor),
    (UnaryOp::Ceil, libm::ceil),
    (UnaryOp::Round, libm::rint),
    (UnaryOp::Sqrt, libm::sqrt),
    (UnaryOp::Exp, libm::exp),
    (UnaryOp::Expm1, libm::expm1),
    (UnaryOp::Log, libm::log),
    (UnaryOp::Log1p, libm::log1p),
    (UnaryOp::Sin, libm::sin),
    (UnaryOp::Cos, libm::cos),
    (UnaryOp::Tan, libm::tan),
    (UnaryOp::Asin, libm::asin),
    (UnaryOp::Acos, libm::acos),
    (UnaryOp::Atan, libm::atan),
    (UnaryOp::Sinh, libm::sinh),
    (UnaryOp::Cosh, libm::cosh),
    (UnaryOp::Tanh, libm::tanh),
    (UnaryOp::Asinh, f64::asinh),
    (UnaryOp::Acosh, f64::acosh),
    (UnaryOp::Atanh, f64::atanh),
    (UnaryOp::Erf, libm::erf),
    (UnaryOp::Sigmoid, |x| 1.0 / (1.0 + libm::exp(-x))),
    (UnaryOp::Gelu, |x| x / 2.0 * (1.0 + libm::erf(x / SQRT_2))),
    (UnaryOp::GeluTanh, |x| {
        x / 2.0 * (1.0 + ((2.0 / PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh())
    }),
    (UnaryOp::Silu, |x| x / (1.0 + libm::exp(-x))),
];

#[test]
fn float_functions() {
    on_each_isa(|| {
        for ty in FLOATS {
            let values: Vec<f64> =
                SPECIAL.into_iter().chain((-40..41).map(|i| f64::from(i) * 0.13)).collect();
            let x = Tensor::new(ty, &[values.len()], &values);
            for (op, function) in FUNCTIONS {
                let found =
                    run(ty, values.len(), |out, threads| unary(op, &x.view(), out, threads));
                assert_close(ty, &found, x.values.iter().map(|&x| function(x)), op);
            }
        }
    });
}

#[test]
fn vector_functions_are_within_a_few_ulp() {
    let cases: [(UnaryOp, Function, f32, f64); 9] = [
        (UnaryOp::Log, libm::log, f32::MAX, 2.0),
        (UnaryOp::Sin, libm::sin, 1e6, 3.0),
        (UnaryOp::Cos, libm::cos, 1e6, 3.0),
        (UnaryOp::Exp, libm::exp, 88.7, 2.0),
        (UnaryOp::Tanh, libm::tanh, 20.0, 2.0),
        (UnaryOp::Erf, libm::erf, 10.0, 3.0),
        (UnaryOp::Sigmoid, |x| 1.0 / (1.0 + libm::exp(-x)), 100.0, 3.0),
        (UnaryOp::Gelu, |x| x / 2.0 * libm::erfc(-x / SQRT_2), 3.0, 10.0),
        (UnaryOp::GeluTanh, FUNCTIONS[27].1, 2.0, 10.0),
    ];
    on_each_isa(|| {
        for (op, function, limit, allowed) in cases {
            let sizes = (1..limit.to_bits()).step_by(30_011).map(f32::from_bits);
            let x: Vec<f32> = sizes.flat_map(|x| [x, -x]).collect();
            let view = View::dense(Type::F32, bytemuck::cast_slice(&x), &[x.len()]);
            for (&x, found) in
                x.iter().zip(run(Type::F32, x.len(), |out, threads| unary(op, &view, out, threads)))
            {
                let exact = function(x.into());
                let size = exact.abs() as f32;
                let error = (found - exact).abs() / f64::from(size.next_up() - size);
                assert!(
                    error <= allowed || (exact.is_nan() && found.is_nan()),
                    "{op:?}({x}) is off by {error} ulp"
                );
            }
        }
    });
}

#[test]
fn results_do_not_depend_on_the_position_in_a_vector() {
    on_each_isa(|| {
        let x = Tensor::random(Type::F32, &[37]);
        for (op, _) in FUNCTIONS {
            let whole = run(Type::F32, 37, |out, threads| unary(op, &x.view(), out, threads));
            for (index, whole) in whole.into_iter().enumerate() {
                let one = x.view().with_layout(x.view().layout().slice(0, index, 1, 1));
                let alone = run(Type::F32, 1, |out, threads| unary(op, &one, out, threads))[0];
                assert_eq!(alone.to_bits(), whole.to_bits(), "{op:?}");
            }
        }
    });
}

#[test]
fn every_pair_of_special_floats() {
    type Pair<T> = fn(f64, f64) -> T;
    let functions: [(BinaryOp, Pair<f64>); 8] = [
        (BinaryOp::Add, |a, b| a + b),
        (BinaryOp::Sub, |a, b| a - b),
        (BinaryOp::Mul, |a, b| a * b),
        (BinaryOp::Div, |a, b| a / b),
        (BinaryOp::Rem, |a, b| a % b),
        (BinaryOp::Pow, libm::pow),
        (BinaryOp::Max, max_or_nan),
        (BinaryOp::Min, min_or_nan),
    ];
    let comparisons: [(CompareOp, Pair<bool>); 6] = [
        (CompareOp::Eq, |a, b| a == b),
        (CompareOp::Ne, |a, b| a != b),
        (CompareOp::Lt, |a, b| a < b),
        (CompareOp::Le, |a, b| a <= b),
        (CompareOp::Gt, |a, b| a > b),
        (CompareOp::Ge, |a, b| a >= b),
    ];
    on_each_isa(|| {
        for ty in FLOATS {
            let (a, b) = (Tensor::new(ty, &[14, 1], &SPECIAL), Tensor::new(ty, &[14], &SPECIAL));
            let pairs = || indices(&[14, 14]).map(|index| (a.at(&index), b.at(&index)));
            for (op, function) in functions {
                let found = run(ty, 196, |out, threads| {
                    binary(op, &a.view(), &b.view(), out, threads).unwrap()
                });
                assert_close(ty, &found, pairs().map(|(a, b)| function(a, b)), op);
            }
            for (op, holds) in comparisons {
                let found = run(Type::Bool, 196, |out, threads| {
                    compare(op, &a.view(), &b.view(), out, threads)
                });
                assert_close(Type::Bool, &found, pairs().map(|(a, b)| holds(a, b).into()), op);
            }
        }
    });
}

fn vector<T: bytemuck::Pod>(ty: Type, elements: &[T]) -> View<'_> {
    View::dense(ty, bytemuck::cast_slice(elements), &[elements.len()])
}

#[test]
fn integers_behave_as_rusts_own() {
    macro_rules! check {
        ($($type:ty => $ty:ident),*) => {$({
            const BITS: $type = <$type>::BITS as $type;
            let values = [<$type>::MIN, <$type>::MAX, 0, 1, !0, !2, 2, 3, 7, BITS - 1, BITS, 100];
            let shift = |b: $type| (0..BITS).contains(&b).then_some(b as u32);
            let power = |a: $type, b: $type| match (a as i128, u32::try_from(b)) {
                (_, Ok(b)) => Some(a.wrapping_pow(b)),
                (1 | -1, _) => Some(if b % 2 == 0 { 1 } else { a }),
                _ => ((b as i128) < 0).then_some(0),
            };
            for (a, b) in values.into_iter().flat_map(|a| values.map(|b| (a, b))) {
                let cases = [
                    (BinaryOp::Add, Ok(a.wrapping_add(b))),
                    (BinaryOp::Sub, Ok(a.wrapping_sub(b))),
                    (BinaryOp::Mul, Ok(a.wrapping_mul(b))),
                    (BinaryOp::Div, (b != 0).then(|| a.wrapping_div(b)).ok_or(Error::DivisionByZero)),
                    (BinaryOp::Rem, (b != 0).then(|| a.wrapping_rem(b)).ok_or(Error::DivisionByZero)),
                    (BinaryOp::Max, Ok(a.max(b))),
                    (BinaryOp::Min, Ok(a.min(b))),
                    (BinaryOp::And, Ok(a & b)),
                    (BinaryOp::Or, Ok(a | b)),
                    (BinaryOp::Xor, Ok(a ^ b)),
                    (BinaryOp::ShiftLeft, Ok(shift(b).map_or(0, |b| a << b))),
                    (BinaryOp::ShiftRight, Ok(shift(b).map_or(a >> (BITS - 1) >> 1, |b| a >> b))),
                ];
                let (left, right, mut out) = ([a], [b], [0 as $type]);
                let (left, right) = (vector(Type::$ty, &left), vector(Type::$ty, &right));
                for (op, expected) in cases.into_iter().chain(power(a, b).map(|x| (BinaryOp::Pow, Ok(x)))) {
                    let found = binary(op, &left, &right, bytemuck::cast_slice_mut(&mut out), Threads::One);
                    assert_eq!(found.map(|()| out[0]), expected, "{op:?}({a}, {b})");
                }
                let wide = a as i128;
                let cases = [-wide, wide.abs(), wide.signum(), wide.max(0), !wide];
                let ops = [UnaryOp::Neg, UnaryOp::Abs, UnaryOp::Sign, UnaryOp::Relu, UnaryOp::Not];
                for (op, expected) in ops.into_iter().zip(cases) {
                    unary(op, &left, bytemuck::cast_slice_mut(&mut out), Threads::One);
                    assert_eq!(out[0], expected as $type, "{op:?}({a})");
                }
            }
        })*};
    }
    check!(i8 => I8, i16 => I16, i32 => I32, i64 => I64, u8 => U8, u16 => U16, u32 => U32, u64 => U64);
}

#[test]
fn casts_between_all_types() {
    let all = || INTEGERS.into_iter().chain(FLOATS).chain([Type::Bool]);
    on_each_isa(|| {
        for (from, to) in all().flat_map(|from| all().map(move |to| (from, to))) {
            let x = Tensor::new(from, &[5], &[0.0, 1.0, 2.75, 100.0, 127.0]);
            let found = run(to, 5, |out, threads| cast(&x.view(), to, out, threads));
            assert_close(to, &found, x.values.iter().copied(), from);
        }
        let floats = [f32::NAN, 1e10, -1e10, -1.9, 300.0];
        let cast_to =
            |to, x: View| run(to, x.shape()[0], |out, threads| cast(&x, to, out, threads));
        assert_eq!(
            cast_to(Type::I8, vector(Type::F32, &floats)),
            [0.0, 127.0, -128.0, -1.0, 127.0]
        );
        assert_eq!(cast_to(Type::U8, vector(Type::F32, &floats)), [0.0, 255.0, 0.0, 0.0, 255.0]);
        assert_eq!(
            cast_to(Type::I32, vector(Type::F32, &floats)),
            floats.map(|x| f64::from(x as i32))
        );
        assert_eq!(cast_to(Type::Bool, vector(Type::F32, &floats)), [1.0; 5]);
        assert_eq!(cast_to(Type::U8, vector(Type::I64, &[-1i64, 258])), [255.0, 2.0]);
        assert_eq!(cast_to(Type::U64, vector(Type::I8, &[-1i8])), [u64::MAX as f64]);
    });
}

#[test]
fn a_chain_broadcasts_and_gives_the_bits_of_its_steps() {
    on_each_isa(|| {
        for shape in (0..60).map(|_| random_shape()).chain([vec![], vec![5, 41, 203]]) {
            let (ty, len) = (any_type(), shape.iter().product());
            let narrower = || {
                let kept = &shape[fastrand::usize(..=shape.len())..];
                kept.iter().map(|&len| pick(&[len, len, 1])).collect::<Vec<_>>()
            };
            let (x, y, flag) = (
                Tensor::random(ty, &shape),
                Tensor::random(ty, &narrower()),
                Tensor::random(Type::Bool, &narrower()),
            );
            let mut chain = Chain::new();
            let (a, b, condition) = (chain.input(ty), chain.input(ty), chain.input(Type::Bool));
            let (product, three) =
                (chain.binary(BinaryOp::Mul, a, b), chain.constant(ty, &encode(ty, 3.0)));
            let sum = chain.binary(BinaryOp::Add, product, three);
            let (less, unset) =
                (chain.compare(CompareOp::Lt, a, b), chain.unary(UnaryOp::Not, condition));
            let either = chain.binary(BinaryOp::Or, less, unset);
            let chosen = chain.select(either, sum, b);
            chain.cast(chosen, Type::F64);
            let found = run(Type::F64, len, |out, threads| {
                chain.run(&[x.view(), y.view(), flag.view()], &shape, out, threads).unwrap()
            });
            let rounded = |x| decode(ty, &encode(ty, x))[0];
            let expected = indices(&shape).map(|index| {
                let (a, b) = (x.at(&index), y.at(&index));
                if a < b || flag.at(&index) == 0.0 { rounded(rounded(a * b) + 3.0) } else { b }
            });
            assert_close(Type::F64, &found, expected, (ty, &shape));

            let found = run(ty, len, |out, threads| {
                select(&flag.view(), &x.view(), &y.view(), out, threads)
            });
            assert_close(
                ty,
                &found,
                indices(&shape)
                    .map(|index| if flag.at(&index) == 1.0 { &x } else { &y }.at(&index)),
                &shape,
            );
        }
    });
}

#[test]
fn a_chain_in_place_reads_each_element_before_it_writes_it() {
    on_each_isa(|| {
        for shape in [vec![3], vec![5, 41, 203]] {
            let [old, x] = [(); 2].map(|()| Tensor::random(Type::F32, &shape));
            let mut chain = Chain::new();
            let (own, other) = (chain.input(Type::F32), chain.input(Type::F32));
            let product = chain.binary(BinaryOp::Mul, own, other);
            chain.binary(BinaryOp::Sub, product, own);
            let found = run(Type::F32, old.values.len(), |out, threads| {
                out.copy_from_slice(&old.dense_bytes());
                chain.run_in_place(&[None, Some(x.view())], &shape, out, threads).unwrap()
            });
            let expected = old.values.iter().zip(&x.values).map(|(old, x)| old * x - old);
            assert_close(Type::F32, &found, expected, &shape);
        }
    });
}

#[test]
fn a_zero_divisor_is_found_on_any_thread() {
    on_each_isa(|| {
        let (mut x, mut out) = (vec![1i32; 100_000], Buffer::zeroed(400_000));
        x[77_777] = 0;
        let x = vector(Type::I32, &x);
        assert_eq!(
            binary(BinaryOp::Div, &x, &x, &mut out, Threads::Pool),
            Err(Error::DivisionByZero)
        );
    });
}
