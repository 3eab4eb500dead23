//! A node's inputs and attributes, and a record of which have been read.

use super::{
    operand::{Container, Operand, is_shape_like, known, only},
    packing,
    refusal::{Outcome, Refusal, ensure, invalid, unsupported},
};
use crate::{
    body::{Attribute, Body, Step},
    dtype,
    limits::{NodeBudget, surcharge},
    narrow::Narrow,
    proto::DataType,
};
use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};
use tilewright_ir::{
    Builder, DType, DiagnosticKind, Dim, Failure, HostTensor, Place, Sums, Value, origin_at,
    primitive::CompareOp,
};

/// How a node on `f16` or `bf16` computes, if it may give `f32` for the importer to round.
#[derive(Clone, Copy)]
pub(crate) struct Precision {
    /// The type of its result in the file.
    pub(crate) dtype: DType,
    /// Whether it gets its inputs in `f32`.
    pub(crate) reads_wide: bool,
    /// What its readers take.
    pub(crate) sums: Sums,
}

pub(crate) struct Node<'s, 'g> {
    pub(crate) builder: &'g Builder,
    pub(crate) step: &'s Step,
    pub(crate) precision: Option<Precision>,
    /// Whether to refuse what only the run could check, because the importer has another way.
    pub(crate) wants_proof: bool,
    operands: Vec<Option<Operand<'g>>>,
    read_inputs: Vec<Cell<bool>>,
    read_attributes: Rc<[Cell<bool>]>,
    /// The type of its result, if that is narrow.
    narrow: Cell<Option<Narrow>>,
    budget: Rc<RefCell<NodeBudget>>,
}

impl<'s, 'g> Node<'s, 'g> {
    pub(crate) fn new(
        builder: &'g Builder,
        step: &'s Step,
        operands: Vec<Option<Operand<'g>>>,
        budget: &Rc<RefCell<NodeBudget>>,
    ) -> Self {
        let read_inputs = operands.iter().map(|operand| Cell::new(operand.is_none())).collect();
        let read_attributes = vec![Cell::new(false); step.attributes.len()].into();
        Self {
            builder,
            step,
            precision: None,
            wants_proof: false,
            operands,
            read_inputs,
            read_attributes,
            narrow: Cell::new(None),
            budget: budget.clone(),
        }
    }

    /// The same node with other inputs, for the operator that it wraps. The attributes are shared.
    pub(super) fn with_inputs(&self, inputs: impl IntoIterator<Item = Option<Value<'g>>>) -> Self {
        let operands = inputs.into_iter().map(|input| input.map(Operand::from)).collect();
        let read_attributes = self.read_attributes.clone();
        Self { read_attributes, ..Self::new(self.builder, self.step, operands, &self.budget) }
    }

    /// Makes all that `build` adds to the graph one use of `operator` at this node.
    pub(crate) fn within<T>(
        &self,
        operator: &'static str,
        build: impl FnOnce() -> Outcome<T>,
    ) -> Outcome<T> {
        let place = Place::Node(self.step.name.clone());
        let (operands, mut built) = (self.values(), Err(Failure::Poisoned.into()));
        let origin = origin_at(operator, place);
        self.builder.operator_at(origin, &operands, || {
            built = build();
            // The builder wants some value back.
            Ok(operands.first().copied().unwrap_or_else(|| self.builder.constant(true)))
        });
        built
    }

    /// Refuses an input or attribute that nobody read, and an output that nobody made.
    pub(crate) fn check_all_read(&self, outputs: usize) -> Outcome<()> {
        if let Some(index) = self.read_attributes.iter().position(|read| !read.get()) {
            let name = &self.step.attributes[index].0;
            return Err(unsupported(format!("the attribute `{name}` does not apply here")));
        }
        if let Some(index) = self.read_inputs.iter().position(|read| !read.get()) {
            return Err(unsupported(format!("input {index} does not apply here")));
        }
        match (outputs..self.step.outputs.len()).find(|&index| self.wants(index)) {
            Some(index) => Err(unsupported(format!("output {index} is not supported"))),
            None => Ok(()),
        }
    }

    /// Refuses inputs of narrow types, unless the operator reads them or passes them on.
    pub(crate) fn admit_narrow(&self) -> Outcome<()> {
        self.narrow.set(packing::passed_on(&self.step.operator, &self.operands)?);
        Ok(())
    }

    pub(super) fn give_narrow(&self, narrow: Narrow) {
        self.narrow.set(Some(narrow));
    }

    /// Counts work towards the limit on nodes.
    pub(crate) fn spend(&self, nodes: usize) -> Outcome<()> {
        Ok(self.budget.borrow_mut().spend(nodes, &self.step.name)?)
    }

    pub(super) fn opset(&self) -> i64 {
        self.step.opset
    }

    /// Whether an optional output is asked for.
    pub(crate) fn wants(&self, output: usize) -> bool {
        self.step.outputs.get(output).is_some_and(Option::is_some)
    }

    /// The inputs that are given, without counting them as read.
    pub(crate) fn values(&self) -> Vec<Value<'g>> {
        self.operands.iter().flatten().map(|operand| operand.value).collect()
    }

    pub(super) fn optional_operand(&self, index: usize) -> Option<&Operand<'g>> {
        self.read_inputs.get(index)?.set(true);
        self.operands[index].as_ref()
    }

    pub(crate) fn operand(&self, index: usize) -> Outcome<&Operand<'g>> {
        self.optional_operand(index).ok_or_else(|| invalid(format!("input {index} is missing")))
    }

    /// The position of the first input that is no tensor, without counting any as read.
    pub(crate) fn first_container(&self) -> Option<usize> {
        self.operands.iter().position(|it| it.as_ref().is_some_and(|it| it.container.is_some()))
    }

    /// An output that is no tensor.
    pub(crate) fn holding(&self, container: Container<'g>) -> Outcome<Operand<'g>> {
        if let Container::Sequence(items) = &container {
            self.spend(surcharge(0, size_of_val(&items[..])))?;
        }
        let value = self.within("sequence", || Ok(self.builder.constant(false)))?;
        Ok(Operand { container: Some(container), ..value.into() })
    }

    pub(crate) fn input(&self, index: usize) -> Outcome<Value<'g>> {
        Ok(self.read(self.operand(index)?))
    }

    pub(crate) fn optional(&self, index: usize) -> Option<Value<'g>> {
        Some(self.read(self.optional_operand(index)?))
    }

    fn read(&self, operand: &Operand<'g>) -> Value<'g> {
        if self.precision.is_some_and(|precision| precision.reads_wide) {
            return operand.unrounded.unwrap_or_else(|| operand.value.wide());
        }
        operand.value
    }

    pub(crate) fn has_unrounded_input(&self) -> bool {
        self.operands.iter().flatten().any(|operand| operand.unrounded.is_some())
    }

    /// What a product must give, if `has_more_steps` follow it in this node or else in later ones.
    pub(super) fn sums(&self, has_more_steps: bool) -> Sums {
        if has_more_steps { Sums::Wide } else { self.precision.map_or(Sums::Rounded, |it| it.sums) }
    }

    /// A bias, to add to wide sums. If the first input is of floats, it must have that type.
    pub(super) fn wide_bias(&self, bias: Value<'g>) -> Outcome<Value<'g>> {
        let (dtype, expected) = (bias.dtype(), self.input(0)?.dtype());
        ensure!(dtype == expected || !expected.is_float(), "the bias is {dtype}, not {expected}");
        Ok(bias.wide())
    }

    /// An output, in the type that the file has for it.
    pub(crate) fn result(&self, value: Value<'g>) -> Operand<'g> {
        let Some(Precision { dtype, sums, .. }) = self.precision else {
            return Operand { narrow: self.narrow.get(), ..value.into() };
        };
        let unrounded = (sums == Sums::Wide && value.dtype() != dtype).then_some(value);
        Operand { unrounded, ..value.cast(dtype).into() }
    }

    /// The first `N` inputs.
    pub(super) fn inputs<const N: usize>(&self) -> Outcome<[Value<'g>; N]> {
        let values = (0..N).map(|index| self.input(index)).collect::<Outcome<Vec<_>>>()?;
        Ok(std::array::from_fn(|index| values[index]))
    }

    /// All inputs, of which there is at least one.
    pub(super) fn variadic(&self) -> Outcome<Vec<Value<'g>>> {
        (0..self.operands.len().max(1)).map(|index| self.input(index)).collect()
    }

    /// The elements of an input, as dimensions.
    pub(super) fn dims(&self, index: usize) -> Outcome<Vec<Dim<'g>>> {
        self.dims_as(index, false)
    }

    /// The same, where a larger one means no less work.
    pub(super) fn lengths(&self, index: usize) -> Outcome<Vec<Dim<'g>>> {
        self.dims_as(index, true)
    }

    pub(super) fn length(&self, index: usize) -> Outcome<Dim<'g>> {
        only(self.lengths(index)?, &format!("input {index}"))
    }

    fn dims_as(&self, index: usize, are_lengths: bool) -> Outcome<Vec<Dim<'g>>> {
        let dims = self.operand(index)?.dims(are_lengths)?;
        self.spend(surcharge(dims.len(), 0))?;
        Ok(dims)
    }

    pub(super) fn optional_dims(&self, index: usize) -> Outcome<Option<Vec<Dim<'g>>>> {
        self.optional(index).map(|_| self.dims(index)).transpose()
    }

    /// What is known of the elements of `result`, if it is like a shape and joins the inputs.
    pub(crate) fn joined_elements(&self, result: Value<'g>) -> Option<Rc<[Option<Dim<'g>>]>> {
        if self.step.operator != "Concat" || !is_shape_like(result) {
            return None;
        }
        let parts = self.operands.iter().flatten().map(Operand::partly_followed);
        Some(parts.collect::<Option<Vec<_>>>()?.concat().into())
    }

    /// The one element of an input, as a dimension.
    pub(crate) fn dim(&self, index: usize) -> Outcome<Dim<'g>> {
        only(self.dims(index)?, &format!("input {index}"))
    }

    /// The one element of an input, which must be a number now.
    pub(super) fn optional_integer(&self, index: usize) -> Outcome<Option<i64>> {
        let read = |_| known(self.dim(index)?, &format!("input {index}"));
        self.optional(index).map(read).transpose()
    }

    /// A list that is an attribute before the opset `since`, and an input from then on.
    pub(super) fn moved_list(
        &self,
        name: &str,
        since: i64,
        index: usize,
    ) -> Outcome<Option<Vec<Dim<'g>>>> {
        if self.opset() >= since {
            return self.optional_dims(index);
        }
        Ok(self.ints(name)?.map(|list| list.into_iter().map(Dim::fixed).collect()))
    }

    /// The `axes`, which moved as in [`moved_list`](Self::moved_list).
    pub(super) fn axes(&self, since: i64, index: usize) -> Outcome<Option<Vec<i64>>> {
        let numbers =
            |axes: Vec<Dim>| axes.into_iter().map(|axis| known(axis, "an axis")).collect();
        self.moved_list("axes", since, index)?.map(numbers).transpose()
    }

    /// Has validation refuse the node unless `left == right`.
    pub(crate) fn require_equal(&self, left: Dim<'g>, right: Dim<'g>, cause: &str) -> Outcome<()> {
        self.require((left, CompareOp::Eq, right), cause)
    }

    /// As `require_equal`, where the node is valid either way.
    pub(super) fn refuse_unless_equal(&self, a: Dim<'g>, b: Dim<'g>, cause: &str) -> Outcome<()> {
        match a.compare(CompareOp::Eq, b) {
            Some(false) => Err(unsupported(cause)),
            _ => self.require_equal(a, b, cause),
        }
    }

    pub(super) fn require(&self, claim: (Dim<'g>, CompareOp, Dim<'g>), cause: &str) -> Outcome<()> {
        self.builder.require(claim, DiagnosticKind::Value, || cause.to_owned())?;
        Ok(())
    }

    /// An attribute, which `convert` must accept.
    pub(super) fn attribute<T>(
        &self,
        name: &str,
        convert: impl FnOnce(&'s Attribute) -> Option<T>,
    ) -> Outcome<Option<T>> {
        let Some(index) = self.step.attributes.iter().position(|(given, _)| given == name) else {
            return Ok(None);
        };
        self.read_attributes[index].set(true);
        let mismatch = || {
            Failure::new(DiagnosticKind::Type, format!("the attribute `{name}` has the wrong type"))
        };
        Ok(Some(convert(&self.step.attributes[index].1).ok_or_else(mismatch)?))
    }

    /// Accepts attributes that cannot change the result.
    pub(super) fn ignore(&self, names: &[&str]) {
        names.iter().for_each(|name| _ = self.attribute(name, Some));
    }

    pub(crate) fn required_int(&self, name: &str) -> Outcome<i64> {
        required(self.optional_int(name)?, name)
    }

    pub(super) fn int(&self, name: &str, default: i64) -> Outcome<i64> {
        Ok(self.optional_int(name)?.unwrap_or(default))
    }

    /// A count, which must be given unless it has a default.
    pub(super) fn positive(&self, name: &str, default: Option<i64>) -> Outcome<i64> {
        let count = required(self.optional_int(name)?.or(default), name)?;
        ensure!(count > 0, "`{name}` cannot be {count}");
        Ok(count)
    }

    /// Refuses the node if one of these attributes is anything but 0.
    pub(super) fn refuse_flags(&self, names: &[&str]) -> Outcome<()> {
        names.iter().try_for_each(|name| match self.int(name, 0)? {
            0 => Ok(()),
            value => Err(unsupported(format!("`{name}` cannot be {value}"))),
        })
    }

    pub(super) fn flag(&self, name: &str, default: bool) -> Outcome<bool> {
        Ok(self.int(name, default.into())? != 0)
    }

    pub(super) fn float(&self, name: &str, default: f32) -> Outcome<f64> {
        Ok(self.optional_float(name)?.unwrap_or(default).into())
    }

    /// A list of `len` integers, each of which defaults to `default`.
    pub(crate) fn ints_of_len(&self, name: &str, len: usize, default: i64) -> Outcome<Vec<i64>> {
        let list =
            self.ints(name)?.filter(|list| !list.is_empty()).unwrap_or_else(|| vec![default; len]);
        ensure!(list.len() == len, "`{name}` has {} entries, not {len}", list.len());
        Ok(list)
    }

    /// What a string attribute names among `choices`. The first is the default.
    pub(super) fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Outcome<T> {
        let given = self.text(name)?.unwrap_or_else(|| choices[0].0.to_owned());
        let chosen = choices.iter().find(|choice| choice.0 == given).map(|choice| choice.1);
        chosen.ok_or_else(|| unsupported(format!("`{name}` cannot be `{given}`")))
    }

    pub(super) fn dtype(&self, name: &str) -> Outcome<Option<DType>> {
        let code =
            self.optional_int(name)?.map(DataType).filter(|&code| code != DataType::UNDEFINED);
        code.map(dtype::from_onnx).transpose().map_err(Refusal::Unsupported)
    }

    /// The type that an attribute names, if it is narrow.
    pub(super) fn narrow_type(&self, name: &str) -> Outcome<Option<Narrow>> {
        Ok(self.optional_int(name)?.map(DataType).and_then(Narrow::of))
    }

    /// An attribute that the result is made of.
    pub(super) fn tensor(&self, name: &str) -> Outcome<Option<Value<'g>>> {
        let constant = |values: &HostTensor| self.builder.constant(values.clone());
        let given = self.attribute(name, |given| match given {
            Attribute::Tensor(stored) => Some(stored.as_ref().map(constant)),
            Attribute::Packed(bytes, packed) => {
                self.give_narrow(packed.narrow);
                Some(Ok(packing::unpacked(constant(bytes), packed).value))
            }
            _ => None,
        });
        given?.transpose().map_err(unsupported)
    }

    pub(super) fn optional_subgraph(&self, name: &str) -> Outcome<Option<&'s Body>> {
        self.attribute(
            name,
            |given| if let Attribute::Graph(body) = given { Some(body) } else { None },
        )
    }

    pub(crate) fn subgraph(&self, name: &str) -> Outcome<&'s Body> {
        required(self.optional_subgraph(name)?, name)
    }
}

pub(super) fn required<T>(value: Option<T>, name: &str) -> Outcome<T> {
    value.ok_or_else(|| invalid(format!("`{name}` is missing")))
}

macro_rules! attribute_readers {
    ($($method:ident $variant:ident $type:ty),*) => {
        impl Node<'_, '_> {$(
            pub(super) fn $method(&self, name: &str) -> Outcome<Option<$type>> {
                self.attribute(name, |given| match given {
                    Attribute::$variant(value) => Some(value.to_owned()),
                    _ => None,
                })
            }
        )*}
    };
}

attribute_readers!(
    optional_int Int i64, optional_float Float f32, text Text String, ints Ints Vec<i64>,
    floats Floats Vec<f32>, texts Texts Vec<String>
);
