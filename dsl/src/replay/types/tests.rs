//! [`Scope::of_plain`] is a shortcut, so what it finds must be what unifying in rounds does.

use super::*;
use crate::language::{Leading, StructType, Variable, here};
use fastrand::Rng;
use tilewright_ir::{
    DType,
    rules::{DimOp, Shape},
};

const VARIABLES: usize = 4;

static PAIR: StructType = StructType {
    name: "Pair",
    id: 1,
    variables: &["A", "B"],
    elements: &[DType::F32],
    fields: &[],
    is_transparent: false,
    has_changing_methods: false,
};

/// A declared size, and a dimension that mostly fits it if the variables have the values `meant`.
fn size(random: &mut Rng, meant: &[Poly; VARIABLES]) -> (Size, Poly) {
    let at = random.usize(..VARIABLES);
    let (size, dim) = match random.u8(..16) {
        0 | 1 => (Size::Fixed(2), Poly::int(2)),
        2 => (Size::Named(3, 7), Poly::int(3).named(7)),
        3 => (Size::Apply(DimOp::Add, &Size::Variable(Variable(0)), &Size::Fixed(0)), meant[0]),
        _ => (Size::Variable(Variable(at)), meant[at]),
    };
    (size, if random.u8(..12) == 0 { any_dim(random) } else { dim })
}

fn any_dim(random: &mut Rng) -> Poly {
    let (a, b) = (Poly::symbol(0), Poly::symbol(1));
    let all = [Poly::ONE, Poly::int(2), Poly::int(3), a, b, a.add(&b), Poly::UNKNOWN];
    all[random.usize(..all.len())]
}

fn argument(random: &mut Rng, meant: &[Poly; VARIABLES]) -> (Member, Value) {
    let (kind, rank) = (random.u8(..8), random.usize(..4));
    let count = if kind == 0 { PAIR.variables.len() } else { rank };
    let (sizes, mut dims): (Vec<_>, Vec<_>) = (0..count).map(|_| size(random, meant)).unzip();
    // rustc has checked that the arguments agree on an element type.
    let (declared, found) = match random.bool() {
        true => (ElementType::Generic(0, "E"), ElementType::Known(DType::F16)),
        false => (ElementType::Known(DType::F32), ElementType::Known(DType::F32)),
    };
    let (ty, value) = match kind {
        0 => {
            let all = std::array::from_fn(|at| dims.get(at).copied().unwrap_or(Poly::UNKNOWN));
            let ty = Type::Struct(&PAIR, sizes.leak(), vec![declared].leak());
            (ty, Value::Struct(&PAIR, [found; _], all))
        }
        1 => {
            let (size, dim) = size(random, meant);
            (Type::Integer(size), Value::size(dim))
        }
        2 => (Type::Float, Value::Float(None)),
        _ => {
            let leading = (kind == 3).then(|| Leading(random.usize(..2)));
            if leading.is_some() || random.u8(..12) == 0 {
                dims.splice(..0, Vec::from_iter((0..random.u8(..3)).map(|_| any_dim(random))));
            }
            let shape = Shape::new(&dims).unwrap();
            (Type::Tensor(declared, leading, sizes.leak()), Value::Tensor(found, shape))
        }
    };
    let member = Member {
        name: "x",
        ty,
        place: here(),
        key: None,
        start: 0,
        is_parameter: false,
        is_never_state: false,
        is_buffer: false,
        init: None,
    };
    (member, value)
}

#[test]
fn the_shortcut_finds_what_unifying_does() {
    let mut taken = 0;
    for seed in 0..3000 {
        let random = &mut Rng::with_seed(seed);
        let meant = [(); VARIABLES].map(|()| any_dim(random));
        let (members, values): (Vec<_>, Vec<_>) =
            (0..random.usize(1..5)).map(|_| argument(random, &meant)).unzip();
        let Some((plain, has_unknown)) = Scope::of_plain(&members, &values) else { continue };
        taken += 1;

        let mut replay = Box::new(Replay::new());
        let full = replay.unify_in_rounds(Site(0, 0, ""), ("f", "argument"), &members, &values);
        let full = full.unwrap_or_else(|| panic!("seed {seed}: only the shortcut takes it"));
        assert_eq!(has_unknown, replay.judge.deferred, "seed {seed}");
        let [plain, full] = [plain, full].map(|scope| {
            let leading = scope.leading.map(|it| it.map(|shape| shape.as_slice().to_vec()));
            format!("{:?}", (&scope.variables[..VARIABLES], leading, scope.elements))
        });
        assert_eq!(plain, full, "seed {seed}");
    }
    assert!((600..2400).contains(&taken), "{taken}");
}
