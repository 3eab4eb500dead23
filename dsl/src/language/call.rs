//! One call of a `graph!` function.

use super::{
    declare::Slot,
    item::{Item, View},
    parameters::Parameters,
    signature::{Leading, Signature, StructType, Type, Variable, VariableKind},
    sizes::{Sizes, StructSizes},
    state::State,
    unify::Expectation,
};
use crate::{Builder, Dim};
use tilewright_ir::{self as ir, Origin, Place, caller_place, origin_at};

/// Lets a body return `impl Is<T>`. A constant that needs the size of that type is not evaluated
/// if the body has a type error, which is how the replay stays silent on what rustc reports.
pub trait Is<T> {
    fn get(self) -> T;
}

impl<T> Is<T> for T {
    fn get(self) -> T {
        self
    }
}

pub struct Call<'g> {
    builder: &'g ir::Builder,
    signature: &'static Signature,
    sizes: Sizes<'g>,
    /// Where it was called, unless it is the graph's own function.
    caller: Option<Place>,
}

impl<'g> Call<'g> {
    /// Starts a call from another function, and checks its arguments.
    #[track_caller]
    pub fn enter(signature: &'static Signature, arguments: &mut [View<'_, 'g>]) -> Self {
        let builder = arguments.iter().find_map(View::builder);
        // Only empty lists name no graph. Whatever is built from them is refused as foreign.
        let builder = builder.unwrap_or_else(|| Box::leak(Box::default()));
        let place = caller_place();
        builder.enter_call(signature.name, place.clone());
        let mut sizes = Sizes::unbound(signature.variables.len());
        sizes.bind_members(signature.arguments, arguments);
        for (member, view) in signature.arguments.iter().zip(arguments) {
            let origin = origin_at(signature.name, place.clone());
            let subject = &format!("argument `{}`", member.name);
            Expectation { builder, sizes: &sizes, origin, subject, is_argument: true }
                .check(&member.ty, view);
        }
        Self { builder, signature, sizes, caller: Some(place) }
    }

    /// Starts the graph's own function. `known` has each variable that is no symbol, in order.
    pub fn root(builder: &'g Builder, signature: &'static Signature, known: &[i128]) -> Self {
        let mut known = known.iter().map(|&value| ir::Dim::from_integer(value));
        let variables = signature.variables.iter().map(|&(name, kind, place)| match kind {
            VariableKind::Symbol => Some(builder.0.symbol_at(name, Place::Source(place))),
            VariableKind::Depth | VariableKind::Argument => known.next(),
        });
        let sizes = Sizes { variables: variables.collect(), ..Sizes::default() };
        Self { builder: &builder.0, signature, sizes, caller: None }
    }

    /// The inputs or parameters of an argument of the graph's own function.
    pub fn declare<T: Item<'g>>(&self, argument: usize) -> T {
        let root = Slot::root(self.builder, "", self.sizes.clone());
        T::__declare(&root.member(&self.signature.arguments[argument]))
    }

    /// The state of a `&mut` argument of the graph's own function.
    pub fn state<T: Item<'g>>(&self, argument: usize) -> State<'g, T> {
        let (root, member) =
            (Slot::root(self.builder, "", self.sizes.clone()), &self.signature.arguments[argument]);
        State::at(Place::Source(member.place), T::__declare(&root.for_state().member(member)))
    }

    /// Ends a call from another function.
    pub fn leave<T: Item<'g>>(self, mut result: T) -> T {
        self.check_result(&mut result);
        self.builder.leave_call();
        result
    }

    /// Ends the graph's own function, whose result is the graph's output.
    pub fn finish<T: Item<'g>>(self, mut result: T) {
        self.check_result(&mut result);
        result.__view().each_tensor("output", &mut |name, value| self.builder.output(name, value));
    }

    fn check_result(&self, result: &mut impl Item<'g>) {
        let place = match &self.caller {
            Some(caller) if self.signature.is_transparent => caller.clone(),
            _ => Place::Source(self.signature.result_place),
        };
        let origin = origin_at(self.signature.name, place);
        self.expectation(origin, "the result").check(&self.signature.result, &mut result.__view());
    }

    /// Stands in for a body that did not compile.
    pub fn poisoned<T: Item<'g>>(&self) -> T {
        T::__declare(&Slot::poisoned(self.builder))
    }

    fn expectation<'a>(&'a self, origin: Origin, subject: &'a str) -> Expectation<'a, 'g> {
        Expectation {
            builder: self.builder,
            sizes: &self.sizes,
            origin,
            subject,
            is_argument: false,
        }
    }

    pub fn builder(&self) -> &'g Builder {
        Builder::of(self.builder)
    }

    pub fn size(&self, variable: usize) -> Dim<'g> {
        Dim(self.sizes.variable(Variable(variable)).as_size())
    }

    pub fn leading(&self, index: usize) -> Vec<Dim<'g>> {
        self.sizes.leading(Leading(index)).into_iter().map(Dim).collect()
    }

    /// `value`, which `operator` declares to have the type `ty`.
    #[track_caller]
    pub fn expect<T: Item<'g>>(&self, operator: &'static str, ty: &Type, mut value: T) -> T {
        self.expectation(origin_at(operator, caller_place()), "the value")
            .check(ty, &mut value.__view());
        value
    }

    /// What the hidden field of a struct literal holds until [`complete`](Self::complete).
    pub fn no_sizes(&self) -> StructSizes<'g> {
        let empty = StructType {
            name: "",
            variables: &[],
            id: 0,
            elements: &[],
            has_changing_methods: false,
            fields: &[],
            is_transparent: false,
        };
        StructSizes::new(self.builder, &empty, &Sizes::default())
    }

    /// Works out the dimensions of a struct literal from its fields, and checks those.
    #[track_caller]
    pub fn complete<P: Parameters<'g>>(&self, mut literal: P) -> P {
        let builder = self.builder;
        let View::Struct(hidden, ty, mut views) = literal.__view() else { return literal };
        let mut sizes = Sizes::unbound(ty.variables.len());
        sizes.bind_members(ty.fields, &views);
        for (field, view) in ty.fields.iter().zip(&mut views) {
            let (origin, subject) =
                (origin_at(ty.name, caller_place()), &format!("field `{}`", field.name));
            Expectation { builder, sizes: &sizes, origin, subject, is_argument: false }
                .check(&field.ty, view);
        }
        *hidden = StructSizes::new(builder, ty, &sizes);
        literal
    }
}
