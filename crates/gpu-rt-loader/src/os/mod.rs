//! The system's dynamic loader. `unix.rs` and `windows.rs` offer the same items.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod native;

pub(crate) use native::{
    Handle, SEARCH_VARIABLE, already_loaded, file_holding, open_by_name, open_file, system_folders,
};
