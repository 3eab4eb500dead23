//! Einstein summation, as matrix products.

use crate::{
    Builder, DType, DiagnosticKind, Dim, Failure, Sums, Value,
    primitive::CompareOp,
    rules::{Einsum, Judge, Label, Labels, Ruling, Shape, Symbols},
};

/// A tensor, and a label for each axis.
struct Term<'g> {
    value: Value<'g>,
    labels: Vec<Label>,
}

/// The labels of each operand and of the result, and the shape of that.
fn labelled(
    judge: &mut Judge,
    equation: &str,
    shapes: &[&Shape],
) -> Ruling<(Vec<Labels>, Labels, Shape)> {
    let mut rule = Einsum::new(equation, shapes.len())?;
    let inputs = shapes.iter().map(|shape| rule.operand(judge, shape)).collect::<Ruling<_>>()?;
    let (output, shape) = rule.result()?;
    Ok((inputs, output, shape))
}

impl Builder {
    /// numpy's `einsum`, such as `"bij,bjk->bik"`. It multiplies the operands from left to right.
    #[track_caller]
    pub fn einsum<'g>(&'g self, equation: &str, operands: &[Value<'g>]) -> Value<'g> {
        self.einsum_to(Sums::Rounded, equation, operands)
    }

    /// As [`einsum`](Self::einsum), giving these sums.
    #[track_caller]
    pub fn einsum_to<'g>(
        &'g self,
        sums: Sums,
        equation: &str,
        operands: &[Value<'g>],
    ) -> Value<'g> {
        self.operator("einsum", operands, || {
            let shapes: Vec<Shape> = operands.iter().map(|operand| operand.shape()).collect();
            let (inputs, output, _) =
                labelled(&mut Judge::new(Symbols::Open), equation, &Vec::from_iter(&shapes))?;
            let (output, equation) = (output.as_slice(), equation.to_owned());
            let first = operands[0].obeying(&operands[1..], &[], move |judge, shapes, _| {
                Ok(labelled(judge, &equation, shapes)?.2)
            })?;
            let values = [first].into_iter().chain(operands[1..].iter().copied());
            let terms = (values.zip(inputs))
                .map(|(value, labels)| Term { value, labels: labels.as_slice().to_vec() });

            let dtype = operands[0].dtype();
            if let Some(other) = operands.iter().map(|it| it.dtype()).find(|&it| it != dtype) {
                let cause =
                    format!("element types differ ({dtype} and {other}); convert with `cast`");
                return Err(Failure::new(DiagnosticKind::Type, cause));
            }

            // How many terms have still to be multiplied in, for each label. The output is one.
            let mut awaited = std::collections::BTreeMap::<Label, usize>::new();
            let terms: Vec<Term> = terms.map(Term::diagonal).collect();
            for &label in terms.iter().flat_map(|term| &term.labels).chain(output) {
                *awaited.entry(label).or_default() += 1;
            }
            let mut product: Option<Term> = None;
            for (count, term) in (1..).zip(terms) {
                let sums = if count < operands.len() { Sums::Wide } else { sums };
                term.labels.iter().for_each(|label| *awaited.entry(*label).or_default() -= 1);
                product = Some(match product {
                    Some(product) => product.times(term, sums, |label| awaited[&label] > 0)?,
                    None => term,
                });
            }
            let product = product.expect("an equation has at least one term");
            let total = product.summed(|label| output.contains(&label));
            Ok(total.arranged(output).cast(sums.dtype(dtype)))
        })
    }
}

impl<'g> Term<'g> {
    fn axis(&self, label: Label) -> i64 {
        self.labels.iter().position(|&own| own == label).expect("the term has the label") as i64
    }

    fn dims(&self, labels: &[Label]) -> Vec<Dim<'g>> {
        labels.iter().map(|&label| self.value.dim(self.axis(label))).collect()
    }

    fn those(&self, wanted: impl Fn(Label) -> bool) -> Vec<Label> {
        self.labels.iter().copied().filter(|&label| wanted(label)).collect()
    }

    fn arranged(&self, order: &[Label]) -> Value<'g> {
        let order: Vec<i64> = order.iter().map(|&label| self.axis(label)).collect();
        if order.is_sorted() { self.value } else { self.value.permute(&order) }
    }

    /// Keeps the diagonal of axes that share a label.
    fn diagonal(mut self) -> Self {
        let (builder, count) = (self.value.builder(), self.labels.len());
        let Some(second) = (0..count).find(|&axis| self.axis(self.labels[axis]) != axis as i64)
        else {
            return self;
        };
        let label = self.labels[second];
        let pair = [self.axis(label), second as i64];
        let len = self.value.dim(pair[0]);
        let others: Vec<i64> = (0..count as i64).filter(|axis| !pair.contains(axis)).collect();
        let squares = self.value.permute(&[&others[..], &pair].concat()).flatten(-2);
        self.value = squares.gather(builder.arange(len) * builder.size(len + 1, DType::I64), -1);
        self.labels =
            others.iter().map(|&axis| self.labels[axis as usize]).chain([label]).collect();
        self.diagonal()
    }

    /// Sums over the labels that are not kept.
    fn summed(self, kept: impl Fn(Label) -> bool) -> Self {
        let axes: Vec<i64> =
            self.those(|label| !kept(label)).into_iter().map(|label| self.axis(label)).collect();
        let value = if axes.is_empty() { self.value } else { self.value.wide().sum(&axes, false) };
        Self { value, labels: self.those(kept) }
    }

    /// The product of two terms, summed over the labels that nothing later needs.
    fn times(
        self,
        other: Self,
        sums: Sums,
        is_needed: impl Fn(Label) -> bool,
    ) -> Result<Self, Failure> {
        // An axis of length 1 broadcasts, so it need not meet its partner in the product.
        let pairs = |label| {
            [&self, &other]
                .iter()
                .all(|term| term.labels.contains(&label) && term.dims(&[label])[0].get() != Some(1))
        };
        let inner = self.those(|label| !is_needed(label) && pairs(label));
        let [left, right] = [self, other]
            .map(|term| term.summed(|label| is_needed(label) || inner.contains(&label)));
        let batch = left.those(|label| is_needed(label) && right.labels.contains(&label));
        let rows = left.those(|label| !right.labels.contains(&label));
        let columns = right.those(|label| !left.labels.contains(&label));
        for (a, b) in left.dims(&inner).into_iter().zip(right.dims(&inner)) {
            let cause = || "axes with one label differ in length".to_owned();
            left.value.builder().require((a, CompareOp::Eq, b), DiagnosticKind::Value, cause)?;
        }
        let matrices = |term: &Self, rows: &[Label], columns: &[Label]| {
            let merged =
                |labels| term.dims(labels).into_iter().fold(Dim::fixed(1), |len, dim| len * dim);
            let shape = [term.dims(&batch), vec![merged(rows), merged(columns)]].concat();
            term.arranged(&[&batch, rows, columns].concat()).reshape(&shape)
        };
        let (a, b) = (matrices(&left, &rows, &inner), matrices(&right, &inner, &columns));
        // One that is a sum already is wide.
        let (a, b) = if a.dtype() == b.dtype() { (a, b) } else { (a.wide(), b.wide()) };
        let product = a.matmul_to(sums, b);
        let batch_dims = (0..batch.len() as i64).map(|axis| product.dim(axis)).collect();
        let value = product.reshape(&[batch_dims, left.dims(&rows), right.dims(&columns)].concat());
        Ok(Self { value, labels: [batch, rows, columns].concat() })
    }
}
