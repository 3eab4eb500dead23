//! Sharing items among the threads of the current rayon pool.
//!
//! rayon's own iterators would do, but cost every user's first build four seconds.

/// Calls `job` on each item, and joins what the calls give, in the items' order.
pub(crate) fn map_reduce<T: Send, R: Send>(
    items: &mut [T],
    job: &(impl Fn(&mut T) -> R + Sync),
    join: &(impl Fn(R, R) -> R + Sync),
) -> Option<R> {
    if items.len() <= 1 {
        return items.first_mut().map(job);
    }
    let (left, right) = items.split_at_mut(items.len() / 2);
    let (left, right) =
        rayon_core::join(|| map_reduce(left, job, join), || map_reduce(right, job, join));
    Some(join(left?, right?))
}

/// Calls `job` on each item, and gives the error of the first that has one.
pub fn try_each<T: Send, E: Send>(
    items: &mut [T],
    job: impl Fn(&mut T) -> Result<(), E> + Sync,
) -> Result<(), E> {
    map_reduce(items, &job, &Result::and).unwrap_or(Ok(()))
}
