//! The generator's state: the source so far, and what the next statement may use.

use super::random::Random;
use super::types::Type;

/// The threads that are sure to reach a statement together.
#[derive(Clone)]
pub enum Company {
    /// All threads of the block that have not returned. The kernel's variable `live` is their mask.
    Block,
    /// The lanes of this mask.
    Lanes(String),
    /// No other thread, so barriers and warp operations with other lanes are not allowed.
    Alone,
}

/// What a statement may do at one point of the generated code.
#[derive(Clone)]
pub struct Place {
    pub company: Company,
    /// How much deeper statements may nest.
    pub depth: u32,
    /// Statements that jump away, and leave no other thread waiting.
    pub jumps: Vec<&'static str>,
}

impl Place {
    pub fn mask(&self) -> Option<&str> {
        match &self.company {
            Company::Block => Some("live"),
            Company::Lanes(mask) => Some(mask),
            Company::Alone => None,
        }
    }

    pub fn inner(&self, company: Company) -> Self {
        Self {
            company,
            depth: self.depth - 1,
            jumps: self.jumps.clone(),
        }
    }
}

/// A generated `__device__` function.
#[derive(Clone)]
pub struct Helper {
    pub name: String,
    pub parameters: [Type; 2],
    pub takes_mask: bool,
}

pub struct Writer {
    pub random: Random,
    pub text: String,
    pub variables: Vec<(String, Type)>,
    /// Unsigned values that may be read but not changed, such as loops' counters.
    pub indices: Vec<String>,
    pub helpers: Vec<Helper>,
    /// Whether this is the kernel's own body. Helper functions cannot use shared memory, or the
    /// kernel's `Totals` argument, which all threads update with atomics (see `common.cuh`).
    pub is_in_kernel: bool,
    indent: usize,
    names: u32,
}

/// Writes a line, with `format!`'s arguments.
macro_rules! emit {
    ($writer:expr, $($format:tt)*) => {{
        let line = format!($($format)*);
        $writer.line(&line)
    }};
}
pub(super) use emit;

impl Writer {
    pub fn new(seed: u64) -> Self {
        Self {
            random: Random(seed),
            text: String::new(),
            variables: Vec::new(),
            indices: Vec::new(),
            helpers: Vec::new(),
            is_in_kernel: false,
            indent: 0,
            names: 0,
        }
    }

    pub fn line(&mut self, line: &str) {
        self.indent -= usize::from(line.starts_with('}'));
        self.text += &format!("{}{line}\n", "    ".repeat(self.indent));
        self.indent += usize::from(line.ends_with('{'));
    }

    /// Returns a new, unique identifier that starts with `stem`.
    pub fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    pub fn variable(&mut self) -> (String, Type) {
        self.random.pick(&self.variables)
    }

    /// Assigns `value` to a random variable, with an implicit conversion. `SEE` (in `common.cuh`)
    /// then mixes the variable into the thread's result.
    pub fn keep(&mut self, value: &str, kind: Type) {
        let (name, to) = self.variable();
        emit!(self, "{name} = {};", self.convertible(value, kind, to));
        emit!(self, "SEE({name});");
    }

    /// Like `keep`, for a value that must be evaluated exactly once, and whose every bit must
    /// affect the result.
    pub fn keep_whole(&mut self, value: &str, kind: Type) {
        let name = self.name("got");
        emit!(self, "const {kind} {name} = {value};");
        emit!(self, "SEE({name});");
        self.keep(&name, kind);
    }
}
