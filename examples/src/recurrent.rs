//! A gated recurrent network that classifies sequences of any length.

use tilewright::prelude::*;

graph!(
    /// PyTorch's `nn.GRUCell`: the reset, update and new gates, one above the other.
    pub struct Gru<In, H> {
        input: nn::Linear<In, { 3 * H }>,
        hidden: nn::Linear<H, { 3 * H }>,
    }

    /// The state after the last of `T` steps, which are a loop on the target.
    pub fn gru<B, T, In, H>(x: Tensor![f32, B, T, In], p: Gru<In, H>) -> Tensor![f32, B, H] {
        let mut h = zeros([B, H]);
        for t in 0..T {
            let [xr, xz, xn] = p.input.forward(x.slice(s![.., t])).split(3, 1);
            let [hr, hz, hn] = p.hidden.forward(h).split(3, 1);
            let (reset, update) = ((xr + hr).sigmoid(), (xz + hz).sigmoid());
            h = (1.0 - update) * (xn + reset * hn).tanh() + update * h;
        }
        h
    }

    /// The loss and the logits of ten classes, for sequences of rows of 8.
    pub fn classify<B, T, H>(
        rows: Tensor![f32, B, T, 8],
        labels: Tensor![i32, B],
        cell: Gru<8, H>,
        head: nn::Linear<H, 10>,
    ) -> (Tensor![f32], Tensor![f32, B, 10]) {
        let logits = head.forward(gru(rows, cell));
        let loss = logits.cross_entropy(labels);
        (loss, logits)
    }
);

#[cfg(test)]
mod tests {
    use super::*;

    /// `tools/recurrent_reference.py` writes the file.
    #[test]
    fn the_gradients_through_the_loop_match_pytorch() -> Result<(), tilewright::Error> {
        let stored =
            Weights::open(concat!(env!("CARGO_MANIFEST_DIR"), "/data/recurrent.safetensors"))?;
        let get = |key: &str| stored.get(key).unwrap_or_else(|| panic!("the file lacks `{key}`"));
        let graph = classify::graph();
        let mut names: Vec<_> =
            graph.parameters().iter().map(|it| format!("{}.grad", it.name())).collect();
        names.extend(["rows.grad".to_owned(), "loss".to_owned()]);
        let inputs =
            Inputs::new().with("rows", get("rows").clone()).with("labels", get("labels").clone());
        for target in [Target::host(), Target::tiny(), Target::mk2()] {
            let flow = DataFlow::from_names(1, names.iter().map(String::as_str))?;
            let mut setup =
                Session::builder(&graph).target(target).bind("H", 4).bind_inputs(&inputs);
            for parameter in graph.parameters() {
                setup = setup.parameter(parameter.name(), get(parameter.name()).clone());
            }
            let outputs = setup.differentiate("loss").data_flow(flow).build()?.run(&inputs)?;
            for name in &names {
                let (found, expected) = (outputs.array::<f32>(name)?, get(name).to_array::<f32>()?);
                assert_eq!(found.shape()[1..], *expected.shape(), "{name}");
                let error = (&found - &expected).mapv(f32::abs);
                assert!(error.iter().all(|&it| it < 1e-6), "{name}: {found}, not {expected}");
            }
        }
        Ok(())
    }
}
