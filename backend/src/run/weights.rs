//! Resident tensors, stored in the form that is quickest for the products that read them.

use super::blocks::Blocks;
use crate::{
    Error, bridge,
    geometry::{Dims, Read, Span, View},
    ops::{Work, merge_axes},
    program::BufferId,
};
use tilewright_ir::{HostTensor, primitive::Window};
use tilewright_kernels::{self as kernels, Buffer, PackedFilters, PackedMatrix, Threads};

/// The values for a resident buffer, which holds this view of them.
pub(crate) struct Loading<'a> {
    pub buffer: BufferId,
    pub values: &'a HostTensor,
    pub view: &'a View,
}

impl Loading<'_> {
    /// Whether the buffer holds just the values as they are.
    pub fn is_plain(&self) -> bool {
        self.view.is_all_of(self.values.len())
    }

    pub fn contents(&self) -> kernels::View<'_> {
        bridge::seen(self.values.dtype(), self.values.as_bytes(), self.view)
    }

    /// What a reader of the buffer sees of the values. If a view was resolved on loading, every
    /// reader wants it.
    pub fn as_read<'a>(&'a self, packing: &'a Packing) -> &'a View {
        if self.is_plain() { &packing.view } else { self.view }
    }
}

/// How a resident tensor is to be stored.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Packing {
    view: View,
    form: Form,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    Dense,
    Matrix,
    /// For these windows, over images of this size.
    Filters(Vec<kernels::Window>, Dims),
    Blocks(Blocks),
}

impl Form {
    pub fn filters(image: &Read) -> Self {
        let axes = image.spans.iter().zip(&image.view.shape);
        let windowed = axes.filter_map(|(span, &len)| {
            let Span::Window(_, Window { size, stride, dilation, before, after }) = *span else {
                return None;
            };
            Some((kernels::Window { size, stride, dilation, before, after }, len))
        });
        let (windows, spatial) = windowed.unzip();
        Self::Filters(windows, spatial)
    }
}

pub(crate) enum Packed {
    Dense(HostTensor),
    Matrix(PackedMatrix),
    Filters(Box<Filters>),
    Blocks(Blocks, Buffer),
}

/// Packed filters, and a share in the values that they came from, which the kernel needs too.
pub(crate) struct Filters {
    pub packed: PackedFilters,
    values: HostTensor,
    layout: kernels::Layout,
}

impl Filters {
    pub fn original(&self) -> kernels::View<'_> {
        kernels::View::new(bridge::ty(self.values.dtype()), self.values.as_bytes(), self.layout)
    }
}

impl Packing {
    /// The contents of the buffer in row-major order, for readers of any kind.
    pub fn dense(loading: &Loading) -> Self {
        Self { view: loading.view.clone(), form: Form::Dense }
    }

    /// The form that `form` picks for the second operand, if the work is a product that can gain.
    pub fn of_product(work: &Work, form: impl FnOnce(&Read) -> Option<Form>) -> Option<Self> {
        let read = work.reads.get(1).filter(|read| work.is_product() && read.view.len() > 0)?;
        // A weight that repeats could grow without bound.
        if read.view.axes().any(|(len, stride)| len > 1 && stride == 0) {
            return None;
        }
        Some(Self { view: read.view.clone(), form: form(read)? })
    }

    /// Whether [`pack`](Self::pack) would make this of the elements that it was made of.
    pub fn would_give(&self, packed: &Packed) -> bool {
        match (&self.form, packed) {
            (Form::Dense, Packed::Dense(_)) | (Form::Matrix, Packed::Matrix(_)) => true,
            (Form::Filters(windows, spatial), Packed::Filters(filters)) => {
                filters.packed.serves(spatial, windows)
            }
            (Form::Blocks(wanted), Packed::Blocks(blocks, _)) => wanted == blocks,
            _ => false,
        }
    }

    pub fn pack(&self, loading: &Loading) -> Result<Packed, Error> {
        let (values, view) = (loading.values, loading.as_read(self));
        let weights = bridge::seen(values.dtype(), values.as_bytes(), view);
        Ok(match &self.form {
            Form::Dense => Packed::Dense(bridge::to_host(
                values.dtype(),
                &view.shape,
                bridge::collect(&weights)?,
            )?),
            Form::Matrix => Packed::Matrix(PackedMatrix::new(&weights, Threads::Pool)),
            Form::Filters(windows, spatial) => {
                let (filters, groups) = (merge_axes(&weights, 0), weights.shape()[0]);
                Packed::Filters(Box::new(Filters {
                    packed: PackedFilters::new(&filters, spatial, windows, groups, Threads::Pool),
                    values: values.clone(),
                    layout: *filters.layout(),
                }))
            }
            Form::Blocks(blocks) => Packed::Blocks(blocks.clone(), blocks.pack(&weights)?),
        })
    }
}
