//! Symbols that a file puts on axes which need not be equal.
//!
//! The rules took each symbol for one length while the graph was built. So where inputs show that
//! it is not, the model is imported again, with a symbol for each of those axes.

use crate::graph::{Graph, Parts, Reimport};
use std::{
    collections::{HashMap, HashSet},
    panic::RefUnwindSafe,
    sync::Arc,
};

/// The same graph, which `import` can build again for [`separate`].
pub fn with_reimport(
    mut graph: Graph,
    import: impl Fn(&HashSet<&str>) -> Option<Graph> + Send + Sync + RefUnwindSafe + 'static,
) -> Graph {
    Arc::make_mut(&mut graph.0).reimport = Some(Reimport(Arc::new(import)));
    graph
}

/// If these shapes of inputs give a symbol several lengths and it `may_part`: the graph that takes
/// them, and each old symbol with a new one that stands for it.
pub fn separate<'a>(
    graph: &Graph,
    shapes: impl Iterator<Item = (&'a str, &'a [usize])>,
    may_part: impl Fn(&str) -> bool,
) -> Option<(Graph, Vec<(String, String)>)> {
    let (parts, shapes) = (Parts::of(graph), HashMap::<_, _>::from_iter(shapes));
    let Reimport(import) = parts.reimport.as_ref()?;
    let (mut lengths, mut parted) = (HashMap::new(), HashSet::new());
    for (input, axis, symbol) in parts.symbolic_axes() {
        let Some(len) = shapes.get(input).and_then(|shape| shape.get(axis)) else { continue };
        if *lengths.entry(symbol).or_insert(len) != len && may_part(symbol) {
            parted.insert(symbol);
        }
    }
    let new = (!parted.is_empty()).then(|| import(&parted))??;
    let pairs = parts.symbolic_axes().zip(Parts::of(&new).symbolic_axes());
    let renamed = pairs.filter(|(old, _)| parted.contains(old.2));
    let renamed = renamed.map(|(old, new)| (old.2.to_owned(), new.2.to_owned())).collect();
    Some((new, renamed))
}
