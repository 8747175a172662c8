//! Connecting to an NVTX profiler.
//!
//! NVTX has no library to link. A profiler names its own library in `NVTX_INJECTION64_PATH`. We
//! call that library's initialiser, which asks for our tables of function pointers and fills them
//! in. NVTX calls each group of functions a *module*.

use std::ffi::{c_int, c_uint, c_void};
use std::mem::{ManuallyDrop, transmute};
use std::ptr::{from_ref, null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::functions::{Pop, Push, RangeFunctions};

const VERSION: u32 = 3;
/// The ids of the tables that a profiler can ask for.
const CALLBACKS_TABLE: u32 = 1;
const VERSION_TABLE: u32 = 3;
/// How many functions each module has, starting with the core module. Both modules and functions
/// are numbered from 1.
const FUNCTION_COUNTS: [usize; 6] = [15, 8, 14, 6, 15, 6];
/// The numbers of `nvtxRangePushA` and `nvtxRangePop` in the core module.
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

/// Gives a profiler the table of slots for one module. Returns 0 if there is no such module.
/// Profilers expect every module, although we call only two functions of the core one.
///
/// # Safety
///
/// `table` and `size` must each be null or valid for a write.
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
    // SAFETY: each pointer is written only if it is not null, and is then valid by contract.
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

/// Returns the table with this id, or null. The profiler's initialiser calls this.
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

/// Returns the profiler's functions, or `None` if no profiler is attached.
pub(super) fn functions() -> Option<RangeFunctions> {
    type Start = unsafe extern "C" fn(extern "C" fn(u32) -> *const c_void) -> c_int;
    static FUNCTIONS: OnceLock<Option<RangeFunctions>> = OnceLock::new();
    *FUNCTIONS.get_or_init(|| {
        let path = std::env::var_os("NVTX_INJECTION64_PATH").filter(|path| !path.is_empty())?;
        let filled = |number: usize| {
            Some(SLOTS[0][number].load(Ordering::Acquire)).filter(|slot| !slot.is_null())
        };
        // SAFETY: the variable names a profiler's library, so NVTX fixes the types of its
        // initialiser and of the slots that it fills. The library is never unloaded.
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
