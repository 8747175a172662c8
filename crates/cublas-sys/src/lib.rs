#![doc = include_str!("../README.md")]

pub mod lt_v12;
pub mod lt_v13;
mod spec;
pub mod v12;
pub mod v13;

gpu_rt_loader::generated! {
    /// The handle types. A handle is valid only in the library that made it.
    pub mod handles = "handles.rs";
}

pub use gpu_rt_loader::{CallError, LoadError, MissingSymbol, Version};
