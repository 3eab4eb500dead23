//! From dotted keys to nested types.

use super::layers::{Layer, Layout};
use std::collections::BTreeMap;
use tilewright::DType;

/// The rest of a longer key is one name, which bounds the nesting of structs.
const MAX_PARTS: usize = 16;
/// The longest array of `graph!`.
const MAX_ITEMS: usize = 1 << 16;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Shaped {
    pub dtype: DType,
    pub shape: Vec<usize>,
}

/// The keys under one name, which may be a key too.
#[derive(Default)]
pub struct Tree {
    pub tensor: Option<Shaped>,
    pub children: BTreeMap<String, Tree>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Type {
    Tensor(Shaped),
    Layer(Layer),
    Struct(Vec<Field>),
    Array { item: Box<Type>, start: u32, len: usize },
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Field {
    /// What it adds to a name. An array that stands among other fields adds nothing.
    pub key: Option<String>,
    pub ty: Type,
}

impl Tree {
    pub fn is_empty(&self) -> bool {
        self.children.is_empty()
    }

    pub fn insert(&mut self, key: &str, tensor: Shaped) {
        // An empty first part would add no dot to the name, so such a key stays whole.
        let parts = key.splitn(if key.starts_with('.') { 1 } else { MAX_PARTS }, '.');
        let leaf = parts.fold(self, |tree, part| tree.children.entry(part.into()).or_default());
        leaf.tensor = Some(tensor);
    }

    /// The fields of the outermost struct.
    pub fn fields(&self) -> Vec<Field> {
        self.fields_in(Layout::of(self))
    }

    fn fields_in(&self, layout: Layout) -> Vec<Field> {
        let (mut numbered, mut named) = (Vec::new(), Vec::new());
        for (key, child) in &self.children {
            let below = (!child.is_empty()).then(|| child.type_below(key, layout));
            for ty in child.tensor.clone().map(Type::Tensor).into_iter().chain(below) {
                match key.parse::<u32>() {
                    Ok(number) if number.to_string() == *key => numbered.push((number, ty)),
                    _ => named.push(Field::new(key, ty)),
                }
            }
        }
        numbered.sort_by_key(|(number, _)| *number);
        let runs = numbered.chunk_by(|a, b| a.0.checked_add(1) == Some(b.0) && a.1 == b.1);
        let field = |run: &[(u32, Type)]| {
            let ((start, mut item), len) = (run[0].clone(), run.len());
            if len == 1 {
                return Field::new(&start.to_string(), item);
            }
            // Only a field can say where an array starts.
            if let Type::Array { start: 1.., .. } = item {
                item = Type::Struct(vec![Field { key: None, ty: item }]);
            }
            Field { key: None, ty: Type::Array { item: item.into(), start, len } }
        };
        runs.flat_map(|run| run.chunks(MAX_ITEMS)).map(field).chain(named).collect()
    }

    /// The type of all under this name, whose last part is `key`.
    fn type_below(&self, key: &str, layout: Layout) -> Type {
        if let Some(layer) = Layer::fitting(self, key, layout) {
            return Type::Layer(layer);
        }
        match <[Field; 1]>::try_from(self.fields_in(layout)) {
            Ok([Field { key: None, ty }]) => ty,
            Ok(only) => Type::Struct(only.into()),
            Err(fields) => Type::Struct(fields),
        }
    }
}

impl Field {
    /// A struct of one field gives way to that field, under a longer key.
    fn new(key: &str, ty: Type) -> Self {
        if let Type::Struct(fields) = &ty
            && let [Self { key: Some(inner), ty }] = &fields[..]
        {
            return Self { key: Some(format!("{key}.{inner}")), ty: ty.clone() };
        }
        Self { key: Some(key.into()), ty }
    }
}
