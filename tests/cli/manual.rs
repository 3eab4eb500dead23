//! The manual's account of what `check` takes.

use tilewright::onnx::{self, Operator};

fn entry(operator: &Operator) -> String {
    let constants: Vec<String> = operator.constant_inputs().map(|it| format!("`{it}`")).collect();
    let name = operator.name().rsplit('.').next().unwrap();
    match constants.join(", ") {
        list if list.is_empty() => name.to_owned(),
        list => format!("{name} ({list})"),
    }
}

#[test]
fn the_manual_lists_the_table_of_operators() {
    let letter = |operator: &Operator| {
        operator.name().rsplit_once('.').map_or(&operator.name()[..1], |(domain, _)| domain)
    };
    let all: Vec<&Operator> = onnx::operators().collect();
    let rows = all.chunk_by(|a, b| letter(a) == letter(b)).map(|same| {
        let entries: Vec<String> = same.iter().copied().map(entry).collect();
        format!("| {} | {} |\n", letter(same[0]), entries.join(", "))
    });
    let table: String = rows.collect();
    assert!(
        include_str!("../../docs/onnx.md").contains(&format!("| --- | --- |\n{table}\n")),
        "docs/onnx.md should have:\n{table}"
    );
}
