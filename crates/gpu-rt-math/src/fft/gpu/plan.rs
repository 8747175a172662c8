//! A vendor's FFT plan, which gets its work area from each call.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::OnceLock;

use gpu_rt::{Access, Result, Stream};

use super::{pick, sys};
use crate::cache::Pool;
use crate::element::Type;
use crate::fft::route::{self, Kind, Transform};
use crate::slice::{Scratch, Slice};
use crate::vendor::{self, check};

type Library = pick!(sys::Cufft | sys::Hipfft);

static LIBRARY: OnceLock<Library> = OnceLock::new();
/// A plan holds its tables in device memory, so few are kept.
static PLANS: Pool<Transform, Plan> = Pool::new(32);

struct Plan {
    library: &'static Library,
    raw: pick!(sys::cufftHandle | sys::hipfftHandle),
    work_bytes: usize,
    /// What the plan was last set to, which saves two calls when it repeats.
    stream_and_work_area: Cell<Option<[*mut c_void; 2]>>,
}

// SAFETY: any thread may use a plan, and the pool lends it to one at a time.
unsafe impl Send for Plan {}
// SAFETY: as for `Send`.
unsafe impl Sync for Plan {}

impl Plan {
    /// Makes a plan. The device must be current.
    fn new(library: &'static Library, transform: Transform) -> Result<Self> {
        #[rustfmt::skip]
        let kind = match (transform.kind, transform.is_double) {
            (Kind::ForwardReal, false) => pick!(sys::cufftType::CUFFT_R2C | sys::hipfftType::HIPFFT_R2C),
            (Kind::ForwardReal, true) => pick!(sys::cufftType::CUFFT_D2Z | sys::hipfftType::HIPFFT_D2Z),
            (Kind::InverseReal, false) => pick!(sys::cufftType::CUFFT_C2R | sys::hipfftType::HIPFFT_C2R),
            (Kind::InverseReal, true) => pick!(sys::cufftType::CUFFT_Z2D | sys::hipfftType::HIPFFT_Z2D),
            (_, false) => pick!(sys::cufftType::CUFFT_C2C | sys::hipfftType::HIPFFT_C2C),
            (_, true) => pick!(sys::cufftType::CUFFT_Z2Z | sys::hipfftType::HIPFFT_Z2Z),
        };
        // An axis of length 1 changes nothing, unless it is the one that a real transform halves.
        let outer = transform.shape[..2].iter().filter(|&&len| len > 1);
        let mut lengths: Vec<i64> = outer.chain(&transform.shape[2..]).map(|&len| len as i64).collect();
        let mut raw = Default::default();
        // SAFETY: the first call writes only `raw`, and the others get the plan that it made. With no
        // embedding, the library assumes contiguous data and ignores the strides.
        unsafe {
            check(pick!(library.(cufftCreate | hipfftCreate)(&mut raw)))?;
            let mut plan = Self { library, raw, work_bytes: 0, stream_and_work_area: Cell::new(None) };
            check(pick!(library.(cufftSetAutoAllocation | hipfftSetAutoAllocation)(raw, 0)))?;
            check(pick!(library.(cufftMakePlanMany64 | hipfftMakePlanMany64)(
                raw, lengths.len() as _, lengths.as_mut_ptr(),
                null_mut(), 1, 0, null_mut(), 1, 0,
                kind, transform.batch as _, &mut plan.work_bytes,
            )))?;
            Ok(plan)
        }
    }

    /// Queues the transform on a vendor's stream.
    ///
    /// # Safety
    ///
    /// The plan must be for `transform`, and the pointers must be aligned for complex numbers and
    /// have room for its input, its output and its work area.
    #[rustfmt::skip]
    #[inline]
    unsafe fn execute(&self, transform: Transform, stream: *mut c_void, [input, output, work]: [*mut c_void; 3]) -> Result<()> {
        let (library, raw) = (self.library, self.raw);
        let direction = match transform.kind {
            Kind::Forward => pick!(sys::CUFFT_FORWARD | sys::HIPFFT_FORWARD),
            _ => pick!(sys::CUFFT_INVERSE | sys::HIPFFT_BACKWARD).cast_signed(),
        };
        // SAFETY: the plan is live, and the caller guarantees the memory.
        unsafe {
            if self.stream_and_work_area.take() != Some([stream, work]) {
                check(pick!(library.(cufftSetStream | hipfftSetStream)(raw, stream.cast())))?;
                if !work.is_null() {
                    check(pick!(library.(cufftSetWorkArea | hipfftSetWorkArea)(raw, work)))?;
                }
            }
            self.stream_and_work_area.set(Some([stream, work]));
            check(match (transform.kind, transform.is_double) {
                (Kind::ForwardReal, false) => pick!(library.(cufftExecR2C | hipfftExecR2C)(raw, input.cast(), output.cast())),
                (Kind::ForwardReal, true) => pick!(library.(cufftExecD2Z | hipfftExecD2Z)(raw, input.cast(), output.cast())),
                (Kind::InverseReal, false) => pick!(library.(cufftExecC2R | hipfftExecC2R)(raw, input.cast(), output.cast())),
                (Kind::InverseReal, true) => pick!(library.(cufftExecZ2D | hipfftExecZ2D)(raw, input.cast(), output.cast())),
                (_, false) => pick!(library.(cufftExecC2C | hipfftExecC2C)(raw, input.cast(), output.cast(), direction)),
                (_, true) => pick!(library.(cufftExecZ2Z | hipfftExecZ2Z)(raw, input.cast(), output.cast(), direction)),
            })
        }
    }
}

impl Drop for Plan {
    fn drop(&mut self) {
        let library = self.library;
        // SAFETY: this owns the plan, and the pool drops it once its work is complete.
        let _ = unsafe { pick!(library.(cufftDestroy | hipfftDestroy)(self.raw)) };
    }
}

/// Queues a transform on aligned slices of its lengths.
#[inline]
pub(in crate::fft) fn run(
    stream: &Stream,
    transform: Transform,
    input: Option<Slice<'_>>,
    output: Slice<'_>,
) -> Result<()> {
    // One plan serves both directions of a complex transform.
    let mut key = transform;
    if key.kind == Kind::Inverse {
        key.kind = Kind::Forward;
    }
    let make = || {
        let device = stream.device();
        let library = vendor::load(&LIBRARY, device, Library::load_near)?;
        // Both libraries block while they plan: cuFFT for a length with a large prime factor.
        device.outside_captures(|| Plan::new(library, key))?
    };
    PLANS.lend(stream, key, make, |plan| {
        let [input, output] = route::accesses(transform.kind, &input, &output);
        // SAFETY: the transform is queued on the given stream, and each pointer is to a declared
        // slice of the length that it needs. The pool keeps the plan alive.
        unsafe {
            if plan.work_bytes == 0 {
                return stream.foreign(&[input, output], |raw, data| {
                    plan.execute(transform, raw.as_raw(), [data[0], data[1], null_mut()])
                })?;
            }
            let work = Scratch::new(stream, Type::BYTE, plan.work_bytes)?;
            stream.foreign(&[input, output, Access::overwrite(&work.bytes)], |raw, data| {
                plan.execute(transform, raw.as_raw(), [data[0], data[1], data[2]])
            })?
        }
    })
}
