//! The Rust side of a kernel's signature.

use std::any::{TypeId, type_name};
use std::fmt;

use bytemuck::{NoUninit, Pod};
use gpu_rt_compiler::signature::{Class, Number, Passing, Type};

use super::TensorMap;
use super::type_lists::{for_each_number, for_each_tuple};
use crate::api::texture::{Surface, Texture};

/// Marks a struct or an array that a kernel takes by value. A struct is checked by size only, so
/// give it `#[repr(C)]`.
///
/// The argument is the struct itself, with or without this wrapper.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ByValue<T>(pub T);

/// A Rust type, as it is compared with a C parameter.
#[derive(Clone, Copy)]
pub struct RustType {
    pub(super) shape: Type,
    pub(super) name: fn() -> &'static str,
}

impl RustType {
    pub(super) fn handle<T>() -> Self {
        Self {
            shape: Type::new(Passing::Value, Class::Handle, size_of::<u64>()),
            name: || type_name::<T>().rsplit("::").next().unwrap_or_default(),
        }
    }

    pub(super) fn tensor_map() -> Self {
        Self {
            shape: Type::new(Passing::Value, Class::Opaque, 128),
            name: || "TensorMap",
        }
    }

    #[inline]
    pub(super) fn of<T: 'static>(passing: Passing) -> Self {
        macro_rules! is_one_of {
            ($($type:ty),*) => { $(TypeId::of::<T>() == TypeId::of::<$type>())||* };
        }
        let class = if is_one_of!(f32, f64) {
            Class::Float
        } else if is_one_of!(i8, i16, i32, i64, isize) {
            Class::Signed
        } else if is_one_of!(u8, u16, u32, u64, usize) {
            Class::Unsigned
        } else if is_one_of!(bool) {
            Class::Bool
        } else {
            Class::Opaque
        };
        Self {
            shape: Type {
                number: Number::of::<T>(),
                ..Type::new(passing, class, size_of::<T>())
            },
            name: type_name::<T>,
        }
    }
}

impl fmt::Display for RustType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pointer = match self.shape.passing {
            Passing::Value => "",
            Passing::ConstPointer => "*const ",
            Passing::MutPointer => "*mut ",
        };
        write!(f, "{pointer}{}", (self.name)())?;
        match self.shape {
            Type {
                class: Class::Opaque,
                size,
                ..
            }
            | Type {
                passing: Passing::Value,
                class: Class::Unknown,
                size,
                ..
            } => write!(f, " of {size} bytes"),
            _ => Ok(()),
        }
    }
}

pub(super) mod sealed {
    use super::RustType;

    pub trait Parameter {
        fn rust_type() -> RustType;
    }

    pub trait Parameters {
        fn with_types<R>(read: impl FnOnce(&[RustType]) -> R) -> R;
    }
}

/// A Rust type that stands for one parameter in a kernel's signature.
///
/// | In C++ | In Rust | The argument |
/// |---|---|---|
/// | a number or `bool` | the same | itself |
/// | a vector, such as `float4` | `ByValue<[f32; 4]>` | the array |
/// | a struct or enum | [`ByValue<T>`] | a `T` |
/// | `const T *` | `*const T` | `&buffer` or a [`View`](crate::View): a read |
/// | `T *` | `*mut T` | `&mut buffer` or a [`ViewMut`](crate::ViewMut): a write. Or a [`ReadOnly`](crate::ReadOnly) |
/// | either pointer | | an [`Alias`](crate::Alias), an `Option` of any of these, or a raw pointer such as null |
/// | `cudaTextureObject_t` | [`Texture`] | `&texture`: a read |
/// | `cudaSurfaceObject_t` | [`Surface`] | `&surface`: a write |
/// | `CUtensorMap` | [`TensorMap`] | `&map`: a read or a write, as it was created |
///
/// A [`PitchedBuffer`](crate::PitchedBuffer) is passed as a buffer is.
/// `void *` takes any element, and a pointer to a struct takes any element of that struct's size.
///
/// Numbers, and arrays and vectors of numbers, must have the same type on both sides. The one
/// exception is raw bits of the same size: an array of bytes, one unsigned integer for a whole
/// vector, or unsigned integers on either side for floats of 16 bits or fewer.
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a kernel parameter",
    note = "a struct or an array is `ByValue<T>`, and a buffer is `*const T` or `*mut T`"
)]
pub trait Parameter: sealed::Parameter {}

/// A tuple of up to 24 [`Parameter`]s: a kernel's signature. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a kernel's signature",
    note = "a signature is a tuple, and one of a single parameter is written `(T,)`"
)]
pub trait Parameters: sealed::Parameters {}

/// Makes a type a [`Parameter`], given its element and how it is passed, or its whole `RustType`.
macro_rules! parameter {
    ([$($generics:tt)*] $parameter:ty, $element:ty, $passing:ident) => {
        parameter!([$($generics)*] $parameter => RustType::of::<$element>(Passing::$passing));
    };
    ([$($generics:tt)*] $parameter:ty => $rust_type:expr) => {
        impl<$($generics)*> sealed::Parameter for $parameter {
            #[inline]
            fn rust_type() -> RustType {
                $rust_type
            }
        }

        impl<$($generics)*> Parameter for $parameter {}
    };
}
parameter!([T: NoUninit] ByValue<T>, T, Value);
parameter!([T: Pod] *const T, T, ConstPointer);
parameter!([T: Pod] *mut T, T, MutPointer);
parameter!([] Texture => RustType::handle::<Self>());
parameter!([] Surface => RustType::handle::<Self>());
parameter!([] TensorMap => RustType::tensor_map());

macro_rules! numbers {
    ($($number:ty),*) => {$(parameter!([] $number, $number, Value);)*};
}
for_each_number!(numbers);

macro_rules! tuple {
    ($(($parameter:ident $argument:ident $index:tt))*) => {
        impl<$($parameter: Parameter),*> sealed::Parameters for ($($parameter,)*) {
            #[inline]
            fn with_types<R>(read: impl FnOnce(&[RustType]) -> R) -> R {
                read(&[$($parameter::rust_type()),*])
            }
        }

        impl<$($parameter: Parameter),*> Parameters for ($($parameter,)*) {}
    };
}
for_each_tuple!(tuple);
