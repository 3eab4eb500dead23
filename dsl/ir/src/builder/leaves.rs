//! Where values enter and leave a graph.

use super::{Builder, Built, Dim, Value};
use crate::{
    DType, DiagnosticKind, Failure, HostTensor, Init, LazyTensor, STATE_PREFIX,
    op::{Check, Op},
    primitive::{Claim, CompareOp, Primitive},
    valid::{Parameter, Port, Role, Update},
};

/// How a parameter starts, and whether it is trained.
#[derive(Clone, Debug, Default)]
pub struct ParameterOptions {
    /// Who changes it, and whether it is saved.
    pub role: Role,
    /// What a seeded session fills it with.
    pub init: Init,
    /// Its value unless the session is given another.
    pub default: Option<LazyTensor>,
}

fn taken(name: &str) -> Failure {
    Failure::new(DiagnosticKind::Name, format!("the name `{name}` is taken"))
}

impl Builder {
    /// Adds an input.
    #[track_caller]
    pub fn input<'g>(&'g self, name: &str, dtype: DType, shape: &[Dim<'g>]) -> Value<'g> {
        self.operator("input", &[], || {
            let value = self.leaf(name, Op::Input(self.intern_all(shape)?), dtype)?;
            self.state
                .borrow_mut()
                .parts
                .inputs
                .push(Port { name: name.to_owned(), node: value.id });
            Ok(value)
        })
    }

    /// Adds a parameter. A second one of the same name is the first again, which ties them.
    #[track_caller]
    pub fn parameter<'g>(
        &'g self,
        name: &str,
        dtype: DType,
        shape: &[Dim<'g>],
        options: ParameterOptions,
    ) -> Value<'g> {
        if name.starts_with(STATE_PREFIX) {
            let cause = format!("`{name}` starts with `{STATE_PREFIX}`, which is reserved");
            let failure = Failure::new(DiagnosticKind::Name, cause);
            return self.operator("parameter", &[], || Err(failure));
        }
        self.tied_parameter(name, dtype, shape, options)
    }

    /// Adds a buffer of the library's own, whose name gets the reserved prefix.
    #[track_caller]
    pub(crate) fn own_buffer<'g>(
        &'g self,
        name: &str,
        dtype: DType,
        shape: &[Dim<'g>],
        init: Init,
    ) -> Value<'g> {
        let options = ParameterOptions { role: Role::Buffer, init, default: None };
        self.tied_parameter(&format!("{STATE_PREFIX}{name}"), dtype, shape, options)
    }

    #[track_caller]
    fn tied_parameter<'g>(
        &'g self,
        name: &str,
        dtype: DType,
        shape: &[Dim<'g>],
        options: ParameterOptions,
    ) -> Value<'g> {
        let earlier = self.leaf_named(name);
        if let Some(earlier) = earlier.filter(|value| matches!(value.node().op, Op::Parameter(_))) {
            let roles = [self.state.borrow().roles[&earlier.id], options.role];
            if roles[0] != options.role {
                let both = [
                    (Role::Trained, "trained"),
                    (Role::Buffer, "a buffer"),
                    (Role::State, "state"),
                ];
                let both = both.iter().filter(|(role, _)| roles.contains(role)).map(|it| it.1);
                let cause = format!("`{name}` is both {}", Vec::from_iter(both).join(" and "));
                let failure = Failure::new(DiagnosticKind::Name, cause);
                return self.operator("parameter", &[], || Err(failure));
            }
            return earlier.expect("parameter", "it is tied to a parameter of", dtype, shape);
        }
        self.operator("parameter", &[], || {
            let ParameterOptions { role, init, default } = options;
            init.misfit(dtype).map_or(Ok(()), |number| number.require_fit(dtype))?;
            let value = self.leaf(name, Op::Parameter(self.intern_all(shape)?), dtype)?;
            let (name, node) = (name.to_owned(), value.id);
            let parameter = Parameter { name, node, role, init, default };
            let state = &mut *self.state.borrow_mut();
            state.parts.parameters.push(parameter);
            state.roles.insert(node, role);
            Ok(value)
        })
    }

    /// The input or parameter of this name, if there is one yet.
    pub fn leaf_named(&self, name: &str) -> Option<Value<'_>> {
        self.state.borrow().leaves.get(name).map(|&id| Value { builder: self, id })
    }

    fn leaf(&self, name: &str, op: Op, dtype: DType) -> Built<'_> {
        if self.state.borrow().leaves.contains_key(name) {
            return Err(taken(name));
        }
        let value = self.push_typed(op, &[], dtype)?;
        let state = &mut *self.state.borrow_mut();
        state.leaves.insert(name.to_owned(), value.id);
        state.parts.nodes[value.id.index()].name = Some(name.into());
        Ok(value)
    }

    /// Adds fixed values.
    #[track_caller]
    pub fn constant(&self, value: impl Into<HostTensor>) -> Value<'_> {
        self.operator("constant", &[], || self.primitive(Primitive::Constant(value.into()), &[]))
    }

    /// Makes `value` an output.
    #[track_caller]
    pub fn output<'g>(&'g self, name: &str, value: Value<'g>) {
        let checked = self.operator("output", &[value], || {
            self.refuse_inside_region("an output")?;
            let is_new = self.state.borrow_mut().output_names.insert(name.to_owned());
            if is_new { Ok(value) } else { Err(taken(name)) }
        });
        self.state
            .borrow_mut()
            .parts
            .outputs
            .push(Port { name: name.to_owned(), node: checked.id });
    }

    /// Makes `value` the next value of `parameter`, after each batch that succeeds.
    #[track_caller]
    pub fn update<'g>(&'g self, parameter: Value<'g>, value: Value<'g>) {
        self.operator("update", &[parameter, value], || {
            if !matches!(parameter.node().op, Op::Parameter(_)) {
                return Err(Failure::new(DiagnosticKind::Type, "only a parameter can be updated"));
            }
            self.refuse_inside_region("an update of a parameter")?;
            let value = value.same_type_shape(parameter);
            let state = &mut *self.state.borrow_mut();
            if !state.updated.insert(parameter.id) {
                return Err(Failure::new(DiagnosticKind::Value, "the parameter is updated twice"));
            }
            state.parts.updates.push(Update { parameter: parameter.id, value: value.id });
            Ok(value)
        });
    }

    /// Fails each batch in which the claim does not hold of the operands. Gives the first.
    pub(crate) fn assert<'g>(&'g self, claim: Claim, operands: &[Value<'g>]) -> Built<'g> {
        self.refuse_inside_region("an assertion")?;
        let checked = self.primitive(Primitive::Assert(claim), operands)?;
        self.state.borrow_mut().parts.assertions.push(checked.id);
        Ok(checked)
    }

    /// Requires of the operator being built that `dim` is not 0. Otherwise validation reports `cause`.
    pub fn require_nonzero<'g>(
        &'g self,
        dim: Dim<'g>,
        kind: DiagnosticKind,
        cause: &str,
    ) -> Built<'g> {
        self.check(
            Check::Nonzero(self.intern(dim)?, kind, cause.to_owned()),
            &[self.constant(true)],
        )
    }

    /// Requires `left op right` of the operator being built. If it does not hold, validation
    /// reports `cause` and both values.
    pub fn require<'g>(
        &'g self,
        (left, op, right): (Dim<'g>, CompareOp, Dim<'g>),
        kind: DiagnosticKind,
        cause: impl FnOnce() -> String,
    ) -> Built<'g> {
        let holds = self.constant(true);
        if left.compare(op, right) == Some(true) {
            return Ok(holds);
        }
        self.check(
            Check::Holds(self.intern(left)?, op, self.intern(right)?, kind, cause()),
            &[holds],
        )
    }
}

impl<'g> Value<'g> {
    /// The same tensor, which must have this type and shape. Otherwise `operator` fails, with
    /// `claim` followed by the type as its cause.
    #[track_caller]
    pub fn expect(
        self,
        operator: &'static str,
        claim: &str,
        dtype: DType,
        shape: &[Dim<'g>],
    ) -> Self {
        self.builder.operator(operator, &[self], || {
            if self.dtype() != dtype {
                return Err(Failure::new(
                    DiagnosticKind::Type,
                    format!("{claim} {dtype}{shape:?}"),
                ));
            }
            let check = Check::Shape(self.builder.intern_all(shape)?, format!("{claim} {dtype}"));
            let checked = self.builder.check(check, &[self])?;
            let name = self.node().name.clone();
            self.builder.state.borrow_mut().parts.nodes[checked.id.index()].name = name;
            Ok(checked)
        })
    }

    /// The same tensor, which must have the type and shape of `other`.
    #[track_caller]
    pub fn same_type_shape(self, other: Self) -> Self {
        self.builder.operator("same_type_shape", &[self, other], || {
            if self.dtype() != other.dtype() {
                return Err(Failure::new(DiagnosticKind::Type, "element types differ"));
            }
            self.shaped_as(&[other])
        })
    }
}
