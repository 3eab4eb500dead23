//! Telling the layers of `nn` by their shapes and, where those are alike, by their names.

use super::types::Tree;
use tilewright::DType;

/// A struct of `nn`, with its arguments.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Layer {
    pub name: &'static str,
    pub sizes: Vec<usize>,
    pub dtype: DType,
}

/// How a checkpoint stores the matrices of its linear layers.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    OutIn,
    /// Some are as in GPT-2. A square one then fits `nn::Linear` and may still be its transpose.
    InOut,
}

impl Layout {
    pub fn of(tree: &Tree) -> Self {
        let is_in_out = matches!(
            (shape(tree, "weight"), shape(tree, "bias")),
            (Some([rows, columns]), Some([len])) if len == columns && len != rows
        );
        let has_any = is_in_out || tree.children.values().any(|it| Self::of(it) == Self::InOut);
        if has_any { Self::InOut } else { Self::OutIn }
    }
}

fn shape<'a>(tree: &'a Tree, key: &str) -> Option<&'a [usize]> {
    Some(&tree.children.get(key)?.tensor.as_ref()?.shape)
}

impl Layer {
    /// The layer that has exactly the tensors of `tree`, which is named `key`.
    pub fn fitting(tree: &Tree, key: &str, layout: Layout) -> Option<Self> {
        let weight = tree.children.get("weight")?.tensor.as_ref()?;
        let (dtype, key) = (weight.dtype, key.to_lowercase());
        let is_part = |(name, child): (&String, &Tree)| {
            let Some(tensor) = child.tensor.as_ref().filter(|_| child.is_empty()) else {
                return false;
            };
            tensor.dtype == dtype
                && (name == "weight" || Some(&tensor.shape[..]) == weight.shape.get(..1))
        };
        if !dtype.is_float() || !tree.children.iter().all(is_part) {
            return None;
        }
        let mentions = |words: &[&str]| words.iter().any(|word| key.contains(word));
        let names: Vec<&str> = tree.children.keys().map(String::as_str).collect();
        let (name, sizes) = match (&names[..], &weight.shape[..]) {
            (["weight"], &[count, width]) if mentions(&["emb", "wte", "wpe", "shared"]) => {
                ("Embedding", vec![count, width])
            }
            (["weight"], &[out, inputs]) if layout == Layout::OutIn => {
                ("LinearNoBias", vec![inputs, out])
            }
            (["bias", "weight"], &[out, inputs]) if layout == Layout::OutIn || out != inputs => {
                ("Linear", vec![inputs, out])
            }
            (["weight"], &[out, inputs, k]) => ("Conv1dNoBias", vec![inputs, out, k]),
            (["bias", "weight"], &[out, inputs, k]) => ("Conv1d", vec![inputs, out, k]),
            (["weight"], &[out, inputs, k, width]) if k == width => {
                ("Conv2dNoBias", vec![inputs, out, k])
            }
            (["bias", "weight"], &[out, inputs, k, width]) if k == width => {
                ("Conv2d", vec![inputs, out, k])
            }
            (["weight"], &[width]) if mentions(&["norm", "ln"]) => ("RmsNorm", vec![width]),
            (["bias", "weight"], &[width]) if mentions(&["group", "gn"]) => {
                ("GroupNorm", vec![width])
            }
            (["bias", "weight"], &[width]) => ("LayerNorm", vec![width]),
            (["bias", "running_mean", "running_var", "weight"], &[width]) => {
                ("BatchNorm", vec![width])
            }
            _ => return None,
        };
        Some(Self { name, sizes, dtype })
    }
}
