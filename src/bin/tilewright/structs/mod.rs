//! `tilewright structs`: the `graph!` structs whose parameters are the keys of a checkpoint.

mod layers;
mod names;
mod source;
mod types;

use crate::{failure::Failure, terminal};
use std::path::Path;
use tilewright::{DType, Listed, Weights};
use tilewright_ir::{STATE_PREFIX, rules::MAX_RANK};
use types::{Shaped, Tree};

pub fn print(path: &Path) -> Result<(), Failure> {
    let (mut tree, mut ignored) = (Tree::default(), Vec::new());
    for (key, Listed { dtype, shape }) in Weights::list(path)? {
        // PyTorch counts batches beside each batch norm, and nothing reads the count.
        let is_count =
            key.ends_with("num_batches_tracked") && dtype.is_some_and(|it| it.is_integer());
        let fits = shape.len() <= MAX_RANK && shape.iter().all(|&len| i64::try_from(len).is_ok());
        match dtype {
            _ if is_count || key.starts_with(STATE_PREFIX) => {}
            // They widen as they load, and a model is written in `f32`.
            Some(DType::F16 | DType::BF16) if fits => {
                tree.insert(&key, Shaped { dtype: DType::F32, shape });
            }
            Some(dtype) if fits => tree.insert(&key, Shaped { dtype, shape }),
            _ => ignored.push(key),
        }
    }
    if tree.is_empty() {
        return Err(Failure::in_file(path, "it holds no tensor that a graph can take"));
    }
    if let [first, ..] = &ignored[..] {
        terminal::note(format!(
            "graphs cannot hold the type or the shape of {} of the keys, such as {first:?}, so \
             the first comment ignores them",
            ignored.len()
        ));
    }
    terminal::print_data(source::of(&tree.fields(), path, &ignored))
}
