//! Seeded random graphs, which mix views, fusion and layouts in ways that nobody thought of.

use super::case::{Case, cumsum, dims, shape_of, sliding};
use tilewright_ir::{
    DType, Value, Yielded,
    primitive::{Extreme, Padding, ReduceOp},
    rules::Cut,
};

const MAX_LEN: usize = 3000;

/// Whether a graph has branches and loops, of which a run may leave some out.
#[derive(Clone, Copy)]
pub enum Flow {
    Straight,
    WithRegions,
}

pub fn flow(seed: u64) -> Flow {
    if seed % 5 < 2 { Flow::WithRegions } else { Flow::Straight }
}

fn below(case: &Case, bound: usize) -> usize {
    case.random.borrow_mut().usize(..bound)
}

fn leaf<'g>(case: &'g Case, dtype: DType, shape: &[usize]) -> Value<'g> {
    [Case::input, Case::parameter, Case::constant][below(case, 3)](case, dtype, shape)
}

fn grow<'g>(case: &'g Case, x: Value<'g>, earlier: &[Value<'g>], flow: Flow) -> Value<'g> {
    let families = match flow {
        Flow::Straight => 9,
        Flow::WithRegions => 11,
    };
    match below(case, families) {
        0..3 => moved(case, x),
        3 => ordered(case, x, earlier),
        _ if x.dtype() == DType::Bool => grow(case, x.cast(DType::I8), &[], flow).cast(DType::Bool),
        4..9 => small(computed(case, x)),
        _ => in_region(case, x, earlier),
    }
}

/// Brings floats back to numbers whose sums are exact in any order. So a wrong element cannot hide
/// in a tolerance, and no rounding can change an order. Integers wrap, and are exact as they are.
fn small(x: Value) -> Value {
    if !x.dtype().is_float() {
        return x;
    }
    // The offset keeps the small errors of Winograd's method from crossing an integer.
    (x + x.scalar_like(1.0 / 256.0)).floor() % x.scalar_like(13.0)
}

/// Elements of `x` in other places.
fn moved<'g>(case: &'g Case, x: Value<'g>) -> Value<'g> {
    let (dtype, mut shape) = (x.dtype(), shape_of(x));
    let (rank, axis) = (shape.len(), below(case, shape.len()));
    let (at, len) = (axis as i64, shape[axis]);
    match below(case, 13) {
        0 | 1 => x.transpose(at, below(case, rank) as i64),
        2 => x.slice_axis(at, Cut::every([-2, -1, 2, 3][below(case, 4)])),
        3 => {
            case.random.borrow_mut().shuffle(&mut shape);
            x.reshape(&dims(&shape)).stop_gradient()
        }
        4 if rank > 2 => x.flatten(1),
        4 | 5 if rank < 5 => {
            shape.insert(0, 1 + below(case, 3));
            x.broadcast_to(&dims(&shape))
        }
        6 => case.builder.concat(&[x, x.flip(at)], at),
        7 => x.gather(case.indices(&[1 + below(case, 9)], len), at),
        8 => {
            let next = || (below(case, 2) as i64).into();
            let padding = |_| Padding { before: next(), after: next(), between: next() };
            x.pad(&(0..rank).map(padding).collect::<Vec<_>>(), leaf(case, dtype, &[]))
        }
        9 => {
            let part = 1 + below(case, len);
            x.read_slice(number(case, below(case, len - part + 1)), dims(&[part])[0], at)
        }
        10 => {
            shape[axis] = 1;
            x.write_slice(number(case, below(case, len)), leaf(case, dtype, &shape), at)
        }
        _ => {
            shape[axis] = 1 + below(case, 5);
            let op = [None, Some(ReduceOp::Max)][below(case, 2)];
            x.scatter(case.indices(&shape, len), leaf(case, dtype, &shape), at, op)
        }
    }
}

/// What follows from the order of the elements of `x`, and its conversions.
fn ordered<'g>(case: &'g Case, x: Value<'g>, earlier: &[Value<'g>]) -> Value<'g> {
    let (dtype, shape) = (x.dtype(), shape_of(x));
    let (rank, axis) = (shape.len(), below(case, shape.len()));
    let at = axis as i64;
    match below(case, 7) {
        0 => {
            let other = earlier.iter().find(|it| shape_of(**it) == shape).unwrap_or(&x).flip(at);
            x.lt(other).select(other, x)
        }
        1 => x.max(&[at], true),
        2 => x.gather_elements(x.argsort(at, [Extreme::Max, Extreme::Min][below(case, 2)]), at),
        3 => x.argmax(at, true).cast(dtype).broadcast_to(&dims(&shape)).ne(x).select(x.flip(at), x),
        4 if rank > 2 => x.pool(
            ReduceOp::Max,
            &dims(&[2; 3][..rank - 2]),
            &sliding(&vec![[1, 1, 0, 1]; rank - 2]),
        ),
        5 => {
            let len = shape[rank - 1];
            x.ge(case.builder.arange(dims(&[len])[0]).cast(dtype)).select(x, x.flip(at))
        }
        _ => {
            // Through `i8`, so that the numbers stay small.
            let other = x.cast(DType::ALL[below(case, DType::ALL.len())]);
            other.cast(DType::I8).cast(dtype)
        }
    }
}

/// Sums and products of the elements of `x`, which are numbers.
fn computed<'g>(case: &'g Case, x: Value<'g>) -> Value<'g> {
    let (dtype, mut shape) = (x.dtype(), shape_of(x));
    let (rank, axis) = (shape.len(), below(case, shape.len()));
    let at = axis as i64;
    let convolves = rank > 2 && (dtype.is_float() || dtype == DType::I32);
    match below(case, 10) {
        0 | 1 => {
            shape[axis] = 1;
            x + leaf(case, dtype, &shape[below(case, rank)..])
        }
        2 => (-x * x.scalar_like(2.0)).abs().maximum(x.relu()),
        3 => x - x.max(&[at], true),
        4 => x.sum(&[at], true),
        5 => {
            let columns = 1 + below(case, 40);
            x.matmul(leaf(case, dtype, &[columns, shape[rank - 1]]).transpose(0, 1))
        }
        6 => x.matmul(x.transpose(-1, -2)),
        7 if convolves => {
            let filters = [&[1 + below(case, 9), shape[1]], &[2; 3][..rank - 2]].concat();
            let windows = vec![[1 + below(case, 2) as i64, 1, 1, 1]; rank - 2];
            x.conv(leaf(case, dtype, &filters), &sliding(&windows), 1.into())
        }
        8 if convolves => {
            let size = 1 + 2 * below(case, 2);
            let (groups, filters) =
                [(1, 1 + below(case, 40)), (shape[1], shape[1])][below(case, 4) / 3];
            let filters = [&[filters, shape[1] / groups], &[size; 3][..rank - 2]].concat();
            let (stride, padding) = (1 + below(case, 2) as i64, size as i64 / 2);
            let windows = sliding(&vec![[stride, 1, padding, padding]; rank - 2]);
            x.conv(leaf(case, dtype, &filters), &windows, (groups as i64).into())
        }
        _ => cumsum(x, at),
    }
}

/// A function of floats that no type computes exactly, so nothing may be ordered by it.
fn rounded<'g>(case: &'g Case, x: Value<'g>) -> Value<'g> {
    let (dtype, shape) = (x.dtype(), shape_of(x));
    let (others, last) = shape.split_at(shape.len() - 1);
    match below(case, 7) {
        0 => x.softmax(below(case, shape.len()) as i64),
        1 => x.softmax(-1).matmul(leaf(case, dtype, &[last[0], 5]).abs()),
        2 => x.layer_norm(leaf(case, dtype, last), leaf(case, dtype, last), 1e-5),
        3 => x.cross_entropy(case.indices(others, last[0]).relu()),
        4 => x.tanh().attention(x.tanh(), x, None),
        5 => x.tanh().causal_attention(x.tanh(), x.silu(), None),
        _ => x.tanh() + x.gelu(),
    }
}

fn in_region<'g>(case: &'g Case, x: Value<'g>, earlier: &[Value<'g>]) -> Value<'g> {
    let shape = shape_of(x);
    let (rank, axis) = (shape.len(), below(case, shape.len()));
    let at = axis as i64;
    match below(case, 5) {
        0 | 1 => {
            let assigned = &[x][..below(case, 2)];
            let condition = number(case, below(case, 2)).gt(case.builder.constant(0_i64));
            case.builder.branch(condition, assigned, |_, given| {
                vec![reshaping_back(case, given.first().copied().unwrap_or(x), earlier)]
            })[0]
        }
        2 | 3 if rank < 5 => {
            let count = below(case, shape[axis].min(3) + 1);
            let all = case.builder.repeat(dims(&[count])[0], &[x, -x], |turn, given| {
                let row = x.read_slice(turn, 1.into(), at);
                let next = reshaping_back(case, given[1].write_slice(turn, row, at), earlier);
                Yielded { carried: vec![next, given[0]], stacked: vec![given[0] + row] }
            });
            small(all.carried[0] + all.stacked[0].sum(&[0], false))
        }
        _ => {
            let count = number(case, below(case, 3));
            let is_positive = |count: Value<'g>| count.gt(count.scalar_like(0.0));
            case.builder.repeat_while(is_positive(count), &[x], |turn, given| {
                let left = count - turn - turn.scalar_like(1.0);
                (is_positive(left), vec![reshaping_back(case, given[0], earlier)])
            })[0]
        }
    }
}

fn number(case: &Case, value: usize) -> Value<'_> {
    case.given((value as i64).into())
}

/// Some operator on `x`, and then whatever gives the shape of `x` again.
fn reshaping_back<'g>(case: &'g Case, x: Value<'g>, earlier: &[Value<'g>]) -> Value<'g> {
    let grown = grow(case, x, earlier, Flow::WithRegions);
    if shape_of(grown) == shape_of(x) {
        grown
    } else {
        small(x - grown.flatten(0).max(&[0], false))
    }
}

/// Mixes `x` with new state, which takes all of `x` or a slice of it for the next batch.
fn with_state<'g>(case: &'g Case, x: Value<'g>) -> Value<'g> {
    let (state, rows) = (case.state(x.dtype(), &shape_of(x)), shape_of(x)[0]);
    let row = x.read_slice(number(case, below(case, rows)), 1.into(), 0);
    let written = state.write_slice(number(case, below(case, rows)), row, 0);
    case.builder.update(state, [x, state.flip(0), written, written][below(case, 4)]);
    let read = [state, written][below(case, 2)];
    case.input(DType::Bool, &shape_of(x)).select(read, x)
}

pub fn random(seed: u64, dtype: DType, flow: Flow) -> Case {
    let case = Case::new(seed);
    let shape: Vec<usize> = (0..2 + below(&case, 3)).map(|_| 1 + below(&case, 9)).collect();
    let mut values = vec![case.input(dtype, &shape)];
    for _ in 0..14 {
        let back = below(&case, 5).saturating_sub(3).min(values.len() - 1);
        let x = values[values.len() - 1 - back];
        let next = match below(&case, 16) {
            0 => with_state(&case, x),
            _ => grow(&case, x, &values, flow),
        };
        if shape_of(next).iter().product::<usize>() <= MAX_LEN {
            values.push(next);
        }
    }
    case.output(values[below(&case, values.len())]);
    case.output(values[values.len() - 1]);
    if dtype.is_float() {
        case.output(rounded(&case, values[below(&case, values.len())]));
    }
    case
}
