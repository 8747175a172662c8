//! A statement's registers: its operands, and those that `.reg` declares.
//!
//! Each register becomes a C++ variable of 64 bits. An instruction reads as many of the low bits as
//! its type has, and writes its result extended to 64 bits.

use std::collections::{BTreeSet, HashMap};

use super::Statement;

/// What a register may be used for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Class {
    Predicate,
    /// Fewer than 64 bits, which is enough for a shared address but not for any other.
    Narrow,
    Wide,
    /// An `n` operand.
    Constant,
}

#[derive(Clone, Copy)]
struct Declaration {
    id: usize,
    class: Class,
    /// The `count` of `name<count>`, or 1.
    count: u32,
}

#[derive(Default)]
pub(super) struct Registers<'a> {
    is_basic: bool,
    operands: Vec<Class>,
    /// For each name, and whether it is that of a range: its declarations, the innermost last.
    declared: HashMap<(&'a str, bool), Vec<Declaration>>,
    /// The keys of `declared` that each open scope has added to.
    scopes: Vec<Vec<(&'a str, bool)>>,
    next_id: usize,
    variables: BTreeSet<String>,
    /// The C++ that evaluates the operands, and the C++ that stores the outputs.
    inputs: String,
    outputs: String,
}

impl<'a> Registers<'a> {
    pub(super) fn new(statement: &Statement) -> Result<Self, String> {
        let mut this = Self {
            is_basic: statement.is_basic,
            next_id: statement.operands.len(),
            ..Self::default()
        };
        for (id, operand) in statement.operands.iter().enumerate() {
            let (constraint, expression) = (&operand.constraint, &operand.expression);
            let letter = constraint.trim_start_matches(['=', '+', '&']);
            let is_output = letter.len() < constraint.len();
            let class = match letter {
                "c" | "h" | "r" | "f" => Class::Narrow,
                "l" | "d" => Class::Wide,
                "n" | "i" if !is_output => Class::Constant,
                _ => return Err(format!("the constraint {constraint}")),
            };
            this.operands.push(class);
            let variable = this.variable(id, 0);
            if is_output {
                this.inputs += &format!("auto &gpu_rt_out{id} = ({expression}); ");
                this.outputs += &format!("gpu_rt_ptx_assign(gpu_rt_out{id}, {variable}); ");
            }
            if constraint.contains('+') {
                this.inputs += &format!("{variable} = gpu_rt_ptx_bits(gpu_rt_out{id}); ");
            } else if !is_output {
                this.inputs += &format!("{variable} = gpu_rt_ptx_bits(({expression})); ");
            }
        }
        Ok(this)
    }

    pub(super) fn open_scope(&mut self) {
        self.scopes.push(Vec::new());
    }

    pub(super) fn close_scope(&mut self) -> Result<(), String> {
        for key in self.scopes.pop().ok_or(UNPAIRED)? {
            self.declared.get_mut(&key).and_then(Vec::pop);
        }
        Ok(())
    }

    /// Declares `name`, or `name<count>`.
    pub(super) fn declare(&mut self, name: &'a str, count: Option<u32>, class: Class) {
        let key = (self.unescaped(name), count.is_some());
        let (id, count) = (self.next_id, count.unwrap_or(1));
        self.next_id += 1;
        let declarations = self.declared.entry(key).or_default();
        declarations.push(Declaration { id, class, count });
        if let Some(scope) = self.scopes.last_mut() {
            scope.push(key);
        }
    }

    /// Replaces a leading `%%` by `%`. NVIDIA's compilers accept either before a letter.
    pub(super) fn unescaped(&self, word: &'a str) -> &'a str {
        match word.starts_with("%%") && !self.is_basic {
            true => &word[1..],
            false => word,
        }
    }

    /// Returns the register's C++ variable and its class.
    pub(super) fn find(&mut self, word: &'a str) -> Option<(String, Class)> {
        if let Some(Ok(index)) = word.strip_prefix('%').map(str::parse::<usize>) {
            let class = *self.operands.get(index)?;
            return Some((self.variable(index, 0), class));
        }
        let name = self.unescaped(word);
        let innermost = |key| self.declared.get(&key)?.last().copied();
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let range = innermost((stem, true)).zip(name[stem.len()..].parse().ok());
        let range = range.filter(|(declaration, index)| *index < declaration.count);
        let candidates = range
            .into_iter()
            .chain(innermost((name, false)).zip(Some(0)));
        let (declaration, index) = candidates.max_by_key(|(declaration, _)| declaration.id)?;
        Some((self.variable(declaration.id, index), declaration.class))
    }

    fn variable(&mut self, id: usize, index: u32) -> String {
        let variable = format!("gpu_rt_r{id}_{index}");
        self.variables.insert(variable.clone());
        variable
    }

    /// Returns the whole C++ statement, given the C++ of the instructions.
    pub(super) fn surround(self, body: &str) -> Result<String, String> {
        if !self.scopes.is_empty() {
            return Err(UNPAIRED.into());
        }
        let mut text = String::from("{ ");
        for variable in &self.variables {
            text += &format!("[[maybe_unused]] gpu_rt_u64 {variable} = 0; ");
        }
        Ok(text + &self.inputs + body + &self.outputs + "}")
    }
}

const UNPAIRED: &str = "a scope that spans several asm statements";
