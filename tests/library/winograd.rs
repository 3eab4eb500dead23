//! On `host`, the sums that Winograd's method would spoil come from the original weights.

use crate::harness::{agree, sliding, tensor};
use tilewright_ir::DType::F32;

#[test]
fn an_infinity_under_a_tiny_weight_stays_infinite() {
    for is_transposed in [false, true] {
        agree(|case| {
            let random = || case.random.borrow_mut().f64() - 0.5;
            let mut pixels = (0..).map(|at| if at == 190 { f64::INFINITY } else { random() });
            let x = case.given(tensor(F32, &[1, 32, 20, 20], || pixels.next().unwrap()));
            let mut weights = (0..).map(|at| random() * if at % 9 == 4 { 1e-9 } else { 1.0 });
            let filters = tensor(F32, &[32, 32, 3, 3], || weights.next().unwrap());
            let filters = case.builder.constant(filters);
            let filters = if is_transposed { filters.transpose(0, 1) } else { filters };
            case.output(x.conv(filters, &sliding(&[[1, 1, 1, 1]; 2]), 1.into()).relu());
        });
    }
}
