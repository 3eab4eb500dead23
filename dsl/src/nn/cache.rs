//! The keys and values that a decoder keeps from run to run.

use crate::{Float, graph};

graph!(
    /// One layer's keys and values of `B` sequences, each of up to `Room` tokens, in `Groups` heads
    /// of width `D`. Take it as `&mut` state: it starts empty, and `Session::reset` empties it.
    #[derive(Debug)]
    #[track_caller]
    pub struct KvCache<B, Groups, Room, D, E: Float = f32> {
        /// `[B, Room, Groups, D]`. What lies past a sequence's length is never used.
        pub keys: Tensor![E, B, Room, Groups, D],
        /// `[B, Room, Groups, D]`.
        pub values: Tensor![E, B, Room, Groups, D],
        /// `[B]`: how many tokens each sequence has.
        pub lengths: Tensor![i64, B],
    }

    impl<B, Groups, Room, D, E: Float> KvCache<B, Groups, Room, D, E> {
        /// Appends the keys and values of `T` tokens to each sequence, and lets each query attend to
        /// its own token and all before it. Each head of keys serves `Heads / Groups` neighbouring
        /// heads of queries.
        ///
        /// If a sequence has no room for them, the run fails with `Error::CacheFull`.
        #[track_caller]
        pub fn attend<Heads, T>(
            &mut self,
            queries: Tensor![E, B, Heads, T, D],
            keys: Tensor![E, B, Groups, T, D],
            values: Tensor![E, B, Groups, T, D],
        ) -> Tensor![E, B, Heads, T, D] {
            self.lengths = (self.lengths + T).within_room(Room);
            let starts = arange(B) * Room + self.lengths - T;
            self.keys = written(self.keys, starts, keys.transpose(1, 2));
            self.values = written(self.values, starts, values.transpose(1, 2));
            let (keys, values) = (self.keys.transpose(1, 2), self.values.transpose(1, 2));
            queries.attention_within(keys, values, self.lengths)
        }

        /// The positions that the next `count` tokens of each sequence will have.
        ///
        /// If a sequence has no room for them, the run fails with `Error::CacheFull`.
        #[track_caller]
        pub fn positions(self, count: usize) -> Tensor![i64, B, count] {
            let starts = (self.lengths + count).within_room(Room) - count;
            starts.expand_dims(1) + arange(count)
        }

        /// Forgets all but the first `lengths` tokens of each sequence. One that is no longer stays
        /// as it is. A negative length fails the run.
        #[track_caller]
        pub fn truncate(&mut self, lengths: Tensor![i64, B]) {
            self.lengths = self.lengths.minimum(lengths).within_room(Room);
        }
    }

    /// `stored` with each sequence's tokens at its start, which counts through the rooms of all.
    #[track_caller]
    fn written<B, Room, Groups, D, T, E: Float>(
        stored: Tensor![E, B, Room, Groups, D],
        starts: Tensor![i64, B],
        tokens: Tensor![E, B, T, Groups, D],
    ) -> Tensor![E, B, Room, Groups, D] {
        let mut rows = stored.reshape([B * Room, Groups, D]);
        for sequence in 0..B {
            rows = rows.write_slice(starts.slice(s![sequence]), tokens.slice(s![sequence]), 0);
        }
        rows.reshape([B, Room, Groups, D])
    }
);
