//! The devices' memory: allocations, pools and arrays, and the pages under them.

pub(crate) mod allocations;
pub(crate) mod array;
#[cfg_attr(not(target_os = "linux"), path = "no_pages.rs")]
pub(crate) mod pages;
pub(crate) mod pool;
pub(crate) mod unwritten;
