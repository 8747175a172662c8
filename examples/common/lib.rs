//! What the examples share that has nothing to do with a GPU.

pub mod command_line;
pub mod pictures;
