//! Weights that are kept in fewer bits.

use crate::harness::{dims, floats, tensor};
use ndarray::{Array1, Array2, Axis, array};
use tilewright::{Error, HostTensor, Inputs, Session, SessionBuilder, Sgd, Store, Target};
use tilewright_ir::{Builder, DType, Graph, Value};

const STORES: [(Store, usize); 4] =
    [(Store::F16, 64), (Store::Bf16, 64), (Store::Q8, 34), (Store::Q4, 18)];

fn weight<'g>(builder: &'g Builder, name: &str, dtype: DType, shape: &[usize]) -> Value<'g> {
    builder.parameter(name, dtype, &dims(shape), Default::default())
}

/// A tied embedding, a matrix stored as `[In, Out]`, and one that multiplies from the left.
fn model(dtype: DType, [count, width]: [usize; 2]) -> Graph {
    let builder = Builder::new();
    let table = weight(&builder, "table", dtype, &[count, width]);
    let mix = weight(&builder, "mix", dtype, &[width, 40]);
    let left = weight(&builder, "left", dtype, &[7, width]);
    let rows = table.gather(builder.input("ids", DType::I64, &[builder.symbol("T")]), 0);
    builder.output("rows", rows);
    builder.output("tied", rows.matmul(table.transpose(0, 1)));
    builder.output("mixed", rows.expand_dims(0).matmul(mix).relu());
    builder.output("left", left.matmul(rows.transpose(0, 1)));
    builder.finish()
}

fn random(dtype: DType, shape: [usize; 2], seed: u64) -> HostTensor {
    let mut random = fastrand::Rng::with_seed(seed);
    tensor(dtype, &shape, || random.f64() - 0.5)
}

fn matrix(values: &HostTensor) -> Array2<f64> {
    let columns = values.shape()[values.shape().len() - 1];
    Array2::from_shape_vec([values.len() / columns, columns], floats(values)).unwrap()
}

fn setup(dtype: DType, shape @ [_, width]: [usize; 2], store: Store) -> SessionBuilder {
    let setup = Session::builder(&model(dtype, shape)).store(store).bind_up_to("T", 20);
    let setup = setup.parameter("table", random(dtype, shape, 1));
    setup
        .parameter("mix", random(dtype, [width, 40], 2))
        .parameter("left", random(dtype, [7, width], 3))
}

fn ids(ids: &[usize]) -> Inputs {
    Inputs::new().with("ids", Array1::from_iter(ids.iter().map(|&id| id as i64)))
}

/// The size of the difference, as a share of that of `expected`.
fn error(found: &Array2<f64>, expected: &Array2<f64>) -> f64 {
    ((found - expected).pow2().sum() / expected.pow2().sum()).sqrt()
}

/// Compares the outputs with ndarray's products of the parameters that the session says it has.
fn check_outputs(session: &mut Session, taken: &[usize], tolerance: f64) {
    let [table, mix, left] =
        ["table", "mix", "left"].map(|it| matrix(&session.parameter(it).unwrap()));
    let (outputs, rows) = (session.run(ids(taken)).unwrap(), table.select(Axis(0), taken));
    assert_eq!(matrix(&outputs[0]), rows);
    let expected = [rows.dot(&table.t()), rows.dot(&mix).mapv(|x| x.max(0.0)), left.dot(&rows.t())];
    for (output, expected) in (1..).zip(expected) {
        let error = error(&matrix(&outputs[output]), &expected);
        assert!(error < tolerance, "output {output} of {session:?} is off by {error}");
    }
}

#[test]
fn every_target_computes_with_the_rounded_weights() {
    let cases = [(DType::F32, [50, 96]), (DType::F32, [33, 45]), (DType::BF16, [20, 64])];
    for (target, (dtype, shape)) in [Target::host(), Target::tiny(), Target::mk2()]
        .iter()
        .flat_map(|it| cases.map(|case| (it, case)))
    {
        for (store, bound) in
            [(Store::F16, 3e-4), (Store::Bf16, 3e-3), (Store::Q8, 6e-3), (Store::Q4, 8e-2)]
        {
            let mut session = setup(dtype, shape, store).target(target.clone()).build().unwrap();
            let kept = matrix(&session.parameter("table").unwrap());
            assert!(error(&kept, &matrix(&random(dtype, shape, 1))) < bound, "{store} {dtype}");
            let is_exact = dtype == DType::F32 && matches!(store, Store::F16 | Store::Bf16);
            for taken in [&[3][..], &[19, 0, 7, 7, 1], &Vec::from_iter(0..20)] {
                check_outputs(&mut session, taken, if is_exact { 1e-6 } else { 1e-2 });
            }
            let error = session.run(ids(&[shape[0]])).unwrap_err();
            assert!(matches!(error, Error::IndexOutOfRange { .. }), "{error}");
        }
    }
}

#[test]
fn literal_mode_has_the_same_bits() {
    for (store, _) in STORES {
        let [fast, literal] = [false, true].map(|literal| {
            let setup = setup(DType::F32, [33, 200], store).target(Target::tiny()).literal(literal);
            setup.build().unwrap().run(ids(&[4, 32, 0])).unwrap()
        });
        assert!((0..4).all(|output| fast[output] == literal[output]), "{store}");
    }
}

#[test]
fn weights_take_their_bits_and_no_more() {
    for (store, block_bytes) in STORES {
        // The host pads the columns of a matrix to 32.
        for (target, lines) in [(Target::host(), 64 + 64 + 32), (Target::mk2(), 64 + 40 + 7)] {
            let mut session = setup(DType::F32, [64, 128], store).target(target).build().unwrap();
            session.run(ids(&[1])).unwrap();
            assert_eq!(session.weight_bytes(), lines * 4 * block_bytes, "{store} {session:?}");
        }
    }
}

#[test]
fn what_does_not_fit_in_f32_fits_in_q4() {
    let on_tiny = |store| setup(DType::F32, [4000, 256], store).target(Target::tiny()).bind("T", 1);
    assert!(!on_tiny(Store::F32).profile().unwrap().memory().fits());
    check_outputs(&mut on_tiny(Store::Q4).build().unwrap(), &[3999], 1e-2);
}

#[test]
fn a_large_matrix_is_rounded_alike_in_pieces() {
    let (shape, store) = ([1100, 7000], Store::Q8);
    let [host, chip] = [Target::host(), Target::mk2()].map(|target| {
        let mut session =
            setup(DType::F32, shape, store).target(target).bind("T", 1).build().unwrap();
        check_outputs(&mut session, &[1099], 1e-2);
        ["table", "mix"].map(|name| session.parameter(name).unwrap())
    });
    assert!(host == chip);
    assert!(error(&matrix(&host[1]), &matrix(&random(DType::F32, [7000, 40], 2))) < 6e-3);
}

#[test]
fn a_new_value_is_stored_too_and_one_that_cannot_be_changes_nothing() {
    for target in [Target::host(), Target::tiny()] {
        let mut session = setup(DType::F32, [20, 64], Store::Q8).target(target).build().unwrap();
        let (fork, old) = (session.fork().unwrap(), session.parameter("mix").unwrap());
        session.set_parameter("mix", random(DType::F32, [64, 40], 9)).unwrap();
        let new = session.parameter("mix").unwrap();
        assert!(error(&matrix(&new), &matrix(&random(DType::F32, [64, 40], 9))) < 6e-3);
        assert_eq!(fork.parameter("mix").unwrap(), old);

        let error = session.set_parameter("mix", Array2::from_elem((64, 40), f32::NEG_INFINITY));
        let message = "parameter `mix` has the value -inf, which cannot be stored as q8";
        assert_eq!(error.unwrap_err().to_string(), message);
        assert_eq!(session.parameter("mix").unwrap(), new);
        check_outputs(&mut session, &[5, 6], 1e-2);
    }
}

#[test]
fn only_weights_of_products_and_embeddings_are_rounded() {
    let builder = Builder::new();
    let names = ["trained", "summed", "rotary", "frozen"];
    let [trained, summed, rotary, frozen] =
        names.map(|it| weight(&builder, it, DType::F32, &[64, 64]));
    let x = builder.input("x", DType::F32, &dims(&[2, 64]));
    let turned = x * rotary.gather(builder.constant(array![3_i64]), 0);
    let y = (turned.matmul(frozen).matmul(summed) + summed.sum(&[0], true)).matmul(trained);
    builder.output("loss", y.sum(&[0, 1], false));
    let mut setup =
        Session::builder(&builder.finish()).store(Store::Q4).train("loss", Sgd::new(0.1));
    for name in names {
        setup = setup.parameter(name, random(DType::F32, [64, 64], 0));
        setup = if name == "trained" { setup } else { setup.freeze(name) };
    }
    let session = setup.build().unwrap();
    let is_kept = names.map(|it| session.parameter(it).unwrap() == random(DType::F32, [64, 64], 0));
    assert_eq!(is_kept, [true, true, true, false]);
}

#[test]
fn tables_of_factors_and_of_biases_are_no_embeddings() {
    let builder = Builder::new();
    let names = ["embedding", "doubled", "bias"];
    let at = builder.constant(array![3_i64, 5]);
    let [rows, turns, bias] =
        names.map(|it| weight(&builder, it, DType::F32, &[8, 32]).gather(at, 0));
    let x = builder.input("x", DType::F32, &dims(&[2, 64]));
    builder.output("turned", x * builder.concat(&[turns, -turns], 1));
    builder.output("weights", (x.reshape(&dims(&[2, 2, 32])) + bias).softmax(-1));
    builder.output("normed", rows * (rows * rows).sum(&[1], true));
    let setup = Session::builder(&builder.finish()).store(Store::Q4);
    let given = random(DType::F32, [8, 32], 0);
    let session =
        names.iter().fold(setup, |setup, &it| setup.parameter(it, &given)).build().unwrap();
    assert_eq!(names.map(|it| session.parameter(it).unwrap() == given), [false, true, true]);
}

#[test]
fn attention_runs_among_stored_weights_and_over_them() {
    let builder = Builder::new();
    let names = ["mix", "keys", "values"];
    let [mix, keys, values] = names.map(|it| weight(&builder, it, DType::F32, &[64, 64]));
    let x = builder.input("x", DType::F32, &dims(&[1, 5, 64])).matmul(mix);
    let y = x.matmul(x.transpose(1, 2)).softmax(-1).matmul(x);
    builder.output("y", y.matmul(keys).softmax(-1).matmul(values));
    let (graph, x) = (builder.finish(), matrix(&random(DType::F32, [5, 64], 7)));
    let softmax = |x: Array2<f64>| x.exp() / x.exp().sum_axis(Axis(1)).insert_axis(Axis(1));
    for (target, (store, _)) in
        [Target::host(), Target::tiny()].iter().flat_map(|it| STORES.map(|store| (it, store)))
    {
        let setup = Session::builder(&graph).target(target.clone()).store(store);
        let mut session = setup.seed(0).build().unwrap();
        let [mix, keys, values] = names.map(|it| matrix(&session.parameter(it).unwrap()));
        let mixed = x.dot(&mix);
        let expected = softmax(softmax(mixed.dot(&mixed.t())).dot(&mixed).dot(&keys)).dot(&values);
        let input = x.mapv(|it| it as f32).insert_axis(Axis(0));
        let found = matrix(&session.run(Inputs::new().with("x", input)).unwrap()[0]);
        assert!(error(&found, &expected) < 1e-2, "{store} {session:?}");
    }
}

#[test]
fn the_largest_f16_stays_finite() {
    for (store, target) in
        [(Store::Q8, Target::host()), (Store::Q8, Target::tiny()), (Store::Q4, Target::host())]
    {
        let table = tensor(DType::F16, &[2, 64], || 65504.0);
        let setup = setup(DType::F16, [2, 64], store).target(target).parameter("table", table);
        let rows = floats(&setup.build().unwrap().run(ids(&[1])).unwrap()[0]);
        assert!(rows.iter().all(|it| (it - 65504.0).abs() < 100.0), "{store}: {rows:?}");
    }
}

#[test]
fn stores_have_names() {
    assert!(STORES.iter().all(|it| it.0.to_string().parse() == Ok(it.0)));
    let error = "q5".parse::<Store>().unwrap_err();
    assert_eq!(error.to_string(), "`q5` is none of f32, f16, bf16, q8, q4");
}
