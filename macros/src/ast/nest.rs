//! The nesting of a value.

/// What the macro knows of the tuples and lists in a value.
#[derive(Clone, Default)]
pub enum Nest {
    #[default]
    Leaf,
    Tuple(Vec<Nest>),
    List(Box<Nest>),
}

impl Nest {
    fn inner(&self) -> &[Self] {
        match self {
            Self::Leaf => &[],
            Self::Tuple(items) => items,
            Self::List(item) => std::slice::from_ref(item),
        }
    }

    pub fn depth(&self) -> usize {
        self.inner().iter().map(|item| item.depth() + 1).max().unwrap_or(0)
    }

    /// Counts itself and everything in it, with one item for a list.
    pub fn size(&self) -> usize {
        1 + self.inner().iter().map(Self::size).sum::<usize>()
    }

    pub fn item(self, index: usize) -> Self {
        match self {
            Self::Tuple(items) => items.into_iter().nth(index).unwrap_or_default(),
            Self::List(item) => *item,
            Self::Leaf => self,
        }
    }
}
