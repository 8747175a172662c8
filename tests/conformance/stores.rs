//! Helpers for tests of 2D and 3D copies. A "store" is any kind of memory, behind one trait.

use std::fmt::Debug;

use bytemuck::Pod;
use gpu_rt::{
    Array, ArrayShape, Buffer, Feature, ManagedBuffer, PinnedBuffer, PitchedBuffer, Result, Stream,
    Texel, Window, WindowMut,
};

use crate::harness::Outcome;
use crate::support::{Fixture, random};

pub type Size = (usize, usize, usize);

pub const SOURCE: Size = (37, 11, 5);
pub const TARGET: Size = (70, 9, 6);
/// The regions to copy: the origin in the source, the origin in the target, and the size.
pub const REGIONS: [(Size, Size, Size); 7] = [
    ((3, 2, 1), (41, 1, 2), (29, 7, 3)),
    ((0, 0, 0), (0, 0, 0), (37, 9, 1)),
    ((36, 10, 4), (69, 8, 5), (1, 1, 1)),
    ((5, 0, 0), (6, 3, 1), (1, 6, 5)),
    ((1, 4, 2), (0, 0, 3), (33, 1, 1)),
    ((37, 11, 5), (70, 9, 6), (0, 0, 0)),
    ((1, 1, 1), (2, 2, 2), (5, 0, 2)),
];

/// Some kind of memory, with a size.
pub trait Store<T>: Debug {
    fn all(&self) -> Window<'_, T>;
    fn all_mut(&mut self) -> WindowMut<'_, T>;
}

macro_rules! stores {
    ($($store:ty where T: $bound:path, |$s:ident| $all:expr, $all_mut:expr;)*) => {$(
        impl<T: $bound + Debug> Store<T> for $store {
            fn all(&self) -> Window<'_, T> {
                let $s = self;
                $all.unwrap()
            }

            fn all_mut(&mut self) -> WindowMut<'_, T> {
                let $s = self;
                $all_mut.unwrap()
            }
        }
    )*};
}
stores! {
    (Vec<T>, Size) where T: Pod, |s| Window::from_slice(&s.0, s.1), WindowMut::from_slice(&mut s.0, s.1);
    (Buffer<T>, Size) where T: Pod, |s| s.0.shaped(s.1), s.0.shaped_mut(s.1);
    (PinnedBuffer<T>, Size) where T: Pod, |s| s.0.shaped(s.1), s.0.shaped_mut(s.1);
    (ManagedBuffer<T>, Size) where T: Pod, |s| s.0.shaped(s.1), s.0.shaped_mut(s.1);
    PitchedBuffer<T> where T: Pod, |s| s.window(0, s.extent()), s.window_mut(0, s.extent());
    Array<T> where T: Texel, |s| s.level(0), s.level_mut(0);
}

pub type Stores<T> = Vec<Box<dyn Store<T>>>;

/// Appends each kind of memory that the host can read to `stores`.
fn with_host<T: Pod + Debug>(f: &Fixture, size: Size, mut stores: Stores<T>) -> Result<Stores<T>> {
    stores.push(Box::new((vec![T::zeroed(); count(size)], size)));
    stores.push(Box::new((f.device.zeroed_pinned(count(size))?, size)));
    if f.device.supports(Feature::ManagedMemory) {
        stores.push(Box::new((f.device.zeroed_managed(count(size))?, size)));
    }
    Ok(stores)
}

pub fn count((width, height, depth): Size) -> usize {
    width * height * depth
}

fn flat_or_pitched<T: Pod + Debug>(f: &Fixture, size: Size) -> Result<Stores<T>> {
    Ok(vec![
        Box::new((f.stream.zeroed(count(size))?, size)),
        Box::new(f.stream.zeroed_pitched(size)?),
    ])
}

pub fn on_device<T: Texel + Debug>(f: &Fixture, size: Size) -> Result<Stores<T>> {
    let mut stores = flat_or_pitched(f, size)?;
    if f.device.supports(Feature::Textures) {
        stores.push(Box::new(f.stream.zeroed_array(size)?));
        stores
            .push(Box::new(f.stream.zeroed_array(
                ArrayShape::from((size.0, size.1)).layers(size.2),
            )?));
    }
    Ok(stores)
}

pub fn everywhere<T: Texel + Debug>(f: &Fixture, size: Size) -> Result<Stores<T>> {
    with_host(f, size, on_device(f, size)?)
}

pub fn except_arrays<T: Pod + Debug>(f: &Fixture, size: Size) -> Result<Stores<T>> {
    with_host(f, size, flat_or_pitched(f, size)?)
}

/// The index of each element of a region.
pub fn indices(whole: Size, origin: Size, size: Size) -> impl Iterator<Item = usize> {
    let rows = (origin.2..origin.2 + size.2)
        .flat_map(move |z| (origin.1..origin.1 + size.1).map(move |y| z * whole.1 + y));
    rows.flat_map(move |row| (origin.0..origin.0 + size.0).map(move |x| row * whole.0 + x))
}

/// Copies from every source to every target, and checks the results. Each set of stores comes with
/// the stream that fills and reads it.
pub fn copy_between_all<T: Pod + PartialEq>(
    stream: &Stream,
    (left, mut sources): (&Stream, Stores<T>),
    (right, mut targets): (&Stream, Stores<T>),
) -> Outcome {
    let values: Vec<T> = random(count(SOURCE), 1);
    for (from_index, from) in sources.iter_mut().enumerate() {
        left.copy(&values, from.all_mut())?;
        for (to_index, to) in targets.iter_mut().enumerate() {
            let mut expected: Vec<T> = random(count(TARGET), 2);
            right.copy(&expected, to.all_mut())?;
            for (read_at, written_at, size) in REGIONS {
                stream.copy(
                    from.all().window(read_at, size)?,
                    to.all_mut().window_mut(written_at, size)?,
                )?;
                for (read, written) in
                    indices(SOURCE, read_at, size).zip(indices(TARGET, written_at, size))
                {
                    expected[written] = values[read];
                }
                assert!(
                    right.download(to.all())? == expected,
                    "{size:?} from store {from_index} to store {to_index}"
                );
            }
        }
    }
    Ok(())
}
