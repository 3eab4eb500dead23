use crate::support::*;
use tilewright_kernels::*;

#[test]
fn copies_of_any_layout() {
    on_each_isa(|| {
        for shape in (0..300).map(|_| random_shape()).chain([
            vec![],
            vec![70_001],
            vec![3, 150, 170],
            vec![2; 8],
        ]) {
            let x = Tensor::random(any_type(), &shape);
            assert_eq!(
                run(x.ty, x.values.len(), |out, threads| copy(&x.view(), out, threads)),
                x.values,
                "{:?}",
                x.view()
            );
        }
    });
}

#[test]
fn rows_of_every_length_leave_the_gaps_alone() {
    on_each_isa(|| {
        let from: Vec<u8> = (0..7000).map(|i| (i % 251) as u8 + 1).collect();
        for len in (1..600).chain([2047, 2048, 2100]) {
            let (mut found, mut expected) =
                (vec![0; 3 * (len + 5) + 2], vec![0; 3 * (len + 5) + 2]);
            CopyPlan::new(1, &[3, len], &[len as isize + 1, 1], &[len as isize + 5, 1])
                .run(&from, 1, &mut found, 2);
            for row in 0..3 {
                expected[2 + row * (len + 5)..][..len]
                    .copy_from_slice(&from[1 + row * (len + 1)..][..len]);
            }
            assert_eq!(found, expected, "{len}");
        }
    });
}

#[test]
fn blocks_outside_their_bytes_are_refused() {
    let panics = |body: fn()| std::panic::catch_unwind(body).is_err();
    assert!(panics(|| CopyPlan::new(4, &[2], &[1], &[1]).run(&[0; 8], 1, &mut [0; 8], 0)));
    assert!(panics(|| CopyPlan::new(4, &[2], &[1], &[-1]).run(&[0; 8], 0, &mut [0; 8], 0)));
    assert!(panics(|| _ = View::dense(Type::F32, &[0; 15], &[2, 2])));
    assert!(panics(|| _ = View::new(Type::U8, &[0; 4], Layout::new(1, &[3], &[-1]))));
    assert!(panics(|| _ = View::new(Type::U8, &[0; 4], Layout::new(0, &[5], &[isize::MAX]))));
}

#[test]
fn buffers_are_aligned_and_zero() {
    for len in [1, 100, 5 << 20] {
        let buffer = Buffer::zeroed_for_full_use(len);
        assert_eq!((buffer.len(), buffer.as_ptr().addr() % 64, buffer[len - 1]), (len, 0, 0));
    }
    assert!(Buffer::try_zeroed(usize::MAX / 2).is_none());
}

#[test]
fn fill_and_iota() {
    on_each_isa(|| {
        for ty in FLOATS.into_iter().chain([Type::U8]) {
            for len in [0, 19, 150_001] {
                assert_eq!(
                    run(ty, len, |out, threads| fill(&encode(ty, 3.0), out, threads)),
                    vec![3.0; len]
                );
            }
        }
        assert_eq!(run(Type::I64, 3, |out, _| iota(5, out)), [5.0, 6.0, 7.0]);
    });
}

#[test]
fn gathers_and_scatters_whole_and_in_parts() {
    on_each_isa(|| {
        for _ in 0..60 {
            let x = Tensor::random(any_type(), &random_shape());
            let (ty, axis) = (x.ty, fastrand::usize(..x.shape.len()));
            let bound = x.shape[axis];
            let shape = with(&x.shape, axis, if bound == 0 { 0 } else { fastrand::usize(..6) });
            let len = shape.iter().product();
            let random_indices = |shape: &[usize]| {
                Tensor::from_fn(Type::I64, shape, || {
                    fastrand::i64(-(bound as i64)..bound as i64) as f64
                })
            };
            let (list, grid) = (random_indices(&shape[axis..=axis]), random_indices(&shape));
            let picked = |index: &[usize], position: f64| {
                with(index, axis, position.rem_euclid(bound as f64) as usize)
            };
            let cut = fastrand::usize(..=bound);
            let parts = [(0, cut), (cut, bound - cut)].map(|(first, len)| {
                (
                    x.view().with_layout(x.view().layout().slice(axis, first, 1, len)),
                    Some(Part { first, bound }),
                )
            });

            type Gather<'a> = &'a dyn Fn(&View, Option<Part>, &mut [u8], Threads);
            let check = |kernel: Gather, expected: Vec<f64>| {
                assert_eq!(
                    run(ty, len, |out, threads| kernel(&x.view(), None, out, threads)),
                    expected
                );
                let merged = run(ty, len, |out, threads| {
                    let mut both = Buffer::zeroed(2 * out.len());
                    both.fill(0xff);
                    let (first, second) = both.split_at_mut(out.len());
                    kernel(&parts[0].0, parts[0].1, first, threads);
                    kernel(&parts[1].0, parts[1].1, second, threads);
                    for (out, (first, second)) in out.iter_mut().zip(first.iter().zip(second)) {
                        *out = *first | *second;
                    }
                });
                assert_eq!(merged, expected);
            };
            check(
                &|x, part, out, threads| gather(x, axis, part, &list.view(), out, threads).unwrap(),
                indices(&shape)
                    .map(|index| x.at(&picked(&index, list.values[index[axis]])))
                    .collect(),
            );
            check(
                &|x, part, out, _| gather_elements(x, axis, part, &grid.view(), out).unwrap(),
                indices(&shape).map(|index| x.at(&picked(&index, grid.at(&index)))).collect(),
            );

            let (updates, op) = (
                Tensor::random(ty, &shape),
                pick(&[None, Some(ReduceOp::Sum), Some(ReduceOp::Max), Some(ReduceOp::Prod)]),
            );
            let (owned, part) = parts[1];
            let expected = indices(owned.shape()).map(|index| {
                let target = with(&index, axis, cut + index[axis]);
                let hits = (0..shape[axis])
                    .map(|i| with(&index, axis, i))
                    .filter(|from| picked(from, grid.at(from)) == target);
                hits.map(|from| updates.at(&from)).fold(x.at(&target), |old, new| {
                    op.map_or(new, |op| reduction(op, ty).1(old, new))
                })
            });
            let found = run(ty, owned.layout().len(), |out, _| {
                scatter_elements(op, &owned, axis, part, &grid.view(), &updates.view(), out)
                    .unwrap()
            });
            assert_close(ty, &found, expected, op);
        }
    });
}

#[test]
fn an_index_out_of_range_is_named_with_its_bound() {
    let (x, mut out) = (Tensor::random(Type::F32, &[3]), Buffer::zeroed(12));
    for (index, part, bound) in
        [(3, None, 3), (-4, None, 3), (10, Some(Part { first: 2, bound: 10 }), 10)]
    {
        let indices = Tensor::new(Type::I64, &[3], &[0.0, index as f64, 99.0]);
        let (x, indices, expected) =
            (x.view(), indices.view(), Err(Error::IndexOutOfRange { index, bound }));
        assert_eq!(gather(&x, 0, part, &indices, &mut out, Threads::One), expected);
        assert_eq!(gather_elements(&x, 0, part, &indices, &mut out), expected);
        assert_eq!(scatter_elements(None, &x, 0, part, &indices, &x, &mut out), expected);
    }
}
