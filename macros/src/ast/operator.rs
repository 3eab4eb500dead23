//! Binary operators.

use syn::BinOp;

/// What a binary operator does.
#[derive(Clone, Copy)]
pub enum Operator {
    /// Its name in messages, and the variant of `DimOp` if dimensions have it too.
    Arithmetic(&'static str, Option<&'static str>),
    /// A variant of `CompareOp`.
    Comparison(&'static str),
    And,
    Or,
}

impl Operator {
    /// `None` for an assignment.
    pub fn of(op: BinOp) -> Option<Self> {
        Some(match op {
            BinOp::Add(_) => Self::Arithmetic("add", Some("Add")),
            BinOp::Sub(_) => Self::Arithmetic("sub", Some("Sub")),
            BinOp::Mul(_) => Self::Arithmetic("mul", Some("Mul")),
            BinOp::Div(_) => Self::Arithmetic("div", Some("Div")),
            BinOp::Rem(_) => Self::Arithmetic("rem", Some("Rem")),
            BinOp::BitAnd(_) => Self::Arithmetic("and", None),
            BinOp::BitOr(_) => Self::Arithmetic("or", None),
            BinOp::BitXor(_) => Self::Arithmetic("xor", None),
            BinOp::Shl(_) => Self::Arithmetic("shl", None),
            BinOp::Shr(_) => Self::Arithmetic("shr", None),
            BinOp::Eq(_) => Self::Comparison("Eq"),
            BinOp::Ne(_) => Self::Comparison("Ne"),
            BinOp::Lt(_) => Self::Comparison("Lt"),
            BinOp::Le(_) => Self::Comparison("Le"),
            BinOp::Gt(_) => Self::Comparison("Gt"),
            BinOp::Ge(_) => Self::Comparison("Ge"),
            BinOp::And(_) => Self::And,
            BinOp::Or(_) => Self::Or,
            _ => return None,
        })
    }
}
