//! Seeded random tensors.

use crate::{
    harness::{dims, floats},
    sessions::setups,
};
use ndarray::Array1;
use tilewright::Inputs;
use tilewright_ir::{Builder, DType, Yielded};

#[test]
fn random_tensors_have_their_distribution_and_the_same_bits_on_every_target() {
    for dtype in [DType::F16, DType::BF16, DType::F32, DType::F64] {
        let (builder, shape) = (Builder::new(), dims(&[10_000]));
        builder.output("uniform", builder.random_uniform(&shape, dtype));
        builder.output("normal", builder.random_normal(&shape, dtype));
        let [outputs, others @ ..] = setups(&builder.finish())
            .map(|setup| setup.seed(5).build().unwrap().run(Inputs::new()).unwrap());
        assert!(others.iter().all(|other| *other == outputs), "{dtype}");

        let [uniform, normal] = [0, 1].map(|at| Array1::from(floats(&outputs[at])));
        assert!(uniform.iter().all(|x| (0.0..1.0).contains(x)));
        let near = |found: f64, expected: f64, bound| {
            assert!((found - expected).abs() < bound, "{dtype}: {found}")
        };
        near(uniform.mean().unwrap(), 0.5, 0.012);
        near(uniform.var(0.0), 1.0 / 12.0, 0.003);
        near(normal.mean().unwrap(), 0.0, 0.04);
        near(normal.var(0.0), 1.0, 0.06);
        near(normal.iter().filter(|x| x.abs() < 1.0).count() as f64 / 1e4, 0.6827, 0.02);
    }
}

#[test]
fn each_turn_and_each_batch_draws_anew() {
    let builder = Builder::new();
    let all = builder.repeat(4.into(), &[], |_, carried| Yielded {
        carried,
        stacked: vec![builder.random_uniform(&dims(&[2]), DType::F64)],
    });
    builder.output("y", all.stacked[0]);
    for setup in setups(&builder.finish()) {
        let mut session = setup.build().unwrap();
        let mut drawn = [(); 2].map(|()| floats(&session.run(Inputs::new()).unwrap()[0])).concat();
        drawn.sort_by(f64::total_cmp);
        drawn.dedup();
        assert_eq!(drawn.len(), 16);
    }
}
