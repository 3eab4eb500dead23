//! Each optimizer, as updates of the parameters and of its own state.

use super::{
    Objective, finite,
    optimizer::{AdamW, Optimizer, Sgd},
    state::{Kind, VELOCITY, kind_of},
};
use crate::{
    Built, DType, Dim, Init, ValidationError, Value,
    extend::Extension,
    primitive::{Claim, Culprit},
    valid::{NodeId, Parameter, ValidGraph},
};

/// Adds an update for each parameter, from its gradient times the `scale`. There is at least one.
pub(super) fn add_updates(
    graph: &mut ValidGraph,
    &Objective { loss, optimizer, .. }: &Objective,
    gradients: &[(Parameter, NodeId)],
    scale: Option<NodeId>,
) -> Result<(), ValidationError> {
    let has_f64 = gradients.iter().any(|(_, gradient)| graph[*gradient].dtype == DType::F64);
    let dtype = if has_f64 { DType::F64 } else { DType::F32 };
    let added = graph.extend(|extension| {
        let updater =
            Updater { extension, kind: kind_of(optimizer), loss, dtype, gradients, scale };
        updater.assert_finite();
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
    scale: Option<NodeId>,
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

    fn learning_rate(&self, start: f64) -> Value<'g> {
        self.at(self.loss, || Ok(self.state("learning_rate", self.dtype, &[], start)))
    }

    fn assert_finite(&self) {
        let (extension, builder) = (self.extension, self.extension.builder);
        self.at(self.loss, || {
            let loss = finite::all(extension, [self.loss])?;
            let loss = builder.assert(Claim::Finite(Culprit::Loss), &[loss])?;
            let gradients = finite::all(extension, self.gradients.iter().map(|&(_, it)| it))?;
            // It reads the first so that it comes second: no smaller scale mends a loss.
            builder.assert(Claim::Finite(Culprit::Gradient), &[gradients & loss])
        });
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
                let mut gradient = self.extension.value(*gradient).widened()?;
                if let Some(scale) = self.scale {
                    gradient = gradient / self.extension.value(scale).cast(gradient.dtype());
                }
                let parameter = self.extension.value(*node);
                parameter.update_precisely(name, |value| next(name, value, gradient))
            });
        }
    }
}
