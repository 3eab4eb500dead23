//! einops' `rearrange`, as a reshape, a permutation and another reshape.

use crate::{
    Dim, Value,
    rules::{self, Judge, Part, Poly, Symbols},
};

impl<'g> Value<'g> {
    /// Splits, orders and merges axes as a pattern such as `"b t (h d) -> b h t d"` says. `sizes`
    /// are those of some of its names.
    #[track_caller]
    pub fn rearrange(self, pattern: &str, sizes: &[(&str, Dim<'g>)]) -> Self {
        self.operator("rearrange", &[], || {
            let (names, sizes): (Vec<String>, Vec<Dim>) =
                sizes.iter().map(|&(name, size)| (name.to_owned(), size)).unzip();
            let pattern = pattern.to_owned();
            let rule = move |judge: &mut Judge, x: &rules::Shape, sizes: &[Poly]| {
                let sizes = names.iter().map(String::as_str).zip(sizes.iter().copied());
                rules::rearrange(judge, x, &pattern, &sizes.collect::<Vec<_>>())
            };
            let checked = rule.clone();
            let mut x = self.obeying(&[], &sizes, move |judge, shapes, sizes| {
                Ok(checked(judge, shapes[0], sizes)?.shape)
            })?;
            let unknown = vec![Poly::UNKNOWN; sizes.len()];
            let plan = rule(&mut Judge::new(Symbols::Open), &self.shape(), &unknown)?;
            let (parts, order) = (&plan.parts[..plan.count], &plan.order[..plan.count]);

            let length = |part: &Part| match part.given {
                Some(index) => sizes[index],
                None => (parts.iter().filter(|other| other.from == part.from))
                    .filter_map(|other| other.given)
                    .fold(x.dim(part.from as i64), |rest, index| rest / sizes[index]),
            };
            let lengths: Vec<Dim> = parts.iter().map(length).collect();
            if !parts.iter().map(|part| part.from).eq(0..self.rank()) {
                x = x.reshape(&lengths);
            }
            if !order.is_sorted() {
                x = x.permute(&order.iter().map(|&part| part as i64).collect::<Vec<_>>());
            }
            if !order.iter().map(|&part| parts[part].to).eq(0..plan.shape.rank) {
                let mut dims = vec![Dim::fixed(1); plan.shape.rank];
                for (part, &length) in parts.iter().zip(&lengths) {
                    dims[part.to] = dims[part.to] * length;
                }
                x = x.reshape(&dims);
            }
            Ok(x)
        })
    }
}
