//! The object files that a CPU module is linked from.

/// One of the object files that a module is linked from. A module has one part, or two if its
/// lockstep kernels are compiled separately. [`super::second_pass`] explains lockstep.
#[derive(Clone, Copy)]
pub(super) struct Part {
    /// Whether the entry points of the lockstep kernels are in this part.
    pub(super) has_lockstep_kernels: bool,
    pub(super) has_other_kernels: bool,
    pub(super) is_one_of_two: bool,
    /// Whether the code is for a checked device, which looks for errors while kernels run.
    pub(super) is_checked: bool,
}

impl Part {
    /// Returns whether this part provides the module's variables and initialisers.
    pub(super) fn is_main(self) -> bool {
        !self.is_one_of_two || self.has_other_kernels
    }

    /// Returns whether the code calls the hooks in `hooks.cpp`, such as before each memory access.
    pub(super) fn is_instrumented(self) -> bool {
        self.is_checked || self.has_lockstep_kernels
    }

    pub(super) fn defines(self) -> Vec<&'static str> {
        let defines = [
            (self.is_checked, "-DGPU_RT_CHECKED"),
            (self.has_lockstep_kernels, "-DGPU_RT_LOCKSTEP"),
            (self.is_instrumented(), "-DGPU_RT_INSTRUMENTED"),
            (self.is_one_of_two, "-DGPU_RT_HAS_TWO_PARTS"),
        ];
        defines
            .into_iter()
            .filter_map(|(is_set, define)| is_set.then_some(define))
            .collect()
    }
}
