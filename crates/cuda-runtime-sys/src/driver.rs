//! The CUDA driver API.
//!
//! A function that the header renames has both names: [`Driver::cuMemAlloc`] calls the symbol
//! `cuMemAlloc_v2`, as it does in C.

gpu_rt_loader::table! {
    /// The functions of the loaded driver, whose `version` is the newest CUDA that the driver
    /// supports.
    pub struct Driver in "driver" = unsafe crate::runtime::DRIVER;
}
