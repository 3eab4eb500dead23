//! Each cause of cost, on a chip or a graph that has little else.

use crate::harness::{dims, sliding};
use tilewright::{Anchor, DataFlow, Partials, Report, Session, SessionBuilder, Store, Target};
use tilewright_ir::{
    Builder,
    DType::{self, BF16, F16, F32, I8},
    Value,
};

fn chip(keys: &str) -> Target {
    Target::from_toml(&format!("format = 1\n{keys}")).unwrap()
}

fn function(dtype: DType, shape: &[usize], body: impl Fn(Value) -> Value) -> SessionBuilder {
    let builder = Builder::new();
    builder.output("y", body(builder.input("x", dtype, &dims(shape))));
    Session::builder(&builder.finish())
}

fn weight<'g>(like: Value<'g>, shape: &[usize]) -> Value<'g> {
    like.builder().parameter("w", like.dtype(), &dims(shape), Default::default())
}

fn product(dtype: DType, [m, k, n]: [usize; 3]) -> SessionBuilder {
    function(dtype, &[m, k], |x| x.matmul(weight(x, &[k, n])))
}

fn on(keys: &str, setup: &SessionBuilder) -> Report {
    setup.clone().target(chip(keys)).profile().unwrap()
}

fn compute(keys: &str, setup: &SessionBuilder) -> u64 {
    on(keys, setup).cycles().unwrap().compute()
}

#[track_caller]
fn assert_near(found: f64, expected: f64, share: f64) {
    assert!((found / expected - 1.0).abs() <= share, "{found} is not {expected}");
}

/// One tile that takes a vector at a time, and starts at once.
const BARE: &str = "tiles = 1\nvector.workers = 1\nvector.launch_cycles = 0";

#[test]
fn io_tiles_hide_the_shorter_of_transfers_and_compute() {
    let model = product(F32, [1024; 3]);
    let bytes = 2.0 * 4.0 * 1024.0 * 1024.0;
    let linked = |rate: f64, io_tiles| {
        on(&format!("host_bytes_per_second = {rate}\nio_tiles = {io_tiles}"), &model)
    };
    let (slow, quick) = (1e9, 400e9);
    let serial = linked(slow, 0);
    assert_eq!(serial.seconds_per_batch(), serial.seconds());

    let [bound_by_link, bound_by_tiles] = [slow, quick].map(|rate| linked(rate, 64));
    assert_near(bound_by_link.seconds_per_batch().unwrap(), bytes / slow, 1e-3);
    let hidden = bound_by_tiles.seconds().unwrap() - bound_by_tiles.seconds_per_batch().unwrap();
    assert_near(hidden, bytes / quick, 1e-3);
    assert!(bound_by_tiles.operators().iter().all(|it| it.tiles() <= 1472 - 64));
    assert_eq!(bound_by_tiles.memory().bytes_by_tile().len(), 1472);

    // Two tiles have room for 576 KiB each.
    let cramped = linked(quick, 2);
    let hidden = cramped.seconds().unwrap() - cramped.seconds_per_batch().unwrap();
    assert_near(hidden, 2.0 * 576.0 * 1024.0 / quick, 1e-3);
    assert!(cramped.memory().fits() && cramped.to_string().contains("no room for 6.9 MiB"));
}

#[test]
fn the_batches_of_a_run_share_its_overhead() {
    for batches in [1, 10] {
        let model =
            product(F32, [64; 3]).data_flow(DataFlow::new(batches, [("y", Anchor::All)]).unwrap());
        let [with, without] = ["host_seconds_per_run = 1e-3", ""].map(|keys| on(keys, &model));
        assert_near(with.seconds().unwrap() - without.seconds().unwrap(), 1e-3, 1e-5);
        let each = with.seconds_per_batch().unwrap() - without.seconds_per_batch().unwrap();
        assert_near(each, 1e-3 / batches as f64, 1e-5);
    }
}

#[test]
fn a_transposed_operand_is_rearranged() {
    let cycles = |keys: &str, order: [i64; 3]| {
        compute(keys, &function(F32, &[16; 3], |x| x.permute(&order).softmax(2)))
    };
    let [plain, rows, elements] = [[0, 1, 2], [1, 0, 2], [0, 2, 1]].map(|it| cycles(BARE, it));
    // 2,048 vectors, at 2 to load and store each, and 4 to shuffle it.
    assert_eq!([rows - plain, elements - plain], [2048 * 2, 2048 * 6]);
    let launching =
        "tiles = 1\nvector = { workers = 1, launch_cycles = 10, rearrange_launches = 3 }";
    assert_eq!(cycles(launching, [1, 0, 2]) - rows, 10 + 3 * 10);
}

#[test]
fn vector_work_costs_what_its_type_does() {
    let exp = |dtype, keys: &str| {
        compute(&format!("{BARE}\n{keys}"), &function(dtype, &[4000], |x| x.exp()))
    };
    assert_eq!(exp(F32, ""), 2000 * (2 + 6));
    assert_eq!(exp(F16, "vector.factors.f16.exp = 0.5"), 1000 * (2 + 3));
    assert_eq!(exp(BF16, ""), 1000 * 4 * (2 + 6));
    assert_eq!(exp(BF16, "vector.factors.bf16.exp = 2"), 1000 * (2 + 12));
}

#[test]
fn squares_and_repeated_divisors_cost_a_multiplication() {
    let per_vector =
        |body: fn(Value) -> Value| compute(BARE, &function(F32, &[20, 100], body)) as f64 / 1000.0;
    assert_eq!(per_vector(|x| x.pow(x.scalar_like(2.0))), 2.0 + 1.0);
    assert_eq!(per_vector(|x| x.pow(x.scalar_like(2.5))), 2.0 + 12.0 + 1.0 + 6.0);
    assert_eq!(per_vector(|x| x / x.scalar_like(3.0)), 2.0 + 1.0);
    assert_near(per_vector(|x| x / weight(x, &[20, 1])), 2.0 + 1.0 + 10.0 / 100.0, 1e-3);
    assert_eq!(per_vector(|x| x / weight(x, &[20, 100])), 2.0 + 10.0);
}

#[test]
fn a_thin_convolution_of_one_position_costs_what_its_product_does() {
    for [images, channels, filters, side] in
        [[1, 512, 2048, 7], [1, 4096, 4096, 2], [64, 2048, 16, 1]]
    {
        let convolution = function(F16, &[images, channels, side, side], |x| {
            x.conv(weight(x, &[filters, channels, 1, 1]), &sliding(&[[1, 1, 0, 0]; 2]), 1.into())
        });
        let product = product(F16, [images * side * side, channels, filters]);
        let [found, expected] = [convolution, product].map(|setup| {
            let cycles = on("", &setup).cycles().unwrap();
            (cycles.total() - cycles.host()) as f64
        });
        assert_near(found, expected, 0.1);
    }
}

#[test]
fn code_grows_with_the_program_and_less_where_it_repeats() {
    let code = |layers: usize| {
        let model = function(F32, &[1472, 64], |x| (0..layers).fold(x, |x, _| x.softmax(1)));
        let keys =
            "reserved_bytes = 1000\ncode = { operator_bytes = 10, distinct_operator_bytes = 70 }";
        on(keys, &model).memory().code_bytes()
    };
    assert_eq!([code(1), code(100)], [1000 + 70 + 10, 1000 + 70 + 100 * 10]);
}

#[test]
fn any_type_can_have_a_matrix_mode() {
    let mode = "{ depth = 16, width = 16, flops_per_cycle = 512 }";
    let tile = format!("{BARE}\nmatrix.block_load_cycles = 0");
    let at_peak = 2 * 64 * 64 * 64 / 512;
    for dtype in [BF16, I8] {
        let model = product(dtype, [64; 3]);
        let report = on(&format!("{tile}\nmatrix.{dtype} = {mode}"), &model);
        assert_eq!((report.cycles().unwrap().compute(), report.emulated()), (at_peak, &[][..]));
        assert_eq!(on(&tile, &model).emulated(), [dtype]);
    }
    let keys = format!("{tile}\nmatrix.f8 = {mode}\nmatrix.multiply_as = 'f8'");
    let report = on(&keys, &product(F16, [64; 3]));
    assert_eq!(report.cycles().unwrap().compute(), at_peak);
    assert!(report.to_string().contains("at the rate of f8"), "{report}");
}

#[test]
fn a_product_pays_for_decoding_its_weights() {
    let model = product(F32, [4, 128, 64]);
    let (plain, vectors) = (compute(BARE, &model), 128 * 64 / 2);
    for (store, per_vector) in [(Store::Bf16, 3), (Store::Q8, 4), (Store::Q4, 5)] {
        let report = on(BARE, &model.clone().store(store));
        let cycles = report.cycles().unwrap();
        assert_eq!(cycles.compute(), plain + vectors * per_vector, "{store}");
        let at_peak = report.share_of_peak() * (cycles.total() - cycles.host()) as f64;
        assert_near(at_peak, 2.0 * 4.0 * 128.0 * 64.0 / 32.0, 1e-9);
    }
}

#[test]
fn every_form_of_a_report_states_its_assumptions_and_its_error() {
    let model = product(F16, [64; 3]).partials(Partials::F16).store(Store::Q4);
    let report = model.clone().target(Target::c600()).profile().unwrap();
    for form in [report.to_string(), report.to_json(), report.to_html("")] {
        for part in ["summed in f16", "stored as q4 in 1 of", "64 I/O tiles", "ResNet-50 and BERT"]
        {
            assert!(form.contains(part), "{part}\n{form}");
        }
    }
    for unmeasured in [Target::mk2(), Target::c600().with_tiles(736).unwrap()] {
        let report = model.clone().target(unmeasured).profile().unwrap();
        assert!(report.to_string().contains("none was measured"), "{report}");
        assert!(report.to_json().contains(r#""accuracy":null"#));
    }
}
