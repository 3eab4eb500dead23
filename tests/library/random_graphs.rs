//! Seeded random graphs on every target.

use crate::{
    graphs::{self, flow},
    harness::Case,
};
use tilewright::DType;
use tilewright_ir::{Bindings, primitive::Primitive, validate};

fn cases() -> impl Iterator<Item = Case> {
    let types = DType::ALL.iter().cycle().take(7 * DType::ALL.len());
    (0..).zip(types).map(|(seed, &dtype)| {
        println!("seed {seed}, {dtype}");
        let case = graphs::random(seed, dtype, flow(seed));
        if seed % 40 == 0 {
            // A shorter range is folded into a constant.
            case.output(case.builder.arange(70_001.into()).gather(case.indices(&[9], 70_001), 0));
        }
        case
    })
}

#[test]
fn every_target_agrees_with_the_evaluator() {
    cases().for_each(|case| drop(case.check()));
}

#[test]
fn every_primitive_reaches_an_output_or_state() {
    let (mut reached, mut updates) = (Vec::new(), 0);
    for case in cases() {
        let graph = validate(&case.finish().0, &Bindings::new()).unwrap();
        let outputs = graph.outputs().iter().map(|port| port.node);
        let uses = graph.count_uses(outputs.chain(graph.updates().iter().map(|it| it.value)));
        let used = graph.nodes().filter(|(id, _)| uses[id.index()] > 0);
        reached.extend(used.map(|(_, node)| node.primitive.clone()));
        updates += graph.updates().len();
    }
    assert!(updates >= 40, "{updates} updates of state");

    macro_rules! require {
        ($($name:ident)*) => {
            // A new primitive stops this from compiling.
            let _ = |primitive| match primitive { $(Primitive::$name { .. })|* => () };
            $(assert!(
                reached.iter().any(|it| matches!(it, Primitive::$name { .. })),
                "no graph has {}", stringify!($name)
            );)*
        };
    }
    require!(Input Parameter Constant Iota Unary Binary Compare Select Cast Reshape Permute Broadcast
        Slice Concat Pad Reduce ArgReduce ArgSort CumSum MatMul Conv Pool Gather GatherElements
        ScatterElements Softmax LayerNorm Composite StopGradient ReadSlice WriteSlice Assert Turn Carried Last
        Stacked);
}
