//! The patterns of `rearrange`: their syntax, and their rule.

use super::{
    fault::{Ruling, refute},
    judge::Judge,
    poly::Poly,
    shape::{MAX_RANK, Shape},
    span::{Span, around_arrow, is_ellipsis},
};

/// How a pattern moves a tensor: it splits the axes into parts, orders those, and merges them.
#[derive(Clone, Copy)]
pub struct Rearrangement {
    /// The first `count` are the parts, as they lie in the tensor.
    pub parts: [Part; MAX_RANK],
    /// How many parts there are.
    pub count: usize,
    /// Which part takes each place in the result.
    pub order: [usize; MAX_RANK],
    /// The shape of the result.
    pub shape: Shape,
}

/// A name in a pattern, or one of the axes that `...` stands for.
#[derive(Clone, Copy)]
pub struct Part {
    /// The axis of the tensor that it lies in.
    pub from: usize,
    /// The axis of the result that it lies in.
    pub to: usize,
    /// Which of the sizes that follow the pattern is its own. If none is, it takes what is left.
    pub given: Option<usize>,
    name: Span,
}

/// Moves `x` as one of einops' patterns says, with `sizes` for some of its names.
pub const fn rearrange(
    judge: &mut Judge,
    x: &Shape,
    pattern: &str,
    sizes: &[(&str, Poly)],
) -> Ruling<Rearrangement> {
    let (left, Some(right)) = around_arrow(pattern.as_bytes()) else {
        refute!("the pattern needs `->` between its two sides, as in `b t d -> b d t`");
    };
    let (left, right) =
        (attempt!(Side::parse(pattern, left)), attempt!(Side::parse(pattern, right)));
    let mut plan = attempt!(Rearrangement::new(pattern, [&left, &right], x.rank));
    each!(i in 0, sizes.len() => { attempt!(plan.give(pattern, sizes[i].0, i)); });

    let (mut lengths, mut first) = ([Poly::ONE; MAX_RANK], 0);
    each!(axis in 0, x.rank => {
        let mut end = first;
        while end < plan.count && plan.parts[end].from == axis {
            end += 1;
        }
        if end == first + 1 && plan.parts[first].given.is_none() {
            lengths[first] = x.dims[axis];
        } else {
            let written = left.axes[left.written_axis(axis, x.rank)];
            let group = Group { pattern, written, axis, len: &x.dims[axis], first, end };
            attempt!(group.measure(judge, &plan.parts, sizes, &mut lengths));
        }
        first = end;
    });
    each!(i in 0, plan.count => {
        let (dim, len) = (&mut plan.shape.dims[plan.parts[i].to], &lengths[i]);
        *dim = if dim.is(1) { *len } else { dim.mul(len) };
    });
    Ok(plan)
}

/// `...` may stand for no axis, so it takes room of its own.
const ROOM: usize = MAX_RANK + 1;

/// One side of the arrow, as it is written: `...` is one name, and outside parentheses one axis.
struct Side {
    /// Each name, and the axis that it lies in.
    names: [(Span, usize); ROOM],
    count: usize,
    axes: [Span; ROOM],
    rank: usize,
    /// Which name is `...`, and whether it stands in parentheses.
    ellipsis: Option<(usize, bool)>,
}

impl Side {
    const fn parse(pattern: &str, side: Span) -> Ruling<Self> {
        let (names, axes) = ([(Span::EMPTY, 0); _], [Span::EMPTY; _]);
        let mut parsed = Self { names, count: 0, axes, rank: 0, ellipsis: None };
        let (text, mut at, mut group) = (pattern.as_bytes(), side.start, None);
        while at < side.end {
            let mut token = Span { start: at, end: at + 1 };
            match (text[at], group) {
                (b' ' | b'\t'..=b'\r', _) => {
                    at += 1;
                    continue;
                }
                (b'(', None) => group = Some(at),
                (b')', Some(start)) => (token.start, group) = (start, None),
                (b'(' | b')', _) => return unpaired(),
                (b'.', _) if is_ellipsis(text, at) => {
                    token.end = at + 3;
                    parsed.ellipsis = Some((parsed.count, group.is_some()));
                    attempt!(parsed.push_name(pattern, token));
                }
                (first @ (b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9'), _) => {
                    while token.end < side.end
                        && let b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' = text[token.end]
                    {
                        token.end += 1;
                    }
                    if first > b'9' {
                        attempt!(parsed.push_name(pattern, token));
                    } else if first != b'1' || token.end > at + 1 {
                        refute!(
                            "`{}` is no name, and the only number in a pattern is 1; name the \
                             axis, and give its size as in `h = 4`";
                            quoting token.of(pattern)
                        );
                    }
                }
                _ => refute!(
                    "a pattern cannot have `{}` here; it takes names with spaces between them, \
                     parentheses, `1`, `...` and one `->`";
                    quoting Span::character(pattern, at).of(pattern)
                ),
            }
            if group.is_none() {
                if parsed.rank == ROOM {
                    return too_many();
                }
                parsed.axes[parsed.rank] = token;
                parsed.rank += 1;
            }
            at = token.end;
        }
        if group.is_some() { unpaired() } else { Ok(parsed) }
    }

    const fn push_name(&mut self, pattern: &str, name: Span) -> Ruling<()> {
        if self.find(pattern.as_bytes(), name).is_some() {
            refute!(
                "`{}` stands twice on one side; each axis needs a name of its own";
                quoting name.of(pattern)
            );
        }
        if self.count == ROOM {
            return too_many();
        }
        self.names[self.count] = (name, self.rank);
        self.count += 1;
        Ok(())
    }

    const fn find(&self, text: &[u8], name: Span) -> Option<usize> {
        each!(i in 0, self.count => {
            let own = self.names[i].0;
            if text[own.start] == text[name.start] && are_same((text, own), (text, name)) {
                return Some(i);
            }
        });
        None
    }

    /// Its first name that `other` lacks.
    const fn missing_from<'p>(&self, other: &Self, pattern: &'p str) -> Option<&'p str> {
        each!(i in 0, self.count => {
            if other.find(pattern.as_bytes(), self.names[i].0).is_none() {
                return Some(self.names[i].0.of(pattern));
            }
        });
        None
    }

    /// The axis as it is written, of one that `...` does not stand for in a tensor of this rank.
    const fn written_axis(&self, axis: usize, rank: usize) -> usize {
        match self.ellipsis {
            Some((name, _)) if axis >= self.names[name].1 => axis + self.rank - rank,
            _ => axis,
        }
    }

    /// The axis of a tensor in which part `offset` of a name lies, if `...` has `spread` parts.
    const fn real_axis(&self, name: usize, offset: usize, spread: usize) -> usize {
        let written = self.names[name].1;
        match self.ellipsis {
            Some((ellipsis, false)) if name > ellipsis => written + spread - 1,
            Some((_, false)) => written + offset,
            _ => written,
        }
    }
}

const fn are_same((a, in_a): (&[u8], Span), (b, in_b): (&[u8], Span)) -> bool {
    let (len, mut i) = (in_a.end - in_a.start, 0);
    if len != in_b.end - in_b.start {
        return false;
    }
    while i < len && a[in_a.start + i] == b[in_b.start + i] {
        i += 1;
    }
    i == len
}

const fn unpaired<T>() -> Ruling<T> {
    refute!("parentheses come in pairs and do not nest, as in `b (h d) -> b h d`")
}

const fn too_many<T>() -> Ruling<T> {
    refute!(
        "the pattern has more than {} axes once its groups are split; take it in two steps",
        Poly::size(MAX_RANK)
    )
}

impl Rearrangement {
    /// Pairs the names of the two sides, for a tensor of this rank. Every length is still 1.
    const fn new(pattern: &str, [left, right]: [&Side; 2], rank: usize) -> Ruling<Self> {
        let spread = attempt!(spread(left, rank));
        let result_rank = match right.ellipsis {
            Some((_, false)) => right.rank + spread - 1,
            _ => right.rank,
        };
        let count = if left.ellipsis.is_some() { left.count + spread - 1 } else { left.count };
        if count > MAX_RANK || result_rank > MAX_RANK {
            return too_many();
        }
        if left.count != right.count {
            return unmatched(pattern, left, right);
        }
        let parts = [Part { from: 0, to: 0, given: None, name: Span::EMPTY }; _];
        let shape = Shape { rank: result_rank, dims: [Poly::ONE; _], ..Shape::SCALAR };
        let (mut plan, mut place) = (Self { parts, count, order: [0; _], shape }, 0);
        each!(target in 0, right.count => {
            let name = right.names[target].0;
            let Some(source) = left.find(pattern.as_bytes(), name) else {
                return unmatched(pattern, left, right);
            };
            let (first, width) = match left.ellipsis {
                Some((ellipsis, _)) if source == ellipsis => (source, spread),
                Some((ellipsis, _)) if source > ellipsis => (source + spread - 1, 1),
                _ => (source, 1),
            };
            each!(i in 0, width => {
                let (from, to) = (left.real_axis(source, i, spread), right.real_axis(target, i, spread));
                plan.parts[first + i] = Part { from, to, given: None, name };
                plan.order[place] = first + i;
                place += 1;
            });
        });
        Ok(plan)
    }

    /// Notes that the size at `index` is that of `name`.
    const fn give(&mut self, pattern: &str, name: &str, index: usize) -> Ruling<()> {
        let (text, wanted) = (pattern.as_bytes(), Span { start: 0, end: name.len() });
        each!(i in 0, self.count => {
            let part = &mut self.parts[i];
            if text[part.name.start] != b'.' && are_same((text, part.name), (name.as_bytes(), wanted)) {
                if part.given.is_some() {
                    refute!("the size of `{}` is given twice"; quoting name);
                }
                part.given = Some(index);
                return Ok(());
            }
        });
        each!(i in 1, self.count => {
            let (part, next) = (&self.parts[i - 1], &self.parts[i]);
            if part.from == next.from && part.given.is_none() && next.given.is_none() {
                refute!(
                    "the pattern has no `{}` to give a size; `{}` or `{}` may be meant";
                    quoting name, part.name.of(pattern), next.name.of(pattern)
                );
            }
        });
        refute!("the pattern has no `{}` to give a size"; quoting name)
    }
}

/// How many of the axes of a tensor of this rank `...` stands for.
const fn spread(left: &Side, rank: usize) -> Ruling<usize> {
    let named = left.rank - left.ellipsis.is_some() as usize;
    match left.ellipsis {
        Some((_, true)) => refute!("`...` can stand in parentheses only on the right"),
        Some(_) if named <= rank => Ok(rank - named),
        None if named == rank => Ok(0),
        _ => refute!(
            "the left side has rank {}, but the tensor has rank {}; spaces separate the names, a \
             group is one axis, and `...` stands for any number",
            Poly::size(named),
            Poly::size(rank)
        ),
    }
}

/// Refuses two sides that differ in their names.
const fn unmatched<T>(pattern: &str, left: &Side, right: &Side) -> Ruling<T> {
    match (right.missing_from(left, pattern), left.missing_from(right, pattern)) {
        (Some(new), Some(lost)) => {
            refute!("`{}` is not on the left; `{}` may be meant"; quoting new, lost)
        }
        (Some(new), None) => refute!(
            "`{}` is not on the left; write `1` for a new axis, and repeat it with `broadcast_to`";
            quoting new
        ),
        (None, Some(lost)) => refute!(
            "`{}` is not on the right; add it there, or write `1` for an axis of length 1 that goes";
            quoting lost
        ),
        (None, None) => panic!("the sides differ"),
    }
}

/// An axis of the tensor, and the parts `first..end` that lie in it.
struct Group<'a> {
    pattern: &'a str,
    written: Span,
    axis: usize,
    len: &'a Poly,
    first: usize,
    end: usize,
}

impl Group<'_> {
    /// Finds the lengths of its parts.
    const fn measure(
        &self,
        judge: &mut Judge,
        parts: &[Part; MAX_RANK],
        sizes: &[(&str, Poly)],
        lengths: &mut [Poly; MAX_RANK],
    ) -> Ruling<()> {
        let Self { pattern, written, len, .. } = *self;
        let (mut known, mut inferred) = (Poly::ONE, None::<usize>);
        each!(i in self.first, self.end => {
            match (parts[i].given, inferred) {
                (Some(given), _) => {
                    let (name, size) = &sizes[given];
                    if !judge.may_be_at_most(&Poly::ZERO, size) {
                        refute!(
                            "the size of `{}` is {}; leave out the one that is to be inferred",
                            *size; quoting name
                        );
                    }
                    (lengths[i], known) = (*size, if known.is(1) { *size } else { known.mul(size) });
                }
                (None, None) => inferred = Some(i),
                (None, Some(other)) => refute!(
                    "`{}` splits a length of {} in an unknown way; give the size of all its names \
                     but one, as in `{} = 4`",
                    *len; quoting written.of(pattern), parts[other].name.of(pattern)
                ),
            }
        });
        let Some(rest) = inferred else {
            if !judge.may_equal(len, &known) {
                refute!(
                    "`{}` has length {}, but axis {} has length {}",
                    known, Poly::size(self.axis), *len; quoting written.of(pattern)
                );
            }
            return Ok(());
        };
        if known.is(0) {
            refute!(
                "`{}` could be any length, since another size in `{}` is 0";
                quoting parts[rest].name.of(pattern), written.of(pattern)
            );
        }
        if !judge.may_divide(len, &known) {
            refute!(
                "`{}` cannot split axis {}, as {} does not divide its length of {}",
                Poly::size(self.axis), known, *len; quoting written.of(pattern)
            );
        }
        // A symbol among the sizes may yet be bound to 0.
        judge.deferred |= known.as_int().is_none();
        lengths[rest] = len.div(&known);
        Ok(())
    }
}
