//! Making a source use arithmetic.h, which gives a GPU's results where C++ promises none.

pub(super) mod clang;
pub(super) mod shifts;
