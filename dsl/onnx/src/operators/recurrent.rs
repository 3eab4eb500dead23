//! Recurrent layers, as a counted loop for each direction.

use super::{
    activation::{elu, hard_sigmoid, leaky_relu, softsign, thresholded},
    node::Node,
    operator::{Operator, many},
    refusal::{Outcome, ensure, unsupported},
    tensors::{ONE, narrow, pick, scaled, shape, size},
};
use tilewright_ir::{DType, Dim, Sums, Value, Yielded};

macro_rules! options {
    ($($own:literal)?) => {
        &["activation_alpha", "activation_beta", "activations", "clip", "direction", "hidden_size", "layout", "output_sequence" $(, $own)?]
    };
}

pub(super) const OPERATORS: &[Operator] = &[
    many("RNN", 1, |n| layer(n, Cell::Plain)).with(options!()),
    many("GRU", 1, |n| layer(n, Cell::Gru { resets_late: n.flag("linear_before_reset", false)? }))
        .with(options!("linear_before_reset")),
    many("LSTM", 1, lstm).with(LSTM_OPTIONS),
];

pub(super) const LSTM_OPTIONS: &[&str] = options!("input_forget");

pub(super) fn lstm<'g>(n: &Node<'_, 'g>) -> Outcome<Vec<Value<'g>>> {
    layer(n, Cell::Lstm { couples_gates: n.flag("input_forget", false)? })
}

#[derive(Clone, Copy)]
enum Cell {
    Plain,
    Gru { resets_late: bool },
    Lstm { couples_gates: bool },
}

struct Activation<'g> {
    apply: fn(Value<'g>, f64, f64) -> Value<'g>,
    alpha: f64,
    beta: f64,
}

impl<'g> Activation<'g> {
    fn of(&self, x: Value<'g>) -> Value<'g> {
        (self.apply)(x, self.alpha, self.beta)
    }
}

/// The activations of every direction, in order. Each takes the next `alpha` and `beta` that it needs.
fn activations<'g>(n: &Node, defaults: &[&str], directions: usize) -> Outcome<Vec<Activation<'g>>> {
    let names = n.texts("activations")?;
    let names = names
        .unwrap_or_else(|| defaults.repeat(directions).into_iter().map(String::from).collect());
    ensure!(names.len() >= defaults.len() * directions, "there are too few activations");
    let mut alphas = n.floats("activation_alpha")?.unwrap_or_default().into_iter().map(f64::from);
    let mut betas = n.floats("activation_beta")?.unwrap_or_default().into_iter().map(f64::from);
    let mut alpha = |default| alphas.next().unwrap_or(default);
    let mut beta = |default| betas.next().unwrap_or(default);
    let with = |apply, alpha, beta| Activation { apply, alpha, beta };
    let activation = |name: &String| {
        Ok(match name.to_ascii_lowercase().as_str() {
            "relu" => with(|x, _, _| x.relu(), 0.0, 0.0),
            "tanh" => with(|x, _, _| x.tanh(), 0.0, 0.0),
            "sigmoid" => with(|x, _, _| x.sigmoid(), 0.0, 0.0),
            "softsign" => with(|x, _, _| softsign(x), 0.0, 0.0),
            "softplus" => with(|x, _, _| x.softplus(), 0.0, 0.0),
            "leakyrelu" => with(|x, a, _| leaky_relu(x, a), alpha(0.01), 0.0),
            "thresholdedrelu" => with(|x, a, _| thresholded(x, a), alpha(1.0), 0.0),
            "elu" => with(|x, a, _| elu(x, a), alpha(1.0), 0.0),
            "hardsigmoid" => with(hard_sigmoid, alpha(0.2), beta(0.5)),
            "affine" => with(|x, a, b| scaled(x, a) + x.scalar_like(b), alpha(1.0), beta(0.0)),
            "scaledtanh" => with(|x, a, b| scaled(scaled(x, b).tanh(), a), alpha(1.0), beta(1.0)),
            _ => return Err(unsupported(format!("the activation `{name}` is not supported"))),
        })
    };
    names.iter().map(activation).collect()
}

/// One direction of a layer.
struct Direction<'a, 'g> {
    cell: Cell,
    hidden: Dim<'g>,
    /// `[hidden, gates * hidden]`.
    recurrence: Value<'g>,
    recurrence_bias: Option<Value<'g>>,
    peepholes: Option<Value<'g>>,
    activations: &'a [Activation<'g>],
    clip: Option<f32>,
}

impl<'g> Direction<'_, 'g> {
    /// Some gates' part of the last axis.
    fn gates(&self, x: Value<'g>, first: i64, count: i64) -> Value<'g> {
        narrow(x, -1, self.hidden * first, self.hidden * count)
    }

    /// What the state adds to some gates.
    fn recur(&self, state: Value<'g>, first: i64, count: i64) -> Value<'g> {
        let weights = self.gates(self.recurrence, first, count);
        let product = state.cast(weights.dtype()).matmul_to(Sums::Wide, weights);
        self.recurrence_bias.map_or(product, |bias| product + self.gates(bias, first, count))
    }

    fn activate(&self, which: usize, x: Value<'g>) -> Value<'g> {
        let bound = |sign: f64| self.clip.map(|clip| x.scalar_like(sign * f64::from(clip)));
        self.activations[which].of(x.clamp(bound(-1.0), bound(1.0)))
    }

    /// The next state, from what the input adds to the gates. An LSTM's has its memory second.
    fn step(&self, input: Value<'g>, state: &[Value<'g>]) -> Vec<Value<'g>> {
        let (old, one) = (state[0], || input.scalar_like(1.0));
        match self.cell {
            Cell::Plain => vec![self.activate(0, input + self.recur(old, 0, 1))],
            Cell::Gru { resets_late } => {
                let both = self.activate(0, self.gates(input, 0, 2) + self.recur(old, 0, 2));
                let (update, reset) = (self.gates(both, 0, 1), self.gates(both, 1, 1));
                let recalled = if resets_late {
                    reset * self.recur(old, 2, 1)
                } else {
                    self.recur(reset * old, 2, 1)
                };
                let candidate = self.activate(1, self.gates(input, 2, 1) + recalled);
                vec![(one() - update) * candidate + update * old]
            }
            Cell::Lstm { couples_gates } => {
                let all = input + self.recur(old, 0, 4);
                let gate = |index, memory: Value<'g>| {
                    let x = self.gates(all, index, 1);
                    self.activate(
                        0,
                        self.peepholes.map_or(x, |p| x + self.gates(p, index, 1) * memory),
                    )
                };
                let admit = gate(0, state[1]);
                let keep = if couples_gates { one() - admit } else { gate(2, state[1]) };
                let memory = keep * state[1] + admit * self.activate(1, self.gates(all, 3, 1));
                vec![gate(1, memory) * self.activations[2].of(memory), memory]
            }
        }
    }
}

fn layer<'g>(n: &Node<'_, 'g>, cell: Cell) -> Outcome<Vec<Value<'g>>> {
    n.ignore(&["output_sequence"]);
    let (gates, states, defaults): (i64, usize, &[&str]) = match cell {
        Cell::Plain => (1, 1, &["Tanh"]),
        Cell::Gru { .. } => (3, 1, &["Sigmoid", "Tanh"]),
        Cell::Lstm { .. } => (4, 2, &["Sigmoid", "Tanh", "Tanh"]),
    };
    let choices: [(_, &[bool]); 3] =
        [("forward", &[false]), ("reverse", &[true]), ("bidirectional", &[false, true])];
    let (reversals, is_batch_first) = (n.choice("direction", &choices)?, n.flag("layout", false)?);
    let swapped = |x: Value<'g>| if is_batch_first { x.transpose(0, 1) } else { x };
    let [x, weights, recurrences] = n.inputs()?;
    let (x, lengths) =
        (swapped(x), n.optional(4).map(|lengths| lengths.cast(DType::I64).expand_dims(1)));
    let ([steps, batch, _], [directions, rows, hidden]) = (shape(x)?, shape(recurrences)?);
    n.require_equal(
        directions,
        Dim::from_integer(reversals.len()),
        "each direction needs its weights",
    )?;
    n.require_equal(
        rows,
        hidden * gates,
        "the recurrence must have a row for each unit of each gate",
    )?;
    n.require_equal(
        shape::<3>(weights)?[1],
        rows,
        "the weights must have a row for each unit of each gate",
    )?;
    n.require_equal(
        n.optional_int("hidden_size")?.map_or(hidden, Dim::fixed),
        hidden,
        "`hidden_size` is wrong",
    )?;
    let activations = activations(n, defaults, reversals.len())?;

    let mut outputs = vec![Vec::new(); 1 + states];
    for (index, &is_reversed) in reversals.iter().enumerate() {
        let own = |x: Value<'g>| pick(x, 0, index as i64);
        let bias =
            |half: i64| n.optional(3).map(|bias| narrow(own(bias), 0, rows * half, rows).wide());
        let direction = Direction {
            cell,
            hidden,
            recurrence: own(recurrences).transpose(0, 1),
            recurrence_bias: bias(1),
            peepholes: (states == 2).then(|| n.optional(7)).flatten().map(|all| own(all).wide()),
            activations: &activations[index * defaults.len()..],
            clip: n.optional_float("clip")?,
        };
        let inputs = x.matmul_to(Sums::Wide, own(weights).transpose(0, 1));
        let inputs = bias(0).map_or(inputs, |bias| inputs + bias);
        let initial = |input| {
            let given = n.optional(input).map_or_else(|| x.scalar_like(0.0), |s| own(swapped(s)));
            given.wide().broadcast_to(&[batch, hidden])
        };
        let initial: Vec<Value> = (5..5 + states).map(initial).collect();
        let all = n.builder.repeat(steps, &initial, |turn, state| {
            let step = if is_reversed { size(x, steps - 1) - turn } else { turn };
            let next = direction.step(inputs.read_slice(step, ONE, 0).squeeze(0), &state);
            // Past the end of its sequence, a sample keeps its state and gives zeros.
            let is_live = lengths.map(|lengths| lengths.gt(step));
            let if_live = |new, old| is_live.map_or(new, |is_live| is_live.select(new, old));
            let stacked = vec![if_live(next[0].cast(x.dtype()), x.scalar_like(0.0))];
            let carried = next.into_iter().zip(state).map(|(new, old)| if_live(new, old)).collect();
            Yielded { carried, stacked }
        });
        outputs[0].push(if is_reversed { all.stacked[0].flip(0) } else { all.stacked[0] });
        let lasts = outputs[1..].iter_mut().zip(all.carried);
        lasts.for_each(|(list, last)| list.push(last.cast(x.dtype())));
    }
    let sequences = n.builder.stack(&outputs[0], 1);
    let sequences = if is_batch_first { sequences.permute(&[2, 0, 1, 3]) } else { sequences };
    let last_states = outputs[1..].iter().map(|list| swapped(n.builder.stack(list, 0)));
    Ok([sequences].into_iter().chain(last_states).collect())
}
