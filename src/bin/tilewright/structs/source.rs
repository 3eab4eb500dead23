//! Writing types as Rust. Every key is written as a string literal, with Rust's own escapes.

use super::{
    layers::Layer,
    names::{Scope, camel_case, snake_case},
    types::{Field, Shaped, Type},
};
use std::{collections::HashMap, path::Path};
use tilewright::DType;

const ROOT: &str = "Model";

pub fn of(fields: &[Field], path: &Path, ignored: &[String]) -> String {
    let mut structs =
        Structs { scope: Scope::of_structs(), names: HashMap::new(), texts: Vec::new() };
    structs.declare(fields, ROOT, "");
    let ignore = if ignored.is_empty() { String::new() } else { format!(", ignore = {ignored:?}") };
    format!(
        "// A function with the argument `#[param(flatten)] p: {ROOT}` passes\n\
         // `#[checkpoint({:?}{ignore})]`.\n\
         use tilewright::prelude::*;\n\ngraph!(\n    \
         /// The parameters, named as in the checkpoint.\n    pub {}\n);",
        path.to_string_lossy(),
        structs.texts.join("\n\n    ")
    )
}

struct Structs<'a> {
    scope: Scope,
    /// Equal structs are declared once.
    names: HashMap<&'a [Field], String>,
    /// Each comes before those that it holds.
    texts: Vec<String>,
}

impl<'a> Structs<'a> {
    /// Gives the struct's name, which is `wanted` if that is free.
    fn declare(&mut self, fields: &'a [Field], wanted: &str, owner: &str) -> String {
        if let Some(name) = self.names.get(fields) {
            return name.clone();
        }
        // Constants and symbols have names of one letter.
        let is_unfit = self.scope.has(wanted) || wanted.len() == 1 || wanted.starts_with("Item");
        let owner = if is_unfit { owner } else { "" };
        let name = self.scope.add(&format!("{owner:.64}{wanted}"));
        self.names.insert(fields, name.clone());
        let (position, mut scope) = (self.texts.len(), Scope::of_fields());
        self.texts.push(String::new());
        let lines: String = fields.iter().map(|it| self.field(it, &mut scope, &name)).collect();
        self.texts[position] = format!("struct {name} {{\n{lines}    }}");
        name
    }

    fn field(&mut self, Field { key, ty }: &'a Field, scope: &mut Scope, owner: &str) -> String {
        let name = scope.add(&snake_case(key.as_deref().unwrap_or("items")));
        let mut options = Vec::new();
        match key {
            None => options.push("flatten".into()),
            Some(key) if *key != name => options.push(format!("name = {key:?}")),
            Some(_) => {}
        }
        let mut leaf = ty;
        if let Type::Array { start: start @ 1.., .. } = ty {
            options.push(format!("start = {start}"));
        }
        while let Type::Array { item, .. } = leaf {
            leaf = item;
        }
        if matches!(leaf, Type::Tensor(it) if !it.dtype.is_float() || name.contains("running_")) {
            options.push("buffer".into());
        }
        let ty = self.ty(ty, &struct_name(key.as_deref(), ty), owner);
        let attribute = format!("        #[param({})]\n", options.join(", "));
        format!("{}        {name}: {ty},\n", if options.is_empty() { "" } else { &attribute })
    }

    fn ty(&mut self, ty: &'a Type, wanted: &str, owner: &str) -> String {
        match ty {
            Type::Tensor(Shaped { dtype, shape }) => {
                let sizes: String = shape.iter().map(|len| format!(", {len}")).collect();
                format!("Tensor![{dtype}{sizes}]")
            }
            Type::Layer(Layer { name, sizes, dtype }) => {
                let dtype = (*dtype != DType::F32).then(|| dtype.to_string());
                let arguments: Vec<_> = sizes.iter().map(usize::to_string).chain(dtype).collect();
                format!("nn::{name}<{}>", arguments.join(", "))
            }
            Type::Struct(fields) => self.declare(fields, wanted, owner),
            Type::Array { item, len, .. } => format!("[{}; {len}]", self.ty(item, wanted, owner)),
        }
    }
}

/// After the last part of the key. The items of `layers` are each a `Layer`.
fn struct_name(key: Option<&str>, ty: &Type) -> String {
    let name = camel_case(key.and_then(|key| key.rsplit('.').next()).unwrap_or_default());
    match (ty, name.strip_suffix('s')) {
        (Type::Array { .. }, _) if name.len() == 1 => "Block".into(),
        (Type::Array { .. }, Some(singular)) if !singular.ends_with('s') => singular.into(),
        _ => name,
    }
}
