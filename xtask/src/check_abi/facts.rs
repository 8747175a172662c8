//! Lists the facts on which rustc and clang must agree, and finds items that only one language has.
//!
//! A *fact* is one property of one item, such as a struct's size or a field's offset. A *record* is
//! a struct or a union.

use std::collections::{BTreeMap, BTreeSet};

use syn::{Expr, Type};

use super::c_types::{C_ABI, PRIMITIVES, function_in_c, in_c};
use super::declarations::Declarations;
use super::report::{Kind, Mismatch};
use crate::bindings::{ANONYMOUS_MEMBER, Bindings, Function, Newtype, Record, text_of};

pub struct Fact {
    pub item: String,
    pub aspect: &'static str,
    pub question: Question,
    /// Whether the C side must be compiled with the per-thread default stream macro defined.
    pub is_per_thread: bool,
}

/// How the compilers check a fact.
pub enum Question {
    /// Two constant expressions that must be equal.
    Number { rust: String, c: String },
    /// A C expression that must be true, and what to show for each side if it is not.
    Condition {
        test: String,
        rust: String,
        c: String,
    },
    /// The position and width of a bitfield. `c` is the type and initialiser of a value in which
    /// only that bitfield's bits are set.
    Bits {
        rust_start: String,
        rust_width: u64,
        c: (String, String),
    },
}

/// The result of matching every Rust item with its C declaration.
pub struct Survey<'a> {
    rust: &'a Bindings,
    c: &'a Declarations,
    pub facts: Vec<Fact>,
    /// The mismatches that were found without a compiler.
    pub mismatches: Vec<Mismatch>,
    pub items: BTreeMap<Kind, BTreeSet<String>>,
    nested_records: BTreeSet<String>,
}

/// A record's name in each language. Inside an anonymous member, `rust_prefix` is the path of Rust
/// fields that leads to that member.
#[derive(Clone)]
struct Place {
    item: String,
    rust: String,
    c: String,
    rust_prefix: String,
}

impl<'a> Survey<'a> {
    pub fn new(rust: &'a Bindings, c: &'a Declarations) -> Self {
        let mut survey = Self {
            rust,
            c,
            facts: Vec::new(),
            mismatches: Vec::new(),
            items: BTreeMap::new(),
            nested_records: BTreeSet::new(),
        };
        survey.records();
        for name in &rust.opaque {
            survey.note(Kind::Typedef, name, c.tags.contains_key(name));
        }
        for (name, target) in &rust.typedefs {
            survey.typedef(name, target);
        }
        for (name, newtype) in &rust.newtypes {
            survey.newtype(name, newtype);
        }
        for (name, (of, value)) in &rust.constants {
            survey.constant(name, of, value);
        }
        for function in &rust.functions {
            survey.function(function);
        }
        survey.find_unbound();
        survey
    }

    /// Counts a Rust item, and records a mismatch if C lacks it. Returns `is_in_c`.
    fn note(&mut self, kind: Kind, item: &str, is_in_c: bool) -> bool {
        if self.items.entry(kind).or_default().insert(item.into()) && !is_in_c {
            (self.mismatches).push(Mismatch::new(item, "declaration", "present", "absent"));
        }
        is_in_c
    }

    /// Adds a fact for the compilers to check.
    fn ask(&mut self, item: &str, aspect: &'static str, question: Question) {
        let function = self.c.functions.get(item);
        self.facts.push(Fact {
            item: item.into(),
            aspect,
            question,
            is_per_thread: function.is_some_and(|function| function.is_per_thread),
        });
    }

    fn ask_number(&mut self, item: &str, aspect: &'static str, rust: String, c: String) {
        self.ask(item, aspect, Question::Number { rust, c });
    }

    /// Adds the fact that `of` is the type of `subject`, a C type or expression. `shown` is how the
    /// headers write that type, for the report.
    fn ask_type(&mut self, item: &str, of: &Type, subject: &str, shown: &str) {
        let test = same_type(subject, in_c(of, self.c));
        let (rust, c) = (text_of(of), shown.into());
        self.ask(item, "type", Question::Condition { test, rust, c });
    }

    fn ask_layout(&mut self, item: &str, rust: &str, c: &str) {
        self.ask_number(
            item,
            "size",
            format!("size_of::<{rust}>()"),
            format!("sizeof({c})"),
        );
        let alignments = (format!("align_of::<{rust}>()"), format!("_Alignof({c})"));
        self.ask_number(item, "alignment", alignments.0, alignments.1);
    }

    /// Checks each record that has a name in C. A nameless one is checked through the field that
    /// holds it, and is a mismatch if no field does.
    fn records(&mut self) {
        let mut nameless_in_c = Vec::new();
        for (name, record) in &self.rust.records {
            match self.c.spelling(name) {
                Some(c) => self.record(name, name, c, record),
                None => nameless_in_c.push(name),
            }
        }
        for name in nameless_in_c {
            if !self.nested_records.contains(name) {
                self.note(Kind::Record, name, false);
            }
        }
    }

    fn record(&mut self, item: &str, rust: &str, c: String, record: &Record) {
        self.note(Kind::Record, item, true);
        self.ask_layout(item, rust, &c);
        let place = Place {
            item: item.into(),
            rust: rust.into(),
            c,
            rust_prefix: String::new(),
        };
        self.members(&place, record);
    }

    /// Adds the facts about each field and bitfield of `record`.
    fn members(&mut self, place: &Place, record: &Record) {
        // Without `repr(C)`, the layout that rustc reports is not guaranteed.
        if !record.repr.contains("repr(C") {
            (self.mismatches).push(Mismatch::new(&place.item, "layout", "not repr(C)", "C"));
        }
        for (name, of) in &record.fields {
            self.field(place, name, of);
        }
        for bits in &record.bitfields {
            let Some((item, name)) = self.member(Kind::Bitfield, place, &bits.name) else {
                continue;
            };
            let storage = format!("{}, {}{}", place.rust, place.rust_prefix, bits.storage);
            let question = Question::Bits {
                rust_start: format!("offset_of!({storage}) * 8 + {}", bits.start),
                rust_width: bits.width,
                c: (place.c.clone(), format!("{{ .{name} = -1 }}")),
            };
            let aspect = if bits.is_setter {
                "bits written"
            } else {
                "bits read"
            };
            self.ask(&item, aspect, question);
        }
    }

    /// Counts a member, and returns its path and its name in C, if C has it. bindgen appends `_` to
    /// a name that Rust reserves.
    fn member(&mut self, kind: Kind, place: &Place, name: &str) -> Option<(String, String)> {
        let path = |name| format!("{}.{name}", place.item);
        let mut spellings = [name].into_iter().chain(name.strip_suffix('_'));
        let found = spellings.find(|name| self.c.fields.contains_key(&path(*name)));
        let item = path(found.unwrap_or(name));
        self.note(kind, &item, found.is_some());
        Some((item, found?.into()))
    }

    /// Adds the facts about one field: its offset, size and type. If its type is a nameless record,
    /// checks that record's members instead of the type.
    fn field(&mut self, place: &Place, name: &str, of: &Type) {
        let (mut element, mut indices) = (of, String::new());
        while let Type::Array(array) = element {
            (element, indices) = (&array.elem, indices + "[0]");
        }
        let element = text_of(element);
        let nested = self.rust.records.get(&element);
        let nested = nested.filter(|_| self.c.spelling(&element).is_none());
        if let Some(nested) = nested {
            self.nested_records.insert(element.clone());
            if name.starts_with(ANONYMOUS_MEMBER) {
                let rust_prefix = format!("{}{name}.", place.rust_prefix);
                return self.members(
                    &Place {
                        rust_prefix,
                        ..place.clone()
                    },
                    nested,
                );
            }
        }

        let Some((item, c_name)) = self.member(Kind::Field, place, name) else {
            return;
        };
        let in_c = format!("(({} *)0)->{c_name}", place.c);
        let offset = format!("offset_of!({}, {}{name})", place.rust, place.rust_prefix);
        let c_offset = format!("__builtin_offsetof({}, {c_name})", place.c);
        self.ask_number(&item, "offset", offset, c_offset);
        let size = format!("size_of::<{}>()", text_of(of));
        self.ask_number(&item, "size", size, format!("sizeof({in_c})"));
        match nested {
            Some(nested) => {
                self.record(
                    &item,
                    &element,
                    format!("__typeof__({in_c}{indices})"),
                    nested,
                );
            }
            None => self.ask_type(&item, of, &in_c, &self.c.fields[&item]),
        }
    }

    fn typedef(&mut self, name: &str, target: &Type) {
        let shown = self.c.typedefs.get(name).or(self.c.macros.get(name));
        if self.note(Kind::Typedef, name, shown.is_some())
            && let Some(shown) = shown
        {
            self.ask_type(name, target, name, shown);
        }
    }

    /// Adds the facts about an enum and its values. A newtype with no values is a handle, and is
    /// checked as a typedef.
    fn newtype(&mut self, name: &str, newtype: &Newtype) {
        if !newtype.is_transparent {
            (self.mismatches).push(Mismatch::new(name, "layout", "not transparent", "scalar"));
        }
        if newtype.values.is_empty() {
            return self.typedef(name, &newtype.inner);
        }
        let spelling = self.c.spelling(name);
        self.note(Kind::Enum, name, spelling.is_some());
        let Some(spelling) = spelling else { return };
        self.ask_layout(name, name, &spelling);
        // Windows makes every enum an `int`, so C's value is read as the type that Rust stores.
        let stored = in_c(&newtype.inner, self.c).unwrap_or_default();
        for (value, _) in &newtype.values {
            if self.note(Kind::EnumValue, value, self.c.has_value(value)) {
                let (rust, c) = (format!("{name}::{value}.0"), format!("({stored}){value}"));
                self.ask_number(value, "value", rust, c);
            }
        }
    }

    /// Adds the facts about a string or numeric constant.
    fn constant(&mut self, name: &str, of: &Type, value: &Expr) {
        if !self.note(Kind::Constant, name, self.c.has_value(name)) {
            return;
        }
        let shown = self.c.macros.get(name).map_or(name, String::as_str);
        if let Type::Reference(_) = of {
            let rust = quote::quote!(#value).to_string();
            let test = format!(
                "!__builtin_strcmp({name}, {})",
                rust.trim_start_matches('c')
            );
            let c = shown.into();
            return self.ask(name, "value", Question::Condition { test, rust, c });
        }
        let mut number = name.to_owned();
        // Only a cast has a type to check. A plain number takes the type of whatever it is passed
        // to.
        if let Expr::Cast(_) = value {
            self.ask_type(name, of, name, shown);
            if self.is_pointer(of) {
                number = format!("unsafe {{ transmute::<_, usize>({name}) }}");
            }
        }
        self.ask_number(name, "value", number, name.into());
    }

    fn is_pointer(&self, of: &Type) -> bool {
        let target = self.rust.typedefs.get(&text_of(of));
        target.map_or(matches!(of, Type::Ptr(_)), |target| self.is_pointer(target))
    }

    /// Checks a function's symbol, calling convention and argument order, and adds the fact that
    /// its signature matches C's.
    fn function(&mut self, function: &Function) {
        let name = &function.name;
        let symbol = self.c.macros.get(name).unwrap_or(name);
        let declared = self.c.functions.get(symbol);
        let (kind, aspect) = match function.is_extern {
            true => (Kind::Extern, "extern signature"),
            false => (Kind::Method, "signature"),
        };
        self.note(kind, name, declared.is_some());
        let Some(declared) = declared else { return };
        let asked_for = self.rust.aliases.get(name).unwrap_or(name);
        let mut pairs = vec![
            ("symbol", &*function.symbol, &**symbol),
            ("calling convention", &function.abi, C_ABI),
        ];
        if let Some((passed, taken)) = &function.forwarding {
            pairs.push(("arguments", passed, taken));
            pairs.push(("symbol for has()", asked_for, symbol));
        }
        for (aspect, rust, c) in pairs.into_iter().filter(|(_, rust, c)| rust != c) {
            self.mismatches.push(Mismatch::new(name, aspect, rust, c));
        }
        // C's `f()` is compatible with any parameters, so they are counted too.
        let written = function_in_c(function.parameters.iter(), &function.output, self.c)
            .filter(|_| function.parameters.len() == declared.parameter_count);
        let (rust, c) = (function.signature(), declared.signature.clone());
        let test = same_type(name, written);
        self.ask(name, aspect, Question::Condition { test, rust, c });
    }

    /// Records a mismatch for each C declaration that the bindings lack.
    fn find_unbound(&mut self) {
        let c = self.c;
        let has = |kinds: &[Kind], name: &str| {
            (self.items.iter()).any(|(kind, items)| kinds.contains(kind) && items.contains(name))
        };
        let mut unbound = BTreeSet::new();
        let types = (c.tags.keys().chain(c.typedefs.keys()))
            .filter(|name| !PRIMITIVES.iter().any(|(_, primitive)| primitive == name));
        unbound.extend(types.filter(|name| !has(&[Kind::Record, Kind::Enum, Kind::Typedef], name)));
        unbound.extend((c.fields.keys()).filter(|name| !has(&[Kind::Field, Kind::Bitfield], name)));
        let values = c.enumerators.iter().chain(c.macros.keys());
        unbound.extend(values.filter(|name| !has(&Kind::ALL, name)));
        for kind in [Kind::Method, Kind::Extern] {
            if kind == Kind::Method || self.items.contains_key(&kind) {
                unbound.extend(c.functions.keys().filter(|name| !has(&[kind], name)));
            }
        }
        let absent = |name: &String| Mismatch::new(name, "declaration", "absent", "present");
        self.mismatches.extend(unbound.into_iter().map(absent));
    }
}

/// Returns a C expression that is true if `subject` has the type `written`. It is false if
/// `written` is `None`, which means that the Rust type has no C equivalent.
fn same_type(subject: &str, written: Option<String>) -> String {
    written.map_or("0".into(), |written| {
        format!("__builtin_types_compatible_p(__typeof__({subject}), {written})")
    })
}
