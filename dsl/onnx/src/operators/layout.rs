//! Operators that rearrange or repeat whole tensors.

use super::{
    follow,
    node::{Node, required},
    operand::{known, product},
    operator::{Operator, one},
    refusal::{Outcome, ensure},
    tensors::{ONE, ZERO, indicator, positions, shape},
};
use tilewright_ir::{Dim, Value, primitive::CompareOp, rules};

pub(super) const OPERATORS: &[Operator] = &[
    one("Reshape", 5, reshape).with(&["allowzero"]).fixing(&[(1, "shape")]).following(follow::same),
    one("Flatten", 1, flatten).with(&["axis"]),
    one("Squeeze", 1, squeeze).with(&["axes"]).fixing(&[(1, "axes")]).following(follow::same),
    one("Unsqueeze", 1, unsqueeze).with(&["axes"]).fixing(&[(1, "axes")]).following(follow::same),
    one("Transpose", 1, transpose).with(&["perm"]),
    one("Concat", 4, |n| Ok(n.builder.concat(&n.variadic()?, n.required_int("axis")?)))
        .with(&["axis"])
        .following(follow::concat),
    one("Expand", 8, expand).fixing(&[(1, "shape")]),
    one("Tile", 6, |n| Ok(n.input(0)?.tile(&n.lengths(1)?))).fixing(&[(1, "repeats")]),
    one("DepthToSpace", 1, depth_to_space).with(&["blocksize", "mode"]),
    one("SpaceToDepth", 1, space_to_depth).with(&["blocksize", "mode"]),
];

fn reshape<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let (x, mut target) = (n.input(0)?, n.lengths(1)?);
    if !n.flag("allowzero", false)? {
        // A 0 copies the length of the same axis.
        for (dim, len) in target.iter_mut().zip(x.dims()) {
            if dim.get() == Some(0) {
                *dim = len;
            } else if dim.compare(CompareOp::Ge, ZERO).is_none() {
                *dim = *dim + indicator(*dim, 0) * len;
            }
        }
    }
    Ok(x.reshape(&target))
}

fn flatten<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let (x, axis) = (n.input(0)?, n.int("axis", 1)?);
    let dims = x.dims();
    let (outer, inner) =
        dims.split_at(if axis == dims.len() as i64 { dims.len() } else { x.axis(axis)? });
    Ok(x.reshape(&[product(outer), product(inner)]))
}

fn squeeze<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let x = n.input(0)?;
    let dims = x.dims();
    let removed = match n.axes(13, 1)?.filter(|axes| n.opset() >= 13 || !axes.is_empty()) {
        Some(axes) => positions(&axes, dims.len())?,
        None => {
            let lengths = dims.iter().map(|&dim| known(dim, "without `axes`, the input's shape"));
            let lengths: Vec<i64> = lengths.collect::<Outcome<_>>()?;
            (0..dims.len()).filter(|&axis| lengths[axis] == 1).collect()
        }
    };
    for &axis in &removed {
        n.require_equal(dims[axis], ONE, &format!("axis {axis} must have length 1"))?;
    }
    let kept = (0..dims.len()).filter(|axis| !removed.contains(axis)).map(|axis| dims[axis]);
    Ok(x.reshape(&kept.collect::<Vec<_>>()))
}

fn unsqueeze<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let (x, axes) = (n.input(0)?, required(n.axes(13, 1)?, "axes")?);
    rules::rank(x.rank() + axes.len())?;
    let mut added = positions(&axes, x.rank() + axes.len())?;
    added.sort_unstable();
    let mut dims = x.dims();
    added.into_iter().for_each(|axis| dims.insert(axis, ONE));
    Ok(x.reshape(&dims))
}

fn transpose<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let x = n.input(0)?;
    Ok(x.permute(&n.ints("perm")?.unwrap_or_else(|| (0..x.rank() as i64).rev().collect())))
}

/// The input and the shape broadcast against each other.
fn expand<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let (x, given) = (n.input(0)?, n.lengths(1)?);
    let mut target = [vec![ONE; x.rank().saturating_sub(given.len())], given].concat();
    for (dim, len) in target.iter_mut().rev().zip(x.dims().into_iter().rev()) {
        if dim.get() == Some(1) {
            *dim = len;
        } else if dim.get().is_none()
            && len.get() != Some(1)
            && dim.compare(CompareOp::Eq, len) != Some(true)
        {
            *dim = *dim + indicator(*dim, 1) * (len - 1);
        }
    }
    Ok(x.broadcast_to(&target))
}

fn block_size<'g>(n: &Node<'_, 'g>) -> Outcome<Dim<'g>> {
    let size = n.required_int("blocksize")?;
    ensure!(size > 0, "`blocksize` cannot be {size}");
    Ok(size.into())
}

fn depth_to_space<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let (x, block) = (n.input(0)?, block_size(n)?);
    let [batch, channels, height, width] = shape(x)?;
    let depth = channels / (block * block);
    let blocks = if n.choice("mode", &[("DCR", true), ("CRD", false)])? {
        x.reshape(&[batch, block, block, depth, height, width]).permute(&[0, 3, 4, 1, 5, 2])
    } else {
        x.reshape(&[batch, depth, block, block, height, width]).permute(&[0, 1, 4, 2, 5, 3])
    };
    Ok(blocks.reshape(&[batch, depth, height * block, width * block]))
}

fn space_to_depth<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let (x, block) = (n.input(0)?, block_size(n)?);
    let [batch, channels, height, width] = shape(x)?;
    let (rows, columns) = (height / block, width / block);
    let order = n.choice("mode", &[("DCR", [0, 3, 5, 1, 2, 4]), ("CRD", [0, 1, 3, 5, 2, 4])])?;
    let blocks = x.reshape(&[batch, channels, rows, block, columns, block]).permute(&order);
    Ok(blocks.reshape(&[batch, channels * block * block, rows, columns]))
}
