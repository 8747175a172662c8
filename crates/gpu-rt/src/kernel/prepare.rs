//! Checking a launch, and putting it in the vendor's form.

use std::ffi::c_void;

use smallvec::SmallVec;

use super::{Bound, Launch, UntypedKernel};
use crate::access::{self, Access, INLINE_ACCESSES};
use crate::backend::driver::{Geometry, LaunchMode, RawArguments, RawLaunch, Reach};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::terms::Feature;

impl UntypedKernel {
    /// Hands `take` the launch and its accesses, or nothing if it has no blocks. The arguments have
    /// the number and sizes of the parameters.
    #[inline]
    pub(crate) fn prepare(
        &self,
        device: &Context,
        shape: Launch,
        bound: &[Bound<'_>],
        indirect: &[Access<'_>],
        take: impl FnOnce(Option<(&RawLaunch<'_>, &mut [Access<'_>])>) -> Result<()>,
    ) -> Result<()> {
        device.check_owns("the kernel", self.device().context())?;
        let mut accesses = SmallVec::new();
        access::declare(
            device,
            bound
                .iter()
                .filter_map(Bound::access)
                .chain(indirect.iter().copied()),
            &mut accesses,
        )?;
        let geometry = shape.resolve(self.device().properties(), &self.loaded)?;
        if geometry.mode != LaunchMode::default() {
            self.check_mode(&geometry)?;
        }
        if geometry.grid.contains(&0) {
            return take(None);
        }
        let pointers: SmallVec<[*const c_void; INLINE_ACCESSES]> =
            bound.iter().map(Bound::pointer).collect();
        let arguments = RawArguments {
            pointers: &pointers,
            sizes: &self.loaded.sizes,
        };
        let reach = if device.is_checked {
            reach_of(bound, indirect)
        } else {
            Vec::new()
        };
        take(Some((
            &RawLaunch {
                function: self.loaded.function.handle,
                geometry,
                arguments,
                reach: &reach,
            },
            &mut accesses,
        )))
    }

    #[cold]
    fn check_mode(
        &self,
        &Geometry {
            grid,
            block,
            shared_bytes,
            mode,
        }: &Geometry,
    ) -> Result<()> {
        let context = self.device().context();
        if let Some(cluster) = mode.cluster {
            context.require(Feature::ClusterLaunch)?;
            if (0..3).any(|axis| grid[axis].checked_rem(cluster[axis]) != Some(0)) {
                return Err(Error::invalid(format!(
                    "a grid of {grid:?} blocks is not a whole number of clusters of {cluster:?}"
                )));
            }
        }
        if mode.is_cooperative {
            context.require(Feature::CooperativeLaunch)?;
            let each =
                self.blocks_per_multiprocessor(block.iter().product(), shared_bytes as usize)?;
            let most =
                u128::from(each) * u128::from(self.device().properties().multiprocessor_count);
            if grid.map(u128::from).iter().product::<u128>() > most {
                return Err(Error::invalid(format!(
                    "a cooperative grid of {grid:?} blocks is past the {most} that the device holds at once"
                )));
            }
        }
        Ok(())
    }
}

/// What the kernel may reach by pointer, which leaves out textures and surfaces.
#[cold]
fn reach_of(bound: &[Bound<'_>], indirect: &[Access<'_>]) -> Vec<Reach> {
    let passed = bound.iter().enumerate();
    let passed = passed.filter_map(|(index, argument)| Some((Some(index), argument.access()?)));
    let all = passed.chain(indirect.iter().map(|&access| (None, access)));
    all.filter(|(_, access)| access.owner.is_none())
        .map(|(argument, access)| Reach {
            address: access.region.address(),
            bytes: access.region.bytes,
            is_written: access.write,
            argument,
        })
        .collect()
}
