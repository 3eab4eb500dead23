//! `primitives!`, which makes [`Primitive`](super::primitive::Primitive), [`Op`](super::Op) and all that
//! building and validation ask of them from one declaration each.
//!
//! A `plain` primitive is described in full by its fields and the shapes of its operands. A `sized`
//! one has dimensions in it, and comes `from` an `Op` of its name, whose fields the clauses see.
//!
//! | Clause | Says |
//! | --- | --- |
//! | `moves` | Its [`Mobility`](super::Mobility) |
//! | `takes` | The [`Takes`](crate::infer::Takes) of each operand. The last counts for any more. |
//! | `gives` | Its element type, if that is not the one that its operands share |
//! | `shape` | The ruling on its shape, from a pattern for those of its operands |
//! | `bound` | Once every dimension is a number: the primitive, or `None` if it changes nothing |
//! | `constant` | `false`, if it is no constant although its operands are |
//! | `folds` | `false`, if it is left to the run even where it is a small constant |

macro_rules! primitives {
    (
        plain {$(
            $(#[$doc:meta])*
            $plain:ident $(($($field:ident: $ty:ty),+))? {
                moves: $moves:expr;
                takes: $takes:expr;
                $(gives: $gives:expr;)?
                shape: |$judge:pat_param, $shapes:pat_param| $ruling:expr;
                $(constant: $constant:literal;)?
                $(folds: $folds:literal;)?
            }
        )*}
        sized {$(
            $(#[$sized_doc:meta])*
            $sized:ident $(($($bound_ty:ty),+))? from ($($open:ident: $open_ty:ty),+) {
                moves: $sized_moves:expr;
                takes: $sized_takes:expr;
                $(gives: $sized_gives:expr;)?
                shape: |$sized_judge:pat_param, $given:pat_param, $sized_shapes:pat_param|
                    $sized_ruling:expr;
                bound: |$numbers:pat_param, $shape:pat_param| $bound:expr;
                $(constant: $sized_constant:literal;)?
                $(folds: $sized_folds:literal;)?
            }
        )*}
    ) => {
        /// An operator on tensors of known shape. The node's own shape completes its description.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Primitive {
            $($(#[$doc])* $plain $(($($ty),+))?,)*
            $($(#[$sized_doc])* $sized $(($($bound_ty),+))?,)*
        }

        /// An operator of a graph that is not yet validated.
        #[derive(Clone, Debug)]
        pub enum Op {
            /// A primitive that the shapes of its operands describe in full.
            Plain(Primitive),
            $(
                #[doc = concat!("[`Primitive::", stringify!($sized), "`], from its")]
                #[doc = concat!("`", stringify!($($open),+), "`.")]
                $sized($($open_ty),+),
            )*
            /// The value of a dimension, as an `i64` of rank 0.
            Size(DimId),
            /// The first operand, once a rule that had to be deferred holds.
            Check(Check),
            /// The first of two operands if the dimension is 1, and the second if it is 0.
            Chosen(DimId),
            /// What could not be built.
            Failed(Failure),
        }

        impl Primitive {
            /// Whether it is computed before the run, if its operands are small constants.
            pub(crate) fn folds(&self) -> bool {
                match self {
                    $(Self::$plain { .. } => None$(.or(Some($constant)))?$(.or(Some($folds)))?,)*
                    $(Self::$sized { .. } => None$(.or(Some($sized_constant)))?$(.or(Some($sized_folds)))?,)*
                }
                .unwrap_or(true)
            }
        }

        #[allow(unused_variables, reason = "a clause uses only some of the fields")]
        impl Op {
            pub(crate) fn mobility(&self) -> Mobility {
                match self {
                    $(Self::Plain(Primitive::$plain $(($($field),+))?) => $moves,)*
                    $(Self::$sized($($open),+) => $sized_moves,)*
                    Self::Size(_) | Self::Check(_) | Self::Chosen(_) | Self::Failed(_) => Mobility::Free,
                    Self::Plain($(Primitive::$sized { .. })|*) => unreachable!("it is never plain"),
                }
            }

            /// Whether its values are the same in each batch and turn, given which operands' are.
            pub(crate) fn is_constant(&self, mut operands: impl Iterator<Item = bool>) -> bool {
                match self {
                    $(Self::Plain(Primitive::$plain { .. }) => None$(.or(Some($constant)))?,)*
                    $(Self::$sized(..) => None$(.or(Some($sized_constant)))?,)*
                    Self::Size(_) | Self::Chosen(_) | Self::Failed(_) => None,
                    Self::Check(_) => operands.next(),
                    Self::Plain($(Primitive::$sized { .. })|*) => unreachable!("it is never plain"),
                }
                .unwrap_or_else(|| operands.all(|is_constant| is_constant))
            }

            /// The element type that it gives. Inputs and parameters declare theirs instead.
            pub(crate) fn dtype(&self, operands: &[DType]) -> Result<DType, Failure> {
                match self {
                    $(Self::Plain(Primitive::$plain $(($($field),+))?) => {
                        dtype_from(&$takes, None$(.or(Some($gives)))?, operands)
                    })*
                    $(Self::$sized($($open),+) => {
                        dtype_from(&$sized_takes, None$(.or(Some($sized_gives)))?, operands)
                    })*
                    Self::Size(_) => Ok(DType::I64),
                    Self::Check(_) | Self::Chosen(_) => Ok(operands[0]),
                    Self::Failed(failure) => Err(failure.clone()),
                    Self::Plain($(Primitive::$sized { .. })|*) => unreachable!("it is never plain"),
                }
            }

            /// The shape that it gives. The builder asks with symbols, and validation with numbers.
            pub(crate) fn shape(
                &self,
                given: &Operands,
                judge: &mut Judge,
            ) -> Result<Shape, Failure> {
                let ruling: Ruling = match self {
                    $(Self::Plain(Primitive::$plain $(($($field),+))?) => {
                        let ($judge, $shapes) = (judge, given.shapes) else {
                            unreachable!("{self:?} has other operands")
                        };
                        $ruling
                    })*
                    $(Self::$sized($($open),+) => {
                        let ($sized_judge, $given, $sized_shapes) = (judge, given, given.shapes)
                        else {
                            unreachable!("{self:?} has other operands")
                        };
                        $sized_ruling
                    })*
                    Self::Size(dim) => return (given.dim)(*dim).map(|_| Shape::SCALAR),
                    Self::Chosen(_) => unreachable!("only one of its operands has a shape"),
                    Self::Check(check) => return check.run(given, judge).map(|()| given.shapes[0]),
                    Self::Failed(failure) => return Err(failure.clone()),
                    Self::Plain($(Primitive::$sized { .. })|*) => unreachable!("it is never plain"),
                };
                Ok(ruling?)
            }

            /// Its primitive, if its rule gave `shape` with nothing deferred, or `None` if it gives
            /// its first operand unchanged.
            pub(crate) fn bound(
                &self,
                given: &Operands,
                shape: &[usize],
            ) -> Result<Option<Primitive>, Failure> {
                Ok(match self {
                    Self::Plain(primitive) => Some(primitive.clone()),
                    $(Self::$sized($($open),+) => {
                        let ($numbers, $shape) = (given, shape);
                        $bound
                    })*
                    Self::Size(dim) => {
                        Some(Primitive::Constant($crate::infer::int((given.dim)(*dim)?).into()))
                    }
                    Self::Check(_) | Self::Chosen(_) => None,
                    Self::Failed(failure) => return Err(failure.clone()),
                })
            }
        }

        /// A pattern for the primitives that are never [`Op::Plain`].
        #[macro_export]
        macro_rules! sized_primitives {
            () => { $($crate::primitive::Primitive::$sized { .. })|* };
        }
    };
}
