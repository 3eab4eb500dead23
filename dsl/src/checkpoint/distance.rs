//! The edit distance between names, by Myers' method. A constant is too slow for the usual table.

/// A name of which only the last 64 bytes count.
pub(super) struct Wanted {
    /// For each byte, a bit for each place where the name has it.
    places: [u64; 256],
    len: usize,
}

const fn tail(name: &[u8]) -> &[u8] {
    name.split_at(name.len().saturating_sub(u64::BITS as usize)).1
}

impl Wanted {
    pub(super) const fn new(name: &[u8]) -> Self {
        let (name, mut places) = (tail(name), [0; 256]);
        tilewright_ir::each!(i in 0, name.len() => { places[name[i] as usize] |= 1 << i; });
        Self { places, len: name.len() }
    }

    /// How many bytes must be added, removed or changed to give `other`.
    pub(super) const fn distance(&self, other: &[u8]) -> usize {
        let mut rest = tail(other);
        if self.len == 0 {
            return rest.len();
        }
        // Where a column of the table rises, and where it falls.
        let (mut rises, mut falls, mut distance, last) = (!0, 0, self.len, 1 << (self.len - 1));
        while let [byte, later @ ..] = rest {
            let equal = self.places[*byte as usize] | falls;
            let level = (((equal & rises) as u128 + rises as u128) as u64 ^ rises) | equal;
            let (grows, shrinks) = (falls | !(level | rises), level & rises);
            distance = distance + (grows & last != 0) as usize - (shrinks & last != 0) as usize;
            let grows = grows << 1 | 1;
            (rises, falls, rest) = (shrinks << 1 | !(level | grows), grows & level, later);
        }
        distance
    }
}

#[cfg(test)]
mod tests {
    use super::Wanted;

    /// Levenshtein's definition.
    fn by_definition(a: &[u8], b: &[u8]) -> usize {
        let ([x, rest_a @ ..], [y, rest_b @ ..]) = (a, b) else { return a.len() + b.len() };
        let changed = by_definition(rest_a, rest_b) + usize::from(x != y);
        changed.min(by_definition(rest_a, b) + 1).min(by_definition(a, rest_b) + 1)
    }

    #[test]
    fn it_is_levenshteins_distance() {
        let mut random = fastrand::Rng::with_seed(0);
        for _ in 0..300 {
            let [a, b] =
                [(); 2].map(|()| Vec::from_iter((0..random.u8(0..7)).map(|_| random.u8(0..3))));
            assert_eq!(Wanted::new(&a).distance(&b), by_definition(&a, &b), "{a:?} {b:?}");
        }
        assert_eq!(Wanted::new(&[1; 80]).distance(&[[1; 70].as_slice(), &[2; 3]].concat()), 3);
    }
}
