//! Shares memory between buffers that are never live at once.

use super::{
    BufferId, Program,
    liveness::{Event, events},
};
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

/// With more buffers than this live at once, comparing them in pairs would take too long.
const MAX_RIVALS: usize = 256;

/// An offset for each temporary buffer, such that no two live ones overlap, and the bytes in all.
pub(crate) fn pack(
    program: &Program,
    lifetimes: &[Range<usize>],
    alignment: usize,
    bytes: impl Fn(BufferId) -> usize,
) -> (Vec<usize>, usize) {
    let sizes: Vec<usize> =
        program.buffers().map(|(id, _)| bytes(id).next_multiple_of(alignment)).collect();
    let events = events(program, lifetimes).into_iter().map(|(_, event, id)| (event, id.index()));
    let events: Vec<_> = events.filter(|&(_, buffer)| sizes[buffer] > 0).collect();
    let with_top = |offsets: Vec<usize>| {
        let top = events.iter().map(|&(_, buffer)| offsets[buffer] + sizes[buffer]).max();
        (offsets, top.unwrap_or(0))
    };
    let in_order = with_top(in_order(&events, &sizes));
    largest_first(&events, &sizes).map(with_top).filter(|it| it.1 < in_order.1).unwrap_or(in_order)
}

fn in_order(events: &[(Event, usize)], sizes: &[usize]) -> Vec<usize> {
    let (mut offsets, mut heap) = (vec![0; sizes.len()], Heap::default());
    for &(event, buffer) in events {
        match event {
            Event::Start => offsets[buffer] = heap.take(sizes[buffer]),
            Event::End => heap.release(offsets[buffer], sizes[buffer]),
        }
    }
    offsets
}

/// Puts each buffer as low as the larger ones allow, which usually leaves fewer gaps.
fn largest_first(events: &[(Event, usize)], sizes: &[usize]) -> Option<Vec<usize>> {
    let rank = |buffer: usize| (Reverse(sizes[buffer]), buffer);
    let (mut order, mut live) = (Vec::new(), Vec::new());
    let mut larger_rivals = vec![Vec::new(); sizes.len()];
    for &(event, buffer) in events {
        match event {
            Event::Start if live.len() == MAX_RIVALS => return None,
            Event::Start => {
                for &other in &live {
                    let is_larger = rank(other) < rank(buffer);
                    let (large, small) = if is_larger { (other, buffer) } else { (buffer, other) };
                    larger_rivals[small].push(large);
                }
                live.push(buffer);
                order.push(buffer);
            }
            Event::End => live.retain(|&other| other != buffer),
        }
    }

    order.sort_unstable_by_key(|&buffer| rank(buffer));
    let mut offsets = vec![0; sizes.len()];
    for buffer in order {
        let rivals = &mut larger_rivals[buffer];
        rivals.sort_unstable_by_key(|&rival| offsets[rival]);
        offsets[buffer] = rivals.iter().fold(0, |start, &rival| {
            let fits_below = start + sizes[buffer] <= offsets[rival];
            if fits_below { start } else { start.max(offsets[rival] + sizes[rival]) }
        });
    }
    Some(offsets)
}

/// A best-fit allocator. Gaps touch neither each other nor the top.
#[derive(Default)]
struct Heap {
    top: usize,
    gap_at: BTreeMap<usize, usize>,
    gaps_by_size: BTreeSet<(usize, usize)>,
}

impl Heap {
    fn take(&mut self, size: usize) -> usize {
        let Some(&(gap, offset)) = self.gaps_by_size.range((size, 0)..).next() else {
            self.top += size;
            return self.top - size;
        };
        self.close_gap(offset);
        if gap > size {
            self.open_gap(offset + size, gap - size);
        }
        offset
    }

    fn release(&mut self, mut offset: usize, size: usize) {
        let end = offset + size + self.close_gap(offset + size);
        if let Some((&below, &gap)) = self.gap_at.range(..offset).next_back()
            && below + gap == offset
        {
            offset -= self.close_gap(below);
        }
        if end == self.top {
            self.top = offset;
        } else {
            self.open_gap(offset, end - offset);
        }
    }

    fn open_gap(&mut self, offset: usize, size: usize) {
        self.gap_at.insert(offset, size);
        self.gaps_by_size.insert((size, offset));
    }

    /// The size of the gap that started there, or 0.
    fn close_gap(&mut self, offset: usize) -> usize {
        let size = self.gap_at.remove(&offset).unwrap_or(0);
        self.gaps_by_size.remove(&(size, offset));
        size
    }
}
