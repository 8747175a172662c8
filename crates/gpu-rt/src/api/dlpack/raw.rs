//! Ownership of DLPack's C struct while it passes between libraries.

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

// SAFETY: the struct is only read, and the constructors require a deleter that may be called on any
// thread.
unsafe impl Send for RawTensor {}
// SAFETY: methods that take `&self` only read the struct, and nothing else changes it.
unsafe impl Sync for RawTensor {}

fn non_null<T>(pointer: *mut c_void) -> Result<*mut T> {
    match pointer.is_null() {
        true => Err(Error::invalid("the tensor is null")),
        false => Ok(pointer.cast()),
    }
}

impl RawTensor {
    /// Takes ownership of a `DLManagedTensorVersioned`, as held by a Python capsule named
    /// `dltensor_versioned`.
    ///
    /// If its major version is not 1, this deletes the tensor, as DLPack requires, and fails.
    ///
    /// # Safety
    ///
    /// - `pointer` must be null or point to such a struct.
    /// - The caller must own the struct, and must not delete it afterwards. Nothing may change it.
    /// - Its deleter must be safe to call on any thread, since a `RawTensor` is `Send`.
    pub unsafe fn from_raw(pointer: *mut c_void) -> Result<Self> {
        during("RawTensor::from_raw", || {
            let header = non_null::<Versioned>(pointer)?;
            // SAFETY: the pointer is not null, so it points to a live struct. Every version of the
            // struct starts with its version number.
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

    /// Takes ownership of a `DLManagedTensor`, as held by a Python capsule named `dltensor`.
    ///
    /// # Safety
    ///
    /// The caller must meet the conditions of [`from_raw`](Self::from_raw), for a
    /// `DLManagedTensor`.
    pub unsafe fn from_raw_unversioned(pointer: *mut c_void) -> Result<Self> {
        during("RawTensor::from_raw_unversioned", || {
            Ok(Self(Header::Unversioned(non_null(pointer)?)))
        })
    }

    /// Creates a tensor whose deleter drops `manager_ctx`. That value must keep the description's
    /// pointers valid, and its drop must not panic.
    pub(super) fn new<K: Send>(
        description: Description,
        is_read_only: bool,
        manager_ctx: K,
    ) -> Self {
        /// # Safety
        ///
        /// `header` must be the struct that has this deleter. The caller must own it, and must not
        /// use it again.
        unsafe extern "C" fn delete<K>(header: *mut Versioned) {
            // SAFETY: the header and its `manager_ctx` both come from `Box::into_raw` below, with
            // these types, and this is the only call that frees them.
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

    /// Wraps the tensor in a `DLManagedTensor`, for a consumer that names no DLPack version. Fails
    /// for a read-only tensor, since that struct has no flag for it.
    pub fn into_unversioned(self) -> Result<Self, Rejected<Self>> {
        /// # Safety
        ///
        /// `header` must be the struct that has this deleter. The caller must own it, and must not
        /// use it again.
        unsafe extern "C" fn delete(header: *mut Unversioned) {
            // SAFETY: the header and its `manager_ctx` both come from `Box::into_raw` below, with
            // these types, and this is the only call that frees them.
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
            return Err(Rejected::new(error, self));
        }
        let header = Box::new(Unversioned {
            description: self.description(),
            manager_ctx: Box::into_raw(Box::new(self)).cast(),
            deleter: Some(delete),
        });
        Ok(Self(Header::Unversioned(Box::into_raw(header))))
    }

    /// Gives up ownership, and returns the pointer to the struct. The new owner must call its
    /// deleter exactly once.
    pub fn into_raw(self) -> *mut c_void {
        match ManuallyDrop::new(self).0 {
            Header::Versioned(header) => header.cast(),
            Header::Unversioned(header) => header.cast(),
        }
    }

    /// Returns whether the struct is a `DLManagedTensorVersioned` rather than a `DLManagedTensor`.
    pub fn is_versioned(&self) -> bool {
        matches!(self.0, Header::Versioned(_))
    }

    /// Returns the type of the elements.
    pub fn data_type(&self) -> DataType {
        self.description().data_type
    }

    /// Returns the device's type and id, for [`device_from_numbers`](super::device_from_numbers).
    pub fn device_numbers(&self) -> (i32, i32) {
        self.description().device.into()
    }

    pub(super) fn description(&self) -> Description {
        // SAFETY: `self` owns the live struct, and `from_raw` refuses versions with other fields.
        unsafe {
            match self.0 {
                Header::Versioned(header) => (*header).description,
                Header::Unversioned(header) => (*header).description,
            }
        }
    }

    pub(super) fn is_read_only(&self) -> bool {
        // SAFETY: `self` owns the live struct, and every major version has the flags.
        matches!(self.0, Header::Versioned(header) if unsafe { (*header).flags } & READ_ONLY != 0)
    }
}

impl Drop for RawTensor {
    fn drop(&mut self) {
        // SAFETY: `self` owns the struct, so the deleter is called once. Every major version has
        // the deleter in the same place.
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
