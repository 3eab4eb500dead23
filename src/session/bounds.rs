//! The symbols that each run may choose, and how its inputs choose them.

use crate::error::SizeError;
use std::collections::BTreeMap;
use tilewright_ir::{
    Bindings, Graph, ValidGraph, bind_shapes,
    graph::Parts,
    op::{DimExpr, Op},
    valid::NodeId,
};

/// The most that each such symbol may be.
#[derive(Clone, Debug, Default)]
pub(super) struct Bounds(pub BTreeMap<String, usize>);

/// A value for each such symbol.
pub(super) type Size = BTreeMap<String, usize>;

impl Bounds {
    /// Each symbol must show in an input, and in no parameter. `largest` is the graph at the bounds.
    pub fn check(&self, graph: &Graph, largest: &ValidGraph) -> Result<(), SizeError> {
        for symbol in self.0.keys().cloned() {
            if let Some(parameter) = parameter_shaped_by(Parts::of(graph), &symbol) {
                return Err(SizeError::InParameter { symbol, parameter: parameter.into() });
            }
            let inputs = largest.inputs().iter().map(|it| (&*it.name, &*largest[it.node].shape));
            if bind_shapes(graph, Bindings::new(), inputs).get(&symbol).is_none() {
                return Err(SizeError::NotInInputs { symbol });
            }
        }
        Ok(())
    }

    /// The size that inputs of these shapes ask for. A symbol that none of them shows is at its
    /// bound: some input is then wrong, which whoever takes the inputs reports.
    pub fn size_of<'a>(
        &self,
        graph: &Graph,
        inputs: impl Iterator<Item = (&'a str, &'a [usize])>,
    ) -> Result<Size, SizeError> {
        if self.0.is_empty() {
            return Ok(Size::new());
        }
        let shown: Vec<_> =
            inputs.map(|it| (it.0, bind_shapes(graph, Bindings::new(), [it]))).collect();
        let value = |(symbol, &bound): (&String, &usize)| {
            let symbol = symbol.clone();
            let mut values =
                shown.iter().filter_map(|(input, it)| Some((*input, it.get(&symbol)?)));
            let Some((input, size)) = values.next() else { return Ok((symbol, bound)) };
            match values.find(|&(_, other_size)| other_size != size) {
                Some((other, other_size)) => {
                    let (inputs, sizes) = ([input.into(), other.into()], [size, other_size]);
                    Err(SizeError::InputsDisagree { symbol, inputs, sizes })
                }
                None if size > bound => {
                    Err(SizeError::PastBound { symbol, input: input.into(), size, bound })
                }
                None => Ok((symbol, size)),
            }
        };
        self.0.iter().map(value).collect()
    }
}

/// It can miss a length that only validation works out, which then shows at another size.
fn parameter_shaped_by<'a>(parts: &'a Parts, symbol: &str) -> Option<&'a str> {
    let symbol = parts.symbols.iter().position(|it| it.name == symbol)?;
    let mut varies: Vec<bool> = Vec::new();
    for dim in &parts.dims {
        varies.push(match dim.expr {
            _ if dim.poly.as_int().is_some() => false,
            DimExpr::Fixed(_) => false,
            DimExpr::Symbol(it) => it.index() == symbol,
            DimExpr::Apply(_, a, b) => varies[a.index()] || varies[b.index()],
            DimExpr::Axis(..) | DimExpr::Element(..) | DimExpr::Measured(..) => {
                dim.poly.symbol_set().unbounded_shr(symbol as u32) & 1 == 1
            }
        });
    }
    let is_shaped = |node: NodeId| match &parts[node].op {
        Op::Parameter(dims) => dims.iter().any(|dim| varies[dim.index()]),
        _ => false,
    };
    Some(&parts.parameters.iter().find(|it| is_shaped(it.node))?.name)
}
