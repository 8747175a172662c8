//! Rewriting code to use `arithmetic.h`, which gives a GPU's results where C++ leaves them
//! undefined.

pub(super) mod clang;
pub(super) mod shifts;
