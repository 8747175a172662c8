//! DLPack's element types, and the Rust types that match them.

use std::fmt;

use bytemuck::Pod;
use gpu_rt_hal::{Error, Result};

const INT: u8 = 0;
const UINT: u8 = 1;
const FLOAT: u8 = 2;
const BFLOAT: u8 = 4;
const COMPLEX: u8 = 5;
const BOOL: u8 = 6;

/// The type of a tensor's elements: a `DLDataType`. It displays as a name such as `float32`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct DataType {
    code: u8,
    bits: u8,
    lanes: u16,
}

impl DataType {
    /// One byte that is 0 or 1. Such a tensor can be imported as `u8`.
    pub const BOOL: Self = Self::new(BOOL, 8, 1);

    /// Creates a type from a `DLDataTypeCode`, the bits in each lane, and the lanes in each
    /// element.
    pub const fn new(code: u8, bits: u8, lanes: u16) -> Self {
        Self { code, bits, lanes }
    }

    fn bits_in_all(self) -> usize {
        usize::from(self.bits) * usize::from(self.lanes)
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { code, bits, lanes } = *self;
        match code {
            INT => write!(f, "int{bits}"),
            UINT => write!(f, "uint{bits}"),
            FLOAT => write!(f, "float{bits}"),
            BFLOAT => write!(f, "bfloat{bits}"),
            COMPLEX => write!(f, "complex{bits}"),
            BOOL if bits == 8 => f.write_str("bool"),
            _ => write!(f, "type {code} of {bits} bits"),
        }?;
        match lanes {
            1 => Ok(()),
            _ => write!(f, " x {lanes}"),
        }
    }
}

impl fmt::Debug for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// An element that DLPack can name. Implement it for complex numbers or 8-bit floats of your own.
///
/// ```
/// use gpu_rt::bytemuck::{Pod, Zeroable};
/// use gpu_rt::dlpack::{DataType, Element};
///
/// #[derive(Clone, Copy)]
/// #[repr(C)]
/// struct Complex([f32; 2]);
/// // SAFETY: any bytes are two floats.
/// unsafe impl Zeroable for Complex {}
/// // SAFETY: the same, and it has no padding.
/// unsafe impl Pod for Complex {}
///
/// impl Element for Complex {
///     const DATA_TYPE: DataType = DataType::new(5, 64, 1);
/// }
/// assert_eq!(Complex::DATA_TYPE.to_string(), "complex64");
/// ```
pub trait Element: Pod {
    /// The matching DLPack type. If its size differs from `Self`'s, imports and exports fail.
    const DATA_TYPE: DataType;
}

macro_rules! elements {
    ($code:ident: $($element:ty),*) => {$(
        impl Element for $element {
            const DATA_TYPE: DataType = DataType::new($code, 8 * size_of::<Self>() as u8, 1);
        }
    )*};
}
elements!(INT: i8, i16, i32, i64);
elements!(UINT: u8, u16, u32, u64);
elements!(FLOAT: f32, f64);
#[cfg(feature = "half")]
elements!(FLOAT: half::f16);
#[cfg(feature = "half")]
elements!(BFLOAT: half::bf16);

/// Returns `T`'s DLPack type. Fails if the two differ in size.
pub(super) fn checked<T: Element>() -> Result<DataType> {
    let (named, size) = (T::DATA_TYPE, size_of::<T>());
    if size == 0 || named.bits_in_all() != 8 * size {
        let name = std::any::type_name::<T>();
        return Err(Error::invalid(format!(
            "{name} has {size} bytes, so it cannot be {named}"
        )));
    }
    Ok(named)
}
