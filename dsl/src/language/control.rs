//! `if`, `while`, and `for` over a range.
//!
//! Whether the run decides shows only while the graph is built. So each is a Rust loop that asks
//! how often to build its body, and lends the variables that the body assigns, whose tensors are
//! swapped for those of the region.

use super::{
    carried::{Contents, Variable},
    condition::Condition,
    item::Item,
    syntax::{dim, recorded},
};
use crate::{Builder, Dim, IntoDim, Tensor, list::list_length};
use tilewright_ir::{self as ir, DType, DiagnosticKind, Failure, OpenBranch, OpenLoop};

type Variables<'a, 'b, 'g> = &'a mut [&'b mut dyn Variable<'g>];

/// The variables that a body assigns.
struct Assigned<'g> {
    g: &'g Builder,
    operator: &'static str,
    names: &'static [&'static str],
    /// What each held before the region.
    before: Vec<Contents<'g>>,
}

impl<'g> Assigned<'g> {
    fn new(g: &'g Builder, operator: &'static str, names: &'static [&'static str]) -> Self {
        Self { g, operator, names, before: Vec::new() }
    }

    fn initial(&mut self, variables: Variables<'_, '_, 'g>) -> Vec<ir::Value<'g>> {
        self.before = variables.iter_mut().map(|variable| Contents::of(*variable)).collect();
        self.before.iter().flat_map(|contents| contents.tensors.clone()).collect()
    }

    /// The tensors that the body leaves.
    #[track_caller]
    fn next(&self, variables: Variables<'_, '_, 'g>) -> Vec<ir::Value<'g>> {
        let mut tensors = Vec::new();
        for ((variable, before), name) in variables.iter_mut().zip(&self.before).zip(self.names) {
            let next = Contents::of(*variable);
            tensors.extend(before.successors(self.g, self.operator, next, &format!("`{name}`")));
        }
        tensors
    }

    /// Gives the variables their tensors inside the region.
    fn enter(&self, variables: Variables<'_, '_, 'g>, given: Vec<ir::Value<'g>>) {
        let mut given = given.into_iter();
        for (variable, before) in variables.iter_mut().zip(&self.before) {
            before.restore(*variable, &mut given.by_ref().take(before.tensors.len()));
        }
    }

    /// Gives the variables their tensors after the region, which take over their names.
    fn leave(&self, variables: Variables<'_, '_, 'g>, last: Vec<ir::Value<'g>>) {
        let mut last = last.into_iter();
        for (variable, name) in variables.iter_mut().zip(self.names) {
            Contents::of(*variable).restore(*variable, &mut last);
            variable.view().each_tensor(name, &mut |name, tensor| _ = tensor.named(name));
        }
    }
}

/// How an `if` goes on.
pub enum Choice<'g> {
    Known(bool),
    OnData(ir::Value<'g>),
}

#[diagnostic::on_unimplemented(
    message = "`if` takes a `bool`, or a `bool` tensor of rank 0, not `{Self}`",
    label = "compare it with something"
)]
pub trait IfCondition<'g> {
    fn choice(self, g: &'g Builder) -> Choice<'g>;
}

#[diagnostic::do_not_recommend]
impl<'g> IfCondition<'g> for Tensor<'g, bool> {
    fn choice(self, _: &'g Builder) -> Choice<'g> {
        Choice::OnData(self.value)
    }
}

#[diagnostic::do_not_recommend]
impl<'g> IfCondition<'g> for Condition<'g> {
    #[track_caller]
    fn choice(self, g: &'g Builder) -> Choice<'g> {
        if self.0.is_running() {
            return Choice::OnData(g.0.integer_operand(self.0, DType::Bool));
        }
        let answer = self.0.known("").map_err(|failure| match failure {
            Failure::Other(kind @ DiagnosticKind::NotConstant, _) => Failure::new(
                kind,
                "the condition depends on a symbol, which has no value until validation",
            ),
            other => other,
        });
        Choice::Known(recorded(g, "if", answer).is_some_and(|answer| answer != 0))
    }
}

/// The branch that an `if` takes where the macro sees that the run cannot decide it.
#[track_caller]
pub fn decide<'g>(g: &'g Builder, condition: impl IfCondition<'g>) -> bool {
    let Choice::Known(is_first) = condition.choice(g) else {
        let cause = "a `bool` argument cannot depend on the index of a loop that is not unrolled; \
                     take a `Tensor![bool]`, and pass `constant(..)`";
        g.0.fail("if", Failure::new(DiagnosticKind::NotConstant, cause));
        return false;
    };
    is_first
}

/// An `if` whose value is a `T`.
pub struct Branches<'g, T> {
    choice: Choice<'g>,
    assigned: Assigned<'g>,
    open: Option<OpenBranch<'g>>,
    /// That of the last branch that was built.
    value: Option<T>,
}

impl<'g, T: Item<'g>> Branches<'g, T> {
    #[track_caller]
    pub fn new(
        g: &'g Builder,
        condition: impl IfCondition<'g>,
        names: &'static [&'static str],
    ) -> Self {
        let assigned = Assigned::new(g, "if", names);
        Self { choice: condition.choice(g), assigned, open: None, value: None }
    }

    /// Starts a branch, and says whether it is the first.
    #[track_caller]
    pub fn begin(&mut self, variables: Variables<'_, '_, 'g>) -> bool {
        let condition = match self.choice {
            Choice::Known(is_first) => return is_first,
            Choice::OnData(condition) => condition,
        };
        let open = match self.open.take() {
            Some(open) => open,
            None => OpenBranch::begin(condition, &self.assigned.initial(variables)),
        };
        self.assigned.enter(variables, self.open.insert(open).given());
        self.value.is_none()
    }

    /// Ends a branch, and says whether another is to be built.
    #[track_caller]
    pub fn end(mut value: T, this: &mut Self, variables: Variables<'_, '_, 'g>) -> bool {
        if let Some(mut open) = this.open.take() {
            let (mut results, contents) = (this.assigned.next(variables), Contents::of(&mut value));
            let assigned = results.len();
            let Some(first) = &mut this.value else {
                results.extend(contents.tensors);
                open.otherwise(results);
                (this.open, this.value) = (Some(open), Some(value));
                return true;
            };
            results.extend(Contents::of(first).successors(
                this.assigned.g,
                "if",
                contents.clone(),
                "the result",
            ));
            let mut last = open.end(results);
            contents.restore(&mut value, &mut last.split_off(assigned).into_iter());
            this.assigned.leave(variables, last);
        }
        this.value = Some(value);
        false
    }

    pub fn value(self) -> T {
        self.value.expect("a branch has been built")
    }
}

#[diagnostic::on_unimplemented(
    message = "`while` takes a `bool` tensor of rank 0, not `{Self}`",
    label = "compare a tensor with something; to count, use `for`"
)]
pub trait WhileCondition<'g> {
    fn value(self) -> ir::Value<'g>;
}

#[diagnostic::do_not_recommend]
impl<'g> WhileCondition<'g> for Tensor<'g, bool> {
    fn value(self) -> ir::Value<'g> {
        self.value
    }
}

// With a single impl, rustc would report a plain mismatch of types.
#[diagnostic::do_not_recommend]
impl<'g> WhileCondition<'g> for Tensor<'g, crate::operand::Decoy> {
    fn value(self) -> ir::Value<'g> {
        self.value
    }
}

/// A `while`, whose condition is built twice: before the loop, and at the end of its body.
pub struct While<'g> {
    assigned: Assigned<'g>,
    open: Option<OpenLoop<'g>>,
}

impl<'g> While<'g> {
    pub fn new(g: &'g Builder, names: &'static [&'static str]) -> Self {
        Self { assigned: Assigned::new(g, "while", names), open: None }
    }

    /// Whether the body is yet to be built.
    #[track_caller]
    pub fn goes_on(
        &mut self,
        condition: impl WhileCondition<'g>,
        variables: Variables<'_, '_, 'g>,
    ) -> bool {
        if let Some(open) = self.open.take() {
            let last = open.end(Some(condition.value()), self.assigned.next(variables));
            self.assigned.leave(variables, last);
            return false;
        }
        let open = OpenLoop::conditional(condition.value(), &self.assigned.initial(variables));
        self.assigned.enter(variables, self.open.insert(open).given());
        true
    }
}

/// A `for` over `first + i * step`, for `i` in `0..len`.
pub struct Turns<'g> {
    first: Dim<'g>,
    step: Dim<'g>,
    len: Dim<'g>,
    assigned: Assigned<'g>,
    /// How often the body has been built.
    built: usize,
    open: Option<OpenLoop<'g>>,
}

impl<'g> Turns<'g> {
    pub fn new(
        g: &'g Builder,
        start: impl IntoDim<'g>,
        end: impl IntoDim<'g>,
        names: &'static [&'static str],
    ) -> Self {
        let (first, assigned) = (dim(start), Assigned::new(g, "for", names));
        let len = dim(end) - first;
        Self { first, step: dim(1), len, assigned, built: 0, open: None }
    }

    pub fn rev(self) -> Self {
        Self { first: self.first + (self.len - 1) * self.step, step: -self.step, ..self }
    }

    #[track_caller]
    pub fn step_by(self, step: impl IntoDim<'g>) -> Self {
        let step = super::builtins::positive_step(self.assigned.g, step);
        Self { len: (self.len - 1) / step + 1, step: self.step * step, ..self }
    }

    /// The index with which to build the body next.
    #[track_caller]
    pub fn index(&mut self, variables: Variables<'_, '_, 'g>) -> Option<Dim<'g>> {
        let (g, len) = (self.assigned.g, self.len.max(0).0);
        let turn = if let Some(open) = self.open.take() {
            let last = open.end(None, self.assigned.next(variables));
            self.assigned.leave(variables, last);
            return None;
        } else if len.builder().is_none() || len.is_running() {
            let len = recorded(g, "for", list_length(len, "the length of a range"))?;
            self.built += 1;
            dim((self.built <= len).then_some(self.built - 1)?)
        } else {
            let open = OpenLoop::counted(&g.0, len, &self.assigned.initial(variables));
            self.assigned.enter(variables, open.given());
            Dim(self.open.insert(open).index())
        };
        Some(Dim((self.first + turn * self.step).0.as_size()))
    }
}
