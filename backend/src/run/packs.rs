//! The packed forms of resident tensors, kept so that machines with the same values share them.

use super::{
    Values,
    weights::{Loading, Packed, Packing},
};
use crate::{
    error::Error,
    geometry::{Cut, Peer, View},
};
use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};
use tilewright_ir::{DType, HostTensor};

/// Cloning it copies no form.
#[derive(Clone, Default)]
pub(crate) struct Packs(HashMap<Identity, Forms>);

/// Tells values apart by where they lie, since comparing them would cost as much as packing.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Identity(usize, usize, DType);

impl Identity {
    fn of(values: &Values) -> Self {
        Self(values.memory().0, values.len(), values.dtype())
    }
}

#[derive(Clone)]
struct Forms {
    /// Keeps other values from the address.
    _values: Values,
    in_use: Vec<Form>,
    /// Those of earlier programs, the latest first.
    spare: Vec<Form>,
}

#[derive(Clone)]
struct Form {
    view: View,
    packed: Arc<Packed>,
}

impl Packs {
    /// The form that is there already, or else a new one. Either is to be [kept](Self::keep).
    pub(super) fn pack(&self, load: &Loading, packing: &Packing) -> Result<Arc<Packed>, Error> {
        let others = self.forms(&load.values).map(|it| (&it.view, &it.packed));
        let found = (load.values.as_matrix().into_iter().chain(others))
            // A parameter is coded in one way only.
            .filter(|(view, _)| packing.is_coded() || *view == load.as_read(packing))
            .find(|(_, packed)| packing.would_give(packed));
        found.map_or_else(|| packing.pack(load).map(Arc::new), |it| Ok(it.1.clone()))
    }

    /// A chip's piece of what is loaded. It is a form of the whole, and has forms of its own.
    pub(super) fn piece(&mut self, whole: Loading, cut: Cut, peer: Peer) -> Result<Loading, Error> {
        let values = if whole.is_stored { whole.values.to_lines()?.1.into() } else { whole.values };
        let view = cut.piece(&whole.view, peer);
        let load = Loading { buffer: whole.buffer, values, view, is_stored: false };
        let values = self.dense(&load)?.into();
        Ok(Loading { values, view: View::dense(&load.view.shape), ..load })
    }

    /// The contents of a buffer in row-major order, which are kept.
    pub(super) fn dense(&mut self, load: &Loading) -> Result<HostTensor, Error> {
        let packing = Packing::dense(load);
        let packed = self.pack(load, &packing)?;
        self.keep(load, &packing, &packed);
        let (Packed::Dense(values) | Packed::Lines(values)) = &*packed else {
            unreachable!("it was asked for")
        };
        Ok(values.clone())
    }

    /// These values, and the pieces and coded bytes of them that have forms of their own.
    fn family(&self, values: &Values) -> Vec<Values> {
        let mut all = vec![values.clone()];
        all.extend(values.as_lines().map(Values::from));
        let pieces =
            all.iter().flat_map(|it| self.forms(it)).filter_map(|form| match &*form.packed {
                Packed::Dense(piece) => Some(Values::from(piece)),
                _ => None,
            });
        let pieces = Vec::from_iter(pieces);
        all.extend(pieces);
        all
    }

    fn forms(&self, values: &Values) -> impl Iterator<Item = &Form> {
        let known = self.0.get(&Identity::of(values));
        known.into_iter().flat_map(|forms| forms.in_use.iter().chain(&forms.spare))
    }

    /// The memory of these values and of all their forms. What they share counts once.
    pub fn bytes<'a>(&self, all: impl Iterator<Item = &'a Values>) -> usize {
        let mut parts = HashSet::new();
        for values in all {
            let family = self.family(values);
            let forms = family.iter().flat_map(|it| self.forms(it)).map(|form| &form.packed);
            parts.extend(forms.map(|packed| (Arc::as_ptr(packed).addr(), packed.bytes())));
            parts.insert(values.memory());
        }
        parts.into_iter().map(|(_, bytes)| bytes).sum()
    }

    pub(super) fn keep(&mut self, load: &Loading, packing: &Packing, packed: &Arc<Packed>) {
        let forms = self.0.entry(Identity::of(&load.values)).or_insert_with(|| Forms {
            _values: load.values.clone(),
            in_use: Vec::new(),
            spare: Vec::new(),
        });
        for list in [&mut forms.in_use, &mut forms.spare] {
            list.retain(|it| !Arc::ptr_eq(&it.packed, packed));
        }
        forms.in_use.push(Form { view: load.as_read(packing).clone(), packed: packed.clone() });
    }

    /// The same forms, for a machine that uses none of them yet.
    pub fn offer(&self) -> Self {
        let mut offered = self.clone();
        for forms in offered.0.values_mut() {
            forms.spare.splice(..0, forms.in_use.drain(..));
        }
        offered
    }

    /// Drops the forms that are not in use, but for the latest of each parameter: two programs
    /// that take turns then pack nothing again, and many cost no more memory than two.
    pub fn trim<'a>(&mut self, parameters: impl Iterator<Item = &'a Values>) {
        let parameters: HashSet<Identity> = parameters.map(Identity::of).collect();
        self.0.retain(|identity, forms| {
            forms.spare.truncate(usize::from(parameters.contains(identity)));
            !(forms.in_use.is_empty() && forms.spare.is_empty())
        });
    }

    pub fn forget(&mut self, values: &Values) {
        self.family(values).iter().for_each(|it| _ = self.0.remove(&Identity::of(it)));
    }

    #[cfg(test)]
    pub fn addresses(&self) -> HashSet<usize> {
        let forms = self.0.values().flat_map(|forms| forms.in_use.iter().chain(&forms.spare));
        forms.map(|form| Arc::as_ptr(&form.packed).addr()).collect()
    }
}
