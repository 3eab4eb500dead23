//! `kernels!`, which makes [`Kernel`](super::Kernel), and all that the passes ask of one, from one
//! declaration each. The clauses see the kernel's fields. Those in brackets may be left out.
//!
//! | Clause | Says |
//! | --- | --- |
//! | (`from`) | A primitive, and its value from the translator, the node and the operands |
//! | `split` | The work's [`Split`](super::Split) |
//! | (`overwrites`) | Its [`Overwrites`](super::Overwrites), if any |
//! | (`inboxes`) | How many of the first operands it gets densely, as a tile would, since strides could change the order of a sum. One by default. |
//! | (`flops`) | The work's multiplications and additions, if it is a product |
//! | (`scratch`) | The bytes that it needs beside its operands and results, from the work and a partition |
//! | `cost` | Its [`Cost`](super::Cost), from the vector unit and one tile's [`Share`](super::Share) |
//! | `call` | How a [`Cell`](super::Cell) is computed, from its operands into its bytes |

// The table gives the primitive to match, so that the error for a missing one points there.
macro_rules! kernels {
    (
        primitive: |$this:ident| $primitive:expr;
        without_kernel {$(
            $plain:pat => |$t:pat_param, $node:pat_param, $values:pat_param| $value:expr,
        )*}
        $(
            $(#[$doc:meta])*
            $name:ident $(($($field:ident: $ty:ty),+))? {
                $(
                    from: $from:pat => |$from_t:pat_param, $from_node:pat_param, $operands:pat_param|
                        $translated:expr;
                )*
                split: |$split_work:pat_param| $split:expr;
                $(overwrites: $overwrites:expr;)?
                $(inboxes: $inboxes:literal;)?
                $(flops: |$flops_work:pat_param| $flops:expr;)?
                $(scratch: |$scratch_work:pat_param, $partition:pat_param| $scratch:expr;)?
                cost: |$unit:pat_param, $share:pat_param| $cost:expr;
                call: |$cell:pat_param, $views:pat_param, $out:pat_param| $call:expr;
            }
        )*
    ) => {
        /// What a tile does with the operands of a cell. Axes are those of the result.
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum Kernel {
            $($(#[$doc])* $name $(($($ty),+))?,)*
        }

        #[allow(irrefutable_let_patterns, reason = "some take any number of operands")]
        impl Translator<'_> {
            /// The plain translation of a node, from the values that it reads.
            pub fn primitive(&mut self, node: &Node, values: &[Value]) -> Value {
                let $this = node;
                match $primitive {
                    $($plain => {
                        let ($t, $node, $values) = (self, node, values) else { misfit(node) };
                        $value
                    })*
                    $($($from => {
                        let ($from_t, $from_node, $operands) = (self, node, values) else {
                            misfit(node)
                        };
                        $translated
                    })*)*
                }
            }
        }

        #[allow(unused_variables, reason = "a clause uses only some of the fields")]
        impl Work {
            pub(in crate::ops) fn split(&self) -> Split {
                match &self.kernel {
                    $(Kernel::$name $(($($field),+))? => {
                        let $split_work = self;
                        $split
                    })*
                }
            }

            pub(in crate::ops) fn overwrites(&self) -> Option<Overwrites> {
                match self.kernel {
                    $(Kernel::$name { .. } => None$(.or(Some($overwrites)))?,)*
                }
            }

            pub fn inboxes(&self) -> usize {
                match self.kernel {
                    $(Kernel::$name { .. } => [$($inboxes,)? 1][0],)*
                }
            }

            /// The multiplications and additions of a product. Other kernels count as none.
            pub fn flops(&self) -> f64 {
                match &self.kernel {
                    $(Kernel::$name $(($($field),+))? => [$({
                        let $flops_work = self;
                        $flops
                    },)? 0.0][0],)*
                }
            }

            pub fn scratch_bytes(&self, partition: &Partition) -> usize {
                match &self.kernel {
                    $(Kernel::$name { .. } => [$({
                        let ($scratch_work, $partition) = (self, partition);
                        $scratch
                    },)? 0][0],)*
                }
            }

            pub fn cost(&self, unit: &VectorUnit, share: Share) -> Cost {
                match &self.kernel {
                    $(Kernel::$name $(($($field),+))? => {
                        let ($unit, $share) = (unit, share);
                        $cost
                    })*
                }
            }
        }

        #[allow(irrefutable_let_patterns, unused_variables, reason = "as above")]
        impl Cell<'_> {
            /// Runs the work's kernel. A product gives its sums.
            pub fn run_kernel(&self, out: &mut [u8]) -> Result<(), BadValue> {
                let operands = &self.operands[..self.work.arity];
                match &self.work.kernel {
                    $(Kernel::$name $(($($field),+))? => {
                        let ($cell, $views, $out) = (self, operands, out) else { misfit(self.work) };
                        $call
                    })*
                }
                Ok(())
            }
        }

        fn misfit(what: &dyn std::fmt::Debug) -> ! {
            unreachable!("its declaration has other operands: {what:?}")
        }
    };
}
