//! Switches stacks on 64-bit Arm. `x86_64.rs` documents the functions of the same names.

use std::arch::naked_asm;
use std::ffi::c_void;

use super::context::{Header, STACK_BYTES, STORAGE_OFFSET, Scheduler};
use crate::abi::Request;

macro_rules! push_registers {
    () => {
        "stp x19, x20, [sp, -160]!
         stp x21, x22, [sp, 16]
         stp x23, x24, [sp, 32]
         stp x25, x26, [sp, 48]
         stp x27, x28, [sp, 64]
         stp x29, x30, [sp, 80]
         stp d8, d9, [sp, 96]
         stp d10, d11, [sp, 112]
         stp d12, d13, [sp, 128]
         stp d14, d15, [sp, 144]
         mov x2, sp"
    };
}

macro_rules! switch_and_resume {
    () => {
        "ldr x0, [x0, 8]
         bl {switch}
         mov sp, x0
         ldp x21, x22, [sp, 16]
         ldp x23, x24, [sp, 32]
         ldp x25, x26, [sp, 48]
         ldp x27, x28, [sp, 64]
         ldp x29, x30, [sp, 80]
         ldp d8, d9, [sp, 96]
         ldp d10, d11, [sp, 112]
         ldp d12, d13, [sp, 128]
         ldp d14, d15, [sp, 144]
         ldp x19, x20, [sp], 160
         ret"
    };
}

/// Marks a function as one that may be called through a pointer, where the system enforces that.
macro_rules! landing_pad {
    () => {
        "hint 34"
    };
}

/// # Safety
///
/// `header` must be a stack's header that holds a scheduler of type `S`. Whatever that scheduler
/// chooses must be sound to run.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn enter<S: Scheduler>(header: *mut Header) {
    naked_asm!(
        push_registers!(),
        "str x2, [x0]",
        "mov x1, 0",
        switch_and_resume!(),
        switch = sym S::switch,
    )
}

/// # Safety
///
/// The caller must be running on the stack that `fiber` came from, under a scheduler of type `S`.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn suspend<S: Scheduler>(
    fiber: *const c_void,
    request: *const Request,
) {
    naked_asm!(
        landing_pad!(),
        push_registers!(),
        "ldr x3, [x0]",
        "mov sp, x3",
        switch_and_resume!(),
        switch = sym S::switch,
    )
}

#[inline]
pub(super) fn starting<S: Scheduler>(x19_to_x22: [usize; 4]) -> [usize; 20] {
    /// # Safety
    ///
    /// Nothing may call this. It must be entered only by resuming the registers that `starting`
    /// returns.
    #[unsafe(naked)]
    unsafe extern "C" fn start<S: Scheduler>() {
        naked_asm!(
            "mov x0, x20",
            "mov x1, x21",
            "mov x2, x21",
            "blr x19",
            "mov x0, x22",
            "mov x1, 0",
            "b {suspend}",
            suspend = sym suspend::<S>,
        )
    }
    let mut registers = [0; 20];
    registers[..4].copy_from_slice(&x19_to_x22);
    // This slot is x30, the return address.
    registers[11] = start::<S> as *const () as usize;
    registers
}

/// # Safety
///
/// The caller must be running on a [`Stack`](super::Stack), from whose header the storage is read.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn tls_get_addr() {
    naked_asm!(
        landing_pad!(),
        "mov x1, sp",
        "orr x1, x1, {mask}",
        "ldur x1, [x1, {storage}]",
        "ldr x0, [x0, 8]",
        "add x0, x0, x1",
        "ret",
        mask = const STACK_BYTES - 1,
        storage = const STORAGE_OFFSET,
    )
}

/// # Safety
///
/// The caller must be running on a [`Stack`](super::Stack), from whose header the storage is read.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn resolve_tls_descriptor() {
    naked_asm!(
        landing_pad!(),
        "str x1, [sp, -16]!",
        "mov x1, sp",
        "orr x1, x1, {mask}",
        "ldur x1, [x1, {storage}]",
        "ldr x0, [x0, 8]",
        "add x0, x0, x1",
        "mrs x1, tpidr_el0",
        "sub x0, x0, x1",
        "ldr x1, [sp], 16",
        "ret",
        mask = const STACK_BYTES - 1,
        storage = const STORAGE_OFFSET,
    )
}
