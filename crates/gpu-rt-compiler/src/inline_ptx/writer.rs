//! Writing the C++ for a statement. All of it comes from the table, from numbers and from the
//! operands' expressions.

use super::registers::{Class, Registers};
use super::syntax::{self, Argument, Instruction, Item, Parser, Value};
use super::table::{self, Row};
use super::{Statement, literal};

pub(super) fn write(statement: &Statement) -> Result<String, String> {
    let code = syntax::without_comments(&statement.template);
    let mut parser = Parser { rest: &code };
    let mut writer = Writer {
        registers: Registers::new(statement)?,
        unknown: None,
    };
    let mut body = String::new();
    while let Some(item) = parser.item()? {
        match item {
            Item::OpenScope => writer.registers.open_scope(),
            Item::CloseScope => writer.registers.close_scope()?,
            Item::Instruction(instruction) => match instruction.name.strip_prefix(".reg.") {
                Some(type_name) => {
                    (writer.declare(type_name, &instruction)).ok_or(instruction.name)?
                }
                None => body += &writer.instruction(&instruction)?,
            },
        }
    }
    if body.is_empty() {
        body += "gpu_rt_ptx_compiler_barrier(); ";
    }
    writer.registers.surround(&body)
}

/// What an instruction's name says, for the placeholders of its row.
struct Name<'a> {
    types: Vec<&'a str>,
    /// The opcode, and the modifiers that are not types.
    words: Vec<&'a str>,
    vector_length: usize,
}

impl<'a> Name<'a> {
    fn new(name: &'a str) -> Self {
        let (types, words): (_, Vec<_>) = name.split('.').partition(|w| table::is_among(w, "TYPE"));
        let length = (words.iter()).find_map(|word| word.strip_prefix('v')?.parse().ok());
        Self {
            types,
            words,
            vector_length: length.unwrap_or(1),
        }
    }

    /// Resolves `T`, `U` and `V`.
    fn type_name(&self, name: &'a str) -> &'a str {
        let index = ["T", "U", "V"].iter().position(|&letter| letter == name);
        index.and_then(|i| self.types.get(i)).unwrap_or(&name)
    }

    /// Replaces the placeholders in a row's C++.
    fn fill(&self, code: &str, sources: &[String]) -> Option<String> {
        let code = code.replace('#', "gpu_rt_ptx_");
        let mut pieces = code.split('$');
        let mut text = pieces.next()?.to_owned();
        for piece in pieces {
            let (letter, rest) = piece.split_at_checked(1)?;
            text += &match letter {
                "T" | "U" | "V" => format!("gpu_rt_ptx_{}", self.type_name(letter)),
                "N" => self.vector_length.to_string(),
                "M" => {
                    let words = self.words.join("\"), gpu_rt_ptx_word(\"");
                    format!("gpu_rt_ptx_name<gpu_rt_ptx_word(\"{words}\")>")
                }
                _ => sources.get("abcde".find(letter)?)?.clone(),
            };
            text += rest;
        }
        Some(text)
    }
}

struct Writer<'a> {
    registers: Registers<'a>,
    /// A word in the current instruction that is neither a register nor a number.
    unknown: Option<&'a str>,
}

impl<'a> Writer<'a> {
    fn declare(&mut self, type_name: &str, directive: &Instruction<'a>) -> Option<()> {
        let class = match type_name {
            _ if directive.guard.is_some() || !table::is_among(type_name, "TYPE") => return None,
            "pred" => Class::Predicate,
            _ if type_name.ends_with("64") => Class::Wide,
            _ => Class::Narrow,
        };
        for argument in &directive.arguments {
            let (name, count) = match *argument {
                Argument::Single(Value { sign: "", word }) => (word, None),
                Argument::Range(name, count) => (name, Some(count.parse().ok()?)),
                _ => return None,
            };
            self.registers.declare(name, count, class);
        }
        Some(())
    }

    fn instruction(&mut self, instruction: &Instruction<'a>) -> Result<String, String> {
        let text = &instruction.name;
        let mut rows = table::rows(text).peekable();
        if rows.peek().is_none() || text.starts_with('%') {
            return Err(text.clone());
        }
        let (name, mut arguments) = (Name::new(text), &instruction.arguments[..]);
        // This modifier adds a last operand, the cache policy, which changes no result.
        if name.words.contains(&"L2::cache_hint") {
            arguments = &arguments[..arguments.len().saturating_sub(1)];
        }
        self.unknown = None;
        let guard = match instruction.guard {
            Some(guard) => self.read(guard, "pred").map(|test| format!("if ({test}) ")),
            None => Some(String::new()),
        };
        let code = rows.find_map(|row| self.apply(row, &name, arguments));
        match (guard, code, self.unknown) {
            (Some(guard), Some(code), _) => Ok(format!("{guard}{{ {code}}} ")),
            (_, _, Some(word)) => Err(format!("{} in {text}", self.registers.unescaped(word))),
            _ => Err(format!("{text} with these operands")),
        }
    }

    /// Returns the row's C++, or `None` if the arguments do not fit the row.
    fn apply(&mut self, row: &Row, name: &Name<'_>, arguments: &[Argument<'a>]) -> Option<String> {
        let kinds = Vec::from_iter(row.operands.split_whitespace());
        if kinds.len() != arguments.len() {
            return None;
        }
        let (mut result, mut stores, mut sources) = (String::new(), String::new(), Vec::new());
        for (kind, argument) in kinds.into_iter().zip(arguments) {
            if kind.starts_with('[') {
                let is_shared = name.words.iter().any(|word| word.starts_with("shared"));
                sources.push(self.address(argument, kind == "[]" && is_shared)?);
                continue;
            }
            let bare = kind.trim_start_matches('=');
            let (type_name, shape) =
                bare.split_at(bare.find(['*', '+', '.']).unwrap_or(bare.len()));
            let type_name = name.type_name(type_name);
            let values = elements(argument, shape, name.vector_length)?;
            let cpp_type = match shape {
                "" | "." => format!("gpu_rt_ptx_{type_name}"),
                "+" => format!("gpu_rt_ptx_list<gpu_rt_ptx_{type_name}, 2>"),
                _ => format!("gpu_rt_ptx_list<gpu_rt_ptx_{type_name}, {}>", values.len()),
            };
            if kind.starts_with('=') {
                result = format!("[[maybe_unused]] const auto gpu_rt_result = ({cpp_type})");
                stores = self.stores(values, !shape.is_empty())?;
                continue;
            }
            sources.push(match shape {
                "" => self.read(values[0], type_name)?,
                "." => self.read_part(values[0], type_name)?,
                _ => {
                    let mut list = cpp_type + "{{";
                    for &value in values {
                        list += &(self.read(value, type_name)? + ", ");
                    }
                    list + "}}"
                }
            });
        }
        let code = name.fill(row.code, &sources)?;
        Some(format!("{result}({code}); {stores}"))
    }

    /// Returns the C++ that copies an instruction's result to its destinations.
    fn stores(&mut self, destinations: &[Value<'a>], is_list: bool) -> Option<String> {
        let mut text = String::new();
        for (index, value) in destinations.iter().enumerate() {
            if value.word == "_" {
                continue;
            }
            let (variable, class) = self.register(value.word)?;
            if class == Class::Constant || !value.sign.is_empty() {
                return None;
            }
            text += &match is_list {
                true => format!("{variable} = gpu_rt_ptx_bits(gpu_rt_result.at[{index}]); "),
                false => format!("{variable} = gpu_rt_ptx_bits(gpu_rt_result); "),
            };
        }
        Some(text)
    }

    fn register(&mut self, word: &'a str) -> Option<(String, Class)> {
        let found = self.registers.find(word);
        self.unknown = self.unknown.or(found.is_none().then_some(word));
        found
    }

    /// Returns a C++ expression for a value of the given type.
    fn read(&mut self, Value { sign, word }: Value<'a>, type_name: &str) -> Option<String> {
        let name = self.registers.unescaped(word);
        let is_predicate = type_name == "pred";
        let bits = if word.starts_with(|c: char| c.is_ascii_digit() || c == '.') && sign != "!" {
            format!("{:#x}ull", literal::bits(word, sign == "-", type_name)?)
        } else if (name.starts_with('%') || name == "WARP_SZ")
            && let Some(special) = table::rows(name).next().filter(|_| sign.is_empty())
        {
            Name::new(name).fill(special.code, &[])?
        } else {
            match (sign, self.register(word)?) {
                ("" | "!", (variable, Class::Predicate)) if is_predicate => {
                    format!("{sign}{variable}")
                }
                ("" | "-", (variable, Class::Constant)) if !type_name.contains('f') => {
                    format!("{sign}{variable}")
                }
                ("", (variable, Class::Narrow | Class::Wide)) if !is_predicate => variable,
                _ => return None,
            }
        };
        Some(format!("gpu_rt_ptx_as<gpu_rt_ptx_{type_name}>({bits})"))
    }

    /// Like [`Self::read`], but allows a video instruction's selector, as in `%1.b2`.
    fn read_part(&mut self, value: Value<'a>, type_name: &str) -> Option<String> {
        let Some((word, selector)) = value.word.split_once('.') else {
            return self.read(value, type_name);
        };
        let (width, index) = match *selector.as_bytes() {
            [b'b', index @ b'0'..=b'3'] => (8, index - b'0'),
            [b'h', index @ b'0'..=b'1'] => (16, index - b'0'),
            _ => return None,
        };
        let (whole, sign) = (
            self.read(Value { word, ..value }, "u32")?,
            type_name.get(..1)?,
        );
        Some(format!(
            "gpu_rt_part<gpu_rt_ptx_{sign}{width}>({whole}, {index})"
        ))
    }

    /// Returns a C++ expression for a generic pointer.
    fn address(&mut self, argument: &Argument<'a>, is_shared: bool) -> Option<String> {
        let Argument::Address(base, offset) = *argument else {
            return None;
        };
        if !is_shared && self.register(base.word)?.1 != Class::Wide {
            return None;
        }
        let mut sum = self.read(base, "u64")?;
        if let Some(offset) = offset {
            sum = format!("{sum} + {}", self.read(offset, "s32")?);
        }
        Some(match is_shared {
            true => format!("__cvta_shared_to_generic({sum})"),
            false => format!("(void *)({sum})"),
        })
    }
}

/// Returns an argument's values, if it has the shape that follows an operand's type in the table.
fn elements<'a, 'b>(
    argument: &'b Argument<'a>,
    shape: &str,
    vector_length: usize,
) -> Option<&'b [Value<'a>]> {
    let length = match shape {
        "*N" => vector_length,
        "*2" => 2,
        "*4" => 4,
        _ => 1,
    };
    match argument {
        Argument::Single(value) if length == 1 => Some(std::slice::from_ref(value)),
        Argument::Pair(values) if shape == "+" => Some(values),
        Argument::List(values) if values.len() == length => Some(values),
        _ => None,
    }
}
