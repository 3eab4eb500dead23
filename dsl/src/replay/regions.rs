//! What has to keep its shape in the replay: state, and what passes through a branch or loop that
//! the run decides.

use super::{
    state::{Replay, Site},
    value::Value,
};
use crate::text::same_text;
use tilewright_ir::{
    each,
    rules::{MAX_SYMBOLS, Poly},
};

/// Why two values must have the same shapes.
#[derive(Clone, Copy)]
pub(super) enum Agreement {
    Assignment,
    Branches,
    For,
    While,
}

/// What messages call the index of a loop.
const INDEX: &str = "index";

impl Replay {
    /// An assignment to state, or to a part of a variable. The site names the place.
    pub const fn assign(&mut self, site: Site, [new, old]: [Value; 2]) -> Value {
        self.require_agreement(site, Agreement::Assignment, &old, &new);
        Value::UNIT
    }

    /// Whether the body of a `while` is yet to be replayed. `before` keeps what it started with.
    pub const fn goes_on<const N: usize>(
        &mut self,
        (site, condition): (Site, Value),
        sites: [Site; N],
        before: &mut Option<[Value; N]>,
        assigned: &mut [Value; N],
    ) -> bool {
        let Some(before) = before else {
            self.require_rank_0(site, "while", &condition);
            *before = Some(*assigned);
            return true;
        };
        each!(i in 0, N => { self.require_agreement(sites[i], Agreement::While, &before[i], &assigned[i]); });
        *assigned = *before;
        false
    }

    pub(super) const fn require_rank_0(&mut self, site: Site, operator: &str, condition: &Value) {
        if matches!(condition, Value::Tensor(_, shape) if shape.rank > 0)
            && self.refutes(site, operator)
        {
            self.message.push("the condition must have rank 0");
            self.write_operands(site, &[*condition], false);
            self.message.push("; reduce it with `any(..)` or `all(..)`, or choose element by element with `select`");
        }
    }

    /// The site names the variable that is `first` and then `second`.
    pub(super) const fn require_agreement(
        &mut self,
        site: Site,
        why: Agreement,
        first: &Value,
        second: &Value,
    ) {
        let holds_tensors = self.holds_only_tensors(first) && self.holds_only_tensors(second);
        if holds_tensors && self.fits(second, first) {
            return;
        }
        let (operator, rule, between, end) = match why {
            Agreement::Assignment => {
                ("assign", "an assignment must keep the shape", ", and is given ", "")
            }
            Agreement::Branches => (
                "if",
                "both branches must give the same shape",
                " in the first, and ",
                " in the second",
            ),
            Agreement::For => (
                "for",
                "each turn must keep the shape",
                ", and then ",
                "; a loop over a symbol is not unrolled, so fill a tensor of the final size with `write_slice`",
            ),
            Agreement::While => ("while", "each turn must keep the shape", ", and then ", ""),
        };
        if !self.refutes(site, operator) {
            return;
        }
        if same_text(site.2, "return") {
            self.message
                .push("a `return` cannot leave a loop or a nested branch that the run decides; ");
            self.message.push("assign a variable, and return after it");
        } else if holds_tensors {
            self.message.push(rule).push(if first.is_list() { " and length: " } else { ": " });
            self.message.push(site.2).push(" is ");
            self.write_value(first);
            self.message.push(between);
            self.write_value(second);
            self.message.push(end);
        } else {
            self.message.push(site.2).push(" holds a plain value, ").push(match why {
                Agreement::Assignment => "so assign the whole variable",
                _ => "which cannot depend on the run; make it a tensor, as `constant(0)` is",
            });
        }
    }

    const fn holds_only_tensors(&self, value: &Value) -> bool {
        match *value {
            Value::Unknown | Value::Skipped | Value::Tensor(..) | Value::Struct(..) => true,
            Value::Optional(item, _) | Value::Repeat(item, _) | Value::Taken(Some(item), _) => {
                self.holds_only_tensors(self.get(item))
            }
            Value::Pairs(a, b) => {
                self.holds_only_tensors(self.get(a)) && self.holds_only_tensors(self.get(b))
            }
            Value::Tuple(cells) | Value::List(cells) => {
                each!(i in 0, cells.len => {
                    if !self.holds_only_tensors(&self.item(cells, i)) {
                        return false;
                    }
                });
                true
            }
            _ => false,
        }
    }

    /// The number of turns so far of a loop that starts. It borrows one of the last symbols, so
    /// that `t..t + 1` has a length, and is unknown if the function needs that symbol.
    pub(super) const fn enter_index(&mut self) -> Poly {
        self.open_loops += 1;
        let Some(symbol) = self.index_symbol(self.open_loops) else { return Poly::UNKNOWN };
        self.symbols[symbol] = INDEX;
        self.judge.chosen |= 1 << symbol;
        Poly::symbol(symbol)
    }

    pub(super) const fn leave_index(&mut self) {
        self.open_loops -= 1;
    }

    const fn index_symbol(&self, depth: usize) -> Option<usize> {
        if self.named_symbols + depth <= MAX_SYMBOLS { Some(MAX_SYMBOLS - depth) } else { None }
    }

    pub(super) const fn depends_on_index(&self, value: &Poly) -> bool {
        self.open_loops > 0
            && !value.is_unknown()
            && self.named_symbols < MAX_SYMBOLS
            && value.symbol_set() >> self.named_symbols != 0
    }
}
