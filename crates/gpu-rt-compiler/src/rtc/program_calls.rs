//! The methods of [`Rtc`](super::Rtc) that differ between the vendors only in their C names.

/// Implements those methods, given the field that holds the library and the names of its functions.
/// The caller's module supplies `check`, `output` and the C types.
macro_rules! program_calls {
    (
        $library:ident: $create:ident, $destroy:ident, $add_name:ident, $compile:ident,
        $lowered_name:ident, $log_size:ident, $log:ident,
    ) => {
        unsafe fn create(
            &self,
            source: &CStr,
            name: &CStr,
            count: c_int,
            texts: &[*const c_char],
            names: &[*const c_char],
        ) -> Result<Self::Program> {
            let (source, name) = (source.as_ptr(), name.as_ptr());
            let (library, texts, names) = (&self.$library, texts.as_ptr(), names.as_ptr());
            // SAFETY: the caller guarantees `count` C strings in each array. `source` and `name`
            // are C strings, and `output` gives a valid place for the handle.
            output(|program| unsafe {
                check(library.$create(program, source, name, count, texts, names))
            })
        }

        unsafe fn destroy(&self, mut program: Self::Program) {
            // SAFETY: the caller guarantees that the program is live and is not used again. The
            // call writes only to the local `program`.
            let _ = unsafe { self.$library.$destroy(&mut program) };
        }

        unsafe fn add_name(&self, program: Self::Program, name: &CStr) -> Result<()> {
            // SAFETY: the caller guarantees that the program is live, and `name` is a C string.
            check(unsafe { self.$library.$add_name(program, name.as_ptr()) })
        }

        unsafe fn compile(&self, program: Self::Program, options: &[*const c_char]) -> Result<()> {
            let count = options.len() as c_int;
            // SAFETY: the caller guarantees that the program is live and that each option is a C
            // string. The count is the length of `options`.
            check(unsafe { self.$library.$compile(program, count, options.as_ptr()) })
        }

        unsafe fn lowered_name(
            &self,
            program: Self::Program,
            name: &CStr,
        ) -> Result<*const c_char> {
            let name = name.as_ptr();
            // SAFETY: the caller guarantees that the program is live. `name` is a C string, and
            // `output` gives a valid place for the result.
            output(|lowered| check(unsafe { self.$library.$lowered_name(program, name, lowered) }))
        }

        unsafe fn log(&self, program: Self::Program) -> Result<Vec<c_char>> {
            // SAFETY: the caller guarantees that the program is live. The buffer has the size that
            // the library has just reported for the log, and a spare byte.
            unsafe {
                let size = output(|size| check(self.$library.$log_size(program, size)))?;
                let mut log = vec![0; size + 1];
                check(self.$library.$log(program, log.as_mut_ptr()))?;
                Ok(log)
            }
        }
    };
}
