//! Instantiating a graph's [sections](super::sections), as one graph if the vendor can.

use gpu_rt_hal::backend::{Backend, GraphHandle, RunnableHandle};
use gpu_rt_hal::{ErrorKind, Result};

use super::sections::Section;

#[derive(Clone)]
pub(super) enum Instance {
    /// The instance of a graph that has one section. It can be updated in place.
    Single(RunnableHandle),
    /// The instance of a graph that the vendor joined from the sections.
    Joined(RunnableHandle, GraphHandle),
    /// For each section that is a template, its instance.
    Separate(Vec<Option<RunnableHandle>>),
}

impl Instance {
    /// # Safety
    ///
    /// The sections' handles must be live, and no other thread may be using them.
    pub(super) unsafe fn of(driver: &dyn Backend, sections: &[Section]) -> Result<Self> {
        // SAFETY: the caller passes live handles that only this thread is using, and a capture
        // ends each body that it begins. A new handle is destroyed only if it is not returned.
        unsafe {
            if let [Section::Graph(template)] = *sections {
                return driver.instantiate(template).map(Self::Single);
            }
            let raw: Vec<_> = sections.iter().map(Section::raw).collect();
            let joined = driver.join_sections(&raw).and_then(|graph| {
                let runnable = driver.instantiate(graph);
                let runnable = runnable.inspect_err(|_| _ = driver.destroy_graph(graph))?;
                Ok(Self::Joined(runnable, graph))
            });
            // Even CUDA refuses some work in a body, such as a copy of an array.
            let is_refusal = |kind| !matches!(kind, ErrorKind::OutOfMemory | ErrorKind::DeviceLost);
            if !joined.as_ref().is_err_and(|error| is_refusal(error.kind())) {
                return joined;
            }
            let mut runnables = Vec::new();
            let made = sections.iter().try_for_each(|section| {
                let runnable = section.graph().map(|graph| driver.instantiate(graph));
                runnable.transpose().map(|made| runnables.push(made))
            });
            let separate = Self::Separate(runnables);
            made.inspect_err(|_| _ = separate.destroy(driver))?;
            Ok(separate)
        }
    }

    pub(super) fn runnables(&self) -> impl Iterator<Item = RunnableHandle> {
        let (whole, separate) = match self {
            Self::Single(runnable) | Self::Joined(runnable, _) => (Some(*runnable), &[][..]),
            Self::Separate(runnables) => (None, &runnables[..]),
        };
        whole.into_iter().chain(separate.iter().copied().flatten())
    }

    /// # Safety
    ///
    /// No replay may be pending, and the handles must not be used again.
    pub(super) unsafe fn destroy(&self, driver: &dyn Backend) -> Result<()> {
        // SAFETY: the caller gives up these handles, which nothing uses. Each is listed once.
        unsafe {
            let results = self.runnables().map(|own| driver.destroy_runnable(own));
            let result = results.fold(Ok(()), Result::and);
            match *self {
                Self::Joined(_, graph) => result.and(driver.destroy_graph(graph)),
                _ => result,
            }
        }
    }
}
