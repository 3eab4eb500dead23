//! A chain of operators under construction, and random arguments for the next.

use super::table::Operator;
use crate::{
    Builder, Dim, Slices, Tensor,
    language::ElementType,
    replay::{Replay, Site, Value, expressions::with_element},
};
use std::cell::{Cell, RefCell};
use tilewright_ir::{
    Element,
    rules::{Cut, DimOp, Poly, Shape, Text},
};

const SITE: Site = Site(0, 0, "");
const SYMBOLS: [&str; 2] = ["B", "T"];
const EXTREMES: [i64; 6] = [i64::MIN, i64::MIN + 1, 1 << 32, 1 << 62, i64::MAX - 1, i64::MAX];

/// Which integers arguments are drawn from.
#[derive(Clone, Copy, PartialEq)]
pub enum Numbers {
    Small,
    Extreme,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Proved,
    Deferred,
    Refuted,
}

/// An argument as the replay sees it, and as the builder does.
#[derive(Clone, Copy)]
pub struct Both<T>(pub Value, pub T);

pub type Size<'g> = Both<Dim<'g>>;

impl<'g> Size<'g> {
    pub fn of(value: i64) -> Self {
        Self(Value::integer(value), Dim(value.into()))
    }

    pub fn apply(self, op: DimOp, other: Self) -> Self {
        let poly = self.0.as_poly().apply(op, &other.0.as_poly());
        Self(Value::size(poly), Dim(self.1.0.apply(op, other.1.0)))
    }
}

pub struct Chain<'g> {
    pub g: &'g Builder,
    numbers: Numbers,
    /// What tensors are filled with. It is an input, so that validation has nothing to fold.
    zero: Tensor<'g, f32>,
    replay: RefCell<Box<Replay>>,
    last: Cell<Both<Tensor<'g, f32>>>,
    operands: RefCell<Vec<Value>>,
    story: RefCell<Vec<String>>,
}

impl<'g> Chain<'g> {
    /// Starts from a tensor of random shape.
    pub fn new(g: &'g Builder, numbers: Numbers) -> Self {
        let mut replay = Box::new(Replay::new());
        replay.symbols[..2].copy_from_slice(&SYMBOLS);
        // The builder numbers its symbols in the order that it meets them.
        _ = SYMBOLS.map(|name| g.symbol(name));
        let zero = g.input("zero", ());
        let chain = Self {
            g,
            numbers,
            zero,
            replay: replay.into(),
            last: Both(Value::Unknown, zero).into(),
            operands: RefCell::default(),
            story: RefCell::default(),
        };
        let dims: Vec<_> = (0..fastrand::usize(..=5)).map(|_| chain.length()).collect();
        chain.last.set(chain.tensor(dims));
        chain
    }

    /// Applies an operator, unless the replay has lost track of the chain.
    pub fn extend(&self, operator: &Operator) -> bool {
        let is_known = self.replay.borrow().failed.is_none() && self.predicted().is_some();
        let goes_on = is_known && !self.last.get().1.value.is_poisoned();
        if goes_on {
            (operator.apply)(self);
        }
        goes_on
    }

    /// The verdict, the shapes that the replay and the builder give, and the steps in words.
    pub fn conclude(self) -> (Verdict, Option<Shape>, Shape, String) {
        let (replay, last) = (self.replay.borrow(), self.last.get().1);
        self.g.output("y", last);
        let message = replay.message.as_str();
        assert!(!message.contains("is not an operator"), "{message}");
        let verdict = match (replay.failed, replay.judge.deferred) {
            // The lint on the order of symbols refuses what does work.
            (Some(_), _) if !message.contains("scrambles") => Verdict::Refuted,
            (None, false) => Verdict::Proved,
            _ => Verdict::Deferred,
        };
        let story = format!("{}\n{message}", self.story.borrow().join("\n"));
        (verdict, self.predicted(), last.value.shape(), story)
    }

    fn predicted(&self) -> Option<Shape> {
        if let Value::Tensor(_, shape) = self.last.get().0 { Some(shape) } else { None }
    }

    /// Notes an operand for the replay, and gives it for the builder.
    pub fn pass<T>(&self, Both(value, real): Both<T>) -> T {
        self.operands.borrow_mut().push(value);
        real
    }

    /// Replays the method that gave `result` from the operands passed.
    pub fn method(&self, name: &str, result: Tensor<'g, f32>) {
        self.step(name, result, Replay::method);
    }

    /// As `method`, for a free function.
    pub fn function(&self, name: &str, result: Tensor<'g, f32>) {
        self.step(name, result, Replay::builtin);
    }

    /// As `method`, for `nn::einsum`.
    pub fn einsum(&self, result: Tensor<'g, f32>) {
        self.step("einsum", result, |replay, site, _, _, operands| replay.einsum(site, operands));
    }

    fn step(
        &self,
        name: &str,
        result: Tensor<'g, f32>,
        replayed: fn(&mut Replay, Site, &str, ElementType, &[Value]) -> Value,
    ) {
        let (replay, operands) = (&mut **self.replay.borrow_mut(), self.operands.take());
        let words: Vec<_> = operands.iter().map(|operand| describe(replay, operand)).collect();
        self.story.borrow_mut().push(format!("{name}({})", words.join(", ")));
        let mut value = replayed(replay, SITE, name, ElementType::Inferred, &operands);
        if matches!(value, Value::Tuple(_) | Value::List(_) | Value::Repeat(..)) {
            value = replay.item_at(&value, &Poly::ZERO);
        }
        self.last.set(Both(value, result));
    }

    /// The result so far.
    pub fn x<E: Element>(&self) -> Both<Tensor<'g, E>> {
        let Both(value, tensor) = self.last.get();
        Both(with_element(value, ElementType::Known(E::DTYPE)), tensor.cast())
    }

    /// The dimensions of the result so far.
    pub fn dims(&self) -> Vec<Size<'g>> {
        let (shape, tensor) = (self.predicted().unwrap(), self.last.get().1);
        let dims = shape.as_slice().iter().enumerate();
        dims.map(|(axis, &len)| Both(Value::size(len), tensor.dim(axis))).collect()
    }

    /// One of `dims`, or any length if there is no such axis.
    pub fn dim(&self, axis: isize) -> Size<'g> {
        let dims = self.dims();
        let axis = if axis < 0 { dims.len().wrapping_add_signed(axis) } else { axis as usize };
        dims.get(axis).copied().unwrap_or_else(|| self.length())
    }

    pub fn rank(&self) -> usize {
        self.predicted().unwrap().rank
    }

    /// A number, most often one in `usual`.
    pub fn int(&self, usual: std::ops::RangeInclusive<i64>) -> Size<'g> {
        Size::of(match fastrand::u8(..16) {
            0..4 if self.numbers == Numbers::Extreme => fastrand::choice(EXTREMES).unwrap(),
            0 => fastrand::i64(-2..=6),
            _ => fastrand::i64(usual),
        })
    }

    /// An axis of the result so far, or now and then none.
    pub fn axis(&self) -> Size<'g> {
        let rank = self.rank().max(1) as i64;
        self.int(-rank..=rank - 1)
    }

    /// A number or an expression of symbols that is never negative.
    pub fn length(&self) -> Size<'g> {
        let symbol = || {
            let index = fastrand::usize(..2);
            Both(Value::size(Poly::symbol(index)), self.g.symbol(SYMBOLS[index]))
        };
        let number = || Size::of(fastrand::choice([0, 1, 1, 2, 2, 3, 4, 4, 6]).unwrap());
        match fastrand::u8(..8) {
            0 | 1 => symbol(),
            2 => symbol().apply(fastrand::choice([DimOp::Add, DimOp::Mul]).unwrap(), number()),
            _ => number(),
        }
    }

    /// Any integer argument: most often a number in `usual`, and otherwise arithmetic on symbols.
    pub fn size(&self, usual: std::ops::RangeInclusive<i64>) -> Size<'g> {
        match fastrand::u8(..12) {
            0 => self.length(),
            1 => self.length().apply(DimOp::Sub, self.length()),
            2 => self.length().apply(DimOp::Div, Size::of(2)),
            _ => self.int(usual),
        }
    }

    /// `dims`, now and then with one changed or left out.
    pub fn nearly(&self, mut dims: Vec<Size<'g>>) -> Vec<Size<'g>> {
        match (fastrand::u8(..12), fastrand::choice(0..dims.len())) {
            (0, Some(axis)) => _ = dims.remove(axis),
            (1 | 2, Some(axis)) => dims[axis] = self.size(0..=4),
            _ => {}
        }
        dims
    }

    /// A list for the replay, and a `Vec` for the builder.
    pub fn list<T>(&self, items: impl IntoIterator<Item = Both<T>>) -> Both<Vec<T>> {
        let (values, items): (Vec<_>, _) = items.into_iter().map(|Both(a, b)| (a, b)).unzip();
        Both(self.replay.borrow_mut().list(&values), items)
    }

    /// A size for a name in a pattern.
    pub fn named(&self, name: &'static str, size: Size<'g>) -> Both<(&'static str, Dim<'g>)> {
        Both(self.replay.borrow_mut().tuple(&[Value::Text(name), size.0]), (name, size.1))
    }

    /// Zeros of this shape.
    pub fn tensor<E: Element>(&self, dims: Vec<Size<'g>>) -> Both<Tensor<'g, E>> {
        let Both(shape, dims) = self.list(dims);
        let replay = &mut *self.replay.borrow_mut();
        let value = replay.builtin(SITE, "zeros", ElementType::Known(E::DTYPE), &[shape]);
        Both(value, self.zero.cast::<E>().broadcast_to(dims))
    }

    /// What to add before and after each of `axes`.
    pub fn paddings(&self, axes: usize) -> Both<Vec<(Dim<'g>, Dim<'g>)>> {
        let sides = |_| {
            let Both(value, sides) = self.list([self.size(0..=2), self.int(0..=2)]);
            Both(value, (sides[0], sides[1]))
        };
        self.list((0..axes).map(sides))
    }

    /// Cuts of some leading axes.
    pub fn slices(&self) -> Both<Slices<'g>> {
        let bound = || if fastrand::bool() { self.size(-3..=3) } else { self.dim(0) };
        let cut = |_| match fastrand::u8(..5) {
            0 => Cut::Index(self.size(-2..=2)),
            _ => Cut::Range {
                start: fastrand::bool().then(|| self.size(-3..=3)),
                end: fastrand::bool().then(bound),
                inclusive: fastrand::u8(..6) == 0,
                step: if fastrand::bool() { Size::of(1) } else { self.size(-2..=2) },
            },
        };
        let cuts: Vec<_> = (0..fastrand::usize(1..=2)).map(cut).collect();
        let values: Vec<_> =
            cuts.iter().map(|cut| Value::Cut(cut.map(|size| size.0.as_poly()))).collect();
        let cuts = cuts.iter().map(|cut| cut.map(|size| size.1.0)).collect();
        Both(self.replay.borrow_mut().slices(&values), Slices { cuts, builder: None })
    }
}

fn describe(replay: &Replay, value: &Value) -> String {
    let mut text = Text::EMPTY;
    match *value {
        Value::Tensor(_, shape) => shape.write(text.push("tensor"), &SYMBOLS),
        Value::Integer(poly, _) => poly.write(&mut text, &SYMBOLS),
        Value::Cut(cut) => {
            return format!("{:?}", cut.map(|bound| describe(replay, &Value::size(bound))));
        }
        Value::Text(words) => _ = text.push(words),
        Value::List(cells) | Value::Tuple(cells) | Value::Slices(cells) => {
            let items = replay.items(cells).iter().map(|item| describe(replay, item));
            return format!("[{}]", items.collect::<Vec<_>>().join(", "));
        }
        _ => _ = text.push("_"),
    }
    text.as_str().to_owned()
}
