//! The stages that a product of the host's does itself, while its sums are in registers.

use crate::{
    bridge,
    geometry::Read,
    ops::{Argument, Function, Kernel, Stage, Work},
    run::Job,
};
use tilewright_ir::{DType, primitive::BinaryOp};
use tilewright_kernels::{Activation, Epilogue, UnaryOp};

/// The stages that an [`Epilogue`] can do. The numbers are positions among the reads.
pub(super) struct Finish {
    scale: Option<usize>,
    bias: Option<usize>,
    residual: Option<usize>,
    activation: Option<Activation>,
}

impl Finish {
    pub fn epilogue<'a>(&self, job: &Job<'a>) -> Epilogue<'a> {
        let bytes = |position: usize| {
            let Read { view, dtype, .. } = &job.compute.work.reads[position];
            &job.sources[position][view.offset * dtype.size()..][..view.len() * dtype.size()]
        };
        let [scale, bias, residual] =
            [self.scale, self.bias, self.residual].map(|it| it.map(bytes));
        Epilogue { scale, bias, residual, activation: self.activation }
    }

    /// Takes from the front of `stages` what it can do.
    pub fn take(work: &Work, stages: &mut &[Stage]) -> Self {
        let shape = work.shape();
        let is_channel = |axis: usize| match work.kernel {
            Kernel::Conv { .. } => axis >= shape.len() - 2,
            _ => axis == shape.len() - 1,
        };
        let bias_shape: Vec<usize> =
            (0..shape.len()).map(|axis| if is_channel(axis) { shape[axis] } else { 1 }).collect();
        let mut take_read = |op: BinaryOp, shape: &[usize]| {
            let Argument::Read(read) = other_argument(stages.first()?, op)? else { return None };
            let Read { view, .. } = &work.reads[read];
            (view.shape[..] == *shape && view.is_contiguous()).then(|| {
                *stages = &stages[1..];
                read
            })
        };
        Self {
            scale: take_read(BinaryOp::Mul, &bias_shape),
            bias: take_read(BinaryOp::Add, &bias_shape),
            residual: take_read(BinaryOp::Add, shape),
            activation: work.dtype.is_float().then(|| take_activation(stages)).flatten(),
        }
    }
}

fn take_activation(stages: &mut &[Stage]) -> Option<Activation> {
    let function = match stages.first()?.function {
        Function::Unary(op) => Some(bridge::unary(op)),
        Function::Silu => Some(UnaryOp::Silu),
        _ => None,
    };
    if let Some(op) = function {
        *stages = &stages[1..];
        return Some(Activation::Function(op));
    }
    let mut take_bound = |op: BinaryOp| {
        let Argument::Scalar(DType::F32, bits) = other_argument(stages.first()?, op)? else {
            return None;
        };
        let bound = f32::from_bits(bits as u32);
        (!bound.is_nan()).then(|| {
            *stages = &stages[1..];
            bound
        })
    };
    let floor = take_bound(BinaryOp::Max)?;
    Some(Activation::Clamp([floor, take_bound(BinaryOp::Min).unwrap_or(f32::INFINITY)]))
}

/// What a stage combines the running value with, if it does so by `op`, which commutes.
fn other_argument(stage: &Stage, op: BinaryOp) -> Option<Argument> {
    match stage.arguments[..] {
        [Argument::Running, other] | [other, Argument::Running] => {
            (stage.function == Function::Binary(op)).then_some(other)
        }
        _ => None,
    }
}
