//! What `cargo check` cannot decide is caught by validation, at the user's line.

use crate::support::mistake;
use tilewright::{Diagnostic, DiagnosticKind, prelude::*};

#[track_caller]
fn assert_at(found: &Diagnostic, kind: DiagnosticKind, marker: &str, message: &str) {
    let marker = format!("// {marker}");
    let line =
        1 + include_str!("deferred.rs").lines().position(|line| line.ends_with(&marker)).unwrap();
    assert_eq!(found.kind(), kind);
    assert_eq!(found.to_string().lines().next().unwrap(), format!("{}:{line}: {message}", file!()));
}

graph!(
    fn head<T>(x: Tensor![f32, T]) -> Tensor![f32, 9] {
        let doubled = x * 2.0;
        doubled.slice(s![0..9]).label("first nine") // slice
    }

    fn bounded<T>(x: Tensor![f32, T]) -> Tensor![f32, T] {
        assert!(T <= 1024); // assert
        assert!(T == 1 || T % 2 == 0, "pairs only"); // either
        x
    }

    fn outer<T>(x: Tensor![f32, T]) -> Tensor![f32, T] {
        bounded(x) // call
    }

    fn escaped<T>(x: Tensor![f32, T, 4]) -> Tensor![f32, T] {
        let y: Tensor![f32, T, 4] = escape!(x.transpose(0, 1)); // escape
        y.matmul(ones([4]))
    }

    fn indexed<const N: usize>(xs: [Tensor![f32, 2]; N]) -> Tensor![f32, 2] {
        xs[2] // index
    }

    fn branching<T>(x: Tensor![f32, T]) -> Tensor![f32, T] {
        if T > 4 { x } else { -x } // if
    }

    fn shortened<T>(x: Tensor![f32, T]) -> Tensor![f32, T - 2] {
        x.slice(s![1..-1]) // result
    }
);

#[test]
fn a_slice_past_a_symbolic_length() {
    assert!(head::graph().check(&Bindings::new().bind("T", 9)).is_ok());
    let message =
        "slice `first nine`: 0..9 is out of range for axis 0 of length 8: doubled is f32[8]";
    assert_at(&mistake(&head::graph(), &[("T", 8)]), DiagnosticKind::Value, "slice", message);
}

#[test]
fn a_false_assert() {
    assert!(outer::graph().check(&Bindings::new().bind("T", 1)).is_ok());
    let found = mistake(&outer::graph(), &[("T", 2048)]);
    assert_at(
        &found,
        DiagnosticKind::Assertion,
        "assert",
        "assert: `T <= 1024` does not hold (2048 against 1024)",
    );
    assert!(found.to_string().contains(&format!("in `bounded`, called at {}:", file!())));
    let message = "assert: pairs only: `T == 1 || T % 2 == 0` does not hold";
    assert_at(&mistake(&outer::graph(), &[("T", 3)]), DiagnosticKind::Assertion, "either", message);
}

#[test]
fn a_wrong_escape_type() {
    let message = "escape!: the value must be f32[3, 4]: the result of transpose is f32[4, 3]";
    assert_at(&mistake(&escaped::graph(), &[("T", 3)]), DiagnosticKind::Value, "escape", message);
}

#[test]
fn an_unbound_symbol() {
    let line = line!() + 2;
    graph!(
        fn open<Rows>(x: Tensor![f32, Rows]) -> Tensor![f32, Rows] {
            x.relu()
        }
    );
    let found = mistake(&open::graph(), &[]);
    assert_eq!(found.kind(), DiagnosticKind::UnboundSymbol);
    assert_eq!(
        found.to_string(),
        format!("{}:{line}: symbol: `Rows` has no value; bind it to a size", file!())
    );
}

#[test]
fn an_index_past_a_generic_depth() {
    assert!(indexed::graph::<3>().check(&Bindings::new()).is_ok());
    let message = "index: index 2 is out of range for a list of 2";
    assert_at(&mistake(&indexed::graph::<2>(), &[]), DiagnosticKind::Value, "index", message);
}

#[test]
fn an_if_on_an_open_symbol() {
    let message = "if: the condition depends on a symbol, which has no value until validation";
    assert_at(
        &mistake(&branching::graph(), &[("T", 8)]),
        DiagnosticKind::NotConstant,
        "if",
        message,
    );
}

#[test]
fn a_result_that_is_right_only_for_large_sizes() {
    assert!(shortened::graph().check(&Bindings::new().bind("T", 2)).is_ok());
    let message = "shortened: the result must be f32[-1]: the result of slice is f32[0]";
    assert_at(&mistake(&shortened::graph(), &[("T", 1)]), DiagnosticKind::Value, "result", message);
}
