//! Finding functions that call themselves, and structs that hold themselves, through others.

use std::collections::HashMap;
use syn::Ident;

/// An item's name, and the names that it mentions.
pub type Mentions<'a> = (&'a Ident, Vec<&'a Ident>);

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    Pending,
    Open,
    Done,
}

/// For each item, a mention that leads back to it. Without the items that have one, no cycle is left.
pub fn closing_mentions(items: &[Mentions]) -> Vec<Option<Ident>> {
    let positions: HashMap<&Ident, usize> = items.iter().map(|item| item.0).zip(0..).collect();
    let (mut visits, mut closing) = (vec![Visit::Pending; items.len()], vec![None; items.len()]);
    for root in 0..items.len() {
        let mut path = vec![(root, items[root].1.iter())];
        while let Some((item, mentions)) = path.last_mut() {
            visits[*item] = Visit::Open;
            let Some(&mention) = mentions.next() else {
                visits[*item] = Visit::Done;
                path.pop();
                continue;
            };
            match positions.get(mention).map(|&next| (next, visits[next])) {
                Some((next, Visit::Pending)) => path.push((next, items[next].1.iter())),
                Some((_, Visit::Open)) => closing[*item] = Some(mention.clone()),
                Some((_, Visit::Done)) | None => {}
            }
        }
    }
    closing
}
