//! Generates arithmetic and conversions. Each expression has exactly the requested type, and no
//! side effect.

use super::types::{F32, F64, I32, I64, NARROW, Type, U32, U64, WIDE};
use super::writer::Writer;

impl Writer {
    pub fn any_type(&mut self) -> Type {
        match self.random.one_in(4) {
            true => self.random.pick(&NARROW),
            false => self.random.pick(&WIDE),
        }
    }

    pub fn integer_type(&mut self) -> Type {
        match self.any_type() {
            Type::Real(bits) => Type::Unsigned(bits),
            integer => integer,
        }
    }

    /// Returns a random expression of type `kind`, nested at most about `depth` deep.
    pub fn value(&mut self, kind: Type, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            return self.leaf(kind);
        };
        match self.random.below(10) {
            0 | 1 => {
                let from = self.any_type();
                let value = self.value(from, depth);
                format!("({kind})({})", self.convertible(&value, from, kind))
            }
            2 => {
                let condition = self.condition(depth);
                let [a, b] = self.values(kind, depth);
                format!("({condition} ? {a} : {b})")
            }
            _ if kind.is_real() => self.real(kind, depth),
            _ => format!("({kind})({})", self.integer(kind, depth)),
        }
    }

    pub fn condition(&mut self, depth: u32) -> String {
        match self.random.below(6) {
            0 => format!("lane < {}", 1 + self.random.below(31)),
            1 | 2 => format!(
                "{} % {} != 0",
                self.value(U32, depth),
                2 + self.random.below(4)
            ),
            3 if depth > 0 => {
                let [a, b] = [(); 2].map(|()| self.condition(depth - 1));
                format!("({a} {} {b})", self.random.pick(&["&&", "||"]))
            }
            _ => {
                let [a, b] = [(); 2].map(|()| {
                    let kind = self.any_type();
                    self.value(kind, depth)
                });
                format!("{a} {} {b}", self.random.pick(&["<", "<=", ">", ">="]))
            }
        }
    }

    /// The value, brought into the range of the type that it is about to be converted to.
    pub fn convertible(&mut self, value: &str, from: Type, to: Type) -> String {
        if !from.is_real() || to.is_real() {
            return value.into();
        }
        let (least, most) = to.range();
        format!("within<{from}>({value}, {least:?}, {most:?})")
    }

    pub fn input(&mut self, kind: Type) -> String {
        let offset = self.random.below(256);
        match kind {
            F32 => format!("INPUT(floats, {offset})"),
            F64 => format!("INPUT(doubles, {offset})"),
            _ => format!("({kind})(INPUT(words, {offset}))"),
        }
    }

    fn values<const N: usize>(&mut self, kind: Type, depth: u32) -> [String; N] {
        std::array::from_fn(|_| self.value(kind, depth))
    }

    /// Returns an input, a constant, an index or a variable, converted to `kind`.
    fn leaf(&mut self, kind: Type) -> String {
        match self.random.below(10) {
            0 | 1 => self.input(kind),
            2 if kind.is_real() => format!(
                "({kind})({:?})",
                self.random.pick(&[0.1, 0.5, -1.0, 3.0, 1e-3, 1e6])
            ),
            2 => format!(
                "({kind})({:#x}ull)",
                self.random.word() >> self.random.below(64)
            ),
            3 => format!("({kind})({})", self.random.pick(&self.indices)),
            _ => {
                // Drawing twice makes a variable that needs no conversion likelier.
                let drawn = [self.variable(), self.variable()];
                match drawn
                    .iter()
                    .find(|each| each.1 == kind)
                    .unwrap_or(&drawn[0])
                {
                    (name, from) if *from == kind => name.clone(),
                    (name, from) => format!("({kind})({})", self.convertible(name, *from, kind)),
                }
            }
        }
    }

    fn real(&mut self, kind: Type, depth: u32) -> String {
        let a = self.value(kind, depth);
        match self.random.below(10) {
            0 => format!(
                "{}({a})",
                self.random
                    .pick(&["floor", "ceil", "trunc", "rint", "round", "fabs", "-"])
            ),
            1 => format!("sqrt(fabs({a}))"),
            2 => format!(
                "{}({a}, {})",
                self.random.pick(&["fmin", "fmax", "fmod"]),
                self.value(kind, depth)
            ),
            3 => format!("fma({a}, {})", self.values::<2>(kind, depth).join(", ")),
            choice => {
                let other = match choice {
                    4 => self.integer_type(),
                    5 => F32,
                    _ => kind,
                };
                format!(
                    "({a} {} {})",
                    self.random.pick(&["+", "-", "*", "/"]),
                    self.value(other, depth)
                )
            }
        }
    }

    /// Returns an integer expression, whose type may be wider than `kind`.
    fn integer(&mut self, kind: Type, depth: u32) -> String {
        let wrapping = kind.wrapping();
        let choice = self.random.below(14);
        if choice == 0 && kind.bits() >= 32 {
            return self.cast_of_any_size(kind, depth);
        }
        let a = self.value(kind, depth);
        match choice {
            0..4 => format!(
                "({wrapping})({a}) {} {}",
                self.random.pick(&["+", "-", "*"]),
                self.value(kind, depth)
            ),
            4 | 5 => {
                let other = self.integer_type();
                format!(
                    "{a} {} {}",
                    self.random.pick(&["^", "^", "&", "|"]),
                    self.value(other, depth)
                )
            }
            6 | 7 => {
                let other = self.integer_type();
                let other = self.random.pick(&[kind, other]);
                format!(
                    "{a} {} divisor({})",
                    self.random.pick(&["/", "%"]),
                    self.value(other, depth)
                )
            }
            8 => format!(
                "{a} {} {}",
                self.random.pick(&["/", "%"]),
                self.random.pick(&[2, 3, 7, 16, 1000, -5])
            ),
            9 => {
                let count = format!("{} % {}", self.value(U32, depth), wrapping.bits());
                self.shift(kind, &a, &count)
            }
            10 => {
                // C++ leaves a large count undefined. With inputs mixed in before and after, the
                // compiler has nothing to reason from, and the hardware decides.
                let a = format!("({kind})({a} ^ {})", self.input(kind));
                let count = format!("INPUT(counts, {})", self.random.below(256));
                format!("({}) ^ {}", self.shift(kind, &a, &count), self.input(kind))
            }
            11 => format!(
                "{}({a}, {})",
                self.random.pick(&["min", "max"]),
                self.value(kind, depth)
            ),
            12 => match kind {
                I32 => format!("__mulhi({a}, {})", self.value(kind, depth)),
                U32 => format!("__umulhi({a}, {})", self.value(kind, depth)),
                I64 => format!("(i64)(i32)({a}) * {}", self.value(I32, depth)),
                U64 => format!("__umul64hi({a}, {})", self.value(kind, depth)),
                _ => format!("{a} * {} - 1", self.value(Type::Signed(8), depth)),
            },
            _ => {
                let suffix = if kind.bits() == 64 { "ll" } else { "" };
                format!(
                    "{}{suffix}(~{a})",
                    self.random.pick(&["__popc", "__clz", "__ffs", "__brev"])
                )
            }
        }
    }

    fn shift(&mut self, kind: Type, value: &str, count: &str) -> String {
        match self.random.one_in(2) {
            true => format!("({})({value}) << {count}", kind.wrapping()),
            false => format!("{value} >> {count}"),
        }
    }

    /// Returns a cast that may be out of range if `CASTS_OUT_OF_RANGE` is defined. Run-time inputs
    /// hide the range from the compiler.
    fn cast_of_any_size(&mut self, kind: Type, depth: u32) -> String {
        let from = self.random.pick(&[F32, F64]);
        let value = format!("{} * {}", self.value(from, depth), self.input(from));
        let (least, most) = kind.range();
        format!(
            "({kind})(MAYBE_WITHIN({value}, ({from})({least:?}), ({from})({most:?}))) ^ {}",
            self.input(kind)
        )
    }
}
