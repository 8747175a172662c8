//! Macros that repeat an implementation for each tuple length, or for each number type.

/// Calls `$implement!` once for each tuple length from 0 to 24. Each element is given as two type
/// names and an index.
macro_rules! for_each_tuple {
    ($implement:ident) => {
        $crate::api::kernel::type_lists::for_each_tuple!($implement []
            (P0 A0 0) (P1 A1 1) (P2 A2 2) (P3 A3 3) (P4 A4 4) (P5 A5 5) (P6 A6 6) (P7 A7 7)
            (P8 A8 8) (P9 A9 9) (P10 A10 10) (P11 A11 11) (P12 A12 12) (P13 A13 13) (P14 A14 14)
            (P15 A15 15) (P16 A16 16) (P17 A17 17) (P18 A18 18) (P19 A19 19) (P20 A20 20)
            (P21 A21 21) (P22 A22 22) (P23 A23 23));
    };
    ($implement:ident [$($done:tt)*]) => {
        $implement!($($done)*);
    };
    ($implement:ident [$($done:tt)*] $next:tt $($rest:tt)*) => {
        $implement!($($done)*);
        $crate::api::kernel::type_lists::for_each_tuple!($implement [$($done)* $next] $($rest)*);
    };
}
pub(crate) use for_each_tuple;

/// Calls `$implement!` with the number types, which are both parameters and their own arguments.
macro_rules! for_each_number {
    ($implement:ident) => {
        $implement!(
            bool, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, f32, f64
        );
        #[cfg(feature = "half")]
        $implement!(half::f16, half::bf16);
    };
}
pub(super) use for_each_number;
