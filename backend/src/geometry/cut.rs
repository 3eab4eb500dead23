//! How an axis, or a whole tensor, is divided among the chips of a stage.

use super::{View, volume};

/// A chip's position among those of its stage, which all take the same steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Peer(pub usize);

/// Each chip has `share` of `len` positions, in order. One that would reach past the end has the
/// last `share` instead, so all pieces have one shape, and none is padded.
///
/// A tensor is cut so in each run of `len` elements, in row-major order, whatever its shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Cut {
    pub len: usize,
    pub share: usize,
}

/// How far each chip's view of a tensor lies past that of the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shift {
    pub cut: Cut,
    /// The elements from one position of the cut axis to the next.
    pub stride: isize,
}

impl Cut {
    /// The first position of a chip's piece.
    pub fn start(self, peer: Peer) -> usize {
        peer.0.saturating_mul(self.share).min(self.len - self.share)
    }

    /// How many of the first chips it takes to have every position.
    pub fn pieces(self) -> usize {
        self.len.div_ceil(self.share)
    }

    /// The same cut, if each position is so many.
    pub fn scaled(self, by: usize) -> Self {
        Self { len: self.len * by, share: self.share * by }
    }

    /// The elements of a piece of a tensor that has so many.
    pub fn piece_len(self, whole_len: usize) -> usize {
        whole_len / self.len * self.share
    }

    pub fn whole_len(self, piece_len: usize) -> usize {
        piece_len / self.share * self.len
    }

    /// The cut of a tensor of this shape that a cut of one of its axes is.
    pub fn of_tensor(self, shape: &[usize], axis: usize) -> Self {
        self.scaled(volume(&shape[axis + 1..]))
    }

    /// The reverse of [`of_tensor`](Self::of_tensor), if one axis can express it.
    pub fn of_axis(self, shape: &[usize]) -> Option<(usize, Self)> {
        (0..shape.len()).rev().find_map(|axis| {
            let inner = volume(&shape[axis + 1..]);
            let suits = inner * shape[axis] == self.len && self.share.is_multiple_of(inner);
            suits.then(|| (axis, Self { len: shape[axis], share: self.share / inner }))
        })
    }

    /// A chip's piece of the tensor that a view shows. That is in order, or has an axis for the cut.
    pub fn piece(self, whole: &View, peer: Peer) -> View {
        let (mut view, (axis, cut)) = match self.of_axis(&whole.shape) {
            Some(along) => (whole.clone(), along),
            None => {
                let runs = whole.reshape(&[whole.len() / self.len, self.len]);
                (runs.expect("it is in order"), (1, self))
            }
        };
        view.shape[axis] = cut.share;
        Shift { cut, stride: view.strides[axis] }.apply(&view, peer)
    }

    /// For this cut of an axis of a view, of a tensor of `len` elements: the cut of the tensor that
    /// leaves each chip all that it reads, and the view of its piece. `None` if there is no such cut.
    pub fn through(self, view: &View, axis: usize, len: usize) -> Option<(Self, View)> {
        let stride = view.strides[axis];
        let cut = self.scaled(usize::try_from(stride).ok()?);
        if cut.len == 0 || view.len() == 0 || !len.is_multiple_of(cut.len) {
            return None;
        }
        let (mut piece, within) = (view.clone(), view.offset % cut.len);
        piece.offset = cut.piece_len(view.offset) + within;
        piece.shape[axis] = self.share;
        let (mut lowest, mut highest) = (within as isize, within as isize);
        for (other, (len, step)) in view.axes().enumerate().filter(|it| it.0 != axis) {
            if step % cut.len as isize == 0 {
                piece.strides[other] = step / cut.len as isize * cut.share as isize;
            } else {
                lowest += step.min(0) * (len as isize - 1);
                highest += step.max(0) * (len as isize - 1);
            }
        }
        (lowest >= 0 && highest < stride).then_some((cut, piece))
    }
}

impl Shift {
    pub fn apply(self, first: &View, peer: Peer) -> View {
        let further = self.cut.start(peer) as isize * self.stride;
        View { offset: first.offset.wrapping_add_signed(further), ..first.clone() }
    }
}
