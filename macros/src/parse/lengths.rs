//! Giving each `Vec` a variable for its length.
//!
//! That of an argument is a plain argument of `graph()`. That of a field is a further dimension of
//! its struct, which the struct's own block may leave out.

use super::items::{check_signature, check_struct};
use crate::{
    ast::{Head, Item, Lengths, Size, Type, VariableId, VariableKind},
    limits::MAX_NESTING,
    text::shown,
};
use proc_macro2::Span;
use quote::format_ident;
use std::{
    collections::{HashMap, HashSet},
    rc::Rc,
};
use syn::Ident;

pub fn name_lengths(items: &mut [Item]) {
    let mut table = HashMap::new();
    let mut waiting: Vec<&mut Head> = (items.iter_mut())
        .filter_map(|item| if let Item::Struct(head) = item { Some(head) } else { None })
        .collect();
    // A struct comes after those that it holds. One that holds itself is refused later.
    for round in 0..=MAX_NESTING {
        let names: HashSet<Ident> = waiting.iter().map(|head| head.name.clone()).collect();
        let is_ready = |head: &mut &mut Head| {
            let mut held = head.members.iter().flat_map(|field| field.ty.structs());
            round == MAX_NESTING || held.all(|inner| !names.contains(inner))
        };
        for head in waiting.extract_if(.., is_ready) {
            let declared_sizes = head.generics.variables.len();
            let names = add_variables(head, &table);
            table.insert(head.name.clone(), Lengths { declared_sizes, names });
        }
    }
    let table = Rc::new(table);
    for item in items {
        let checked = match item {
            Item::Struct(head) => check_struct(head),
            Item::Function(function) => {
                for argument in &mut function.head.members {
                    // Only now can a reference to a struct of the block be told from a config.
                    if let Type::Config(ty, _) = &argument.ty
                        && let syn::Type::Path(syn::TypePath { path, .. }) = &**ty
                        && path.get_ident().is_some_and(|name| table.contains_key(name))
                    {
                        argument.ty = Type::Struct {
                            path: path.clone(),
                            sizes: Vec::new(),
                            elements: Vec::new(),
                        };
                    }
                }
                add_variables(&mut function.head, &table);
                function.result.fill_lengths("", &table, &mut |_| Size::Any);
                function.head.generics.lengths = table.clone();
                check_signature(&function.head)
            }
            _ => Ok(()),
        };
        if let Err(error) = checked {
            *item = Item::Invalid(error);
        }
    }
}

/// Gives the paths of the `Vec`s, as `encoder_layers`.
fn add_variables(head: &mut Head, table: &HashMap<Ident, Lengths>) -> Vec<String> {
    let (variables, mut paths) = (&mut head.generics.variables, Vec::<String>::new());
    for member in &mut head.members {
        let span = Span::mixed_site().located_at(member.name.span());
        member.ty.fill_lengths(&shown(&member.name), table, &mut |mut path| {
            while paths.contains(&path) {
                path += "_item";
            }
            let name = format_ident!("{path}_len", span = span);
            paths.push(path);
            member.lengths.push(name.clone());
            variables.push((name, VariableKind::Length));
            Size::Variable(VariableId(variables.len() - 1))
        });
    }
    paths
}

impl Type {
    /// Puts a `size` in the place of each length that is left out. `path` names the value.
    pub fn fill_lengths(
        &mut self,
        path: &str,
        table: &HashMap<Ident, Lengths>,
        size: &mut impl FnMut(String) -> Size,
    ) {
        match self {
            Self::List(item, len) | Self::Optional(item, len) => {
                if matches!(len, Size::Open) {
                    *len = size(path.to_owned());
                }
                item.fill_lengths(path, table, size);
            }
            Self::Tuple(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    item.fill_lengths(&format!("{path}_{index}"), table, size);
                }
            }
            Self::Struct { path: name, sizes, .. }
                if let Some(lengths) = name.get_ident().and_then(|name| table.get(name))
                    && sizes.len() == lengths.declared_sizes =>
            {
                // Past the limit, which is then reported, names would double with each level.
                let names = lengths.names.iter().take(crate::limits::MAX_VARIABLES);
                sizes.extend(names.map(|name| size(format!("{path}_{name}"))));
            }
            _ => {}
        }
    }
}
