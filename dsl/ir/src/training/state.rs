//! The names under which a checkpoint keeps the state and the settings of training. They are a
//! stored format, so they must not change.

use super::{
    Schedule, Tuning,
    optimizer::{AdamW, Optimizer, Sgd},
};
use crate::{HostTensor, STATE_PREFIX, primitive::Culprit, valid::STAND_IN};
use std::fmt;

/// What comes before a parameter's name to name its copy in `f32`.
pub(super) const MASTER: &str = "master.";
const LOSS_SCALE: &str = "loss_scale";
/// What comes before a parameter's name to name its velocity.
pub(super) const VELOCITY: &str = "velocity.";

/// The parameters, of `f32[]`, by which gradients are scaled if they pass through `f16`, each with
/// the gradients that it is for.
pub fn loss_scales() -> [(Culprit, String); 2] {
    [Culprit::Gradient, Culprit::Watched].map(|it| (it, format!("{STATE_PREFIX}{}", scale_of(it))))
}

/// Watched gradients have their own, so that watching one cannot change what is trained.
pub(super) fn scale_of(gradients: Culprit) -> String {
    format!("{LOSS_SCALE}{}", if gradients == Culprit::Watched { ".anchors" } else { "" })
}

/// What takes the place of state that a checkpoint lacks.
pub enum Substitute {
    /// It starts afresh.
    Fresh,
    /// The value with which the checkpoint's run went.
    Value(HostTensor),
}

/// `None` unless training can go on without this state. Checkpoints of version 1 lack all such.
pub fn substitute_for(name: &str) -> Option<Substitute> {
    match name.strip_prefix(STATE_PREFIX)? {
        STAND_IN => Some(Substitute::Value(1_u32.into())),
        name => {
            (name.starts_with(MASTER) || name.starts_with(LOSS_SCALE)).then_some(Substitute::Fresh)
        }
    }
}

/// An optimizer without its settings.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// [`Sgd`].
    Sgd,
    /// [`AdamW`].
    AdamW,
}

// This and `settings` are not methods, since users see those.
/// Which optimizer it is.
pub fn kind_of(optimizer: Optimizer) -> Kind {
    match optimizer {
        Optimizer::Sgd(_) => Kind::Sgd,
        Optimizer::AdamW(_) => Kind::AdamW,
    }
}

impl Kind {
    /// Each of them.
    pub const ALL: [Self; 2] = [Self::Sgd, Self::AdamW];

    /// The parameter, of rank 0, that holds the learning rate.
    pub fn learning_rate_name(self) -> String {
        self.key("learning_rate")
    }

    pub(super) fn operator(self) -> &'static str {
        match self {
            Self::Sgd => "sgd",
            Self::AdamW => "adamw",
        }
    }

    fn key(self, name: &str) -> String {
        format!("{STATE_PREFIX}{}.{name}", self.operator())
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// A number that is fixed once a session is built.
pub struct Setting {
    /// In a checkpoint's metadata.
    pub key: String,
    /// In messages.
    pub name: String,
    /// The session's.
    pub value: f64,
    /// What it was for a checkpoint that lacks the key.
    pub if_absent: Absent,
}

/// What it means that a checkpoint lacks a setting.
#[derive(PartialEq)]
pub enum Absent {
    /// It is of version 1, which has none.
    Unknown,
    /// The same, but only a value above 0 brings state whose keys start with this.
    ShownBy(String),
    /// It had this value, which changes nothing and is not written.
    Neutral(f64),
}

/// All that decide the updates of these parameters, but for the learning rate.
pub fn settings<'a>(
    optimizer: Optimizer,
    tuning: &Tuning,
    parameters: impl Iterator<Item = &'a str>,
) -> Vec<Setting> {
    let kind = kind_of(optimizer);
    let setting = |name: &str, value, if_absent| Setting {
        key: kind.key(name),
        name: name.into(),
        value,
        if_absent,
    };
    let (mut all, weight_decay) = match optimizer {
        Optimizer::Sgd(Sgd { learning_rate: _, momentum, weight_decay }) => {
            (vec![setting("momentum", momentum, Absent::ShownBy(kind.key(VELOCITY)))], weight_decay)
        }
        Optimizer::AdamW(AdamW { learning_rate: _, betas, epsilon, weight_decay }) => {
            let own = [("beta1", betas[0]), ("beta2", betas[1]), ("epsilon", epsilon)];
            (own.map(|(name, value)| setting(name, value, Absent::Unknown)).into(), weight_decay)
        }
    };
    let Schedule { warm_up, end, floor } = tuning.schedule;
    all.extend([
        setting("weight_decay", weight_decay, Absent::Unknown),
        setting(
            "max_norm",
            tuning.max_norm.unwrap_or(f64::INFINITY),
            Absent::Neutral(f64::INFINITY),
        ),
        setting("warm_up", warm_up as f64, Absent::Neutral(0.0)),
        setting("cosine_updates", end.unwrap_or(0) as f64, Absent::Neutral(0.0)),
        setting("cosine_floor", floor, Absent::Neutral(0.0)),
    ]);
    for name in parameters {
        let own = tuning.pace_of(name, weight_decay);
        all.extend([
            setting(&format!("rate_factor.{name}"), own.rate_factor, Absent::Neutral(1.0)),
            setting(
                &format!("weight_decay.{name}"),
                own.weight_decay,
                Absent::Neutral(weight_decay),
            ),
        ]);
    }
    all
}
