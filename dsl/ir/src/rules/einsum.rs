//! The equations of `einsum`: their syntax, and their rule.

use super::{
    axes::rank,
    fault::{Ruling, refute},
    judge::Judge,
    matching::broadcast,
    poly::Poly,
    shape::{MAX_RANK, Shape},
    span::{Span, around_arrow, is_ellipsis},
};

/// The name of an axis: one of those that `...` stands for, aligned at the last, or a letter.
/// They sort as the axes of a result that the equation leaves out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Label(usize);

impl Label {
    const COUNT: usize = Self::letter(b'z').0 + 1;

    const fn letter(letter: u8) -> Self {
        Self(MAX_RANK + (letter - b'A') as usize)
    }

    const fn bit(self) -> u128 {
        1 << self.0
    }
}

/// The bits of the labels that `...` can stand for.
const SPREAD: u128 = (1 << MAX_RANK) - 1;

/// A label for each axis of a tensor.
#[derive(Clone, Copy)]
pub struct Labels {
    labels: [Label; MAX_RANK],
    /// Where each is written.
    places: [usize; MAX_RANK],
    /// It goes on counting where there is no more room.
    count: usize,
}

impl Labels {
    const NONE: Self = Self { labels: [Label(0); _], places: [0; _], count: 0 };

    /// The labels, from the first axis.
    pub const fn as_slice(&self) -> &[Label] {
        self.labels.split_at(self.count).0
    }

    const fn push(&mut self, label: Label, place: usize) {
        if self.count < MAX_RANK {
            (self.labels[self.count], self.places[self.count]) = (label, place);
        }
        self.count += 1;
    }

    /// Those of one side of a comma or arrow, where `...` stands for `spread` axes. Also whether
    /// it has that.
    const fn parse(equation: &str, term: Span, spread: usize) -> Ruling<(Self, bool)> {
        let (text, mut at, mut labels, mut has_ellipsis) =
            (equation.as_bytes(), term.start, Self::NONE, false);
        while at < term.end {
            match text[at] {
                letter @ (b'a'..=b'z' | b'A'..=b'Z') => labels.push(Label::letter(letter), at),
                b' ' | b'\t'..=b'\r' => {}
                b'.' if is_ellipsis(text, at) => {
                    if has_ellipsis {
                        refute!("`{}` has more than one `...`"; quoting term.of(equation));
                    }
                    each!(i in MAX_RANK - spread, MAX_RANK => { labels.push(Label(i), at); });
                    (has_ellipsis, at) = (true, at + 2);
                }
                b'(' | b')' => {
                    refute!("an equation has no groups; split and merge axes with `rearrange`")
                }
                _ => refute!(
                    "`{}` is no letter; an equation looks like `bij,bjk->bik`";
                    quoting Span::character(equation, at).of(equation)
                ),
            }
            at += 1;
        }
        Ok((labels, has_ellipsis))
    }
}

/// The rule of `einsum`. It takes the operands one by one, since a constant cannot list them.
pub struct Einsum<'a> {
    equation: &'a str,
    /// The terms of the operands that are still to come.
    inputs: Span,
    output: Option<Span>,
    /// One bit for each label that has been met, and for each that has been met again.
    seen: u128,
    repeated: u128,
    /// For each label that has been met: its length, the term that gave it, and its place there.
    axes: [(Poly, Span, usize); Label::COUNT],
}

impl<'a> Einsum<'a> {
    /// Starts on an equation that is given so many operands.
    pub const fn new(equation: &'a str, operands: usize) -> Ruling<Self> {
        let text = equation.as_bytes();
        let ((inputs, output), mut terms) = (around_arrow(text), 1);
        each!(at in 0, inputs.end => { terms += (text[at] == b',') as usize; });
        if terms != operands {
            refute!(
                "the operands number {} in the equation, where commas separate them, but {} in \
                 the list",
                Poly::size(terms),
                Poly::size(operands)
            );
        }
        let axes = [(Poly::ZERO, Span::EMPTY, 0); _];
        Ok(Self { equation, inputs, output, seen: 0, repeated: 0, axes })
    }

    /// Takes the next operand, and gives its labels.
    pub const fn operand(&mut self, judge: &mut Judge, x: &Shape) -> Ruling<Labels> {
        let (equation, text) = (self.equation, self.equation.as_bytes());
        let mut term = Span { start: self.inputs.start, end: self.inputs.start };
        while term.end < self.inputs.end && text[term.end] != b',' {
            term.end += 1;
        }
        self.inputs.start = term.end + 1;

        let (mut labels, has_ellipsis) = attempt!(Labels::parse(equation, term, 0));
        if has_ellipsis && labels.count < x.rank {
            labels = attempt!(Labels::parse(equation, term, x.rank - labels.count)).0;
        }
        if labels.count != x.rank {
            refute!(
                "`{}` has rank {}, but its operand has rank {}; each letter is one axis, and `...` \
                 stands for any number",
                Poly::size(labels.count), Poly::size(x.rank); quoting term.of(equation)
            );
        }
        let mut own = 0;
        each!(i in 0, x.rank => {
            let (label, len, place) = (labels.labels[i], &x.dims[i], labels.places[i]);
            let bit = label.bit();
            if own & bit != 0 {
                attempt!(self.diagonal(judge, x, (&labels, i), term));
            }
            if self.seen & bit == 0 {
                self.axes[label.0] = (*len, term, place);
            } else if !len.equals(&self.axes[label.0].0) {
                attempt!(self.stretch(judge, label, (len, term, place)));
            }
            self.repeated |= self.seen & bit;
            self.seen |= bit;
            own |= bit;
        });
        Ok(labels)
    }

    /// Refuses an axis that differs from an earlier one of the same operand and label.
    const fn diagonal(
        &self,
        judge: &mut Judge,
        x: &Shape,
        (labels, axis): (&Labels, usize),
        term: Span,
    ) -> Ruling<()> {
        each!(i in 0, axis => {
            if labels.labels[i].0 == labels.labels[axis].0 && !judge.may_equal(&x.dims[i], &x.dims[axis]) {
                refute!(
                    "`{}` is both {} and {} in `{}`; a letter that repeats takes a diagonal, so \
                     give each axis its own",
                    x.dims[i], x.dims[axis]; quoting self.letter_at(labels.places[i]), term.of(self.equation)
                );
            }
        });
        Ok(())
    }

    /// Broadcasts the length that a label has so far with another.
    const fn stretch(
        &mut self,
        judge: &mut Judge,
        label: Label,
        (len, term, place): (&Poly, Span, usize),
    ) -> Ruling<()> {
        let ((known, source, _), vector) = (self.axes[label.0], Shape::SCALAR.leading(1));
        let Ok(both) = broadcast(judge, &vector.with(0, known), &vector.with(0, *len)) else {
            let name = if label.bit() & SPREAD == 0 { self.letter_at(place) } else { "..." };
            refute!(
                "`{}` is {} in `{}`, but {} in `{}`; check the order of the letters",
                known, *len; quoting name, source.of(self.equation), term.of(self.equation)
            );
        };
        self.axes[label.0] = (both.dims[0], if known.is(1) { term } else { source }, place);
        Ok(())
    }

    /// The labels and the shape of the result, once it has taken every operand.
    pub const fn result(&self) -> Ruling<(Labels, Shape)> {
        let (once, spread) = (self.seen & !self.repeated, self.seen & SPREAD);
        let labels = match self.output {
            Some(term) => {
                attempt!(Labels::parse(self.equation, term, spread.count_ones() as usize)).0
            }
            None => {
                let (mut labels, mut kept) = (Labels::NONE, once | spread);
                while kept != 0 {
                    labels.push(Label(kept.trailing_zeros() as usize), 0);
                    kept &= kept - 1;
                }
                labels
            }
        };
        attempt!(rank(labels.count));
        let (mut shape, mut kept) = (Shape::SCALAR.leading(labels.count), 0);
        each!(i in 0, labels.count => {
            let bit = labels.labels[i].bit();
            if kept & bit != 0 {
                refute!(
                    "the result has `{}` twice; each of its axes needs a letter of its own";
                    quoting self.letter_at(labels.places[i])
                );
            }
            kept |= bit;
            shape.dims[i] = self.axes[labels.labels[i].0].0;
        });
        each!(i in 0, if kept & !self.seen == 0 { 0 } else { labels.count } => {
            if labels.labels[i].bit() & self.seen == 0 {
                return self.unknown(self.letter_at(labels.places[i]), once & !kept & !SPREAD);
            }
        });
        Ok((labels, shape))
    }

    /// Refuses a letter of the result. It may stand for one of `lone`, which meet no other.
    const fn unknown<T>(&self, letter: &str, lone: u128) -> Ruling<T> {
        if lone == 0 {
            refute!("the result has `{}`, which no operand has"; quoting letter);
        }
        let meant = self.letter_at(self.axes[lone.trailing_zeros() as usize].2);
        refute!("the result has `{}`, which no operand has; `{}` may be meant"; quoting letter, meant)
    }

    const fn letter_at(&self, place: usize) -> &str {
        Span::character(self.equation, place).of(self.equation)
    }
}
