//! `rearrange` against the meaning of its patterns, and what it and `einsum` leave to validation.

use crate::support::{mistake, run_flat};
use fastrand::Rng;
use tilewright::{
    ndarray::{Array, ArrayD, array},
    prelude::*,
};

/// The axes of one side of a pattern, each with the numbers of its names.
type Side = Vec<Vec<usize>>;

fn grouped(names: &[usize], random: &mut Rng) -> Side {
    let (mut rest, mut side) = (names, Side::new());
    while !rest.is_empty() {
        let group;
        (group, rest) =
            rest.split_at(random.usize(usize::from(side.len() > 1)..=rest.len().min(3)));
        side.push(group.to_vec());
    }
    side
}

fn written(side: &Side, random: &mut Rng) -> String {
    let axis = |group: &Vec<usize>| {
        let names: Vec<String> = group.iter().map(|name| format!("n_{name}")).collect();
        match names.as_slice() {
            [] if random.bool() => "1".to_owned(),
            [name] if random.bool() => name.clone(),
            _ => format!("({})", names.join(" ")),
        }
    };
    side.iter().map(axis).collect::<Vec<_>>().join(" ")
}

/// The tensor that holds, for each choice of a position for every name, the number of that choice.
fn numbered(side: &Side, lengths: &[usize]) -> ArrayD<i32> {
    let shape = side.iter().map(|group| group.iter().map(|&name| lengths[name]).product());
    let mut tensor = ArrayD::zeros(shape.collect::<Vec<usize>>());
    for (number, choice) in (0..).zip(tilewright::ndarray::indices(lengths)) {
        let position = |group: &Vec<usize>| {
            group.iter().fold(0, |position, &name| position * lengths[name] + choice[name])
        };
        tensor[&*side.iter().map(position).collect::<Vec<_>>()] = number;
    }
    tensor
}

#[test]
fn each_element_lands_where_its_names_say() {
    let mut random = Rng::with_seed(1);
    for _ in 0..300 {
        let lengths: Vec<usize> = (0..random.usize(..=5)).map(|_| random.usize(1..=3)).collect();
        let mut names: Vec<usize> = (0..lengths.len()).collect();
        let left = grouped(&names, &mut random);
        random.shuffle(&mut names);
        let right = grouped(&names, &mut random);
        let pattern = [&left, &right].map(|side| written(side, &mut random)).join("->");
        let mut sizes = Vec::new();
        for group in &left {
            let inferred = random.usize(..=group.len());
            let given = group.iter().filter(|&name| group.get(inferred) != Some(name));
            sizes.extend(given.map(|&name| (format!("n_{name}"), lengths[name])));
        }
        let sizes: Vec<_> = sizes.iter().map(|(name, size)| (name.as_str(), *size)).collect();

        let g = Builder::new();
        let found = g.constant(&numbered(&left, &lengths)).rearrange(&pattern, sizes);
        assert_eq!(found.eval().unwrap(), numbered(&right, &lengths), "{pattern}");
    }
}

#[test]
fn an_ellipsis_is_its_axes_written_out() {
    let g = Builder::new();
    let x = g.constant(&Array::from_iter(0..24)).reshape([2, 1, 3, 4]);
    for (short, long) in [
        ("... -> ...", "a b c d -> a b c d"),
        ("a ... d -> d ... a", "a b c d -> d b c a"),
        ("... c d -> (d ...) c", "a b c d -> (d a b) c"),
        ("a ... 1 c d -> d ... (c a)", "a 1 c d -> d (c a)"),
        ("... a b c d -> d (...) (a b c)", "a b c d -> d 1 (a b c)"),
        ("a 1 ... -> ... 1 a", "a 1 c d -> c d 1 a"),
    ] {
        let [found, expected] = [short, long].map(|it| x.rearrange(it, []).eval().unwrap());
        assert_eq!(found, expected, "{short}");
    }
}

#[test]
fn no_text_panics() {
    const PIECES: [&str; 14] =
        ["a", "b", " c ", " ", "(", ")", "...", ".", "->", ",", "1", "2", "é", "\x1b"];
    let (mut random, mut accepted) = (Rng::with_seed(2), 0);
    for _ in 0..3000 {
        let mut side = |most| -> String {
            (0..random.usize(..most))
                .map(|_| PIECES[random.usize(..14).min(random.usize(..14))])
                .collect()
        };
        let text = [side(24), side(4)].map(|it| it.repeat(1 + it.len() / 30)).join("->");
        let g = Builder::new();
        let x = g.ones::<f32>(vec![2; random.usize(..4)]);
        let y = if random.bool() { x.rearrange(&text, [("a", 2)]) } else { nn::einsum(&text, [x]) };
        match y.eval() {
            Ok(_) => accepted += 1,
            Err(error) => assert!(!error.to_string().contains('\x1b'), "{error}"),
        }
    }
    assert!(accepted > 10, "only {accepted} texts were patterns");
}

#[test]
fn a_long_name_is_cut_short_between_characters() {
    let g = Builder::new();
    let name = format!("a{}", "é".repeat(30));
    let error = g.ones::<f32>([2]).rearrange("a -> a", [(name.as_str(), 2)]).eval().unwrap_err();
    let expected = format!("the pattern has no `a{}…` to give a size", "é".repeat(19));
    assert_eq!(error.diagnostics()[0].cause(), expected);
}

#[test]
fn an_empty_list_of_operands_is_a_mistake() {
    let y = nn::einsum::<f32>("", []);
    assert!(y.eval().unwrap_err().to_string().contains("but 0 in the list"));
}

graph!(
    fn scores<T, D>(x: Tensor![f32, T, D], heads: usize) -> Tensor![f32, heads, T, T] {
        let q = x.rearrange("t (h d) -> h t d", h = heads);
        nn::einsum("htd,hsd->hts", [q, q])
    }
);

#[test]
fn validation_settles_what_depends_on_a_symbol() {
    let x = array![[1.0_f32, 2.0], [3.0, 4.0]];
    let found = run_flat::<f32>(&scores::graph(2), &[("x", x.into())]);
    assert_eq!(found, [[1.0, 3.0, 3.0, 9.0, 4.0, 8.0, 8.0, 16.0]]);

    let found = mistake(&scores::graph(2), &[("T", 1), ("D", 5)]);
    assert_eq!(found.cause(), "`(h d)` cannot split axis 1, as 2 does not divide its length of 5");

    let g = Builder::new();
    let [a, b] = ["A", "B"].map(|name| g.input::<f32>(name, [g.symbol(name)]));
    g.output("y", nn::einsum("i,i", [a, b]));
    let found = mistake(&g.finish(), &[("A", 2), ("B", 3)]);
    assert_eq!(found.cause(), "`i` is 2 in `i`, but 3 in `i`; check the order of the letters");
}
