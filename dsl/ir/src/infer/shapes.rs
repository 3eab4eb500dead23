//! Which rule gives the shape of each operator.

use crate::{
    DType, DiagnosticKind, Extent, Failure, HostTensor,
    graph::Parts,
    op::{Check, DimId, Op},
    primitive::{Primitive, Window},
    rules::{self, Judge, Number, Poly, Quotient, Ruling, Shape, Text},
    sized_primitives,
};

/// What is known of an operator's operands and dimensions.
pub(crate) struct Operands<'a> {
    pub(crate) graph: &'a Parts,
    pub(crate) shapes: &'a [Shape],
    /// The values of the first operand, if it is a constant.
    pub(crate) first: Option<&'a HostTensor>,
    pub(crate) dim: &'a dyn Fn(DimId) -> Result<Poly, Failure>,
}

impl Operands<'_> {
    fn list(&self, dims: &[DimId]) -> Result<Vec<Poly>, Failure> {
        dims.iter().map(|&dim| (self.dim)(dim)).collect()
    }

    fn shape(&self, dims: &[DimId]) -> Result<Shape, Failure> {
        Ok(shape_from(&self.list(dims)?)?)
    }

    /// Resolves the dimensions inside each item.
    pub(super) fn each<T: Copy, U>(
        &self,
        items: &[T],
        map: impl Fn(T, &mut dyn FnMut(DimId) -> Poly) -> U,
    ) -> Result<Vec<U>, Failure> {
        convert_each(items, map, self.dim, Poly::UNKNOWN)
    }

    pub(super) fn windows(&self, windows: &[Window<DimId>]) -> Result<Vec<Window<Poly>>, Failure> {
        self.each(windows, |window, dim| window.map(dim))
    }
}

/// The shape of these dimensions, unless they are too many.
#[expect(clippy::result_large_err, reason = "the rules are `const fn`s, which cannot box")]
pub(crate) fn shape_from(dims: &[Poly]) -> Ruling {
    rules::rank(dims.len())?;
    Ok(Shape::new(dims).expect("the rank is in range"))
}

/// Applies a fallible conversion through a `map` whose closure cannot fail.
pub(crate) fn convert_each<T: Copy, U, A, B: Copy>(
    items: &[T],
    map: impl Fn(T, &mut dyn FnMut(A) -> B) -> U,
    convert: impl Fn(A) -> Result<B, Failure>,
    filler: B,
) -> Result<Vec<U>, Failure> {
    let mut failure = None;
    let mut convert = |value| {
        convert(value).unwrap_or_else(|error| {
            failure.get_or_insert(error);
            filler
        })
    };
    let converted = items.iter().map(|&item| map(item, &mut convert)).collect();
    failure.map_or(Ok(converted), Err)
}

/// The shape that `op` gives.
pub(crate) fn shape_of(op: &Op, given: &Operands, judge: &mut Judge) -> Result<Shape, Failure> {
    let x = given.shapes.first().unwrap_or(&Shape::SCALAR);
    Ok(match op {
        Op::Input(dims) | Op::Parameter(dims) => rules::sizes(judge, &given.shape(dims)?)?,
        Op::Plain(primitive) => of_primitive(primitive, given.shapes, judge)?,
        Op::Size(dim) => (given.dim)(*dim).map(|_| Shape::SCALAR)?,
        Op::Iota(len) => rules::sizes(judge, &given.shape(&[*len])?)?,
        Op::Reshape(dims) => {
            let target = given.shape(dims)?;
            // `T - 4` is no request to infer a length, even where it comes to -1.
            let computed = |&dim: &DimId| given.graph[dim].poly.symbol_set() != 0;
            if dims.iter().zip(target.as_slice()).any(|(dim, len)| len.is(-1) && computed(dim)) {
                rules::sizes(judge, &target)?;
            }
            rules::reshape(judge, x, &target)?
        }
        Op::Broadcast(dims) => rules::broadcast_to(judge, x, &given.shape(dims)?)?,
        Op::Slice(cuts) => rules::slice(judge, x, &given.each(cuts, |c, dim| c.map(dim))?, false)?,
        Op::Pad(paddings) => rules::pad(judge, x, &given.each(paddings, |p, dim| p.map(dim))?)?,
        Op::Conv(windows, groups) => {
            let (windows, groups) = (given.windows(windows)?, (given.dim)(*groups)?);
            rules::conv(judge, [x, &given.shapes[1]], &windows, &groups)?
        }
        Op::Pool(_, windows) => rules::pool(judge, x, &given.windows(windows)?)?,
        Op::ReadSlice(axis, len) => {
            rules::read_slice(judge, [x, &given.shapes[1]], &(given.dim)(*len)?, *axis as i64)?
        }
        Op::Turn(count) => count.map(given.dim).transpose().map(|_| Shape::SCALAR)?,
        Op::Stacked(_, count) => {
            let dims = [&[(given.dim)(*count)?], x.as_slice()].concat();
            Shape::new(&dims).expect("the builder checked the rank")
        }
        Op::Check(check) => run_check(check, given, judge).map(|()| *x)?,
        Op::Failed(failure) => return Err(failure.clone()),
    })
}

fn of_primitive(
    primitive: &Primitive,
    shapes: &[Shape],
    judge: &mut Judge,
) -> Result<Shape, Failure> {
    let signed = |axes: &[usize]| axes.iter().map(|&axis| axis as i64).collect::<Vec<_>>();
    let Some((x, rest)) = shapes.split_first() else {
        let Primitive::Constant(value) = primitive else {
            unreachable!("{primitive:?} is no leaf")
        };
        let dims: Vec<Poly> = value.shape().iter().map(|&len| Poly::size(len)).collect();
        return Ok(shape_from(&dims)?);
    };
    let mut shape = *x;
    match *primitive {
        Primitive::Binary(_) | Primitive::Compare(_) | Primitive::Select => {
            for other in rest {
                shape = rules::broadcast(judge, &shape, other)?;
            }
        }
        Primitive::Concat(axis) => {
            for next in rest {
                shape = rules::concat(judge, &shape, next, axis as i64)?;
            }
        }
        Primitive::LayerNorm { .. } => {
            rules::vectors_along(judge, x, &Vec::from_iter(rest), -1)?;
        }
        Primitive::Permute(ref order) => shape = rules::permute(x, &signed(order))?,
        Primitive::Reduce(_, ref axes) => shape = rules::reduce(x, &signed(axes), true)?,
        Primitive::ArgReduce(_, axis) => shape = rules::arg_reduce(judge, x, axis as i64, true)?,
        Primitive::MatMul => shape = rules::matmul(judge, x, &rest[0])?,
        Primitive::Gather(axis) => shape = rules::gather(x, &rest[0], axis as i64)?,
        Primitive::GatherElements(axis) => {
            shape = rules::gather_elements(judge, x, &rest[0], axis as i64)?;
        }
        Primitive::ScatterElements(_, axis) => {
            rules::scatter(judge, [x, &rest[0], &rest[1]], axis as i64)?;
        }
        Primitive::WriteSlice(axis) => {
            rules::write_slice(judge, [x, &rest[0], &rest[1]], axis as i64)?;
        }
        Primitive::Unary(_)
        | Primitive::Cast(_)
        | Primitive::ArgSort(..)
        | Primitive::CumSum(_)
        | Primitive::Softmax(_)
        | Primitive::StopGradient
        | Primitive::Assert(_)
        | Primitive::Carried
        | Primitive::Last => {}
        Primitive::Constant(_) | Primitive::ReadSlice(_) | sized_primitives!() => {
            unreachable!("{primitive:?} has no operand, or an `Op` of its own")
        }
    }
    Ok(shape)
}

fn number_in(scalar: &HostTensor) -> Option<Number> {
    match scalar.dtype() {
        DType::I64 => scalar.integer_at(0).map(Number::Integer),
        _ => scalar.to_vec().ok()?.pop().map(Number::Float),
    }
}

fn run_check(check: &Check, given: &Operands, judge: &mut Judge) -> Result<(), Failure> {
    match check {
        Check::Rule(rule, dims) => {
            rule.0(judge, &Vec::from_iter(given.shapes), &given.list(dims)?)?;
        }
        Check::Shape(dims, cause) => {
            let declared = given.shape(dims)?;
            if !rules::may_match(judge, &given.shapes[0], &declared) {
                let mut text = Text::EMPTY;
                declared.write(&mut text, &given.graph.symbol_names());
                return Err(Failure::new(
                    DiagnosticKind::Value,
                    format!("{cause}{}", text.as_str()),
                ));
            }
        }
        Check::Nonzero(dim, kind, cause) => match (given.dim)(*dim)?.as_int() {
            Some(0) => return Err(Failure::new(*kind, cause)),
            known => judge.deferred |= known.is_none(),
        },
        Check::Fits(dtype) => match given.first.and_then(number_in) {
            Some(number) => number.require_fit(*dtype)?,
            None => judge.deferred = true,
        },
        Check::Divides(a, b) => match (given.dim)(*a)?.as_int().zip((given.dim)(*b)?.as_int()) {
            Some((a, b)) if let Some(quotient) = Quotient::inexact(a, b) => {
                Number::Rounded(quotient).require_fit(DType::F64)?;
            }
            known => judge.deferred |= known.is_none(),
        },
        Check::Holds(left, op, right, kind, cause) => {
            let (left, right) = ((given.dim)(*left)?, (given.dim)(*right)?);
            match left.compare(*op, &right) {
                Some(true) => {}
                None => judge.deferred = true,
                Some(false) => {
                    let symbols = given.graph.symbol_names();
                    let [left, right] = [left, right].map(|dim| Extent::of(&dim, &symbols));
                    return Err(Failure::new(*kind, format!("{cause} ({left} against {right})")));
                }
            }
        }
    }
    Ok(())
}
