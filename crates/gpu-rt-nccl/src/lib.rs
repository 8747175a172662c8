#![doc = include_str!("../README.md")]

mod communicator;
mod error;
mod exit;
mod group;
mod id;
mod job;
mod launch;
mod local_peers;
mod member;
mod methods;
mod operation;
mod options;
mod progress;
mod reduction;
mod retained;
mod sync;
mod vendor;
mod watchdog;

pub use communicator::Communicator;
pub use error::{Error, ErrorKind, Result};
pub use group::Group;
pub use id::UniqueId;
pub use job::Job;
pub use options::CommunicatorOptions;
pub use reduction::{Reducible, Reduction};

const _: () = {
    const fn is_shareable<T: Send + Sync>() {}
    is_shareable::<(Communicator, Error, Group<'_>, Job, UniqueId)>();
};
