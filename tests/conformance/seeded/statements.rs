//! Generates what a thread does on its own: assignments, branches, loops, calls and atomics.

use super::types::{F32, F64, I32, Type, U32, U64};
use super::writer::{Company, Place, Writer, emit};

impl Writer {
    /// Writes `count` random statements. Barriers and warp operations appear only where `place`
    /// says that the threads they need arrive together.
    pub fn statements(&mut self, place: &Place, count: u32) {
        for _ in 0..count {
            match (self.random.below(10), place.mask()) {
                (0..3, _) if matches!(place.company, Company::Block) => self.block_statement(place),
                (0..6, Some(mask)) => self.warp_statement(place, mask),
                _ => self.own_statement(place),
            }
        }
    }

    /// Writes the body of a branch or a loop.
    pub fn body(&mut self, place: &Place) {
        let count = 1 + self.random.below(3);
        self.statements(place, count);
    }

    pub fn body_with_index(&mut self, place: &Place, index: String) {
        self.indices.push(index);
        self.body(place);
        self.indices.pop();
    }

    fn own_statement(&mut self, place: &Place) {
        match self.random.below(14) {
            0 | 1 if place.depth > 0 => self.branch(place),
            2 if place.depth > 0 => self.own_loop(place),
            3 if place.depth > 0 => self.switch(place),
            4..7 if !place.jumps.is_empty() => {
                emit!(
                    self,
                    "if ({}) {}",
                    self.condition(1),
                    self.random.pick(&place.jumps)
                );
            }
            7 if !self.helpers.is_empty() => self.call(place),
            8 if self.is_in_kernel => self.atomic(),
            9 if self.is_in_kernel => self.local_array(),
            10 => self.update(),
            _ => {
                let kind = self.any_type();
                let value = self.value(kind, 2);
                self.keep_whole(&value, kind);
            }
        }
    }

    fn branch(&mut self, place: &Place) {
        emit!(self, "if ({}) {{", self.condition(1));
        self.body(&place.inner(Company::Alone));
        if self.random.one_in(2) {
            self.line("} else {");
            self.body(&place.inner(Company::Alone));
        }
        self.line("}");
    }

    fn own_loop(&mut self, place: &Place) {
        let (index, mut inner) = (self.name("index"), place.inner(Company::Alone));
        inner.jumps.extend(["break;", "continue;"]);
        emit!(
            self,
            "for (u32 {index} = {} % 6; {index} > 0; {index}--) {{",
            self.value(U32, 1)
        );
        self.body_with_index(&inner, index);
        self.line("}");
    }

    fn switch(&mut self, place: &Place) {
        emit!(self, "switch ({} % 4) {{", self.value(U32, 1));
        for label in ["case 0", "case 2", "default"] {
            emit!(self, "{label}: {{");
            self.statements(&place.inner(Company::Alone), 1);
            emit!(self, "}}{}", self.random.pick(&["", " break;"]));
        }
        self.line("}");
    }

    fn call(&mut self, place: &Place) {
        let helper = self.random.pick(&self.helpers);
        let mask = match (helper.takes_mask, place.mask()) {
            (true, mask) => format!("{}, ", mask.unwrap_or("1u << lane")),
            (false, _) => String::new(),
        };
        let [a, b] = helper.parameters.map(|to| {
            let from = self.any_type();
            let value = self.value(from, 1);
            self.convertible(&value, from, to)
        });
        let call = format!("{}(in, id, lane, seen, {mask}{a}, {b})", helper.name);
        self.keep_whole(&call, helper.parameters[0]);
    }

    /// Writes a compound assignment, which converts to the common type and back.
    fn update(&mut self) {
        let (name, kind) = self.variable();
        let (operator, other) = match kind {
            Type::Real(_) => (self.random.pick(&["+", "-", "*", "/"]), self.any_type()),
            U64 => (self.random.pick(&["+", "-", "*"]), self.integer_type()),
            _ => ("^", self.integer_type()),
        };
        match self.random.one_in(3) {
            true => emit!(self, "{name} *= {};", self.random.pick(&["0.75f", "0.3"])),
            false => emit!(self, "{name} {operator}= {};", self.value(other, 2)),
        }
        emit!(self, "SEE({name});");
    }

    fn local_array(&mut self) {
        let (array, kind, length) = self.random.pick(&[("words", U32, 7), ("reals", F64, 3)]);
        emit!(
            self,
            "{array}[{} % {length}] = {};",
            self.value(U32, 0),
            self.value(kind, 1)
        );
        let element = format!("{array}[{} % {length}]", self.value(U32, 0));
        self.keep_whole(&element, kind);
    }

    /// Writes an atomic operation. Its return value depends on the threads' order, so it is not
    /// used.
    fn atomic(&mut self) {
        let totals = self.random.pick(&["totals->", "block_totals."]);
        let (function, member, kind) = self.random.pick(&[
            ("atomicAdd", "long_sum", U64),
            ("atomicMax", "long_most", U64),
            ("atomicAdd", "double_sum", F64),
            ("atomicAdd", "float_sum", F32),
            ("atomicMin", "least", I32),
            ("atomicAdd", "sum", U32),
            ("atomicSub", "sum", U32),
            ("add_by_swapping", "sum", U32),
            ("atomicMax", "most", U32),
            ("atomicAnd", "all", U32),
            ("atomicOr", "any", U32),
            ("atomicXor", "parity", U32),
            ("atomicInc", "wrapped", U32),
        ]);
        let value = match member {
            "wrapped" => "1000u".into(),
            "all" => format!("~(1u << {} % 32)", self.value(U32, 1)),
            "any" => format!("1u << {} % 32", self.value(U32, 1)),
            // Sums of small whole numbers are exact.
            _ if kind.is_real() => format!("({kind})({} % 8)", self.value(U32, 1)),
            _ => self.value(kind, 1),
        };
        emit!(self, "{function}(&{totals}{member}, {value});");
    }
}
