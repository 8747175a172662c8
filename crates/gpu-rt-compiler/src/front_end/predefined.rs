//! The macros that the target's compiler defines, such as `__CUDA_ARCH__` and `__clang__`, and
//! those of the system's headers.
//!
//! They depend on the compiler's release and options, so the compiler is asked. The preprocessor
//! takes a name with no answer for undefined, and runs again if that was wrong.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt::Write;

use gpu_rt_hal::{ErrorKind, Result};

use super::preprocessor::Preprocessed;
use crate::dialect::catalog::{self, KNOWN, Provider};
use crate::{Compiler, Job, SystemMacros};

/// Maps a macro's name to its value, or to `None` if it is undefined. A key may also be a test
/// such as `__has_builtin(x)`, whose value is 1 if it holds.
pub(crate) type Answers = BTreeMap<String, Option<String>>;

/// Names that are asked about along with any others, which saves most sources a second question.
const USUAL: &str = "__cplusplus __CUDA_ARCH__ __CUDA_ARCH_LIST__ CUDART_VERSION \
    __CUDACC_VER_MAJOR__ __CUDACC_VER_MINOR__ __CUDACC_VER_BUILD__ __GNUC__ __GNUC_MINOR__ __clang__ \
    __clang_major__ __x86_64__ __aarch64__ __LP64__ __HIP__ __HIPCC__ \
    __HIP_DEVICE_COMPILE__ __AMDGCN__ HIP_VERSION_MAJOR HIP_VERSION_MINOR __has_builtin \
    __has_attribute __has_cpp_attribute __has_feature __SIZEOF_INT128__ __STDC__";

const START: &str = "gpu_rt_answers~";

/// The answers so far, for one compiler and one set of options.
pub(crate) struct Predefined<'a> {
    /// Returns the answers that earlier compiles stored. Most small sources never need them.
    stored: &'a dyn Fn() -> Answers,
    answers: OnceCell<Answers>,
    has_learned: bool,
    /// These are never stored, since the headers may change.
    pub(super) system: SystemMacros,
    /// The headers that `system` is about, in order.
    system_headers: Vec<String>,
}

impl<'a> Predefined<'a> {
    pub(crate) fn new(stored: &'a dyn Fn() -> Answers) -> Self {
        Self {
            stored,
            answers: OnceCell::new(),
            has_learned: false,
            system: SystemMacros::default(),
            system_headers: Vec::new(),
        }
    }

    pub(super) fn answers(&self) -> &Answers {
        self.answers.get_or_init(self.stored)
    }

    /// Returns all of the answers, if some are new.
    pub(crate) fn into_learned(self) -> Option<Answers> {
        self.answers.into_inner().filter(|_| self.has_learned)
    }

    /// Asks the compiler. Returns whether any of the names is defined.
    pub(super) fn learn(
        &mut self,
        compiler: &dyn Compiler,
        job: &Job,
        asked: &BTreeSet<String>,
    ) -> Result<bool> {
        let usual = USUAL
            .split(' ')
            .filter(|&name| !self.answers().contains_key(name));
        let questions = BTreeSet::from_iter(usual.map(String::from).chain(asked.iter().cloned()));
        let log = compiler.diagnose(&questionnaire(&questions), &job.options)?;
        let Some(learned) = read_answers(&questions, &log) else {
            let message = format!(
                "{} cannot compile {}:\n{}",
                compiler.title(),
                job.name,
                log.trim_end()
            );
            return Err(gpu_rt_hal::Error::new(ErrorKind::Compile, message));
        };
        let is_any_defined = asked.iter().any(|name| learned[name].is_some());
        self.answers
            .get_mut()
            .into_iter()
            .for_each(|answers| answers.extend(learned.clone()));
        self.has_learned = true;
        Ok(is_any_defined)
    }

    /// Reads the macros of the system's headers that conditions follow. Returns whether any header was new.
    pub(super) fn learn_headers(
        &mut self,
        compiler: &dyn Compiler,
        job: &Job,
        source: &Preprocessed<'_>,
    ) -> Result<bool> {
        let mut known = HashSet::<_>::from_iter(self.system_headers.clone());
        let count = known.len();
        let names = source.noted[..source.tested_headers]
            .iter()
            .map(|noted| &noted.name);
        let new = names.filter(|&name| may_be_systems(name) && known.insert(name.clone()));
        self.system_headers.extend(new.cloned());
        if self.system_headers.len() == count {
            return Ok(false);
        }
        let headers = Vec::from_iter(self.system_headers.iter().map(String::as_str));
        // Reserved names, such as `_FILE_OFFSET_BITS`, configure the system's headers.
        let settings = source
            .settings
            .iter()
            .filter(|(name, _)| name.starts_with('_'));
        let mut options = job.options.clone();
        options.extend(settings.map(|(name, value)| format!("-D{name}={value}")));
        self.system = compiler.system_macros(&headers, &options)?;
        Ok(true)
    }
}

fn may_be_systems(header: &str) -> bool {
    let is_other = || header.starts_with("gpu_rt/") || catalog::is_vendors_name(header);
    match KNOWN.get(header) {
        Some(known) => known.provider == Provider::System,
        None => catalog::is_plain_name(header) && !is_other(),
    }
}

/// Returns whether a compiler might define a macro of this name.
pub(super) fn is_askable(name: &str) -> bool {
    name.is_ascii() && (name.starts_with('_') || name.contains("_VERSION"))
}

/// Returns a source that fails to compile, with the answers in its error message. NVRTC and hipRTC
/// have no other way to preprocess.
fn questionnaire(questions: &BTreeSet<String>) -> String {
    let mut text = format!(
        "#define GPU_RT_TEXT(...) #__VA_ARGS__\n\
         #define GPU_RT_VALUE(...) GPU_RT_TEXT(__VA_ARGS__)\n\
         static_assert(false, \"{}\" \"~\"\n",
        START.trim_end_matches('~')
    );
    for (index, question) in questions.iter().enumerate() {
        let _ = match question.split_once('(') {
            Some((test, _)) => writeln!(
                text,
                "#ifdef {test}\n#if {question}\n\"{index}=1~\"\n#endif"
            ),
            // These are operators, which have no value without an operand.
            None if ["__has_", "__is_", "__building_"]
                .iter()
                .any(|start| question.starts_with(start)) =>
            {
                writeln!(text, "#ifdef {question}\n\"{index}={question}~\"")
            }
            None => writeln!(
                text,
                "#ifdef {question}\n\"{index}=\" GPU_RT_VALUE({question}) \"~\""
            ),
        };
        text += "#endif\n";
    }
    text + "\"end\");\n"
}

/// Reads the compiler's log for a [`questionnaire`]. Returns `None` if it failed for another reason.
fn read_answers(questions: &BTreeSet<String>, log: &str) -> Option<Answers> {
    let list = log[log.find(START)? + START.len() - 1..]
        .split_once("~end")?
        .0;
    let values: BTreeMap<_, _> = list
        .split('~')
        .filter_map(|pair| pair.split_once('='))
        .collect();
    let answer = |(index, question): (usize, &String)| {
        // Compilers differ in how they print a string, so such a macro is left for them to expand.
        let value = (values.get(&*index.to_string()))
            .map(|&value| if value.contains('"') { question } else { value });
        (question.clone(), value.map(String::from))
    };
    Some(questions.iter().enumerate().map(answer).collect())
}
