//! DLPack's C structs and constants.

use std::ffi::c_void;

use super::DataType;

/// The major and minor version that we produce. A later minor version only adds enum values.
pub(super) const VERSION: [u32; 2] = [1, 1];
pub(super) const READ_ONLY: u64 = 1;

/// `DLTensor`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Description {
    pub(super) data: *mut c_void,
    pub(super) device: [i32; 2],
    pub(super) rank: i32,
    pub(super) data_type: DataType,
    pub(super) shape: *const i64,
    /// The strides in elements. Null means row-major with no gaps.
    pub(super) strides: *const i64,
    pub(super) byte_offset: u64,
}

/// `DLManagedTensorVersioned`. Every major version keeps the fields up to the flags.
#[repr(C)]
pub(super) struct Versioned {
    pub(super) version: [u32; 2],
    pub(super) manager_ctx: *mut c_void,
    pub(super) deleter: Option<unsafe extern "C" fn(*mut Self)>,
    pub(super) flags: u64,
    pub(super) description: Description,
}

/// `DLManagedTensor`.
#[repr(C)]
pub(super) struct Unversioned {
    pub(super) description: Description,
    pub(super) manager_ctx: *mut c_void,
    pub(super) deleter: Option<unsafe extern "C" fn(*mut Self)>,
}
