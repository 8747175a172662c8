//! The operations, each as a method of [`Communicator`] and of [`Group`].

use gpu_rt::bytemuck::Pod;
use gpu_rt::{Memory, MemoryMut, Stream};

use crate::error::{Result, during};
use crate::operation::Operation;
use crate::{Communicator, Group, Reducible, Reduction};

/// Defines each operation twice: a `Group` method that adds it, and a `Communicator` method that
/// submits it as a group of one. Both use the `Operation` constructor of the same name. Parameters
/// before the `;` are memory, and those after it are plain values.
macro_rules! operations {
    ($(
        $(#[$doc:meta])*
        fn $name:ident<T: $bound:ident>($($memory:ident: $access:ident),+ $(; $($value:ident: $type:ty),+)?);
    )*) => {
        impl Communicator {$(
            $(#[$doc])*
            pub fn $name<T: $bound>(
                &self,
                stream: &Stream,
                $($memory: impl $access<Element = T>,)+
                $($($value: $type,)+)?
            ) -> Result<()> {
                during(concat!("Communicator::", stringify!($name)), || {
                    let mut group = Group::new();
                    group.$name(self, stream, $($memory,)+ $($($value,)+)?)?;
                    group.submit()
                })
            }
        )*}

        impl<'a> Group<'a> {$(
            #[doc = concat!("Adds a [`Communicator::", stringify!($name), "`].")]
            pub fn $name<T: $bound>(
                &mut self,
                communicator: &'a Communicator,
                stream: &Stream,
                $($memory: impl $access<Element = T> + 'a,)+
                $($($value: $type,)+)?
            ) -> Result<()> {
                during(concat!("Group::", stringify!($name)), || {
                    let member = &communicator.0;
                    let operation = Operation::$name(member, $($memory,)+ $($($value,)+)?)?;
                    self.add(member, stream, operation)
                })
            }
        )*}
    };
}

operations! {
    /// Combines all ranks' inputs, element by element, into every rank's output of the same length.
    fn all_reduce<T: Reducible>(input: Memory, output: MemoryMut; reduction: Reduction);

    /// Performs an [`all_reduce`](Self::all_reduce) whose result replaces the input.
    fn all_reduce_in_place<T: Reducible>(data: MemoryMut; reduction: Reduction);

    /// Combines all ranks' inputs into the output of the rank `root`.
    ///
    /// On other ranks the output is left alone, and may be empty.
    fn reduce<T: Reducible>(input: Memory, output: MemoryMut; reduction: Reduction, root: usize);

    /// Performs a [`reduce`](Self::reduce) whose result replaces the root's input.
    fn reduce_in_place<T: Reducible>(data: MemoryMut; reduction: Reduction, root: usize);

    /// Combines all ranks' inputs, and gives each rank its share of the result, in order of rank.
    ///
    /// The input is [`size`](Self::size) times as long as the output.
    fn reduce_scatter<T: Reducible>(input: Memory, output: MemoryMut; reduction: Reduction);

    /// Performs a [`reduce_scatter`](Self::reduce_scatter) whose result replaces this rank's share
    /// of the input.
    fn reduce_scatter_in_place<T: Reducible>(data: MemoryMut; reduction: Reduction);

    /// Copies the data of the rank `root` to every other rank.
    fn broadcast<T: Pod>(data: MemoryMut; root: usize);

    /// Puts all ranks' inputs, in order of rank, into every rank's output.
    ///
    /// The output is [`size`](Self::size) times as long as the input.
    fn all_gather<T: Pod>(input: Memory, output: MemoryMut);

    /// Performs an [`all_gather`](Self::all_gather) whose input is already in this rank's share of
    /// the output.
    fn all_gather_in_place<T: Pod>(data: MemoryMut);

    /// Sends to the rank `to`, which must [`receive`](Self::receive) as many bytes.
    ///
    /// The stream may block until the peer receives, so ranks that send to each other need a
    /// [`Group`].
    fn send<T: Pod>(data: Memory; to: usize);

    /// Receives the next message that the rank `from` [sends](Self::send) to this one.
    fn receive<T: Pod>(data: MemoryMut; from: usize);
}
