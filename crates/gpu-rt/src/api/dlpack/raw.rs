//! A tensor on its way between libraries.

use std::ffi::c_void;
use std::fmt;
use std::mem::ManuallyDrop;

use gpu_rt_hal::{Error, ErrorKind, Rejected, Result, during};

use super::DataType;
use super::abi::{Description, READ_ONLY, Unversioned, VERSION, Versioned};

/// Owns a `DLManagedTensorVersioned`, or an older `DLManagedTensor`. Dropping it calls its deleter.
pub struct RawTensor(Header);

#[derive(Clone, Copy)]
enum Header {
    Versioned(*mut Versioned),
    Unversioned(*mut Unversioned),
}

// SAFETY: its fields are only read, and its deleter may be called on any thread.
unsafe impl Send for RawTensor {}
// SAFETY: as for `Send`.
unsafe impl Sync for RawTensor {}

fn non_null<T>(pointer: *mut c_void) -> Result<*mut T> {
    match pointer.is_null() {
        true => Err(Error::invalid("the tensor is null")),
        false => Ok(pointer.cast()),
    }
}

impl RawTensor {
    /// Takes over a `DLManagedTensorVersioned`, which a capsule named `dltensor_versioned` holds.
    ///
    /// One of another major version is deleted, as the protocol asks, and is an error.
    ///
    /// # Safety
    ///
    /// The pointer is null, or leads to such a struct, which the caller gives up and nothing changes.
    /// Its deleter may be called on any thread.
    pub unsafe fn from_raw(pointer: *mut c_void) -> Result<Self> {
        during("RawTensor::from_raw", || {
            let header = non_null::<Versioned>(pointer)?;
            // SAFETY: every version starts with its number.
            let ([major, minor], tensor) = (
                unsafe { (*header).version },
                Self(Header::Versioned(header)),
            );
            if major != VERSION[0] {
                let message =
                    format!("the tensor is of DLPack {major}.{minor}, and only 1 is known");
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
            Ok(tensor)
        })
    }

    /// Takes over a `DLManagedTensor`, which a capsule named `dltensor` holds.
    ///
    /// # Safety
    ///
    /// As for [`from_raw`](Self::from_raw).
    pub unsafe fn from_raw_unversioned(pointer: *mut c_void) -> Result<Self> {
        during("RawTensor::from_raw_unversioned", || {
            Ok(Self(Header::Unversioned(non_null(pointer)?)))
        })
    }

    /// The description's pointers stay valid for as long as `manager_ctx` lives, whose drop does not panic.
    pub(super) fn new<K: Send>(
        description: Description,
        is_read_only: bool,
        manager_ctx: K,
    ) -> Self {
        /// # Safety
        ///
        /// It is called once, with its own struct.
        unsafe extern "C" fn delete<K>(header: *mut Versioned) {
            // SAFETY: both were boxed below.
            drop(unsafe { Box::from_raw(Box::from_raw(header).manager_ctx.cast::<K>()) });
        }
        Self(Header::Versioned(Box::into_raw(Box::new(Versioned {
            version: VERSION,
            manager_ctx: Box::into_raw(Box::new(manager_ctx)).cast(),
            deleter: Some(delete::<K>),
            flags: if is_read_only { READ_ONLY } else { 0 },
            description,
        }))))
    }

    /// The same tensor as a `DLManagedTensor`, for a consumer that names no version. That cannot say
    /// that a tensor is read-only, so such a one is refused.
    pub fn into_unversioned(self) -> Result<Self, Rejected<Self>> {
        /// # Safety
        ///
        /// It is called once, with its own struct.
        unsafe extern "C" fn delete(header: *mut Unversioned) {
            // SAFETY: both were boxed below.
            drop(unsafe { Box::from_raw(Box::from_raw(header).manager_ctx.cast::<RawTensor>()) });
        }
        let checked = during("RawTensor::into_unversioned", || {
            match self.is_read_only() {
                true => Err(Error::invalid(
                    "a read-only tensor needs a consumer of DLPack 1",
                )),
                false => Ok(()),
            }
        });
        if let Err(error) = checked {
            return Err(Rejected { error, value: self });
        }
        let header = Box::new(Unversioned {
            description: self.description(),
            manager_ctx: Box::into_raw(Box::new(self)).cast(),
            deleter: Some(delete),
        });
        Ok(Self(Header::Unversioned(Box::into_raw(header))))
    }

    /// Gives the struct up. Whoever takes it calls its deleter, once.
    pub fn into_raw(self) -> *mut c_void {
        match ManuallyDrop::new(self).0 {
            Header::Versioned(header) => header.cast(),
            Header::Unversioned(header) => header.cast(),
        }
    }

    /// Whether it is a `DLManagedTensorVersioned`, and not a `DLManagedTensor`.
    pub fn is_versioned(&self) -> bool {
        matches!(self.0, Header::Versioned(_))
    }

    /// The type of its elements.
    pub fn data_type(&self) -> DataType {
        self.description().data_type
    }

    /// Its device's type and id, for [`device_from_numbers`](super::device_from_numbers).
    pub fn device_numbers(&self) -> (i32, i32) {
        self.description().device.into()
    }

    pub(super) fn description(&self) -> Description {
        // SAFETY: the struct is live, and of a version whose fields these are.
        unsafe {
            match self.0 {
                Header::Versioned(header) => (*header).description,
                Header::Unversioned(header) => (*header).description,
            }
        }
    }

    pub(super) fn is_read_only(&self) -> bool {
        // SAFETY: the struct is live.
        matches!(self.0, Header::Versioned(header) if unsafe { (*header).flags } & READ_ONLY != 0)
    }
}

impl Drop for RawTensor {
    fn drop(&mut self) {
        // SAFETY: this owns the struct, and every version has its deleter in the same place.
        unsafe {
            match self.0 {
                Header::Versioned(header) => (*header).deleter.map(|delete| delete(header)),
                Header::Unversioned(header) => (*header).deleter.map(|delete| delete(header)),
            }
        };
    }
}

impl fmt::Debug for RawTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Description {
            rank,
            data_type,
            device,
            ..
        } = self.description();
        write!(
            f,
            "RawTensor({rank} dimensions of {data_type} on {device:?})"
        )
    }
}
