//! How cycles follow the size of an operator, and the size of the chip. These tests only plan.

use crate::{
    harness::{cumsum, dims, shape_of, sliding},
    models,
};
use tilewright::{Report, Session, Target};
use tilewright_ir::{
    Builder,
    DType::{self, Bool, F16, F32, I32, I64},
    Graph, Value,
    primitive::{Extreme, Padding, ReduceOp},
};

/// The operands of one operator, and the bytes of those and of its results.
struct Operands<'g> {
    builder: &'g Builder,
    dtype: DType,
    count: usize,
    bytes: usize,
}

impl<'g> Operands<'g> {
    fn counted(&mut self, value: Value<'g>) -> Value<'g> {
        self.count += 1;
        self.bytes += shape_of(value).iter().product::<usize>() * value.dtype().size();
        value
    }

    fn typed(&mut self, dtype: DType, shape: &[usize]) -> Value<'g> {
        self.counted(self.builder.input(&format!("x{}", self.count), dtype, &dims(shape)))
    }

    fn input(&mut self, shape: &[usize]) -> Value<'g> {
        self.typed(self.dtype, shape)
    }

    fn weight(&mut self, shape: &[usize]) -> Value<'g> {
        let (name, options) = (format!("w{}", self.count), Default::default());
        self.counted(self.builder.parameter(&name, self.dtype, &dims(shape), options))
    }

    fn output(&mut self, value: Value<'g>) {
        self.builder.output(&format!("y{}", self.count), value);
        self.counted(value);
    }
}

/// Builds an operator that has a size, and some other length that stays as it is.
type Build = for<'g> fn(&mut Operands<'g>, usize, usize) -> Value<'g>;

/// A kind of operator: its name, the power of the size that its work grows with, and other lengths.
type Kind = (&'static str, i32, &'static [usize], Build);

const ROWS: &[usize] = &[1, 3, 40, 700];
const WIDTHS: &[usize] = &[5, 64, 1000, 4096];

#[rustfmt::skip]
const KINDS: &[Kind] = &[
    ("add", 1, WIDTHS, |o, n, m| (o.input(&[n, m]) + o.weight(&[m])).tanh()),
    ("transpose", 1, WIDTHS, |o, n, m| o.input(&[n, m]).relu().transpose(0, 1) + o.input(&[m, n])),
    ("pad", 1, WIDTHS, |o, n, m| {
        let (x, padding) = (o.input(&[n, m]), Padding { before: 1, after: 2, between: 0 });
        x.pad(&[padding.map(Into::into); 2], x.scalar_like(0.0))
    }),
    ("concat", 1, &[2, 9, 60], |o, n, m| {
        let parts = Vec::from_iter((0..m).map(|_| o.input(&[n])));
        parts.into_iter().reduce(|all, part| o.builder.concat(&[all, part], 0)).unwrap()
    }),
    ("sum along rows", 1, ROWS, |o, n, m| o.input(&[m, n]).sum(&[1], false)),
    ("sum along columns", 1, WIDTHS, |o, n, m| o.input(&[n, m]).sum(&[0], false)),
    ("argmax of long rows", 1, ROWS, |o, n, m| o.input(&[m, n]).argmax(1, false)),
    ("argmax of many rows", 1, WIDTHS, |o, n, m| o.input(&[n, m]).argmax(1, false)),
    ("softmax of long rows", 1, ROWS, |o, n, m| o.input(&[m, n]).softmax(1)),
    ("softmax of many rows", 1, WIDTHS, |o, n, m| o.input(&[n, m]).softmax(1)),
    ("layer norm of long rows", 1, ROWS, |o, n, m| {
        o.input(&[m, n]).layer_norm(o.weight(&[n]), o.weight(&[n]), 1e-5)
    }),
    ("layer norm of many rows", 1, WIDTHS, |o, n, m| {
        o.input(&[n, m]).layer_norm(o.weight(&[m]), o.weight(&[m]), 1e-5)
    }),
    ("rms norm", 1, ROWS, |o, n, m| o.input(&[m, n]).rms_norm(o.weight(&[n]), 1e-5)),
    ("cumsum of long rows", 1, ROWS, |o, n, m| cumsum(o.input(&[m, n]), 1)),
    ("cumsum of many rows", 1, WIDTHS, |o, n, m| cumsum(o.input(&[n, m]), 1)),
    ("cumsum along columns", 1, WIDTHS, |o, n, m| cumsum(o.input(&[n, m]), 0)),
    ("sort of long rows", 1, ROWS, |o, n, m| o.input(&[m, n]).argsort(1, Extreme::Min)),
    ("sort of many rows", 1, WIDTHS, |o, n, m| o.input(&[n, m]).argsort(1, Extreme::Min)),
    ("top 40", 1, ROWS, |o, n, m| {
        let (values, positions) = o.input(&[m, n + 40]).top_k(40.into(), 1, Extreme::Max);
        o.output(positions);
        values
    }),
    ("product by rows", 1, WIDTHS, |o, n, m| o.input(&[n, m]).matmul(o.weight(&[m, 768]))),
    ("product by depth", 1, ROWS, |o, n, m| o.input(&[m, n]).matmul(o.weight(&[n, 256]))),
    ("product by columns", 1, ROWS, |o, n, m| o.input(&[m, 512]).matmul(o.weight(&[512, n]))),
    ("square product", 3, &[1, 12], |o, n, m| o.input(&[m, n, n]).matmul(o.input(&[m, n, n]))),
    ("convolution", 2, &[3, 64, 256], |o, n, m| {
        let filters = o.weight(&[64, m, 3, 3]);
        o.input(&[2, m, n, n]).conv(filters, &sliding(&[[1, 1, 1, 1]; 2]), 1.into())
    }),
    ("depthwise convolution", 1, &[32, 96], |o, n, m| {
        let filters = o.weight(&[m, 1, 3, 3]);
        o.input(&[n, m, 14, 14]).conv(filters, &sliding(&[[2, 1, 1, 1]; 2]), (m as i64).into())
    }),
    ("transposed convolution", 2, &[2, 8], |o, n, m| {
        let (filters, windows) = (o.weight(&[32, 16, m, m]), sliding(&[[m as i64, 1, 0, 0]; 2]));
        o.input(&[1, 32, n, n]).conv_transpose(filters, &windows, &[0.into(); 2], 1.into())
    }),
    ("pool", 2, &[3, 64], |o, n, m| {
        o.input(&[1, m, n, n]).pool(ReduceOp::Max, &dims(&[3, 3]), &sliding(&[[2, 1, 1, 1]; 2]))
    }),
    ("gather by many indices", 1, &[100, 30_000, 400_000], |o, n, m| {
        o.weight(&[m, 256]).gather(o.typed(I32, &[n]), 0)
    }),
    ("gather from a long table", 1, &[8, 12_000], |o, n, m| {
        o.weight(&[n, 64]).gather(o.typed(I64, &[m]), 0)
    }),
    ("gather of elements", 1, ROWS, |o, n, m| {
        o.input(&[m, n]).gather_elements(o.typed(I64, &[m, n]), 1)
    }),
    ("scatter-add of rows", 1, &[10, 30_000], |o, n, m| {
        let (at, updates) = (o.typed(I64, &[n, 1]), o.input(&[n, 64]));
        o.weight(&[m, 64]).scatter_nd(at, updates, Some(ReduceOp::Sum))
    }),
    ("gradient of an embedding", 1, &[30_000], |o, n, m| {
        let (updates, shape) = (o.input(&[n, 64]), dims(&[n, 64]));
        let (zeros, at) = (updates.scalar_like(0.0), o.typed(I64, &[n, 1]).broadcast_to(&shape));
        zeros.broadcast_to(&dims(&[m, 64])).scatter(at, updates, 0, Some(ReduceOp::Sum))
    }),
    ("scatter of elements", 1, &[1, 4], |o, n, m| {
        o.input(&[m * n]).scatter(o.typed(I64, &[n]), o.input(&[n]), 0, None)
    }),
    ("attention", 2, &[32, 128], |o, n, m| {
        let [q, k, v] = [(); 3].map(|()| o.input(&[1, 8, n, m]));
        q.attention(k, v, None)
    }),
    ("causal attention", 2, &[64], |o, n, m| {
        let [q, k, v] = [(); 3].map(|()| o.input(&[2, 12, n, m]));
        q.causal_attention(k, v, None)
    }),
    ("attention with padding", 2, &[64], |o, n, m| {
        let [q, k, v] = [(); 3].map(|()| o.input(&[2, 12, n, m]));
        q.attention(k, v, Some(o.typed(Bool, &[2, 1, 1, n])))
    }),
    ("attention to many keys", 1, &[1, 30], |o, n, m| {
        let [k, v] = [(); 2].map(|()| o.input(&[1, 8, n, 64]));
        o.input(&[1, 8, m, 64]).attention(k, v, None)
    }),
];

/// Without those of the host link.
fn cycles(report: &Report) -> f64 {
    let cycles = report.cycles().unwrap();
    (cycles.total() - cycles.host()) as f64
}

/// The report of one operator on `mk2`, and the bytes of its operands and results.
fn profile(
    dtype: DType,
    build: impl for<'g> FnOnce(&mut Operands<'g>) -> Value<'g>,
) -> (Report, usize) {
    let builder = Builder::new();
    let mut operands = Operands { builder: &builder, dtype, count: 0, bytes: 0 };
    let result = build(&mut operands);
    operands.output(result);
    let bytes = operands.bytes;
    (Session::builder(&builder.finish()).profile().unwrap(), bytes)
}

/// What goes wrong as an operator grows, in steps of 15% more work, to half the memory of `mk2`.
fn cliffs(&(name, power, others, build): &Kind, random: &mut fastrand::Rng) -> Vec<String> {
    let (dtype, other) = ([F16, F32][random.usize(..2)], others[random.usize(..others.len())]);
    let (tiles, growth) = (Target::mk2().tiles(), 1.15_f64.powf(f64::from(power).recip()));
    // Known limits: a transposed convolution holds its result twice, in `f32`, and the largest table
    // has to move once its partial results no longer fit beside it.
    let percent = match name {
        "transposed convolution" => 20,
        "gather by many indices" => 49,
        _ => 50,
    };
    let most_bytes = tiles * Target::mk2().tile_bytes().unwrap() * percent / 100;
    let (mut size, mut faults) = (random.usize(30..60), Vec::new());
    let (mut last, mut most) = ((0, f64::INFINITY), 0.0);
    while size < MOST_TOKENS || power == 1 {
        let (report, bytes) = profile(dtype, |operands| build(operands, size, other));
        if bytes >= most_bytes {
            break;
        }
        let (now, case) = (cycles(&report), format!("{name}, {dtype}, {size} by {other}"));
        // A known step: the first tile to get a second whole row takes twice as long.
        let gains_a_row = name.ends_with("many rows") && (last.0..size).contains(&tiles);
        if !report.memory().fits() {
            faults.push(format!("{case}: {bytes} bytes do not fit"));
            break;
        } else if now > last.1 * if gains_a_row { 2.0 } else { 1.6 } {
            faults.push(format!("{case}: {now} cycles, after {}", last.1));
        } else if most > 1.3 * now {
            faults.push(format!("{case}: {now} cycles, but {most} for less"));
        }
        (last, most, size) = ((size, now), now.max(most), (size as f64 * growth) as usize);
    }
    faults
}

/// Beyond this, the scores that attention never holds are too large for a graph.
const MOST_TOKENS: usize = 90_000;

#[test]
fn no_operator_falls_off_a_cliff_as_it_grows() {
    let sweep = |(seed, kind)| cliffs(kind, &mut fastrand::Rng::with_seed(seed));
    let faults: Vec<String> = (0..).zip(KINDS).flat_map(sweep).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn attention_over_16_384_tokens_fits_and_is_quicker_in_f16() {
    let [half, single] = [F16, F32].map(|dtype| {
        let (report, _) = profile(dtype, |o| {
            let [q, k, v] = [(); 3].map(|()| o.input(&[1, 8, 16_384, 128]));
            q.causal_attention(k, v, None)
        });
        assert!(report.memory().fits(), "{report}");
        assert_eq!(report.flops(), 2 * 2 * 8 * 16_384 * 16_384 * 128);
        cycles(&report)
    });
    assert!(half < 0.7 * single, "{half} and {single}");
}

#[test]
fn the_top_of_a_vocabulary_costs_a_few_sums_of_it() {
    let (sum, _) = profile(F32, |o| o.input(&[1, 50_257]).sum(&[1], false));
    let (top, _) = profile(F32, |o| o.input(&[1, 50_257]).top_k(40.into(), 1, Extreme::Max).0);
    assert!(top.memory().fits() && cycles(&top) < 10.0 * cycles(&sum), "{sum}\n{top}");
}

#[test]
fn a_chain_of_concats_costs_no_more_than_its_length() {
    let [short, long] = [40, 400].map(|parts| {
        let (report, _) = profile(F32, |o| {
            let parts = Vec::from_iter((0..parts).map(|_| o.input(&[100_000])));
            parts.into_iter().reduce(|all, part| o.builder.concat(&[all, part], 0)).unwrap()
        });
        assert!(report.memory().fits(), "{report}");
        cycles(&report)
    });
    assert!(long <= 10.0 * short, "{short} and {long}");
}

#[test]
fn a_transposed_convolution_multiplies_no_inserted_zeros() {
    let (report, _) = profile(F16, |o| {
        let (filters, windows) = (o.weight(&[64, 64, 8, 8]), sliding(&[[8, 1, 0, 0]; 2]));
        o.input(&[1, 64, 32, 32]).conv_transpose(filters, &windows, &[0.into(); 2], 1.into())
    });
    assert_eq!(report.flops(), 2 * 32 * 32 * 64 * 64 * 8 * 8);
}

/// Where a model is over 2% slower on one of these chips than on an earlier one, or ceases to fit.
fn setbacks(graph: &Graph, batch: usize, chips: impl Iterator<Item = Target>) -> Vec<String> {
    let (model, mut best) = (Session::builder(graph).bind("B", batch), f64::INFINITY);
    let setback = |target: Target| {
        let report = model.clone().target(target.clone()).profile().unwrap();
        let now = if report.memory().fits() { cycles(&report) } else { f64::INFINITY };
        best = best.min(now);
        let (tiles, bytes) = (target.tiles(), target.tile_bytes().unwrap());
        (now > 1.02 * best)
            .then(|| format!("batch {batch}, {tiles} tiles of {bytes}: {now} cycles, after {best}"))
    };
    let setbacks = chips.filter_map(setback).collect();
    assert!(best.is_finite(), "it never fits");
    setbacks
}

/// From `first` up to `last`, in random steps of up to 16%.
fn growing(seed: u64, first: usize, last: usize) -> impl Iterator<Item = usize> {
    let mut random = fastrand::Rng::with_seed(seed);
    std::iter::successors(Some(first), move |size| Some(size + 1 + random.usize(..size / 6)))
        .take_while(move |&size| size <= last)
}

fn whole_models() -> [(Graph, usize); 3] {
    [(models::minilm(), 8), (models::resnet50(), 4), (models::distilgpt2(), 1)]
}

#[test]
fn more_memory_never_slows_a_model() {
    let mut faults = Vec::new();
    for (seed, (graph, batch)) in (0..).zip(whole_models()) {
        let sizes = growing(seed, 128 << 10, 1 << 20);
        faults.extend(setbacks(
            &graph,
            batch,
            sizes.map(|it| Target::mk2().with_tile_bytes(it).unwrap()),
        ));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn more_tiles_never_slow_a_model() {
    let mut faults = Vec::new();
    for (seed, (graph, batch)) in (0..).zip(whole_models()) {
        let counts = growing(seed, 400, 4000);
        faults.extend(setbacks(
            &graph,
            batch,
            counts.map(|it| Target::mk2().with_tiles(it).unwrap()),
        ));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// The scores take half of the chip, so there is no room to copy them for the softmax.
#[test]
fn a_softmax_finds_its_rows_whole_where_memory_is_short() {
    for batch in (600..=650).step_by(10) {
        let builder = Builder::new();
        let [q, k] = ["q", "k"].map(|it| builder.input(it, F32, &dims(&[batch, 12, 128, 32])));
        let scores = q.matmul(k.transpose(2, 3));
        builder.output("y", (scores * scores.scalar_like(0.125)).softmax(-1));
        let report = Session::builder(&builder.finish()).profile().unwrap();
        assert!(report.memory().fits(), "{batch}: {report}");
    }
}
