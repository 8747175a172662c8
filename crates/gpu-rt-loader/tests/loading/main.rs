//! The loader against small libraries that the C compiler builds on the spot.
#![cfg(target_os = "linux")]

mod fake;
mod machine;
mod order;
mod refusals;
mod symbols;
