//! Builds a graph with random inputs, and requires every target to agree with the evaluator.

use half::{bf16, f16};
use std::cell::RefCell;
use tilewright_backend::{Error, Inputs, Outputs, Session, Target};
use tilewright_ir::{
    Bindings, Builder, DType, Dim, Graph, HostTensor, ParameterOptions, Sliding, Value, evaluate,
};

pub fn dims<'g>(shape: &[usize]) -> Vec<Dim<'g>> {
    shape.iter().map(|&len| Dim::from_integer(len)).collect()
}

/// For each axis: the stride, the dilation, and the padding before and after.
pub fn sliding<'g>(axes: &[[i64; 4]]) -> Sliding<'g> {
    Sliding {
        stride: axes.iter().map(|axis| axis[0].into()).collect(),
        dilation: axes.iter().map(|axis| axis[1].into()).collect(),
        padding: axes.iter().map(|axis| (axis[2].into(), axis[3].into())).collect(),
    }
}

pub fn shape_of(value: Value) -> Vec<usize> {
    value.dims().iter().map(|dim| dim.get().unwrap() as usize).collect()
}

pub fn tensor(dtype: DType, shape: &[usize], mut next: impl FnMut() -> f64) -> HostTensor {
    let numbers = (0..shape.iter().product()).map(|_: usize| next());
    macro_rules! convert {
        ($($dtype:ident => $convert:expr),*) => {
            match dtype {
                $(DType::$dtype => HostTensor::from_vec(shape, numbers.map($convert).collect()),)*
                other => panic!("no test data for {other}"),
            }
        };
    }
    convert!(Bool => |x| x > 0.0, I8 => |x| x as i8, I16 => |x| x as i16, I32 => |x| x as i32,
        I64 => |x| x as i64, U8 => |x| x.abs() as u8, U16 => |x| x.abs() as u16,
        U32 => |x| x.abs() as u32, U64 => |x| x.abs() as u64, F16 => f16::from_f64,
        BF16 => bf16::from_f64, F32 => |x| x as f32, F64 => |x| x)
    .unwrap()
}

pub fn floats(tensor: &HostTensor) -> Vec<f64> {
    match tensor.dtype() {
        DType::F16 => tensor.to_vec().unwrap().into_iter().map(f16::to_f64).collect(),
        DType::BF16 => tensor.to_vec().unwrap().into_iter().map(bf16::to_f64).collect(),
        DType::F32 => tensor.to_vec::<f32>().unwrap().into_iter().map(f64::from).collect(),
        _ => tensor.to_vec().unwrap(),
    }
}

pub struct Case {
    pub builder: Builder,
    pub random: RefCell<fastrand::Rng>,
    inputs: RefCell<Inputs>,
    names: RefCell<std::ops::RangeFrom<usize>>,
}

impl Case {
    pub fn new(seed: u64) -> Self {
        Self {
            builder: Builder::new(),
            random: fastrand::Rng::with_seed(seed).into(),
            inputs: Inputs::new().into(),
            names: (0..).into(),
        }
    }

    fn name(&self) -> String {
        format!("t{}", self.names.borrow_mut().next().unwrap())
    }

    /// Small numbers that every type holds exactly.
    fn values(&self, dtype: DType, shape: &[usize]) -> HostTensor {
        let unit = if dtype.is_float() { 0.125 } else { 1.0 };
        tensor(dtype, shape, || f64::from(self.random.borrow_mut().i8(-12..=12)) * unit)
    }

    pub fn given(&self, values: HostTensor) -> Value<'_> {
        let name = self.name();
        let input = self.builder.input(&name, values.dtype(), &dims(values.shape()));
        self.inputs.replace_with(|inputs| inputs.clone().with(name, values));
        input
    }

    /// An input of these numbers, repeated as often as its shape needs.
    pub fn numbers(&self, dtype: DType, shape: &[usize], numbers: &[f64]) -> Value<'_> {
        let mut numbers = numbers.iter().cycle();
        self.given(tensor(dtype, shape, || *numbers.next().unwrap()))
    }

    pub fn input(&self, dtype: DType, shape: &[usize]) -> Value<'_> {
        self.given(self.values(dtype, shape))
    }

    pub fn parameter(&self, dtype: DType, shape: &[usize]) -> Value<'_> {
        let options = ParameterOptions {
            default: Some(self.values(dtype, shape).into()),
            ..Default::default()
        };
        self.builder.parameter(&self.name(), dtype, &dims(shape), options)
    }

    pub fn constant(&self, dtype: DType, shape: &[usize]) -> Value<'_> {
        self.builder.constant(self.values(dtype, shape))
    }

    /// Valid indices into an axis of length `bound`, negative ones among them.
    pub fn indices(&self, shape: &[usize], bound: usize) -> Value<'_> {
        let range = -(bound as i64)..bound as i64;
        self.given(tensor(DType::I64, shape, || self.random.borrow_mut().i64(range.clone()) as f64))
    }

    pub fn output<'g>(&'g self, value: Value<'g>) {
        self.builder.output(&self.name(), value);
    }

    pub fn finish(self) -> (Graph, Inputs) {
        (self.builder.finish(), self.inputs.into_inner())
    }

    /// Returns the listings of the programs that ran.
    #[track_caller]
    pub fn check(self) -> String {
        let (graph, inputs) = self.finish();
        let valid = tilewright_ir::validate(&graph, &Bindings::new()).unwrap();
        let expected = evaluate(&valid, |name| inputs.get(name).cloned());
        let expected = expected.unwrap();

        let tiles = |count| Target::tiny().with_tiles(count).unwrap();
        let cramped = tiles(5).with_tile_bytes(6 << 10).unwrap();
        let mut listings = String::new();
        for target in [Target::host(), Target::mk2(), Target::tiny(), tiles(97), cramped.clone()] {
            let setup = Session::builder(&graph).target(target.clone());
            let mut session = match setup.clone().threads(2).build() {
                Err(Error::OutOfMemory(_)) if target == cramped => continue,
                built => built.unwrap(),
            };
            let listing = session.program().to_string();
            let outputs = session.run(&inputs).unwrap();
            assert_close(&outputs, &expected, &listing);
            assert!(session.run(&inputs).unwrap() == outputs, "a second run differs\n{listing}");
            for other in [setup.clone().threads(1), setup.literal(true)] {
                let other = other.build().unwrap().run(&inputs).unwrap();
                for ((name, a), (_, b)) in outputs.iter().zip(other.iter()) {
                    assert!(a == b, "the bits of {name} differ\n{listing}");
                }
            }
            listings += &listing;
        }
        listings
    }
}

#[track_caller]
fn assert_close(outputs: &Outputs, expected: &[HostTensor], listing: &str) {
    assert_eq!(outputs.len(), expected.len());
    for ((name, found), expected) in outputs.iter().zip(expected) {
        assert_eq!((found.dtype(), found.shape()), (expected.dtype(), expected.shape()), "{name}");
        let tolerance = match found.dtype() {
            DType::F16 => 4e-3,
            DType::BF16 => 3e-2,
            DType::F32 => 2e-5,
            DType::F64 => 1e-11,
            _ => {
                assert!(found == expected, "{name} differs\n{listing}");
                continue;
            }
        };
        let (found, expected) = (floats(found), floats(expected));
        let scale = expected.iter().filter(|x| x.is_finite()).fold(1e-3, |max, x| x.abs().max(max));
        for (index, (a, b)) in found.into_iter().zip(expected).enumerate() {
            let is_close =
                a == b || (a.is_nan() && b.is_nan()) || (a - b).abs() <= tolerance * scale;
            assert!(is_close, "{name}[{index}] is {a}, not {b}\n{listing}");
        }
    }
}

/// Checks the outputs that `build` adds, and returns the listings.
#[track_caller]
pub fn agree(build: impl FnOnce(&Case)) -> String {
    let case = Case::new(1);
    build(&case);
    case.check()
}

/// Requires exactly these numbers of the evaluator, and every target to agree with it.
#[track_caller]
pub fn gives(expected: &[f64], build: impl Fn(&Case) -> Value) {
    let case = Case::new(1);
    case.output(build(&case));
    let (graph, inputs) = case.finish();
    let valid = tilewright_ir::validate(&graph, &Bindings::new()).unwrap();
    let found = evaluate(&valid, |name| inputs.get(name).cloned()).unwrap();
    assert_eq!(floats(&found[0]), expected);
    agree(|case| case.output(build(case)));
}
