//! Support code for the examples: command lines and picture files. None of it uses a GPU.

pub mod command_line;
pub mod pictures;
