//! Tests of the bindings and version checks that only the mock NCCL makes possible.

use std::fmt::Debug;
use std::path::Path;

use gpu_rt_nccl::{ErrorKind, UniqueId};
use nccl_sys::rccl;
use nccl_sys::v2::{self, Nccl};

use super::rank::Skip;
use super::{Outcome, Rank, assert_fails, cases};

cases! {
    the_initialisers_are_those_of_the_headers: 1,
    a_library_that_is_too_old_is_refused_by_name: 1,
}

/// Returns the mock NCCL, or skips the case.
pub fn double() -> Result<Nccl, Skip> {
    let double = Nccl::load()
        .ok()
        .filter(|nccl| nccl.has("ncclDoubleConfig"));
    double.ok_or(Skip("it needs the double"))
}

/// Checks that `ours` equals the static `symbol` in a mock library, which was compiled against the
/// vendor's header.
fn compare<T: Debug>(file: &Path, symbol: &str, ours: T) -> Outcome {
    // SAFETY: the file is a double, in which the symbol is a static of this type.
    let theirs = unsafe {
        let library = libloading::Library::new(file)?;
        library.get::<*const T>(symbol.as_bytes())?.read()
    };
    assert_eq!(format!("{ours:?}"), format!("{theirs:?}"));
    Ok(())
}

fn the_initialisers_are_those_of_the_headers(_: &Rank) -> Outcome {
    let double = double()?;
    let file = double.path();
    compare(file, "ncclDoubleConfig", v2::NCCL_CONFIG_INITIALIZER)?;
    compare(
        file,
        "ncclDoubleCollConfig",
        v2::NCCL_COLLCONFIG_INITIALIZER,
    )?;
    compare(
        file,
        "ncclDoubleEncryptionConfig",
        v2::NCCL_ENCRYPTION_CONFIG_INITIALIZER,
    )?;
    compare(file, "ncclDoubleSimInfo", v2::NCCL_SIM_INFO_INITIALIZER)?;
    let file = &file.with_file_name("rccl-initialisers.so");
    compare(file, "rcclDoubleConfig", rccl::NCCL_CONFIG_INITIALIZER)?;
    compare(file, "rcclDoubleSimInfo", rccl::NCCL_SIM_INFO_INITIALIZER)
}

fn a_library_that_is_too_old_is_refused_by_name(rank: &Rank) -> Outcome {
    double()?;
    // SAFETY: no other thread reads the environment.
    unsafe { std::env::set_var("NCCL_DOUBLE_VERSION", "22605") };
    assert_fails(
        UniqueId::new(&rank.device),
        ErrorKind::Unavailable,
        "is release 2.26",
    );
    Ok(())
}
