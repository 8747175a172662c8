//! Tests the raw layer (`gpu_rt::backend`), which works on bare pointers and device ordinals.

use gpu_rt::backend::{self, CopyDirection};
use gpu_rt::{Attribute, ErrorKind};

use crate::harness::{Outcome, cases};
use crate::support::{Fixture, assert_fails, random};

cases! {
    attributes_agree_with_properties,
    memory_is_filled_and_copied_in_every_direction,
}

fn attributes_agree_with_properties(f: &Fixture) -> Outcome {
    let (raw, ordinal, p) = (
        backend::get(f.device.backend())?,
        f.device.ordinal(),
        f.device.properties(),
    );
    assert_eq!(raw.kind(), f.device.backend());
    raw.set_device(ordinal)?;
    assert_eq!(raw.current_device()?, ordinal);
    assert_eq!(
        (raw.max_grid(None)?, raw.max_block(Some(ordinal))?),
        (p.max_grid, p.max_block)
    );
    assert_eq!(raw.attribute(None, Attribute::WarpSize)?, p.warp_size);
    assert_eq!(
        raw.attribute(None, Attribute::HardwareWarpSize)?,
        p.hardware_warp_size
    );
    assert_fails(
        raw.set_device(raw.device_count()?),
        ErrorKind::NoDevice,
        &["only"],
    );
    assert_fails(
        raw.attribute(Some(usize::MAX), Attribute::WarpSize),
        ErrorKind::NoDevice,
        &[],
    );
    Ok(())
}

fn memory_is_filled_and_copied_in_every_direction(f: &Fixture) -> Outcome {
    let raw = backend::get(f.device.backend())?;
    raw.set_device(f.device.ordinal())?;
    let values: Vec<u8> = random(100, 1);
    let (mut copy, mut result) = ([0_u8; 100], [0_u8; 200]);
    let (a, b) = (raw.allocate(100)?, raw.allocate(200)?);
    // SAFETY: each call stays within these arrays and allocations, which are freed once.
    unsafe {
        raw.copy(
            values.as_ptr().cast(),
            copy.as_mut_ptr().cast(),
            100,
            CopyDirection::HostToHost,
        )?;
        raw.copy(copy.as_ptr().cast(), a, 100, CopyDirection::HostToDevice)?;
        raw.fill(b, 9, 200)?;
        raw.copy(a, b, 100, CopyDirection::DeviceToDevice)?;
        raw.synchronize_stream(std::ptr::null_mut())?;
        raw.synchronize_device()?;
        raw.copy(
            b,
            result.as_mut_ptr().cast(),
            200,
            CopyDirection::DeviceToHost,
        )?;
        for pointer in [a, b, raw.allocate(0)?] {
            raw.free(pointer)?;
        }
    }
    assert_eq!(result[..], [values, vec![9; 100]].concat());
    assert_fails(raw.allocate(1 << 50), ErrorKind::OutOfMemory, &[]);
    Ok(())
}
