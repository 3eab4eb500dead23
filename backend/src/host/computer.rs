//! Takes a compute step as one cell, on all threads.

use super::finish::Finish;
use crate::{
    Error, bridge,
    geometry::{Dims, Region, Span, volume},
    ops::{Cell, Kernel, merge_axes},
    program::Compute,
    run::{
        Computer, Job,
        vertex::{Registers, Vertex},
        weights::{Form, Packed, Packing},
    },
};
use tilewright_kernels::{self as kernels, Buffer, Threads, Type, View};

#[derive(Default)]
pub(crate) struct HostComputer {
    registers: Registers,
    /// The result of a product that has stages left.
    product: Buffer,
}

impl Computer for HostComputer {
    fn packing(&self, Compute { work, .. }: &Compute) -> Option<Packing> {
        Packing::of_product(work, |weights| match work.kernel {
            Kernel::Conv { .. } => Some(Form::filters(&work.reads[0])),
            Kernel::CodedMatMul(_) => Some(Form::Coded),
            Kernel::QuantizedMatMul(_) => None,
            Kernel::IntegerMatMul => Some(Form::Integers),
            _ => (weights.view.shape.len() == 2).then_some(Form::Matrix),
        })
    }

    fn vertex(&self, Compute { work, .. }: &Compute) -> Vertex {
        if !work.is_product() {
            return Vertex::of(work);
        }
        let mut stages = &work.stages[..];
        Finish::take(work, &mut stages);
        Vertex::finishing(work, work.dtype, stages)
    }

    fn run(&mut self, job: &Job, out: &mut [u8]) -> Result<(), Error> {
        let work = &job.compute.work;
        let region =
            &Region { start: Dims::from_elem(0, work.space.len()), shape: work.space.clone() };
        // Only windows and placed parts can leave some of an operand out.
        let mut spans = work.reads.iter().flat_map(|read| &read.spans);
        let cropped = spans
            .any(|it| !matches!(it, Span::Whole | Span::Follow(_)))
            .then(|| job.operands(region));
        let operands = cropped.as_deref().unwrap_or(&job.views);
        let mut call = job.call(region, operands);
        call.cell.threads = Threads::Pool;
        if job.program[job.compute.result].is_resident() {
            job.vertex.update(call, out);
            return Ok(());
        }
        if !work.is_product() && job.packed.is_none() {
            return job.vertex.run(call, out, &mut self.registers);
        }
        let kernel = |out: &mut [u8]| {
            let gathered = match (&work.kernel, job.packed) {
                (Kernel::Gather(_), Some(Packed::Matrix(table))) => {
                    table.gather_columns(&operands[1], out, Threads::Pool)
                }
                (Kernel::Gather(_), Some(Packed::Coded(table))) => table.gather(&operands[1], out),
                (_, Some(Packed::Integers(matrix))) => {
                    matrix.multiply(&operands[0], [&operands[2], &operands[3]], out, Threads::Pool);
                    Ok(())
                }
                _ => {
                    multiply(job, call.cell, out);
                    Ok(())
                }
            };
            gathered.map_err(|fault| {
                let origin = job.program.graph.origin_of(job.compute.nodes[0]);
                Error::bad_value(origin, bridge::fault(fault))
            })
        };
        if !job.vertex.has_stages() {
            return kernel(out);
        }
        let product = self.product.room(volume(work.shape()) * work.dtype.size());
        kernel(product)?;
        job.vertex.finish(call, View::dense(bridge::ty(work.dtype), product, work.shape()), out)
    }
}

fn multiply(job: &Job, cell: Cell, out: &mut [u8]) {
    let epilogue = &Finish::take(cell.work, &mut &cell.work.stages[..]).epilogue(job);
    let (x, threads) = (&cell.operands[0], cell.threads);
    match (&cell.work.kernel, job.packed) {
        (_, Some(Packed::Matrix(matrix))) => matrix.multiply(x, epilogue, out, threads),
        (_, Some(Packed::Coded(matrix))) => matrix.multiply(x, Type::F32, epilogue, out, threads),
        (_, Some(Packed::Filters(filters))) => {
            let (x, original) = (merge_axes(x, 1), filters.original());
            filters.packed.convolve(&x, &original, &cell.windows(), epilogue, out, threads);
        }
        (Kernel::QuantizedMatMul(form), _) => cell.multiply_quantized(*form, epilogue, out),
        (Kernel::Conv { .. }, _) => {
            let (groups, filters) = (x.shape()[1], merge_axes(&cell.operands[1], 0));
            kernels::conv(
                &merge_axes(x, 1),
                &filters,
                &cell.windows(),
                groups,
                epilogue,
                out,
                threads,
            );
        }
        _ => kernels::matmul(x, &cell.operands[1], epilogue, out, threads),
    }
}
