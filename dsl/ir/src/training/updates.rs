//! Each optimizer, as updates of the parameters and of its own state.

use super::{
    Objective, Schedule, Tuning, finite,
    optimizer::{AdamW, Optimizer, Sgd},
    state::{Kind, VELOCITY, kind_of},
    tuning::Pace,
};
use crate::{
    Built, DType, Dim, Init, ValidationError, Value,
    extend::Extension,
    primitive::{Claim, Culprit},
    valid::{NodeId, Parameter, ValidGraph},
};

/// The names of what each update reads out: the norm of all its gradients before they are clipped,
/// and its learning rate after the schedule.
pub const READINGS: [&str; 2] = ["tilewright.gradient_norm", "tilewright.learning_rate"];

/// What PyTorch adds to the norm by which it divides.
const NORM_EPSILON: f64 = 1e-6;

/// Adds an update for each parameter, from its gradient times the `scale`. There is at least one.
/// It also adds the [`READINGS`], under their names.
pub(super) fn add_updates(
    graph: &mut ValidGraph,
    &Objective { loss, optimizer, ref tuning, .. }: &Objective,
    gradients: &[(Parameter, NodeId)],
    scale: Option<NodeId>,
) -> Result<(), ValidationError> {
    let has_f64 = gradients.iter().any(|(_, gradient)| graph[*gradient].dtype == DType::F64);
    let dtype = if has_f64 { DType::F64 } else { DType::F32 };
    let readings = graph.extend(|extension| {
        let kind = kind_of(optimizer);
        let updater = Updater { extension, kind, tuning, loss, dtype, gradients, scale };
        let norm = updater.norm();
        updater.assert_finite(norm);
        let rate = match optimizer {
            Optimizer::Sgd(sgd) => updater.sgd(sgd, norm),
            Optimizer::AdamW(adamw) => updater.adamw(adamw, norm),
        };
        vec![norm, rate]
    })?;
    for (name, node) in READINGS.into_iter().zip(readings) {
        graph.names.entry(name.into()).or_insert(node);
    }
    Ok(())
}

struct Updater<'a, 'g> {
    extension: &'a Extension<'g>,
    kind: Kind,
    tuning: &'a Tuning,
    loss: NodeId,
    /// That of the scalars which all parameters share.
    dtype: DType,
    gradients: &'a [(Parameter, NodeId)],
    scale: Option<NodeId>,
}

impl<'g> Updater<'_, 'g> {
    /// Gives the learning rate.
    fn sgd(
        &self,
        Sgd { learning_rate, momentum, weight_decay }: Sgd,
        norm: Value<'g>,
    ) -> Value<'g> {
        let rate = self.learning_rate(learning_rate, || self.count_updates().0);
        self.update_each(norm, weight_decay, |Pace { rate_factor, weight_decay }| {
            let rate = self.times(rate, rate_factor);
            move |name: &str, value: Value<'g>, mut direction: Value<'g>| {
                if weight_decay != 0.0 {
                    direction = direction + value * value.scalar_like(weight_decay);
                }
                if momentum != 0.0 {
                    direction = self.carried(&format!("{VELOCITY}{name}"), momentum, direction);
                }
                value - direction * rate.cast(value.dtype())
            }
        });
        rate
    }

    /// Gives the learning rate.
    fn adamw(&self, adamw: AdamW, norm: Value<'g>) -> Value<'g> {
        let AdamW { learning_rate, betas, epsilon, weight_decay } = adamw;
        let (done, step) = self.count_updates();
        let rate = self.learning_rate(learning_rate, || done);
        let step = self.at(self.loss, || Ok(step.cast(self.dtype)));
        // `1 - beta^step`, without losing the digits of a beta near 1.
        let filled = |beta: f64| -(step * step.scalar_like(libm::log(beta))).expm1();
        let correction = self.at(self.loss, || Ok(filled(betas[1]).sqrt()));

        self.update_each(norm, weight_decay, |Pace { rate_factor, weight_decay }| {
            let rate = self.times(rate, rate_factor);
            let step_size = self.at(self.loss, || Ok(rate / filled(betas[0])));
            let kept = self.at(self.loss, || {
                Ok(rate.scalar_like(1.0) - rate * rate.scalar_like(weight_decay))
            });
            move |name: &str, value: Value<'g>, gradient: Value<'g>| {
                let running_mean = |moment: &str, beta: f64, sample: Value<'g>| {
                    let added = sample * value.scalar_like(1.0 - beta);
                    self.carried(&format!("{moment}.{name}"), beta, added)
                };
                let mean = running_mean("first_moment", betas[0], gradient);
                let square = running_mean("second_moment", betas[1], gradient.square());
                let [step_size, correction, kept] =
                    [step_size, correction, kept].map(|scalar| scalar.cast(value.dtype()));
                let decayed = value * kept;
                decayed
                    - mean / (square.sqrt() / correction + value.scalar_like(epsilon)) * step_size
            }
        });
        rate
    }

    fn at(&self, node: NodeId, build: impl FnOnce() -> Built<'g>) -> Value<'g> {
        let origin = self.extension.origin(self.kind.operator(), node);
        self.extension.builder.operator_at(origin, &[], build)
    }

    fn state(&self, name: &str, dtype: DType, shape: &[Dim<'g>], start: f64) -> Value<'g> {
        let name = format!("{}.{name}", self.kind.operator());
        self.extension.builder.own_buffer(&name, dtype, shape, Init::Constant(start))
    }

    /// The number of updates before this one, and with it.
    fn count_updates(&self) -> (Value<'g>, Value<'g>) {
        let builder = self.extension.builder;
        let before = self.at(self.loss, || Ok(self.state("step", DType::U32, &[], 0.0)));
        let after = self.at(self.loss, || {
            let after = before + builder.constant(1_u32);
            builder.update(before, after);
            Ok(after)
        });
        (before, after)
    }

    /// `done` gives the number of updates so far, which only a schedule asks for.
    fn learning_rate(&self, start: f64, done: impl FnOnce() -> Value<'g>) -> Value<'g> {
        self.at(self.loss, || {
            let rate = self.state("learning_rate", self.dtype, &[], start);
            let schedule = self.tuning.schedule;
            let is_plain = schedule == Schedule::constant();
            Ok(if is_plain { rate } else { rate * schedule.factor(done(), self.dtype) })
        })
    }

    fn times(&self, rate: Value<'g>, factor: f64) -> Value<'g> {
        self.at(self.loss, || {
            Ok(if factor == 1.0 { rate } else { rate * rate.scalar_like(factor) })
        })
    }

    fn scale(&self) -> Option<Value<'g>> {
        self.scale.map(|scale| self.extension.value(scale).cast(self.dtype))
    }

    /// That of all gradients together, at their true size.
    fn norm(&self) -> Value<'g> {
        let (extension, builder) = (self.extension, self.extension.builder);
        builder.operator_at(extension.origin("gradient norm", self.loss), &[], || {
            let mut total = builder.scalar(0.0, self.dtype);
            for &(_, gradient) in self.gradients {
                let gradient = extension.value(gradient).widened()?;
                total = total + gradient.square().sum(&gradient.all_axes(), false).cast(self.dtype);
            }
            let norm = total.sqrt();
            Ok(self.scale().map_or(norm, |scale| norm / scale))
        })
    }

    /// What undoes the scale of the gradients, and clips them.
    fn gradient_factor(&self, norm: Value<'g>) -> Option<Value<'g>> {
        (self.scale.is_some() || self.tuning.max_norm.is_some()).then(|| {
            self.at(self.loss, || {
                let number = |value| norm.scalar_like(value);
                let share = self.tuning.max_norm.map_or(number(1.0), |most| {
                    (number(most) / (norm + number(NORM_EPSILON))).minimum(number(1.0))
                });
                Ok(self.scale().map_or(share, |scale| share / scale))
            })
        })
    }

    fn assert_finite(&self, norm: Value<'g>) {
        let (extension, builder) = (self.extension, self.extension.builder);
        self.at(self.loss, || {
            let loss = finite::all(extension, [self.loss])?;
            let loss = builder.assert(Claim::Finite(Culprit::Loss), &[loss])?;
            let gradients = match self.tuning.max_norm {
                // One that overflows would clip every gradient to zero.
                Some(_) => (norm * norm.scalar_like(0.0)).eq(norm.scalar_like(0.0)),
                None => finite::all(extension, self.gradients.iter().map(|&(_, it)| it))?,
            };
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

    /// `rule` is asked once for each pace. What it gives takes a parameter's name, its value and its
    /// gradient, both in at least `f32`, and gives its next value.
    fn update_each<Next: Fn(&str, Value<'g>, Value<'g>) -> Value<'g>>(
        &self,
        norm: Value<'g>,
        weight_decay: f64,
        rule: impl Fn(Pace) -> Next,
    ) {
        let factor = self.gradient_factor(norm);
        let mut rules: Vec<(Pace, Next)> = Vec::new();
        for (Parameter { name, node, .. }, gradient) in self.gradients {
            let pace = self.tuning.pace_of(name, weight_decay);
            let position = rules.iter().position(|known| known.0 == pace).unwrap_or_else(|| {
                rules.push((pace, rule(pace)));
                rules.len() - 1
            });
            self.at(*node, || {
                let mut gradient = self.extension.value(*gradient).widened()?;
                if let Some(factor) = factor {
                    gradient = gradient * factor.cast(gradient.dtype());
                }
                let parameter = self.extension.value(*node);
                parameter.update_precisely(name, |value| rules[position].1(name, value, gradient))
            });
        }
    }
}
