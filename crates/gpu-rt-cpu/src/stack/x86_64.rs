//! Switches stacks on x86-64. A stopped thread has pushed its callee-saved registers.

use std::arch::{asm, naked_asm};
use std::ffi::c_void;
use std::ops::Range;

use super::context::{Header, STACK_BYTES, STORAGE_OFFSET, Scheduler};
use crate::abi::Request;

/// Saves the callee-saved registers on the current stack.
macro_rules! push_registers {
    () => {
        "push rbp; push rbx; push r12; push r13; push r14; push r15"
    };
}

/// Calls the scheduler, and resumes the thread that it returns. It expects the header in rdi and
/// the request in rsi, and must run on the system thread's stack.
///
/// It ends in a jump, because the processor would predict that a `ret` goes back to where the
/// previous thread called from.
macro_rules! switch_and_resume {
    () => {
        "mov rdi, [rdi + 8]; push rax; call {switch}; mov rsp, rax
         pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp; pop rcx; jmp rcx"
    };
}

/// Saves the system thread's registers, and runs the scheduler until it leaves.
///
/// # Safety
///
/// `header` must be a stack's header that holds a scheduler of type `S`. Whatever that scheduler
/// chooses must be sound to run.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn enter<S: Scheduler>(header: *mut Header) {
    naked_asm!(
        push_registers!(),
        "mov [rdi], rsp; xor esi, esi",
        switch_and_resume!(),
        switch = sym S::switch,
    )
}

/// Stops the running thread until the scheduler chooses it again, or for good if the request is
/// null.
///
/// # Safety
///
/// The caller must be running on the stack that `fiber` came from, under a scheduler of type `S`.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn suspend<S: Scheduler>(
    fiber: *const c_void,
    request: *const Request,
) {
    naked_asm!(
        push_registers!(),
        // The header is found from rsp. `fiber` was loaded from frames that were just restored, so
        // using it would stall the switch until that copy had finished.
        "mov rdx, rsp; mov rdi, rsp; or rdi, {mask}; sub rdi, {below}; mov rsp, [rdi]",
        switch_and_resume!(),
        mask = const STACK_BYTES - 1,
        below = const size_of::<Header>() - 1,
        switch = sym S::switch,
    )
}

/// Returns the saved registers of a new thread, given the function to call, its two arguments and
/// the header.
#[inline]
pub(super) fn starting<S: Scheduler>([r15, r14, r13, r12]: [usize; 4]) -> [usize; 7] {
    /// Calls a new thread's function, and stops the thread for good when the function returns.
    ///
    /// # Safety
    ///
    /// Nothing may call this. It must be entered only by resuming the registers that `starting`
    /// returns.
    #[unsafe(naked)]
    unsafe extern "C" fn start<S: Scheduler>() {
        naked_asm!(
            "mov rdi, r14; mov rsi, r13; mov rdx, r13; call r15",
            "mov rdi, r12; xor esi, esi; call {suspend}; ud2",
            suspend = sym suspend::<S>,
        )
    }
    [r15, r14, r13, r12, 0, 0, start::<S> as *const () as usize]
}

/// Replaces the system's `__tls_get_addr`, and returns an address in the running block's storage.
/// Its argument points to a module id and an offset.
///
/// # Safety
///
/// The caller must be running on a [`Stack`](super::Stack), from whose header the storage is read.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn tls_get_addr() {
    naked_asm!(
        "mov rax, rsp; or rax, {mask}; mov rax, [rax + {storage}]; add rax, [rdi + 8]; ret",
        mask = const STACK_BYTES - 1,
        storage = const STORAGE_OFFSET,
    )
}

/// Resolves a TLS descriptor to the running block's storage. It returns an offset from the thread
/// pointer, and may change only rax.
///
/// # Safety
///
/// The caller must be running on a [`Stack`](super::Stack), from whose header the storage is read.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn resolve_tls_descriptor() {
    naked_asm!(
        "push rcx; mov rcx, rsp; or rcx, {mask}",
        "mov rax, [rax + 8]; add rax, [rcx + {storage}]; sub rax, fs:[0]; pop rcx; ret",
        mask = const STACK_BYTES - 1,
        storage = const STORAGE_OFFSET,
    )
}

/// Copies a thread's frames, which are usually so short that calling `memcpy` would cost more.
#[derive(Clone, Copy)]
pub(super) struct Copier {
    has_avx: bool,
}

impl Default for Copier {
    fn default() -> Self {
        let has_avx = is_x86_feature_detected!("avx");
        Self { has_avx }
    }
}

impl Copier {
    /// # Safety
    ///
    /// Both pointers must be aligned to 32 and valid for `bytes`, which is a multiple of 32 and not
    /// 0. The ranges must not overlap.
    #[inline(always)]
    pub(super) unsafe fn copy(self, from: *const u8, to: *mut u8, bytes: usize) {
        // SAFETY: both loops access exactly `bytes` at each pointer, with the alignment that
        // `vmovaps` needs. AVX is used only if it was detected.
        unsafe {
            if !self.has_avx {
                return asm!("rep movsb", inout("rsi") from => _, inout("rdi") to => _, inout("rcx") bytes => _);
            }
            asm!(
                "2: vmovaps ymm0, [{from} + {left} - 32]; vmovaps [{to} + {left} - 32], ymm0",
                "sub {left}, 32; jnz 2b; vzeroupper",
                from = in(reg) from, to = in(reg) to, left = inout(reg) bytes => _,
                out("xmm0") _, out("xmm1") _, out("xmm2") _, out("xmm3") _, out("xmm4") _, out("xmm5") _,
                out("xmm6") _, out("xmm7") _, out("xmm8") _, out("xmm9") _, out("xmm10") _, out("xmm11") _,
                out("xmm12") _, out("xmm13") _, out("xmm14") _, out("xmm15") _,
                options(nostack),
            );
        }
    }
}

/// Replaces calls that ask [`tls_get_addr`] for offset 0 with that function's body, as a linker's
/// TLS relaxation does.
///
/// `module` is all of a module's memory, after relocation, and `code` is the range to search.
pub(crate) fn inline_tls_calls(module: &mut [u8], code: Range<usize>) {
    let [a, b, c, d] = (STACK_BYTES as u32 - 1).to_le_bytes();
    // mov rax, rsp; or rax, mask; mov rax, [rax + storage]
    #[rustfmt::skip]
    let body = [0x48, 0x89, 0xe0, 0x48, 0x0d, a, b, c, d, 0x48, 0x8b, 0x40, STORAGE_OFFSET as u8];
    for start in code {
        // lea rdi, [rip + argument]; call [rip + callee]
        let Some(&[0x48, 0x8d, 0x3d, a, b, c, d, 0xff, 0x15, e, f, g, h]) =
            module.get(start..start + body.len())
        else {
            continue;
        };
        let word = |base: usize, displacement: [u8; 4]| {
            let place = base.checked_add_signed(i32::from_le_bytes(displacement) as isize)?;
            Some(usize::from_le_bytes(*module.get(place..)?.first_chunk()?))
        };
        let offset = word(start + 7 + 8, [a, b, c, d]);
        let callee = word(start + 13, [e, f, g, h]);
        if (offset, callee) == (Some(0), Some(tls_get_addr as *const () as usize)) {
            module[start..][..body.len()].copy_from_slice(&body);
        }
    }
}
