//! `operators!`, which makes an operator's method, typed form and replay from one declaration.
//!
//! A declaration is the method's docs and signature, followed by clauses in this order:
//!
//! | Clause | Says |
//! | --- | --- |
//! | `build: \|x\| ..;` | The IR's value, from that of `self`. Without it, the IR's method of the same name gets the same arguments. |
//! | `method: { .. }` | In place of `build`: the whole body, in plain Rust. |
//! | `shape: \|judge, x\| ..;` | The ruling on the result's shape. Its element type comes from the signature. |
//! | `replay: \|replay, call\| ..;` | In place of `shape`: the whole result, from the replay's own values. |
//! | `typed: [generics](parameters) -> Result where [bounds] => ..;` | The typed signature, then the arguments that it passes on, or else a body. |
//!
//! `build` and `shape` see each argument converted, as [`arguments`](super::arguments) says. A body
//! sees the operator's name as `NAME`. A method of any shape `S` needs no `typed`.
//!
//! Every bound that can fail is written in the declaration and passed on as `$($tt)*`, hence the
//! square brackets. rustc's errors then quote that line, and not this macro and its invocation.

macro_rules! operators {
    ($(impl<'g $(, $generic:ident $(: $class:ident)?)*> Tensor<'g, $($receiver:ident),+> {$(
        $(#[$doc:meta])*
        pub $(($scope:tt))? fn $name:ident
        $(<$($own:ident $(: $trait:tt $(<'g, E $close:tt)?)?),+>)?
        ($($parameters:tt)*) -> $result:tt $(<$($of:tt),+>)? $(where $element:ident: $bound:tt)?
        {
            $(build: |$x:ident| $built:expr;)?
            $(method: $body:block)?
            $(shape: |$judge:pat_param, $shape:pat_param| $ruling:expr;)?
            $(replay: |$replay:pat_param, $call:pat_param| $step:expr;)?
            $($(#[$typed_doc:meta])* typed: $($typed:tt)+)?
        }
    )*})*) => {
        $(
            impl<'g $(, $generic $(: $class)?)*> Tensor<'g, $($receiver),+> {$(
                $(#[$doc])*
                #[track_caller]
                pub $(($scope))? fn $name $(<$($own $(: $trait $(<'g, E $close)?)?),+>)?
                ($($parameters)*) -> $result $(<$($of),+>)? $(where $element: $bound)?
                {
                    #[allow(dead_code)]
                    const NAME: &str = stringify!($name);
                    first!($($body)? { built!($name($($parameters)*) $($x $built)?) })
                }
            )*}

            typed_impl!([$($receiver),+] $(
                [$name $(($scope))? [$($element:)? $($bound)*] $($(#[$typed_doc])* $($typed)+)?]
            )*);
        )*

        /// Replays a call, if one of these operators has its name.
        pub(super) const fn replay(replay: &mut Replay, call: &MethodCall) -> Step {
            #[allow(non_upper_case_globals)]
            mod names {
                $($(pub const $name: &[u8] = stringify!($name).as_bytes();)*)*
            }
            match call.name {
                // rustc evaluates a small function faster than one arm of a large one.
                $($(names::$name => {
                    replayed!($name($($parameters)*) -> [$result $($($of)+)?]
                        $(shape $judge, $shape, $ruling)? $(replay $replay, $call, $step)?);
                    replayed(replay, call)
                })*)*
                _ => Err($crate::replay::Stop::Unsupported),
            }
        }

        pub(super) const NAMES: &[&str] = &[$($(stringify!($name),)*)*];
    };
}

/// A clause if it is there, and otherwise its default.
macro_rules! first {
    ($first:tt $($default:tt)?) => {
        $first
    };
}

/// The body of a method: one operator of the graph, which fails if an argument does.
macro_rules! built {
    ($name:ident($this:ident $(, $argument:ident: $(&)? $($kind:ident)+ $(<'g $(, $($_:ident)+)*>)?)* $(,)?)
     $($x:ident $built:expr)?) => {{
        #[allow(unused_mut)]
        let (x, mut operands) = ($this.value, Vec::new());
        $(operand!(operands, $argument: $($kind)+);)*
        Tensor::new(x.operator(NAME, &operands, || {
            $(let $argument = for_builder!(x, $argument: $($kind)+);)*
            $(let $x = x;)?
            Ok(first!($($built)? { x.$name($($argument),*) }))
        }))
    }};
}

/// The `const fn` that replays one operator.
macro_rules! replayed {
    ($name:ident($this:ident $(, $argument:ident: $(&)? $($kind:ident)+ $(<'g $(, $($_:ident)+)*>)?)* $(,)?)
     -> $result:tt shape $judge:pat, $x:pat, $ruling:expr) => {
        replayed!($name($this $(, $argument: $($kind)+)*) -> $result replay replay, call, {
            $(for_rule!(replay, call.shape, $argument: $($kind)+);)*
            let ($judge, $x) = (&mut replay.judge, call.shape);
            match $ruling {
                Ok(shape) => Ok($crate::replay::Value::Tensor(element_of!(call, $result), shape)),
                Err(fault) => Err($crate::replay::Stop::Refuted(fault)),
            }
        });
    };
    ($name:ident($this:ident $(, $argument:ident: $(&)? $($kind:ident)+ $(<'g $(, $($_:ident)+)*>)?)* $(,)?)
     -> $result:tt replay $replay:pat, $call:pat, $step:expr) => {
        #[allow(unused_variables)]
        const fn replayed($replay: &mut Replay, call: &MethodCall) -> Step {
            let ($call, [_, $($argument),*]) = (call, call.operands) else {
                return Err($crate::replay::Stop::Unsupported);
            };
            $step
        }
    };
    ($name:ident $($_:tt)*) => {
        compile_error!(concat!("`", stringify!($name), "` needs either `shape` or `replay`"));
    };
}

macro_rules! element_of {
    ($call:ident, [Self]) => {
        $call.element
    };
    ($call:ident, [Tensor 'g $element:ident $(S)?]) => {
        $crate::language::ElementType::Known(<$element as Element>::DTYPE)
    };
}

macro_rules! typed_impl {
    ([E, S] $([$name:ident $bound:tt])*) => {};
    ([E] $($typed:tt)*) => {
        impl<'g, E: Element, S: Shape> Tensor<'g, E, S> { $(typed_method!$typed;)* }
    };
    ([bool] $($typed:tt)*) => {
        impl<'g, S: Shape> Tensor<'g, bool, S> { $(typed_method!$typed;)* }
    };
}

/// A typed form proves its shapes, and leaves the rest to the `Dyn` method of its name.
macro_rules! typed_method {
    ($name:ident (crate) $bound:tt) => {};
    ($name:ident $bound:tt) => {
        compile_error!(concat!("`", stringify!($name), "` needs `typed`"));
    };
    ($name:ident [$($bound:tt)*] $(#[$doc:meta])* [$($generics:tt)*]
     ($this:ident $($parameters:tt)*) -> $result:ty $(where [$($bounds:tt)*])?
     => $(($($argument:expr),*);)? $({ $($body:tt)* })?) => {
        #[doc = concat!("[`", stringify!($name), "`](#method.", stringify!($name), ") on typed shapes.")]
        $(#[$doc])*
        #[track_caller]
        #[inline(never)] // See `typed::check`.
        pub fn $name<$($generics)*>($this $($parameters)*) -> $result
        where
            $($($bounds)*,)?
            $($bound)*
        {
            #[allow(dead_code)]
            const NAME: &str = stringify!($name);
            $($this.into_dyn().$name($($argument),*).assume())?
            $($($body)*)?
        }
    };
}
