//! Device queries and contexts in the mock CUDA. See `mod.rs`.

use std::cell::Cell;

use cuda_runtime_sys::v13::cudaDeviceAttr;

use super::{Functions, NAME};

const VERSION: u32 = 13_000;
const BYTES: usize = 1 << 36;

thread_local! {
    static CONTEXT: Cell<usize> = const { Cell::new(0) };
}

pub(super) fn current() -> usize {
    CONTEXT.get()
}

/// The functions that need no context, and so still work on a lost device.
pub(super) const WITHOUT_CONTEXT: Functions = &[
    ("cuCtxGetCurrent", |_, given| given.give(0, current())),
    ("cuCtxSetCurrent", |_, given| {
        CONTEXT.set(given.word(0));
        Ok(())
    }),
    ("cudaPeekAtLastError", |_, _| Ok(())),
    ("cudaGetLastError", |_, _| Ok(())),
    ("cuInit", |_, _| Ok(())),
    ("cuDriverGetVersion", |_, given| given.give(0, VERSION)),
    ("cudaDriverGetVersion", |_, given| given.give(0, VERSION)),
    ("cudaRuntimeGetVersion", |_, given| given.give(0, VERSION)),
    // Mapped memory is opened to every device that the driver counts, so it counts few.
    ("cuDeviceGetCount", |_, given| given.give(0, 2_i32)),
    ("cudaGetDeviceCount", |_, given| given.give(0, i32::MAX)),
    ("cuDeviceGet", |_, given| given.give(0, given.int(1))),
    ("cuDeviceGetName", |_, given| {
        let byte = |index| NAME.as_bytes().get(index).copied().unwrap_or(0);
        given.give::<[u8; 32]>(0, std::array::from_fn(byte))
    }),
    ("cuDeviceTotalMem_v2", |_, given| given.give(0, BYTES)),
    ("cuDevicePrimaryCtxRetain", |machine, given| {
        let context = given.int(1) as usize + 1;
        machine.last_retained = machine.last_retained.max(context);
        given.give(0, context)
    }),
    ("cuDeviceGetAttribute", |_, given| given.give(0, 1_u32)),
    ("cudaDeviceGetAttribute", |_, given| {
        let value: u32 = match cudaDeviceAttr(given.int(1) as _) {
            cudaDeviceAttr::cudaDevAttrComputeCapabilityMajor => 9,
            cudaDeviceAttr::cudaDevAttrComputeCapabilityMinor => 0,
            cudaDeviceAttr::cudaDevAttrTextureAlignment => 512,
            _ => 1 << 16,
        };
        given.give(0, value)
    }),
];

pub(super) const FUNCTIONS: Functions = &[
    ("cudaMemGetInfo", |machine, given| {
        given.give(0, BYTES - machine.memory.values().sum::<usize>())
    }),
    ("cudaDeviceGetStreamPriorityRange", |_, given| {
        given.give(0, 0_i32).and(given.give(1, -1_i32))
    }),
    ("cudaDeviceCanAccessPeer", |_, given| given.give(0, 1_u32)),
    ("cudaDeviceEnablePeerAccess", |_, _| Ok(())),
];
