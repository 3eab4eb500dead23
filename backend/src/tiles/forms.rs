//! Chooses between keeping an operator's rows whole and spreading them over tiles, by what each
//! form would cost.

use super::{Planner, estimate::rough, long_rows, place::Thrift, search::price, sorting};
use crate::ops::{Fuser, Ranking, Source, Translator, Value, Work};
use tilewright_ir::{primitive::Primitive, valid::Node};

/// The lengths of the runs that a running sum may be cut into.
const SUMMED_RUNS: [usize; 6] = [8, 32, 128, 512, 2048, 8192];

/// A rough price may be off by this factor. Forms that are as close to the best are planned in full,
/// up to this many.
const ROUGHNESS: f64 = 2.0;
const FINALISTS: usize = 4;

/// Builds an operator from its operands.
type Form = Box<dyn Fn(&mut Fuser, &[Value]) -> Value>;

/// The ways to compute a node without a whole row on one tile. Only the first `wanted` positions
/// of a sort are read.
fn spread_forms(node: &Node, shape: &[usize], wanted: Option<usize>) -> Vec<Form> {
    let sorts = |ranking, axis: usize, wanted| {
        let form = |runs| -> Form {
            Box::new(move |fuser, x| {
                sorting::first_positions(fuser, &x[0], axis, ranking, [wanted, runs])
            })
        };
        sorting::run_counts(shape[axis]).map(form).collect()
    };
    match node.primitive {
        Primitive::Softmax(axis) => {
            vec![Box::new(move |fuser, x| long_rows::softmax(fuser, &x[0], axis))]
        }
        Primitive::LayerNorm(epsilon) => {
            vec![Box::new(move |fuser, all| long_rows::layer_norm(fuser, all, epsilon))]
        }
        Primitive::CumSum(axis) => {
            let form = |run| -> Form {
                Box::new(move |fuser, x| long_rows::cumsum(fuser, &x[0], axis, run))
            };
            SUMMED_RUNS.into_iter().filter(|&run| run < shape[axis]).map(form).collect()
        }
        Primitive::ArgReduce(first, axis) => sorts(Ranking { first, nan_wins: true }, axis, 1),
        Primitive::ArgSort(first, axis) => {
            sorts(Ranking { first, nan_wins: false }, axis, wanted.unwrap_or(shape[axis]))
        }
        _ => Vec::new(),
    }
}

/// Translates a node in the form that has the best [`price`] for the planner's room.
pub(super) fn quickest(
    planner: &Planner,
    thrift: Thrift,
    translator: &mut Translator,
    node: &Node,
    operands: &[Value],
    wanted: Option<usize>,
) -> Value {
    let forms = spread_forms(node, operands.first().map_or(&[], Value::shape), wanted);
    let build = |translator: &mut Translator, form: Option<&Form>, operands: &[Value]| match form {
        Some(form) => form(&mut translator.fuser, operands),
        None => translator.primitive(node, operands),
    };
    if forms.is_empty() {
        return build(translator, None, operands);
    }
    // Each form is tried alone, on tensors that stand in for the operands.
    let mut trial = |form| {
        let trial = Fuser::new(translator.fuser.node);
        let real = std::mem::replace(&mut translator.fuser, trial);
        let stand_in = |it: &Value| match real.source(it) {
            Source::Resident(load) => {
                translator.fuser.resident(real.dtype(it), it.shape(), load.data.clone())
            }
            _ => translator.fuser.tensor(real.dtype(it), it.shape(), Source::Input(0)),
        };
        let stand_ins: Vec<Value> = operands.iter().map(stand_in).collect();
        build(translator, form, &stand_ins);
        let trial = std::mem::replace(&mut translator.fuser, real);
        let add = |(cycles, bytes): (f64, usize), work: &Work| {
            let own = rough(planner.chip, work);
            (cycles + own.0, bytes.max(own.1))
        };
        let (cycles, bytes) = trial.works().fold((0.0, 0), add);
        (price(cycles, bytes, thrift.room), form, trial)
    };
    let mut trials: Vec<_> =
        [None].into_iter().chain(forms.iter().map(Some)).map(&mut trial).collect();
    trials.sort_by(|a, b| a.0.total_cmp(&b.0));
    let doubtful = trials[0].0 * ROUGHNESS;
    trials.truncate(trials.partition_point(|it| it.0 <= doubtful).min(FINALISTS));
    if trials.len() == 1 {
        return build(translator, trials[0].1, operands);
    }
    let planned = trials.into_iter().map(|(_, form, trial)| {
        let attempt = planner.place(&trial.finish(planner.graph, Vec::new(), Vec::new()), thrift);
        (price(attempt.cycles as f64, attempt.peak_bytes, thrift.room), form)
    });
    let best = planned.min_by(|a, b| a.0.total_cmp(&b.0));
    build(translator, best.and_then(|it| it.1), operands)
}
