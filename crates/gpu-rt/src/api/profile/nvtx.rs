//! NVTX has no library of its own. A profiler names one in a variable, and that fills in a table of ours.

use std::ffi::{c_int, c_uint, c_void};
use std::mem::{ManuallyDrop, transmute};
use std::ptr::{from_ref, null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::functions::{Pop, Push, RangeFunctions};

const VERSION: u32 = 3;
/// The tables that a profiler can ask for.
const CALLBACKS_TABLE: u32 = 1;
const VERSION_TABLE: u32 = 3;
/// How many functions each module has, from the first, which is the core. Numbers start at 1.
const FUNCTION_COUNTS: [usize; 6] = [15, 8, 14, 6, 15, 6];
const PUSH: usize = 9;
const POP: usize = 11;
const SLOTS_PER_MODULE: usize = 17;

type Slot = AtomicPtr<c_void>;

static SLOTS: [[Slot; SLOTS_PER_MODULE]; FUNCTION_COUNTS.len()] =
    [const { [const { Slot::new(null_mut()) }; SLOTS_PER_MODULE] }; FUNCTION_COUNTS.len()];

#[repr(C)]
struct Callbacks {
    size: usize,
    functions_of:
        unsafe extern "C" fn(c_uint, *mut *const Option<&'static Slot>, *mut c_uint) -> c_int,
}

#[repr(C)]
struct Version {
    size: usize,
    version: u32,
    reserved: u32,
    note_profiler_version: extern "C" fn(u32),
}

/// Profilers expect every module, though only the core's ranges are called.
///
/// # Safety
///
/// Each pointer is null, or may be written.
unsafe extern "C" fn functions_of(
    module: c_uint,
    table: *mut *const Option<&'static Slot>,
    size: *mut c_uint,
) -> c_int {
    type Table = [Option<&'static Slot>; SLOTS_PER_MODULE];
    static TABLES: OnceLock<[Table; FUNCTION_COUNTS.len()]> = OnceLock::new();
    let tables = TABLES.get_or_init(|| {
        std::array::from_fn(|module| {
            std::array::from_fn(|number| {
                (1..=FUNCTION_COUNTS[module])
                    .contains(&number)
                    .then_some(&SLOTS[module][number])
            })
        })
    });
    let Some(index) = (module as usize)
        .checked_sub(1)
        .filter(|&index| index < tables.len())
    else {
        return 0;
    };
    // SAFETY: the caller vouches for each that is not null.
    unsafe {
        if !table.is_null() {
            table.write(tables[index].as_ptr());
        }
        if !size.is_null() {
            size.write(FUNCTION_COUNTS[index] as c_uint + 1);
        }
    }
    1
}

extern "C" fn table(id: u32) -> *const c_void {
    extern "C" fn ignore(_: u32) {}
    static CALLBACKS: Callbacks = Callbacks {
        size: size_of::<Callbacks>(),
        functions_of,
    };
    static OUR_VERSION: Version = Version {
        size: size_of::<Version>(),
        version: VERSION,
        reserved: 0,
        note_profiler_version: ignore,
    };
    match id {
        CALLBACKS_TABLE => from_ref(&CALLBACKS).cast(),
        VERSION_TABLE => from_ref(&OUR_VERSION).cast(),
        _ => null(),
    }
}

pub(super) fn functions() -> Option<RangeFunctions> {
    type Start = unsafe extern "C" fn(extern "C" fn(u32) -> *const c_void) -> c_int;
    static FUNCTIONS: OnceLock<Option<RangeFunctions>> = OnceLock::new();
    *FUNCTIONS.get_or_init(|| {
        let path = std::env::var_os("NVTX_INJECTION64_PATH").filter(|path| !path.is_empty())?;
        let filled = |number: usize| {
            Some(SLOTS[0][number].load(Ordering::Acquire)).filter(|slot| !slot.is_null())
        };
        // SAFETY: the variable names a profiler's library, whose functions have these types, and which
        // is never unloaded.
        unsafe {
            let library = ManuallyDrop::new(libloading::Library::new(path).ok()?);
            let start = library.get::<Start>(b"InitializeInjectionNvtx2").ok()?;
            (start(table) != 0).then_some(())?;
            Some(RangeFunctions {
                push: transmute::<*mut c_void, Push>(filled(PUSH)?),
                pop: transmute::<*mut c_void, Pop>(filled(POP)?),
            })
        }
    })
}
