//! Functions in the replay: the check of each on its own, and calls from one to another.

use super::{
    numbers::{fingerprint, says_more_than_types},
    scope::Scope,
    state::{REMEMBERED_CALLS, RememberedCall, Replay, Site},
    value::{Cell, Value},
    warnings::{Lints, Warnings},
};
use crate::language::{ElementType, Signature, VariableKind};
use tilewright_ir::{
    each,
    rules::{MAX_SYMBOLS, Poly, Shape, Text},
};

/// Deeper calls go by their signature alone, to stay within rustc's limit on const recursion.
const MAX_DEPTH: usize = 24;
/// Of the 128 that rustc allows. A method takes five or more.
const MAX_FRAMES: usize = 88;
/// Entering and leaving a function costs about as much as this many operators.
const CALL_STEPS: usize = 3;

/// What checking a function on its own found.
pub struct Summary {
    /// The number of the site of its first mistake.
    pub mistake: Option<usize>,
    /// Whether its callers must replay it with their sizes.
    deferred: bool,
    /// Whether that would take too long, so that they go by its signature.
    is_costly: bool,
    steps: usize,
    pub warnings: Warnings,
    message: Text,
}

impl Summary {
    /// That of a function whose mistake the macro has reported.
    pub const BROKEN: Self = Self {
        mistake: Some(0),
        deferred: false,
        is_costly: false,
        steps: 0,
        warnings: Warnings::NONE,
        message: Text::EMPTY,
    };

    /// Fails the constant being evaluated if its mistake is at `site`, with the caret on the caller.
    #[track_caller]
    pub const fn raise_at(&self, site: usize) {
        if matches!(self.mistake, Some(mistake) if mistake == site) {
            panic!("{}", self.message.as_str());
        }
    }
}

/// Needs the size of a body's opaque result, which stops the constant that calls it, without a
/// word, if that body has a type error.
pub const fn after_type_check<A, B, R>(_body: &impl FnOnce(A, B) -> R) -> usize {
    size_of::<R>()
}

#[expect(clippy::large_enum_variant, reason = "a constant cannot box")]
pub enum Entered {
    Done(Value),
    /// The callee's body has to be replayed in this frame, and then left.
    Replay(Frame),
}

pub struct Frame {
    pub scope: Scope,
    numbers: u64,
    site: Site,
    signature: &'static Signature,
    mark: Cell,
    /// The caller's own, and that of its callers.
    allowed: (Lints, Lints),
}

impl Replay {
    /// The scope in which a function is checked on its own, where each variable is a symbol.
    /// If it `is_called` in its block, its callers say whether its symbols stay open.
    pub const fn generic(&mut self, signature: &Signature, is_called: bool) -> Scope {
        let mut scope = Scope::UNBOUND;
        let count = signature.variables.len();
        self.named_symbols = count + signature.leading.len();
        each!(i in 0, count => {
            let (name, kind, _) = signature.variables[i];
            scope.variables[i] = self.symbol(i, name);
            if matches!(kind, VariableKind::Argument) && i < MAX_SYMBOLS {
                self.judge.chosen |= 1 << i;
            } else if matches!(kind, VariableKind::Symbol) && i < MAX_SYMBOLS && !is_called {
                self.open_symbols |= 1 << i;
            }
        });
        // One axis stands for all of `..L`. Callers replay the body with the real ones.
        each!(i in 0, signature.leading.len() => {
            scope.leading[i] = Shape::new(&[self.symbol(count + i, signature.leading[i])]);
            self.defer();
        });
        scope
    }

    /// Whether rustc's stack has room for one more call and its operators.
    pub const fn has_frames(&self) -> bool {
        2 * self.depth + self.frames < MAX_FRAMES
    }

    const fn symbol(&mut self, index: usize, name: &'static str) -> Poly {
        if index < MAX_SYMBOLS {
            self.symbols[index] = name;
        }
        Poly::symbol(index)
    }

    /// Ends the check of a function that has so many `steps`.
    pub const fn summary(&self, result: &Value, steps: usize) -> Summary {
        let mistake = if let Some(site) = self.failed { Some(site.0) } else { None };
        Summary {
            mistake,
            deferred: self.judge.deferred || self.has_marks(result),
            is_costly: self.has_costly_callee || self.is_spent(),
            steps,
            warnings: self.warnings,
            message: self.message,
        }
    }

    /// Starts a call. `elements` are the element types that it names.
    pub const fn enter(
        &mut self,
        site: Site,
        (signature, summary): (&'static Signature, &Summary),
        elements: &[ElementType],
        arguments: &[Value],
    ) -> Entered {
        let mark = self.mark();
        let unified =
            self.unify(site, (signature.name, "argument"), signature.arguments, arguments);
        let Some(mut scope) = unified else { return Entered::Done(self.defer()) };
        each!(i in 0, elements.len() => {
            if i < scope.elements.len() {
                scope.elements[i] = elements[i];
            }
        });
        // A broken callee reports its own mistake, and its declared type keeps later checks alive.
        let is_proved = !summary.deferred && !says_more_than_types(arguments);
        if is_proved || summary.mistake.is_some() || self.failed.is_some() {
            return Entered::Done(self.instance(&scope, &signature.result));
        }
        if self.depth == MAX_DEPTH || !self.has_frames() || summary.is_costly {
            self.has_costly_callee |= summary.is_costly;
            self.defer();
            return Entered::Done(self.instance(&scope, &signature.result));
        }
        let numbers = fingerprint(arguments);
        each!(i in 0, REMEMBERED_CALLS => {
            if let Some(call) = &self.remembered[i]
                && call.function == signature.id
                && call.numbers == numbers
                && call.scope.is_like(&scope, signature)
            {
                return Entered::Done(call.result);
            }
        });
        if self.is_spent() {
            self.defer();
            return Entered::Done(self.instance(&scope, &signature.result));
        }
        if self.depth == 0 {
            self.outermost_call = site.0;
        }
        self.depth += 1;
        self.repeated_steps += summary.steps + CALL_STEPS;
        // The callee has shown its own warnings on its own lines.
        let allowed = (self.allowed, self.allowed_by_callers);
        (self.allowed, self.allowed_by_callers) =
            (Lints::NONE, allowed.0.and(allowed.1).and(summary.warnings.lints()));
        Entered::Replay(Frame { scope, numbers, site, signature, mark, allowed })
    }

    /// Ends a replayed call. A mistake in it becomes one of the call.
    pub const fn leave(&mut self, frame: &Frame, arguments: &[Value], result: Value) -> Value {
        let Frame { scope, numbers, site, signature, mark, allowed } = *frame;
        (self.allowed, self.allowed_by_callers) = allowed;
        self.depth -= 1;
        if let Some(inner) = self.failed {
            self.message.push("\nin `").push(signature.name).push("`");
            if !signature.is_transparent {
                let file = signature.result_place.file();
                self.message.push(" (").push(file).push(":").push_int(inner.1 as i128).push(")");
            }
            self.write_operands(site, arguments, true);
            self.failed = Some(site);
        } else if !result.has_cells() && self.doubtful_branches == 0 && !self.is_probing {
            // Shallow calls are the costly ones, so each depth keeps its own two slots.
            let slot = (2 * self.depth + self.replayed_calls % 2) % REMEMBERED_CALLS;
            self.remembered[slot] =
                Some(RememberedCall { function: signature.id, scope, numbers, result });
            self.replayed_calls += 1;
        }
        self.release(mark, result)
    }
}

/// What a callee's name means as a type if it is a plain Rust function.
pub struct NotAGraphFunction;

impl NotAGraphFunction {
    pub const fn __replay_call(
        replay: &mut Replay,
        site: Site,
        name: &str,
        _: &[ElementType],
        _: &[Value],
    ) -> Value {
        replay.unsupported(site, "a function", name)
    }
}
