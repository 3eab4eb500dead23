//! What a body knows of the other functions of its block.

use crate::ast::Function;
use std::collections::HashMap;
use syn::Ident;

#[derive(Default)]
pub struct Siblings<'a> {
    functions: HashMap<&'a Ident, &'a Function>,
    methods: HashMap<&'a Ident, Vec<&'a Function>>,
}

impl<'a> Siblings<'a> {
    pub fn of(functions: &[&'a Function]) -> Self {
        let mut siblings = Self::default();
        for &function in functions {
            let name = &function.head.name;
            match function.owner {
                Some(_) => siblings.methods.entry(name).or_default().push(function),
                None => _ = siblings.functions.insert(name, function),
            }
        }
        siblings
    }

    pub fn function(&self, name: &Ident) -> Option<&'a Function> {
        self.functions.get(name).copied()
    }

    /// Of any struct.
    pub fn methods(&self, name: &Ident) -> &[&'a Function] {
        self.methods.get(name).map_or(&[], Vec::as_slice)
    }
}
