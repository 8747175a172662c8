//! Tests transfers to and from `ndarray` views with any strides.

use gpu_rt::ndarray::{Array, ArrayD, ArrayViewMutD, Axis, Slice, arr0, array, s};

use crate::harness::{Outcome, cases};
use crate::support::{Fixture, assert_invalid, random};

cases! {
    any_strides_go_up_and_down_and_the_gaps_are_left_alone,
    large_views_are_staged_where_they_lie,
    broadcasts_scalars_and_windows_work,
    lengths_must_match,
}

/// Checks `upload_ndarray`, `download_ndarray`, `copy_from_ndarray` and `copy_to_ndarray` against
/// `ndarray`'s own element order, on the view that `select` returns.
fn round_trip(
    f: &Fixture,
    shape: &[usize],
    select: impl Fn(ArrayViewMutD<'_, u32>) -> ArrayViewMutD<'_, u32>,
) -> Outcome {
    let mut whole = ArrayD::from_shape_vec(shape, random::<u32>(shape.iter().product(), 1))?;
    let (mut expected, mut view) = (whole.clone(), select(whole.view_mut()));
    let in_order: Vec<u32> = view.iter().copied().collect();
    let mut buffer = f.stream.upload_ndarray(&view)?;
    assert!(
        f.stream.download(&buffer)? == in_order,
        "{:?}",
        view.strides()
    );
    f.stream.fill(&mut buffer, 0)?;
    f.stream.copy_from_ndarray(&view, &mut buffer)?;
    assert!(f.stream.download_ndarray(&buffer, view.raw_dim())? == view);

    let other = random::<u32>(view.len(), 2);
    f.stream
        .copy_to_ndarray(&f.stream.upload(&other)?, &mut view)?;
    (select(expected.view_mut()).iter_mut().zip(other))
        .for_each(|(element, value)| *element = value);
    assert!(whole == expected);
    Ok(())
}

fn any_strides_go_up_and_down_and_the_gaps_are_left_alone(f: &Fixture) -> Outcome {
    for seed in 0..300 {
        let shape = vec![5; 1 + seed as usize % 4];
        round_trip(f, &shape, |mut view| {
            let mut random = fastrand::Rng::with_seed(seed);
            for axis in 0..view.ndim() {
                let (start, step) = (random.isize(0..3), [1, 1, 1, 1, 2, -1][random.usize(..6)]);
                view.slice_axis_inplace(
                    Axis(axis),
                    Slice::new(start, Some(random.isize(2..=5)), step),
                );
            }
            if random.u8(..4) == 0 {
                view.swap_axes(0, random.usize(..view.ndim()));
            }
            view
        })?;
    }
    Ok(())
}

fn large_views_are_staged_where_they_lie(f: &Fixture) -> Outcome {
    round_trip(f, &[700, 600], |view| {
        view.slice_move(s![1.., 3..590]).into_dyn()
    })?;
    round_trip(f, &[30, 120, 200], |view| {
        view.slice_move(s![..;2, 5.., 7..]).into_dyn()
    })
}

fn broadcasts_scalars_and_windows_work(f: &Fixture) -> Outcome {
    let row = array![1, 2, 3];
    let rows = f.stream.upload_ndarray(&row.broadcast((2, 3)).unwrap())?;
    assert_eq!(f.stream.download(&rows)?, [1, 2, 3, 1, 2, 3]);
    assert_eq!(
        f.stream
            .download_ndarray(&f.stream.upload_ndarray(&arr0(7))?, ())?,
        arr0(7)
    );

    let matrix = Array::from_iter(0..12).into_shape_with_order((3, 4))?;
    for extent in [(2, 3), (3, 2)] {
        let mut pitched = f.stream.zeroed_pitched::<i32>(extent)?;
        f.stream
            .copy_from_ndarray(&matrix.slice(s![.., 1..3]), &mut pitched)?;
        assert_eq!(f.stream.download(&pitched)?, [1, 2, 5, 6, 9, 10]);
    }
    Ok(())
}

fn lengths_must_match(f: &Fixture) -> Outcome {
    let (mut buffer, mut matrix) = (f.stream.zeroed::<u8>(5)?, array![[1, 2], [3, 4]]);
    let s = &f.stream;
    assert_invalid(
        s.copy_from_ndarray(&matrix.t(), &mut buffer),
        &["4 elements", "5"],
    );
    assert_invalid(
        s.copy_to_ndarray(&buffer, &mut matrix.view_mut().reversed_axes()),
        &["5 elements", "4"],
    );
    assert_invalid(
        s.download_ndarray(&buffer, (2, 3)),
        &["5 elements", "[2, 3]"],
    );
    assert_invalid(
        s.download_ndarray(&buffer, (usize::MAX, 2)),
        &["5 elements"],
    );
    assert_eq!(matrix, array![[1, 2], [3, 4]]);
    Ok(())
}
