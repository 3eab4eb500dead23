//! Builds a graph with random inputs. The tests of the root package use it too.

use half::{bf16, f16};
use std::cell::RefCell;
use tilewright_ir::{
    Builder, DType, Dim, HostTensor, ParameterOptions, Role, Sliding, Value, primitive::Primitive,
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

pub fn cumsum(x: Value, axis: i64) -> Value {
    x.apply("cumsum", Primitive::CumSum(x.axis(axis).unwrap()), &[])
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

pub struct Case {
    pub builder: Builder,
    pub random: RefCell<fastrand::Rng>,
    /// In the graph's order.
    pub inputs: RefCell<Vec<(String, HostTensor)>>,
    names: RefCell<std::ops::RangeFrom<usize>>,
}

impl Case {
    pub fn new(seed: u64) -> Self {
        Self {
            builder: Builder::new(),
            random: fastrand::Rng::with_seed(seed).into(),
            inputs: RefCell::default(),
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
        self.inputs.borrow_mut().push((name, values));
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
        self.variable(Role::Trained, self.values(dtype, shape))
    }

    /// Sessions start state from zeros. The evaluator needs to be given them.
    pub fn state(&self, dtype: DType, shape: &[usize]) -> Value<'_> {
        self.variable(Role::State, tensor(dtype, shape, || 0.0))
    }

    fn variable(&self, role: Role, values: HostTensor) -> Value<'_> {
        let (dtype, shape) = (values.dtype(), dims(values.shape()));
        let options = ParameterOptions { role, default: Some(values.into()), ..Default::default() };
        self.builder.parameter(&self.name(), dtype, &shape, options)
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
}
