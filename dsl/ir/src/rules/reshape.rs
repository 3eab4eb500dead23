//! Rules of reshaping.

use super::{
    axes::axis,
    fault::{Ruling, refute},
    judge::Judge,
    poly::Poly,
    shape::Shape,
};

/// Gives the elements of `x` the shape `target`, in which one -1 stands for what is left.
pub const fn reshape(judge: &mut Judge, x: &Shape, target: &Shape) -> Ruling {
    if regroups_numbers(x, target) {
        return Ok(*target);
    }
    let (mut inferred, mut given, mut shape) = (None, Poly::ONE, *target);
    each!(i in 0, target.rank => {
        let dim = &target.dims[i];
        if dim.is(-1) {
            if inferred.is_some() {
                refute!("the shape [] has more than one -1"; target);
            }
            inferred = Some(i);
        } else if judge.may_be_at_most(&Poly::ZERO, dim) {
            given = given.mul(dim);
        } else {
            refute!("the shape [] has the negative dimension {}", *dim; target);
        }
    });
    let count = x.product_from(0);
    if let Some(i) = inferred {
        if given.is(0) {
            refute!("the -1 in [] could be any length, since another dimension is 0"; target);
        }
        if !judge.may_divide(&count, &given) {
            refute!("{} elements do not fill [], as {} does not divide them", count, given; target);
        }
        // A symbol beside the -1 may yet be bound to 0.
        judge.deferred |= given.as_int().is_none();
        shape.dims[i] = count.div(&given);
    } else if !judge.may_equal(&count, &given) {
        refute!("{} elements cannot take the shape [], which holds {}", count, given; target);
    }
    Ok(shape)
}

/// How many leading dimensions are the same in both.
const fn common_axes(a: &Shape, b: &Shape) -> usize {
    let mut common = 0;
    while common < a.rank && common < b.rank && a.dims[common].equals(&b.dims[common]) {
        common += 1;
    }
    common
}

/// Whether the shapes differ only in trailing numbers of one product. Most reshapes do, and
/// multiplying polynomials is slow in a constant.
const fn regroups_numbers(x: &Shape, target: &Shape) -> bool {
    const fn product(shape: &Shape, first: usize) -> Option<i128> {
        let mut product = 1;
        each!(i in first, shape.rank => {
            match shape.dims[i].as_int() {
                Some(len @ 0..) if product <= i64::MAX as i128 => product *= len as i128,
                _ => return None,
            }
        });
        Some(product)
    }
    let common = common_axes(x, target);
    matches!((product(x, common), product(target, common)), (Some(a), Some(b)) if a == b)
}

/// Merges the axes from `first` on into one.
pub const fn flatten(x: &Shape, first: i64) -> Ruling {
    let first = attempt!(axis(first, x.rank));
    Ok(x.leading(first + 1).with(first, x.product_from(first)))
}
