#![doc = include_str!("../README.md")]

mod spec;
pub mod v6;
pub mod v7;

gpu_rt_loader::generated! {
    /// The handle types. A handle is valid only in the library that made it.
    pub mod handles = "handles.rs";
}

pub use gpu_rt_loader::{CallError, LoadError, MissingSymbol, Version};
