//! Seeded random graphs, which mix views, fusion and layouts in ways that nobody thought of.

use super::case::{Case, dims, shape_of, sliding};
use tilewright_ir::{
    DType, Value, Yielded,
    primitive::{Padding, ReduceOp},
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
    let (dtype, mut shape) = (x.dtype(), shape_of(x));
    let (rank, axis) = (shape.len(), below(case, shape.len()));
    let at = axis as i64;
    let kinds = match flow {
        Flow::Straight => 23,
        Flow::WithRegions => 28,
    };
    match below(case, kinds) {
        0 => x.transpose(at, below(case, rank) as i64),
        1 => x.slice_axis(at, Cut::every([-2, -1, 2, 3][below(case, 4)])),
        2 => {
            case.random.borrow_mut().shuffle(&mut shape);
            x.reshape(&dims(&shape))
        }
        3 if rank > 2 => x.flatten(1),
        3 | 4 if rank < 5 => {
            shape.insert(0, 1 + below(case, 3));
            x.broadcast_to(&dims(&shape))
        }
        5 | 6 => {
            shape[axis] = 1;
            x + leaf(case, dtype, &shape[below(case, rank)..])
        }
        7 => {
            earlier.iter().find(|it| shape_of(**it) == shape).map_or(x, |&other| other.maximum(-x))
        }
        8 => (x * x.scalar_like(2.0)).abs(),
        9 => x - x.max(&[at], true),
        10 => x.sum(&[at], true),
        11 => {
            let columns = 1 + below(case, 40);
            x.matmul(leaf(case, dtype, &[columns, shape[rank - 1]]).transpose(0, 1))
        }
        12 => case.builder.concat(&[x, x.relu().flip(at)], at),
        13 => x.gather(case.indices(&[1 + below(case, 9)], shape[axis]), at),
        14 => {
            let next = || (below(case, 2) as i64).into();
            let padding = |_| Padding { before: next(), after: next(), between: next() };
            x.pad(&(0..rank).map(padding).collect::<Vec<_>>(), leaf(case, dtype, &[]))
        }
        15 if rank > 2 => {
            let filters = [&[1 + below(case, 9), shape[1]], &[2; 3][..rank - 2]].concat();
            let windows = vec![[1 + below(case, 2) as i64, 1, 1, 1]; rank - 2];
            x.conv(leaf(case, dtype, &filters), &sliding(&windows), 1.into())
        }
        16 if rank > 2 => x.pool(
            ReduceOp::Max,
            &dims(&[2; 3][..rank - 2]),
            &sliding(&vec![[1, 1, 0, 1]; rank - 2]),
        ),
        17 if dtype.is_float() => x.softmax(at),
        18 => x.matmul(x.transpose(-1, -2)),
        19 if rank > 2 => {
            let size = 1 + 2 * below(case, 2);
            let (groups, filters) =
                [(1, 1 + below(case, 40)), (shape[1], shape[1])][below(case, 4) / 3];
            let filters = [&[filters, shape[1] / groups], &[size; 3][..rank - 2]].concat();
            let (stride, padding) = (1 + below(case, 2) as i64, size as i64 / 2);
            let windows = sliding(&vec![[stride, 1, padding, padding]; rank - 2]);
            x.conv(leaf(case, dtype, &filters), &windows, (groups as i64).into())
        }
        21 => {
            let len = 1 + below(case, shape[axis]);
            x.read_slice(number(case, below(case, shape[axis] - len + 1)), dims(&[len])[0], at)
        }
        22 => {
            let whole = std::mem::replace(&mut shape[axis], 1);
            x.write_slice(number(case, below(case, whole)), leaf(case, dtype, &shape), at)
        }
        23 | 24 => {
            let assigned = &[x][..below(case, 2)];
            let condition = number(case, below(case, 2)).gt(case.builder.constant(0_i64));
            case.builder.branch(condition, assigned, |_, given| {
                vec![reshaping_back(case, given.first().copied().unwrap_or(x), earlier)]
            })[0]
        }
        25 | 26 if rank < 5 => {
            let count = below(case, shape[axis].min(3) + 1);
            let all = case.builder.repeat(dims(&[count])[0], &[x, -x], |turn, given| {
                let row = x.read_slice(turn, 1.into(), at);
                let next = reshaping_back(case, given[1].write_slice(turn, row, at), earlier);
                Yielded { carried: vec![next, given[0]], stacked: vec![given[0] + row] }
            });
            all.carried[0] + all.stacked[0].sum(&[0], false)
        }
        27 => {
            let count = number(case, below(case, 3));
            let is_positive = |count: Value<'g>| count.gt(count.scalar_like(0.0));
            case.builder.repeat_while(is_positive(count), &[x], |turn, given| {
                let left = count - turn - turn.scalar_like(1.0);
                (is_positive(left), vec![reshaping_back(case, given[0], earlier)])
            })[0]
        }
        _ => x.cumsum(at),
    }
}

fn number(case: &Case, value: usize) -> Value<'_> {
    case.given((value as i64).into())
}

/// Some operator on `x`, and then whatever gives the shape of `x` again.
fn reshaping_back<'g>(case: &'g Case, x: Value<'g>, earlier: &[Value<'g>]) -> Value<'g> {
    let grown = grow(case, x, earlier, Flow::WithRegions);
    if shape_of(grown) == shape_of(x) { grown } else { x - grown.flatten(0).max(&[0], false) }
}

pub fn random(seed: u64, dtype: DType, flow: Flow) -> Case {
    let case = Case::new(seed);
    let shape: Vec<usize> = (0..2 + below(&case, 3)).map(|_| 1 + below(&case, 9)).collect();
    let mut values = vec![case.input(dtype, &shape)];
    for _ in 0..14 {
        let back = below(&case, 5).saturating_sub(3).min(values.len() - 1);
        let next = grow(&case, values[values.len() - 1 - back], &values, flow);
        if shape_of(next).iter().product::<usize>() <= MAX_LEN {
            values.push(next);
        }
    }
    case.output(values[below(&case, values.len())]);
    case.output(values[values.len() - 1]);
    case
}
