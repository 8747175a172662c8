//! Tests lengths past 2^31, where a signed 32-bit index would wrap. On a GPU they are past 2^32 too.

use gpu_rt::{BackendKind, Buffer, Result};
use gpu_rt_math::{
    Argument, Complex, Fft, Generator, Matrix, Operation, Order, argmax, histogram, inclusive_scan,
    map, matmul, matvec, select, sort, sum,
};
use half::f16;

use super::need_libraries;
use crate::harness::{Outcome, cases, skip};
use crate::support::Fixture;

cases! {
    ; alone:
    primitives_take_more_than_2_gib_elements,
    a_gpu_multiplies_and_transforms_more_than_2_gib_elements,
}

fn need_memory(f: &Fixture, bytes: usize) -> Outcome {
    match f.device.available_memory()? > bytes {
        true => Ok(()),
        false => skip("the device has too little memory"),
    }
}

fn tail<T: bytemuck::Pod>(f: &Fixture, x: &Buffer<T>, count: usize) -> Result<Vec<T>> {
    f.stream.download(x.slice(x.len() - count..)?)
}

fn primitives_take_more_than_2_gib_elements(f: &Fixture) -> Outcome {
    let len = (if f.is(BackendKind::Cpu) {
        1 << 31
    } else {
        1 << 32
    }) + 1003;
    need_memory(f, 4 * len)?;
    let s = &f.stream;
    let (mut x, mut y) = (s.zeroed::<u8>(len)?, s.zeroed::<u8>(len)?);
    let mut number = s.zeroed::<u64>(1)?;
    let arguments = [
        Argument::scalar("peak", len - 2),
        Argument::output("x", &mut x),
    ];
    // SAFETY: the code uses only its variables.
    unsafe { map(s, "x = i == peak ? 9 : i != 5", &arguments)? };

    sum(s, &x, &mut number)?;
    assert_eq!(s.download(&number)?, [len as u64 + 7]);
    argmax(s, &x, &mut number)?;
    assert_eq!(s.download(&number)?, [len as u64 - 2]);
    let mut counts = s.zeroed(2)?;
    histogram(s, &x, 0.0..=16.0, &mut counts)?;
    assert_eq!(s.download(&counts)?, [len as u64 - 1, 1]);
    inclusive_scan(s, Operation::Sum, &x, &mut y)?;
    assert_eq!(
        tail(f, &y, 3)?,
        [len - 3, len + 6, len + 7].map(|sum| sum as u8)
    );
    select(s, &x, &x, &mut y, &mut number)?;
    assert_eq!(s.download(&number)?, [len as u64 - 1]);
    assert_eq!(tail(f, &y, 4)?[..3], [1, 9, 1]);
    drop(y);
    sort(s, &mut x, Order::Descending)?;
    assert_eq!(
        (s.download(x.slice(..2)?)?, tail(f, &x, 2)?),
        (vec![9, 1], vec![1, 0])
    );
    if !f.is(BackendKind::Cpu) {
        Generator::new(&f.device, 1)?.integers(s, &mut x, 100..200)?;
        histogram(s, &x, 0.0..=200.0, &mut counts)?;
        assert_eq!(s.download(&counts)?, [0, len as u64]);
    }
    Ok(())
}

fn a_gpu_multiplies_and_transforms_more_than_2_gib_elements(f: &Fixture) -> Outcome {
    if f.is(BackendKind::Cpu) {
        return skip("it would take minutes on the CPU");
    }
    need_memory(f, 40 << 30)?;
    need_libraries(f)?;
    let (s, rows, columns) = (&f.stream, (1 << 21) + 1, 1024);
    let len = rows * columns;
    let [one, two, three] = [1.0, 2.0, 3.0].map(f16::from_f32);
    let (mut a, mut c) = (s.zeroed::<f16>(len)?, s.zeroed::<f16>(len)?);
    s.fill(&mut a, one)?;
    s.fill(a.slice_mut(len - 1..)?, three)?;
    let x = s.upload(&vec![two; columns])?;
    // Many elements, then a long dimension, and then a large batch.
    matvec(
        s,
        Matrix::new(&a, rows, columns),
        &x,
        c.slice_mut(len - rows..)?,
    )?;
    assert_eq!(tail(f, &c, 2)?, [2048.0, 2052.0].map(f16::from_f32));
    let (row, scalar) = (Matrix::new(&a, 1, len), Matrix::new(&x, 1, 1));
    matmul(s, scalar, row, Matrix::new(&mut c, 1, len))?;
    assert_eq!(tail(f, &c, 2)?, [two, two * three]);
    let rows_of_a = Matrix::new(&a, 1, columns).batched(rows, columns);
    let sums = Matrix::new(c.slice_mut(len - rows..)?, 1, 1).batched(rows, 1);
    matmul(s, rows_of_a, Matrix::new(&x, columns, 1), sums)?;
    assert_eq!(tail(f, &c, 2)?, [2048.0, 2052.0].map(f16::from_f32));
    drop((a, c));

    let mut z = s.zeroed::<Complex<f32>>(len)?;
    s.fill(
        z.slice_mut(len - columns..=len - columns)?,
        Complex::new(1024.0, 0.0),
    )?;
    Fft::new([columns]).inverse_in_place(s, &mut z)?;
    let found = tail(f, &z, columns + 1)?;
    assert!(found[0] == Complex::ZERO && found[1..].iter().all(|&z| z == Complex::ONE));
    Ok(())
}
