//! How functions and methods are called, where rustc's own advice on a wrong call would mislead.

use crate::{
    ast::{Expr, ExprKind},
    text::source_text,
};
use syn::{Error, Ident, Lit, Result};

/// Names with spaces between them, and an example of each of their arguments.
type Usage = (&'static str, &'static [&'static str]);

/// The functions that need no `use`. They hide imported ones, so no name can ever be added.
pub const BUILTINS: &[Usage] = &[
    ("add_n", &["[a, b]"]),
    ("arange", &["len"]),
    ("concat stack", &["[a, b]", "axis"]),
    ("constant", &["[1, 2]"]),
    ("dtype", &["x"]),
    ("full", &["[B, 4]", "value"]),
    ("is_instance", &["x", "Float"]),
    ("is_subclass", &["f16", "Float"]),
    ("max min", &["T", "4"]),
    ("ones zeros", &["[B, 4]"]),
    ("same_type_shape", &["x", "other"]),
    ("select", &["mask", "a", "b"]),
    ("sqrt", &["D"]),
];

/// Methods of lists and options, which the expansion calls as functions.
pub const LIST_METHODS: &[Usage] =
    &[("enumerate is_none is_some rev", &[]), ("step_by", &["2"]), ("zip", &["other"])];

/// Methods whose arguments other libraries spread out, gather in a list, or leave out.
const METHODS: &[Usage] = &[
    ("reshape broadcast_to", &["[B, 4]"]),
    ("resize_nearest resize_linear resize_cubic", &["[32, 32]"]),
    ("len", &[]),
    ("permute", &["[0, 2, 1]"]),
    ("tile", &["[1, 2]"]),
    ("transpose", &["-2", "-1"]),
    ("slice", &["s![.., 1..]"]),
    ("sum prod mean var max min any all log_sum_exp", &["[1, 2]"]),
];

/// Methods of PyTorch, numpy and Rust's floats, and what stands for them here.
const FOREIGN: &[(&str, &str)] = &[
    ("astype to to_dtype float half long", "`x.cast::<f32>()`"),
    ("bmm dot mm", "`x.matmul(y)`"),
    ("chunk", "`x.split(parts, axis)`"),
    ("contiguous", "the tensor as it is"),
    ("detach", "`x.stop_gradient()`"),
    ("expand expand_as", "`x.broadcast_to([B, 4])`"),
    ("index_select take", "`x.gather(indices, axis)`"),
    ("ln", "`x.log()`"),
    ("iter_mut", "an index, as in `for i in 0..caches.len() { .. caches[i] .. }`"),
    ("fold for_each", "a `for` loop"),
    ("unwrap unwrap_or", "`if let Some(..)` or `match`"),
    ("narrow", "`x.slice(s![.., 1..3])`"),
    ("powf powi", "`x.pow(exponent)`"),
    ("repeat", "`x.tile([1, 2])`"),
    ("scaled_dot_product_attention", "`attention`, `grouped_attention` or `causal_attention`"),
    ("size", "`x.dim(axis)`"),
    ("slice_scatter slice_set index_put", "`x.slice_assign(s![..], value)`"),
    ("swap_axes swapaxes t", "`x.transpose(-2, -1)`"),
    ("unsqueeze", "`x.expand_dims(axis)`"),
    ("view", "`x.reshape([B, 4])`"),
];

fn find<T: Copy>(table: &[(&str, T)], name: &Ident) -> Option<T> {
    let name = name.to_string();
    let row = table
        .iter()
        .find(|(names, _)| names.contains(&name) && names.split(' ').any(|known| known == name));
    row.map(|row| row.1)
}

/// Whether Rust needs this method and the language does not, since it copies every value.
pub fn is_identity(name: &Ident) -> bool {
    ["as_ref", "clone", "cloned", "collect", "copied", "into_iter", "iter"]
        .iter()
        .any(|it| name == it)
}

/// Whether Rust would give the items of a list themselves through this method.
pub fn only_walks(name: &Ident) -> bool {
    name == "iter" || name == "into_iter" || find(LIST_METHODS, name).is_some()
}

/// Whether the macro treats this method as its own, whatever its receiver.
pub fn is_reserved(name: &Ident) -> bool {
    let reshaped = ["broadcast_to", "map", "rearrange", "reshape", "slice", "split_with_sizes"];
    is_identity(name) || only_walks(name) || reshaped.iter().any(|it| name == it)
}

pub fn is_builtin(name: &Ident) -> bool {
    find(BUILTINS, name).is_some()
}

/// Whether `table` has `name`, which must then be given as many arguments as it takes.
pub fn is_listed(table: &[Usage], name: &Ident, given: usize) -> Result<bool> {
    let Some(example) = find(table, name) else { return Ok(false) };
    if example.len() == given {
        return Ok(true);
    }
    let (count, plural) = (example.len(), if example.len() == 1 { "" } else { "s" });
    let message = format!(
        "`{name}` takes {count} argument{plural}, not {given}, as in `{name}({})`",
        example.join(", ")
    );
    Err(Error::new(name.span(), message))
}

pub fn check_method(name: &Ident, arguments: &[Expr]) -> Result<()> {
    if let Some(remedy) = find(FOREIGN, name) {
        return Err(Error::new(name.span(), format!("there is no `{name}`; use {remedy}")));
    }
    if name == "split" && matches!(arguments, [Expr { kind: ExprKind::List(_), .. }, ..]) {
        let message =
            "`split` takes the number of equal parts; `split_with_sizes` takes their lengths";
        return Err(Error::new(arguments[0].span, message));
    }
    if !is_listed(METHODS, name, arguments.len())? || arguments.is_empty() {
        return Ok(());
    }
    let message = match &arguments[0].kind {
        ExprKind::Range(_) | ExprKind::All | ExprKind::List(_) if name == "slice" => {
            "a slice is written with `s!`, as in `slice(s![.., 1..3])`".to_owned()
        }
        ExprKind::Literal(Lit::Float(_)) if name == "max" || name == "min" => {
            format!("`{name}` reduces along axes; `{name}imum` compares element by element")
        }
        _ => return Ok(()),
    };
    Err(Error::new(arguments[0].span, message))
}

/// Refuses `x[1..]` and `x[s![1..]]`. Brackets take one item of a list, and nothing else.
pub fn check_index(index: &syn::ExprIndex) -> Result<()> {
    let cuts = match &*index.index {
        syn::Expr::Range(range) => source_text(range),
        syn::Expr::Macro(call)
            if call.mac.path.segments.last().is_some_and(|it| it.ident == "s") =>
        {
            source_text(&call.mac.tokens)
        }
        _ => return Ok(()),
    };
    let whole = source_text(&index.expr);
    let message = format!(
        "brackets take no slice; write `{whole}.slice(s![{cuts}])`, or `slice_assign` to replace one"
    );
    Err(Error::new(index.bracket_token.span.join(), message))
}
