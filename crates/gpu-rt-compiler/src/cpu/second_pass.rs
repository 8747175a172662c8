//! The second pass, which compiles and links the module's shared library.
//!
//! A kernel with volatile accesses runs in *lockstep*: the lanes of a warp take turns at each such
//! access, as if they ran together. That needs instrumented code, which is slow. So a module that
//! also has other kernels is compiled twice, and the two parts are linked together.

use gpu_rt_hal::{CpuTarget, Result};

use super::arithmetic::{clang, shifts};
use super::build::Build;
use super::first_pass::FOLDS_INFINITIES;
use super::part::Part;
use super::survey::Survey;
use super::{checked, epilogue, lockstep_object, sections};
use crate::probe::{self, Probe};
use crate::text;

const LINK_OPTIONS: &[&str] = &[
    "-shared",
    // A missing function is then an error here, and not at the first launch.
    "-Wl,-z,defs",
    // Only a function that a kernel can reach has to be there.
    "-Wl,--gc-sections",
    "-Wl,--as-needed",
    // A `const` variable can be written from the host, so it must not share a page with code.
    #[cfg(target_arch = "aarch64")]
    "-Wl,-z,separate-code",
];
/// The functions whose calls the linker redirects to a `__wrap_` function in our headers.
const WRAPPED: &str = "abort __divti3 __udivti3 __modti3 __umodti3 __divmodti4 __udivmodti4";
/// Options that keep the chain of frame pointers, which the hooks in `hooks.cpp` walk.
const KEEPS_FRAMES: &[&str] = &["-fno-omit-frame-pointer", "-fno-optimize-sibling-calls"];

pub(super) struct SecondPass<'a> {
    pub(super) build: &'a Build<'a>,
    pub(super) survey: &'a Survey,
    pub(super) target: &'a CpuTarget,
}

impl SecondPass<'_> {
    /// Compiles the library's object files, with these probes.
    pub(super) fn objects(&self, probes: &[Probe]) -> Result<Vec<Vec<u8>>> {
        let (build, kernels, is_checked) =
            (self.build, &self.survey.kernels, self.target.is_checked);
        let whole = Part {
            has_lockstep_kernels: kernels.iter().any(|kernel| kernel.is_lockstep),
            has_other_kernels: kernels.iter().any(|kernel| !kernel.is_lockstep),
            is_one_of_two: false,
            is_checked,
        };
        // Compile the source, as two object files if that spares some kernels the instrumentation.
        let mut objects = Vec::new();
        if whole.has_lockstep_kernels
            && whole.has_other_kernels
            && !is_checked
            && self.survey.can_be_split(probes)
        {
            let [main, lockstep] = [false, true].map(|is_lockstep| Part {
                has_lockstep_kernels: is_lockstep,
                has_other_kernels: !is_lockstep,
                is_one_of_two: true,
                is_checked,
            });
            objects.push(self.object(main, probes)?);
            let separate = lockstep_object::separate(
                &self.object(lockstep, probes)?,
                &self.survey.shared_by_parts(),
            );
            objects.push(separate.ok_or_else(|| build.toolchain.unreadable())?);
        } else {
            objects.push(self.object(whole, probes)?);
        }
        // Compile the hooks that instrumented code calls.
        if whole.is_instrumented() {
            let mut command = build.command();
            command
                .args(["-c", "-w"])
                .args(KEEPS_FRAMES)
                .args(whole.defines());
            command.arg(build.write("hooks.cpp", "#include <gpu_rt/cpu/hooks.cpp>\n")?);
            objects.push(build.run(command)?.0);
        }
        Ok(objects)
    }

    /// Links the shared library, and returns its contents.
    pub(super) fn link(&self, objects: &[Vec<u8>]) -> Result<Vec<u8>> {
        let (build, is_checked) = (self.build, self.target.is_checked);
        let mut command = build.command();
        command
            .args(&build.unit.options)
            .arg("-w")
            .args(LINK_OPTIONS);
        let wrapped = WRAPPED
            .split(' ')
            .chain(checked::WRAPPED.split(' ').filter(|_| is_checked));
        command.args(wrapped.map(|name| format!("-Wl,--wrap={name}")));
        for (index, object) in objects.iter().enumerate() {
            command.arg(build.write(&format!("{index}.o"), object)?);
        }
        Ok(build.run(command)?.0)
    }

    /// Compiles one object file. The source is preprocessed first, so that its text can be
    /// rewritten. With clang, the LLVM IR is rewritten too.
    fn object(&self, part: Part, probes: &[Probe]) -> Result<Vec<u8>> {
        let (build, is_clang) = (self.build, self.build.toolchain.is_clang());
        let options = [&["-w"], &self.options(part)[..]].concat();
        let with = |more: &[&'static str]| [&options[..], more].concat();
        let epilogue =
            epilogue::write(probes, self.survey, self.target, build.unit.warp_size, part);
        let unit = build.write(
            "unit.cpp",
            build.headers.around(build.unit, probe::PRELUDE, &epilogue),
        )?;
        // When optimising, the C library's headers replace calls that the hooks must see by
        // fortified versions.
        let level = part.is_instrumented().then_some("-O0");
        let (source, _) = build.compile(
            &unit,
            &[&["-E", "-w"], level.as_slice(), &part.defines()].concat(),
        )?;
        let mut source = text::from_latin_1(&source);
        if part.is_checked {
            source = text::mark_bare_returns(&source, "::gpu_rt_returning()");
        }
        if self.survey.has_shifts {
            source = shifts::make_exact(build, &source)?;
        }
        let compile = |source: &str, options: &[&str]| {
            let source = build.write("unit.ii", text::to_latin_1(source))?;
            build.compile(&source, options).map(|(output, _)| output)
        };

        let mut object = if is_clang {
            let unoptimised: &[_] = match part.is_instrumented() {
                true => &[],
                false => &["-Xclang", "-disable-llvm-passes"],
            };
            let code = compile(
                &source,
                &with(&[&["-S", "-emit-llvm"], unoptimised].concat()),
            )?;
            let mut code = clang::make_exact(&text::from_latin_1(&code));
            if part.is_checked {
                code = checked::llvm::amend(&code);
            }
            code += &clang::shift_functions();
            let code = build.write("unit.ll", text::to_latin_1(&code))?;
            // The LLVM code is already instrumented.
            let is_sanitizer = |option: &&str| option.starts_with("-fsanitize");
            let options: Vec<&str> = with(&["-c"])
                .into_iter()
                .filter(|option| !is_sanitizer(option))
                .collect();
            build.compile(&code, &options)?.0
        } else {
            let mut options = with(&["-c", "-fsanitize=float-cast-overflow"]);
            // A shift that could not be rewritten then stops the kernel if its count is too large.
            options.extend(self.survey.has_shifts.then_some(shifts::RECORDS_SHIFTS));
            compile(&source, &options)?
        };
        sections::space_variables(&mut object, part.is_checked)
            .ok_or_else(|| build.toolchain.unreadable())?;
        Ok(object)
    }

    fn options(&self, part: Part) -> Vec<&'static str> {
        let (toolchain, mut options) = (
            self.build.toolchain,
            vec!["-fdata-sections", "-ffunction-sections"],
        );
        let is_clang = toolchain.is_clang();
        options.extend(self.survey.has_initialisers.then_some(FOLDS_INFINITIES));
        if part.is_instrumented() {
            // At these optimisation levels no barrier is copied or merged. GCC does not instrument
            // a struct that is passed to a function or returned from one, so it must inline every
            // call, which it does not do at -O0.
            options.extend([if is_clang { "-O0" } else { "-Og" }, "-fsanitize=thread"]);
            options.extend(KEEPS_FRAMES.iter().chain(toolchain.volatile_hook_options()));
            if is_clang {
                // Without this, the hooks would see `x += 1` as only a write.
                options.extend(["-mllvm", "-tsan-instrument-read-before-write"]);
            }
        }
        if part.has_lockstep_kernels {
            options.extend_from_slice(match is_clang {
                true => &["-fsanitize-coverage=bb,no-prune,trace-pc"],
                false => &["-fsanitize-coverage=trace-pc", "-fno-reorder-blocks"],
            });
        }
        if part.is_checked {
            options.extend(checked::options(is_clang));
        }
        options
    }
}
