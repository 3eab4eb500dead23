//! Resident tensors, stored in the form that is quickest for the products that read them.

use super::{Values, blocks::Blocks};
use crate::{
    Error, bridge,
    geometry::{Dims, Read, Span, View},
    ops::{Kernel, Work, merge_axes},
    program::BufferId,
};
use tilewright_ir::{HostTensor, primitive::Window};
use tilewright_kernels::{
    self as kernels, Buffer, CodedMatrix, IntegerMatrix, PackedFilters, PackedMatrix, Threads,
};

/// The values for a resident buffer, which holds this view of them.
pub(crate) struct Loading {
    pub buffer: BufferId,
    pub values: Values,
    pub view: View,
    /// Whether it holds them in coded blocks. The view is then of those bytes.
    pub is_stored: bool,
}

impl Loading {
    /// Whether the buffer holds just the values as they are.
    pub fn is_plain(&self) -> bool {
        self.view.is_all_of(self.values.len())
    }

    /// The values, if they can serve as the buffer without a copy.
    pub fn as_it_is(&self) -> Option<&HostTensor> {
        let is_aligned =
            |it: &&HostTensor| it.as_bytes().as_ptr().addr().is_multiple_of(it.dtype().size());
        self.values.as_plain().filter(is_aligned).filter(|_| self.is_plain())
    }

    pub fn contents(&self) -> Result<Buffer, Error> {
        let values =
            if self.is_stored { self.values.to_lines()?.1 } else { self.values.to_plain()? };
        bridge::collect(&bridge::seen(values.dtype(), values.as_bytes(), &self.view))
    }

    /// What a reader of the buffer sees of the values.
    pub fn as_read<'a>(&'a self, packing: &'a Packing) -> &'a View {
        packing.view_of(&self.view, self.values.len())
    }
}

/// The position of the operand that may be packed: the table of a gather, or a product's weights.
pub(crate) fn packed_operand(work: &Work) -> usize {
    usize::from(!matches!(work.kernel, Kernel::Gather(_)))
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
    /// Coded blocks, line by line.
    Lines,
    /// Coded blocks, laid out for the products of the host.
    Coded,
    /// 8-bit integers, laid out likewise.
    Integers,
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
    Lines(HostTensor),
    Coded(CodedMatrix),
    Integers(IntegerMatrix),
    Filters(Box<Filters>),
    Blocks(Blocks, Buffer),
}

impl Packed {
    pub fn bytes(&self) -> usize {
        match self {
            Self::Dense(values) | Self::Lines(values) => values.as_bytes().len(),
            Self::Matrix(matrix) => matrix.bytes(),
            Self::Coded(matrix) => matrix.bytes(),
            Self::Integers(matrix) => matrix.bytes(),
            Self::Filters(filters) => filters.packed.bytes(),
            Self::Blocks(_, bytes) => bytes.len(),
        }
    }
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
        let form = if loading.is_stored { Form::Lines } else { Form::Dense };
        Self { view: loading.view.clone(), form }
    }

    /// The form that `form` picks for the second operand, if the work is a product that can gain.
    pub fn of_product(work: &Work, form: impl FnOnce(&Read) -> Option<Form>) -> Option<Self> {
        let is_product = work.is_product() || work.kernel == Kernel::IntegerMatMul;
        let read = work.reads.get(1).filter(|read| is_product && read.view.len() > 0)?;
        // A weight that repeats could grow without bound.
        if read.shift.is_some() || read.view.axes().any(|(len, stride)| len > 1 && stride == 0) {
            return None;
        }
        Some(Self { view: read.view.clone(), form: form(read)? })
    }

    /// If the work gathers rows of a table, the packing that has them as its columns: that of an
    /// output layer which is tied to an embedding.
    pub fn of_table(work: &Work) -> Option<Self> {
        let is_table = |read: &&Read| work.kernel == Kernel::Gather(0) && read.shift.is_none();
        let table = &work.reads.first().filter(is_table)?.view;
        match table.shape.len() {
            2 => Some(Self { view: table.permute(&[1, 0]), form: Form::Matrix }),
            3 => Some(Self { view: table.clone(), form: Form::Coded }),
            _ => None,
        }
    }

    pub fn is_matrix(&self) -> bool {
        self.form == Form::Matrix
    }

    pub fn is_coded(&self) -> bool {
        matches!(self.form, Form::Lines | Form::Coded)
    }

    /// What it takes of `len` values, of which its buffer holds the view `loaded`. If a view was
    /// resolved on loading, every reader wants it.
    pub fn view_of<'a>(&'a self, loaded: &'a View, len: usize) -> &'a View {
        if loaded.is_all_of(len) { &self.view } else { loaded }
    }

    /// Whether [`pack`](Self::pack) would make this of the elements that it was made of.
    pub fn would_give(&self, packed: &Packed) -> bool {
        match (&self.form, packed) {
            (Form::Dense, Packed::Dense(_)) | (Form::Matrix, Packed::Matrix(_)) => true,
            (Form::Lines, Packed::Lines(_)) | (Form::Coded, Packed::Coded(_)) => true,
            (Form::Integers, Packed::Integers(_)) => true,
            (Form::Filters(windows, spatial), Packed::Filters(filters)) => {
                filters.packed.serves(spatial, windows)
            }
            (Form::Blocks(wanted), Packed::Blocks(blocks, _)) => wanted == blocks,
            _ => false,
        }
    }

    pub fn pack(&self, loading: &Loading) -> Result<Packed, Error> {
        let (values, view) = (&loading.values, loading.as_read(self));
        let (coding, values) = match self.is_coded() {
            true => values.to_lines().map(|(coding, bytes)| (Some(coding), bytes))?,
            false => (None, values.to_plain()?),
        };
        let weights = bridge::seen(values.dtype(), values.as_bytes(), view);
        Ok(match &self.form {
            Form::Dense => Packed::Dense(bridge::to_host(
                values.dtype(),
                &view.shape,
                bridge::collect(&weights)?,
            )?),
            Form::Matrix => Packed::Matrix(PackedMatrix::new(&weights, Threads::Pool)),
            Form::Integers => Packed::Integers(IntegerMatrix::new(&weights)),
            Form::Lines => Packed::Lines(values),
            Form::Coded => {
                let shape = [view.shape[0], view.shape[1]];
                let mut matrix = CodedMatrix::zeroed(coding.expect("it is coded"), shape);
                matrix.write([0, 0], &weights);
                Packed::Coded(matrix)
            }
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
