//! Dimensions, as numbers where they are known and as shape arithmetic where they are symbolic.

use super::writer::{Wire, Writer, axis};
use crate::Error;
use tilewright_ir::{
    graph::Parts,
    op::{DimExpr, DimId, Op},
    rules::{DimOp, Poly},
    valid::NodeId,
};

/// A number, or an `i64` vector of one element.
#[derive(Clone, Copy)]
pub(super) enum Size<'w> {
    Fixed(i64),
    Computed(Wire<'w>),
}

pub(super) struct Dims<'a, 'w> {
    parts: &'a Parts,
    pub(super) writer: &'w Writer,
    symbols: Vec<Size<'w>>,
    /// Indexed by [`DimId`], as far as the nodes have been written.
    sizes: Vec<Size<'w>>,
}

impl<'a, 'w> Dims<'a, 'w> {
    /// Reads each symbol from the shape of an input or parameter. Only those have wires so far.
    pub(super) fn new(
        parts: &'a Parts,
        writer: &'w Writer,
        wires: &[Option<Wire<'w>>],
    ) -> Result<Self, Error> {
        let mut dims = Self { parts, writer, symbols: Vec::new(), sizes: Vec::new() };
        let mut symbols = vec![None; parts.symbols.len()];
        for (node, wire) in parts.nodes.iter().zip(wires) {
            let (Op::Input(shape) | Op::Parameter(shape), Some(wire)) = (&node.op, wire) else {
                continue;
            };
            for (axis, &dim) in shape.iter().enumerate() {
                if let Some((symbol, factor, offset)) = dims.linear_form(dim)
                    && symbols[symbol].is_none()
                {
                    let scaled = dims.apply(
                        DimOp::Sub,
                        Size::Computed(wire.length(axis)),
                        Size::Fixed(offset),
                    );
                    symbols[symbol] = Some(dims.apply(DimOp::Div, scaled, Size::Fixed(factor)));
                }
            }
        }
        for (size, symbol) in symbols.into_iter().zip(&parts.symbols) {
            let cause = || {
                format!("no input's or parameter's shape determines the symbol `{}`", symbol.name)
            };
            dims.symbols.push(size.ok_or_else(|| Error::Export { cause: cause() })?);
        }
        Ok(dims)
    }

    /// The symbol, factor and offset of a dimension that is `factor * symbol + offset`.
    fn linear_form(&self, dim: DimId) -> Option<(usize, i64, i64)> {
        let entry = &self.parts[dim];
        if let DimExpr::Symbol(symbol) = entry.expr {
            return Some((symbol.index(), 1, 0));
        }
        linear_form(&entry.poly)
    }

    /// A length from the inputs' shapes alone, which every subgraph sees, if it is that simple.
    pub(super) fn by_symbols(&self, len: &Poly) -> Option<Size<'w>> {
        len.as_int().map(Size::Fixed).or_else(|| {
            let (symbol, factor, offset) = linear_form(len)?;
            let scaled = self.apply(DimOp::Mul, self.symbols[symbol], Size::Fixed(factor));
            Some(self.apply(DimOp::Add, scaled, Size::Fixed(offset)))
        })
    }

    /// Writes the dimensions that were made before the node at `index`.
    pub(super) fn advance(&mut self, index: usize, wires: &[Option<Wire<'w>>]) {
        self.writer.write_to(None);
        while let Some(entry) = self.parts.dims.get(self.sizes.len())
            && entry.nodes_before <= index
        {
            let wire = |node: NodeId| wires[node.index()].expect("a dimension follows its nodes");
            // A lone symbol is read from an input, not from the last tensor that has it.
            let symbol = entry
                .poly
                .solve(0)
                .map(|(symbol, _)| symbol)
                .filter(|&symbol| entry.poly.equals(&Poly::symbol(symbol)));
            self.sizes.push(match (entry.expr, symbol) {
                (DimExpr::Fixed(value), _) => Size::Fixed(value),
                (DimExpr::Symbol(symbol), _) => self.symbols[symbol.index()],
                (_, Some(symbol)) => self.symbols[symbol],
                (DimExpr::Apply(op, a, b), _) => self.apply(op, self.get(a), self.get(b)),
                (DimExpr::Axis(node, _), _)
                    if self.parts[node].region.is_some()
                        && let Some(size) = self.by_symbols(&entry.poly) =>
                {
                    size
                }
                (DimExpr::Axis(node, axis), _) => Size::Computed(wire(node).length(axis)),
                (DimExpr::Element(node, index) | DimExpr::Measured(node, index, _), _) => {
                    let flat = wire(node).reshape(self.writer.ints(&[-1]));
                    Size::Computed(flat.op("Gather", &[self.writer.ints(&[index as i64])]))
                }
            });
        }
    }

    pub(super) fn get(&self, dim: DimId) -> Size<'w> {
        self.sizes[dim.index()]
    }

    /// A dimension that ONNX takes as an attribute.
    pub(super) fn fixed(&self, dim: DimId, what: &str) -> Result<i64, String> {
        self.parts[dim].poly.as_int().ok_or_else(|| format!("{what} cannot be symbolic in ONNX"))
    }

    pub(super) fn apply(&self, op: DimOp, a: Size<'w>, b: Size<'w>) -> Size<'w> {
        match (op, a, b) {
            (_, Size::Fixed(a), Size::Fixed(b)) if let Some(value) = op.on_numbers(a, b) => {
                return Size::Fixed(value);
            }
            (DimOp::Add | DimOp::Sub, _, Size::Fixed(0))
            | (DimOp::Mul | DimOp::Div, _, Size::Fixed(1)) => return a,
            _ => {}
        }
        let (a, b) = (self.list(&[a]), self.list(&[b]));
        Size::Computed(match op {
            DimOp::Add => a.op("Add", &[b]),
            DimOp::Sub => a.op("Sub", &[b]),
            DimOp::Mul => a.op("Mul", &[b]),
            // `Div` rounds towards zero, and `Mod` goes with rounding down.
            DimOp::Div => a.op("Sub", &[a.op("Mod", &[b])]).op("Div", &[b]),
            DimOp::Rem => a.op("Mod", &[b]),
            DimOp::Min => a.op("Min", &[b]),
            DimOp::Max => a.op("Max", &[b]),
        })
    }

    /// `if_negative` or `otherwise`, by the sign of `size`.
    pub(super) fn by_sign(
        &self,
        size: Size<'w>,
        if_negative: Size<'w>,
        otherwise: Size<'w>,
    ) -> Size<'w> {
        match size {
            Size::Fixed(..0) => if_negative,
            Size::Fixed(_) => otherwise,
            Size::Computed(wire) => {
                let is_negative = wire.compare("Less", wire.number(0.0));
                Size::Computed(
                    is_negative.select(self.list(&[if_negative]), self.list(&[otherwise])),
                )
            }
        }
    }

    /// The sizes as an `i64` vector.
    pub(super) fn list(&self, sizes: &[Size<'w>]) -> Wire<'w> {
        let number = |size: &Size| if let Size::Fixed(value) = *size { Some(value) } else { None };
        match (sizes, sizes.iter().map(number).collect::<Option<Vec<_>>>()) {
            (_, Some(numbers)) => self.writer.ints(&numbers),
            (&[Size::Computed(only)], _) => only,
            _ => {
                let parts: Vec<Wire> = sizes.iter().map(|&size| self.list(&[size])).collect();
                parts[0].op_with("Concat", &parts[1..], axis(0))
            }
        }
    }

    pub(super) fn shape(&self, dims: &[DimId]) -> Wire<'w> {
        self.list(&dims.iter().map(|&dim| self.get(dim)).collect::<Vec<_>>())
    }

    pub(super) fn scalar(&self, dim: DimId) -> Wire<'w> {
        self.shape(&[dim]).op("Squeeze", &[self.writer.ints(&[0])])
    }
}

fn linear_form(poly: &Poly) -> Option<(usize, i64, i64)> {
    let (symbol, _) = poly.solve(0)?;
    let offset = poly.constant_term();
    let factor = poly.sub(&Poly::int(offset)).div(&Poly::symbol(symbol));
    Some((symbol, factor.as_int()?, offset))
}
