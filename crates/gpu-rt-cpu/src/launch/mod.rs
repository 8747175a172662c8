//! Runs a kernel. From the top down, there is one file for each level of CUDA's hierarchy: `grid`,
//! `multiprocessor` (one core), `block` and `warp`.

mod block;
pub(crate) mod grid;
mod grid_barrier;
pub(crate) mod multiprocessor;
mod warp;
