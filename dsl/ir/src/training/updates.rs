//! Each optimizer, as updates of the parameters and of its own state.

use super::{
    optimizer::{AdamW, Optimizer, Sgd},
    state::{Kind, VELOCITY, kind_of},
};
use crate::{
    Built, DType, Dim, Init, ValidationError, Value,
    extend::Extension,
    origin::Guard,
    valid::{NodeId, Parameter, ValidGraph},
};

/// Adds an update for each parameter, from its gradient. There is at least one.
pub(super) fn add_updates(
    graph: &mut ValidGraph,
    optimizer: Optimizer,
    loss: NodeId,
    gradients: &[(Parameter, NodeId)],
) -> Result<(), ValidationError> {
    let has_f64 = gradients.iter().any(|(_, gradient)| graph[*gradient].dtype == DType::F64);
    let dtype = if has_f64 { DType::F64 } else { DType::F32 };
    let added = graph.extend(|extension| {
        let updater = Updater { extension, kind: kind_of(optimizer), loss, dtype, gradients };
        match optimizer {
            Optimizer::Sgd(sgd) => updater.sgd(sgd),
            Optimizer::AdamW(adamw) => updater.adamw(adamw),
        }
        Vec::new()
    });
    added.map(drop)
}

struct Updater<'a, 'g> {
    extension: &'a Extension<'g>,
    kind: Kind,
    loss: NodeId,
    /// That of the scalars which all parameters share.
    dtype: DType,
    gradients: &'a [(Parameter, NodeId)],
}

impl<'g> Updater<'_, 'g> {
    fn sgd(&self, Sgd { learning_rate, momentum, weight_decay }: Sgd) {
        let rate = self.learning_rate(learning_rate);
        self.update_each(|name, value, mut direction| {
            if weight_decay != 0.0 {
                direction = direction + value * value.scalar_like(weight_decay);
            }
            if momentum != 0.0 {
                direction = self.carried(&format!("{VELOCITY}{name}"), momentum, direction);
            }
            value - direction * rate.cast(value.dtype())
        });
    }

    fn adamw(&self, AdamW { learning_rate, betas, epsilon, weight_decay }: AdamW) {
        let (builder, rate) = (self.extension.builder, self.learning_rate(learning_rate));
        let step = self.at(self.loss, || {
            let before = self.state("step", DType::U32, &[], 0.0);
            let step = before + builder.constant(1_u32);
            builder.update(before, step);
            Ok(step.cast(self.dtype))
        });
        // `1 - beta^step`, without losing the digits of a beta near 1.
        let filled = |beta: f64| -(step * step.scalar_like(libm::log(beta))).expm1();
        let step_size = self.at(self.loss, || Ok(rate / filled(betas[0])));
        let correction = self.at(self.loss, || Ok(filled(betas[1]).sqrt()));
        let kept = self
            .at(self.loss, || Ok(rate.scalar_like(1.0) - rate * rate.scalar_like(weight_decay)));

        self.update_each(|name, value, gradient| {
            let running_mean = |moment: &str, beta: f64, sample: Value<'g>| {
                self.carried(
                    &format!("{moment}.{name}"),
                    beta,
                    sample * value.scalar_like(1.0 - beta),
                )
            };
            let mean = running_mean("first_moment", betas[0], gradient);
            let square = running_mean("second_moment", betas[1], gradient.square());
            let [step_size, correction, kept] =
                [step_size, correction, kept].map(|scalar| scalar.cast(value.dtype()));
            let decayed = value * kept;
            decayed - mean / (square.sqrt() / correction + value.scalar_like(epsilon)) * step_size
        });
    }

    fn at(&self, node: NodeId, build: impl FnOnce() -> Built<'g>) -> Value<'g> {
        let origin = self.extension.origin(self.kind.operator(), node);
        self.extension.builder.operator_at(origin, &[], build)
    }

    fn state(&self, name: &str, dtype: DType, shape: &[Dim<'g>], start: f64) -> Value<'g> {
        let name = format!("{}.{name}", self.kind.operator());
        self.extension.builder.own_buffer(&name, dtype, shape, Init::Constant(start))
    }

    /// Every update reads the rate, so the check that the batch is finite hangs on it.
    fn learning_rate(&self, start: f64) -> Value<'g> {
        let origin = self.extension.origin(self.kind.operator(), self.loss);
        self.extension.builder.operator_at(origin.guarding(Guard::Finite), &[], || {
            let rate = self.state("learning_rate", self.dtype, &[], start);
            let one = self.extension.builder.constant(1_i32) / self.is_finite()?.cast(DType::I32);
            Ok(rate * one.cast(self.dtype))
        })
    }

    /// Whether the loss and all gradients are. One NaN or infinity is enough to spoil their sum.
    fn is_finite(&self) -> Built<'g> {
        let sum_of = |id: NodeId| -> Built<'g> {
            let value = self.extension.value(id).widened()?;
            Ok(value.sum(&value.all_axes(), false).cast(self.dtype))
        };
        let mut sum = sum_of(self.loss)?;
        for (_, gradient) in self.gradients {
            sum = sum + sum_of(*gradient)?;
        }
        Ok(sum.abs().lt(sum.scalar_like(f64::INFINITY)))
    }

    /// The next value of a state that starts at zero: `state * kept + added`.
    fn carried(&self, name: &str, kept: f64, added: Value<'g>) -> Value<'g> {
        let state = self.state(name, added.dtype(), &added.dims(), 0.0);
        let next = state * state.scalar_like(kept) + added;
        self.extension.builder.update(state, next);
        next
    }

    /// `next` takes a parameter's name, its value and its gradient, both in at least `f32`.
    fn update_each(&self, next: impl Fn(&str, Value<'g>, Value<'g>) -> Value<'g>) {
        for (Parameter { name, node, .. }, gradient) in self.gradients {
            self.at(*node, || {
                let [value, gradient] = [*node, *gradient].map(|id| self.extension.value(id));
                let next = next(name, value.widened()?, gradient.widened()?).cast(value.dtype());
                self.extension.builder.update(value, next);
                Ok(next)
            });
        }
    }
}
