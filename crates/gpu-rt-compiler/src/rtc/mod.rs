//! Compiling with a vendor's run-time compiler (RTC): NVRTC or hipRTC.
//!
//! The two have nearly the same API. [`Rtc`] wraps it, and [`RtcCompiler`] has the shared logic.

#[macro_use]
mod program_calls;

pub(crate) mod elf;
#[cfg(feature = "hip")]
pub(crate) mod hiprtc;
#[cfg(feature = "cuda")]
pub(crate) mod nvrtc;
pub(crate) mod ptx;
#[cfg(all(test, feature = "cuda", feature = "hip"))]
mod tests;

use std::ffi::{CStr, CString, c_char, c_int};

use gpu_rt_hal::status::{c_string, text_in};
use gpu_rt_hal::{BackendKind, Result, exit};

use crate::dialect::headers::{Headers, Target};
use crate::dialect::notes::compile_error;
use crate::probe::{self, Probe};
use crate::{Compiled, Compiler, CompilerInfo, Job, mirror};

/// The name given to the compiler for the source. Both compilers look for includes beside it, so
/// its folder is one that does not exist. Messages show the user's name, set with `#line`.
const PROGRAM_NAME: &CStr = c"gpu-rt-source/program.cu";

/// A loaded run-time compiler library. Each unsafe method wraps the C function of that purpose.
pub(super) trait Rtc: Send + Sync {
    type Program: Copy;

    const BACKEND: BackendKind;

    /// Returns the compiler's name, version and target, for messages.
    fn title(&self) -> String;
    fn info(&self) -> CompilerInfo;
    /// Describes the library's file, target, options and headers, for the cache key.
    fn identity(&self) -> String;
    /// Returns the options that go before the user's. With `names_only`, the caller needs only
    /// lowered (mangled) names, and no code.
    fn options(&self, names_only: bool) -> Vec<String>;
    /// Returns an option that may fix this failure, if another try is worthwhile.
    fn retry_option(&self, _failure: &str) -> Option<&'static str> {
        None
    }
    /// Fails for a target that the compiler would crash on, or refuse without saying why.
    fn check_target(&self) -> Result<()> {
        Ok(())
    }
    fn target(&self) -> Target<'_>;
    /// Returns the number of threads that the hardware runs in step for this job.
    fn hardware_warp_size(&self, job: &Job) -> u32;
    /// Adds what this compiler needs to the dialect's headers and prelude.
    fn adapt(&self, _headers: &mut Headers) {}
    fn kernels_in(&self, image: &[u8]) -> Result<Vec<String>>;
    fn variables_in(&self, image: &[u8]) -> Result<Vec<String>>;

    /// Creates a program from a source and in-memory headers.
    ///
    /// # Safety
    ///
    /// Each array must hold `header_count` pointers to C strings.
    unsafe fn create(
        &self,
        source: &CStr,
        name: &CStr,
        header_count: c_int,
        header_texts: &[*const c_char],
        header_names: &[*const c_char],
    ) -> Result<Self::Program>;
    /// Destroys a program.
    ///
    /// # Safety
    ///
    /// The program must be live (created by this library and not yet destroyed), and must not be
    /// used again.
    unsafe fn destroy(&self, program: Self::Program);
    /// Asks for the mangled name of a C++ expression, which also instantiates a template that it
    /// names.
    ///
    /// # Safety
    ///
    /// The program must be live.
    unsafe fn add_name(&self, program: Self::Program, name: &CStr) -> Result<()>;
    /// Compiles a program.
    ///
    /// # Safety
    ///
    /// The program must be live, and each option must point to a C string.
    unsafe fn compile(&self, program: Self::Program, options: &[*const c_char]) -> Result<()>;
    /// Returns the mangled name for an expression that was given to `add_name`. The program owns
    /// it.
    ///
    /// # Safety
    ///
    /// The program must be live, and must outlive any use of the result.
    unsafe fn lowered_name(&self, program: Self::Program, name: &CStr) -> Result<*const c_char>;
    /// Returns the compiler's log, which ends in a NUL.
    ///
    /// # Safety
    ///
    /// The program must be live.
    unsafe fn log(&self, program: Self::Program) -> Result<Vec<c_char>>;
    /// Returns the compiled code.
    ///
    /// # Safety
    ///
    /// The program must be live.
    unsafe fn image(&self, program: Self::Program) -> Result<Vec<u8>>;
}

pub(super) struct RtcCompiler<R>(pub(super) R);

struct Program<'a, R: Rtc> {
    rtc: &'a R,
    handle: R::Program,
}

impl<R: Rtc> Drop for Program<'_, R> {
    fn drop(&mut self) {
        // SAFETY: the handle came from `rtc.create`, and only this drop destroys it.
        unsafe { self.rtc.destroy(self.handle) };
    }
}

struct Output {
    image: Vec<u8>,
    log: String,
    /// The mangled name of each requested expression.
    lowered: Vec<String>,
}

fn c_strings<'a>(texts: impl IntoIterator<Item = &'a str>) -> Result<Vec<CString>> {
    texts.into_iter().map(c_string).collect()
}

fn pointers(texts: &[CString]) -> Vec<*const c_char> {
    texts.iter().map(|text| text.as_ptr()).collect()
}

impl<R: Rtc> RtcCompiler<R> {
    fn create(&self, headers: &Headers, unit: String) -> Result<Program<'_, R>> {
        let names = c_strings(headers.files.iter().map(|header| &header.0[..]))?;
        let texts = c_strings(headers.files.iter().map(|header| &header.1[..]))?;
        let (unit, count) = (c_string(unit)?, names.len() as c_int);
        // SAFETY: `count` is the length of both arrays. They point to the C strings in `texts` and
        // `names`, which outlive the call, and the compiler copies them.
        let handle = unsafe {
            self.0.create(
                &unit,
                PROGRAM_NAME,
                count,
                &pointers(&texts),
                &pointers(&names),
            )?
        };
        Ok(Program {
            rtc: &self.0,
            handle,
        })
    }

    /// Compiles one translation unit, and gets the mangled name of each expression in `names`. With
    /// `names_only`, the output has no image.
    fn run(
        &self,
        job: &Job,
        headers: &Headers,
        unit: String,
        names: &[String],
        names_only: bool,
    ) -> Result<Output> {
        let rtc = &self.0;
        let mut options = rtc.options(names_only);
        if !job
            .options
            .iter()
            .any(|option| option.trim_start_matches('-').starts_with("std"))
        {
            options.push("-std=c++17".into());
        }
        let toolkit = match rtc.target() {
            Target::Cuda(toolkit) => toolkit,
            _ => &[],
        };
        let folders = job.include_dirs.iter().chain(toolkit);
        let mut options = c_strings(options.iter().map(String::as_str))?;
        for folder in folders {
            // A folder's name need not be UTF-8.
            let name = folder.as_os_str().as_encoded_bytes();
            options.push(c_string([b"-I", name].concat())?);
        }
        options.extend(c_strings(job.options.iter().map(String::as_str))?);
        let names = c_strings(names.iter().map(String::as_str))?;

        // SAFETY: `program` is live until the end of this closure. The lowered names that it owns
        // are C strings, and are copied before then. `options` outlives the pointers into it.
        exit::set_up(R::BACKEND, exit::Step::Compile, || unsafe {
            let program = self.create(headers, unit)?;
            // hipRTC fails on a name that it is given twice.
            for (index, name) in names.iter().enumerate() {
                if !names[..index].contains(name) {
                    rtc.add_name(program.handle, name)?;
                }
            }
            let compiled = rtc.compile(program.handle, &pointers(&options));
            let log = text_in(&rtc.log(program.handle)?);
            if let Err(cause) = compiled {
                let log = if log.trim().is_empty() {
                    cause.to_string()
                } else {
                    log
                };
                let error = compile_error(job, &rtc.title(), &log);
                return Err(cause
                    .vendor_code()
                    .into_iter()
                    .fold(error, |e, c| e.with_vendor_code(c)));
            }
            let lower = |name: &CString| {
                Ok(CStr::from_ptr(rtc.lowered_name(program.handle, name)?)
                    .to_string_lossy()
                    .into_owned())
            };
            Ok(Output {
                image: if names_only {
                    Vec::new()
                } else {
                    rtc.image(program.handle)?
                },
                lowered: names.iter().map(lower).collect::<Result<_>>()?,
                log,
            })
        })
    }

    /// Compiles the job in two passes: one for the code, and one for the types (see [`probe`]).
    fn build(&self, job: &Job) -> Result<Compiled> {
        self.0.check_target()?;
        let mut headers = Headers::for_job(job, self.0.target(), self.0.hardware_warp_size(job));
        self.0.adapt(&mut headers);
        let mirrored = match self.0.target() {
            Target::Cuda(_) => mirror::without_boms(job)?,
            _ => None,
        };
        let job = mirrored.as_ref().map_or(job, |(job, _folder)| job);
        let prelude = &headers.prelude;
        let built = self.run(
            job,
            &headers,
            job.unit(prelude, ""),
            &job.instantiations,
            false,
        )?;
        let variables = self.0.variables_in(&built.image)?;
        let variables = probe::without_constants(job, variables);
        let symbols = self.0.kernels_in(&built.image)?;
        let (mut kernels, probes) = probe::list(job, symbols, &built.lowered, &variables);
        let signatures = probe::run(job, &probes, |probes| {
            if probes.is_empty() {
                return Ok(Vec::new());
            }
            let scopes: String = probes.iter().map(|probe| probe.scope("")).collect();
            let names: Vec<String> = probes.iter().map(Probe::signature).collect();
            let prelude = [prelude, probe::PRELUDE].concat();
            Ok(self
                .run(job, &headers, job.unit(&prelude, &scopes), &names, true)?
                .lowered)
        })?;
        let signatures = signatures.iter().map(String::as_str);
        Ok(Compiled {
            variable_types: probe::attach(&mut kernels, &variables, signatures),
            has_variables: !variables.is_empty(),
            image: built.image,
            log: built.log,
            kernels,
            warp_size: headers.warp_size,
        })
    }
}

// SAFETY: the image and the signatures are the library's own output, and the identity names the
// library and its settings.
unsafe impl<R: Rtc> Compiler for RtcCompiler<R> {
    fn identity(&self) -> String {
        self.0.identity()
    }

    fn title(&self) -> String {
        self.0.title()
    }

    fn info(&self) -> Result<CompilerInfo> {
        Ok(self.0.info())
    }

    fn compile(&self, job: &Job) -> Result<Compiled> {
        self.build(job).or_else(|failure| {
            let mut job = job.clone();
            job.options.push(
                self.0
                    .retry_option(&failure.to_string())
                    .ok_or(failure)?
                    .into(),
            );
            self.build(&job)
        })
    }
}
