//! Typed memory: buffers of each kind, and views and windows of them.

mod buffer;
mod growable;
mod guard;
mod kept;
mod managed;
mod mapped;
mod owned;
mod parts;
mod pinned;
mod pitched;
mod pool;
mod registered;
mod traits;
mod variable;
mod view;
mod window;

pub use buffer::Buffer;
pub use growable::GrowableBuffer;
pub use guard::{ReadGuard, WriteGuard};
pub use kept::KeptMemory;
pub use managed::{Advice, Location, ManagedBuffer};
pub use mapped::{MappedBuffer, ReadOnlyBuffer};
pub(crate) use owned::{owned_memory, readable_memory};
pub use pinned::PinnedBuffer;
pub use pitched::PitchedBuffer;
pub use pool::MemoryPool;
pub use registered::RegisteredBuffer;
pub(crate) use traits::sealed;
pub use traits::{Memory, MemoryMut};
pub use variable::Variable;
pub use view::{Alias, ReadOnly, View, ViewMut};
pub use window::{Window, WindowMut};
