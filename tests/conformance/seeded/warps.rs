//! Generates warp operations, and the branches and loops that keep track of a mask for them.

use super::types::{F32, F64, I32, I64, U32, U64, WIDE};
use super::writer::{Company, Place, Writer, emit};

impl Writer {
    pub fn warp_statement(&mut self, place: &Place, mask: &str) {
        match self.random.below(13) {
            0 | 1 if place.depth > 0 => self.branch_by_ballot(place, mask),
            2 if place.depth > 0 => self.loop_by_ballot(place, mask),
            3 if place.depth > 0 => self.groups(place, mask),
            4 => self.vote(mask),
            5 => self.matching(mask),
            6 => self.reduce(mask),
            7 if self.is_in_kernel => self.exchange_in_warp(mask),
            _ => self.shuffle(mask),
        }
    }

    /// Writes an `if` whose branches get their lane masks from a ballot of its condition.
    fn branch_by_ballot(&mut self, place: &Place, mask: &str) {
        let (is_taken, takers) = (self.name("is_taken"), self.name("mask"));
        emit!(self, "const bool {is_taken} = {};", self.condition(1));
        emit!(
            self,
            "const u32 {takers} = __ballot_sync({mask}, {is_taken});"
        );
        emit!(self, "if ({is_taken}) {{");
        self.body(&place.inner(Company::Lanes(takers.clone())));
        if self.random.one_in(2) {
            self.line("} else {");
            self.body(&place.inner(Company::Lanes(format!("({mask} & ~{takers})"))));
        }
        self.line("}");
    }

    /// Writes a loop whose trip count differs by lane. A ballot keeps the mask of the lanes that
    /// remain.
    fn loop_by_ballot(&mut self, place: &Place, mask: &str) {
        let (index, left) = (self.name("index"), self.name("mask"));
        emit!(
            self,
            "for (u32 {index} = {} % 5, {left} = {mask};; {index}--) {{",
            self.value(U32, 1)
        );
        emit!(self, "{left} = __ballot_sync({left}, {index} > 0);");
        emit!(self, "if ({index} == 0) break;");
        self.body_with_index(&place.inner(Company::Lanes(left)), index);
        self.line("}");
    }

    /// Splits the lanes into groups, which reach the same calls with masks of their own.
    fn groups(&mut self, place: &Place, mask: &str) {
        let group = self.name("mask");
        let lanes = match self.random.below(3) {
            0 => format!("__match_any_sync({mask}, {} % 3)", self.value(U32, 1)),
            1 => format!("{mask} & 0xffu << (lane & 24)"),
            _ => format!("{mask} & 0x55555555u << lane % 2"),
        };
        emit!(self, "const u32 {group} = {lanes};");
        self.body(&place.inner(Company::Lanes(group)));
    }

    fn shuffle(&mut self, mask: &str) {
        let width = self.random.pick(&[32, 32, 32, 16, 8, 4, 2]);
        let (step, first) = (
            self.random.below(width),
            format!("lane / {width} * {width}"),
        );
        let (form, operand, source) = match self.random.below(4) {
            0 => {
                let wanted = self.name("wanted");
                emit!(self, "const u32 {wanted} = {} % 64;", self.value(U32, 1));
                ("", wanted.clone(), format!("{first} + {wanted} % {width}"))
            }
            1 => (
                "_up",
                step.to_string(),
                format!("lane % {width} >= {step} ? lane - {step} : lane"),
            ),
            2 => (
                "_down",
                step.to_string(),
                format!("lane % {width} + {step} < {width} ? lane + {step} : lane"),
            ),
            _ => ("_xor", step.to_string(), format!("lane ^ {step}")),
        };
        let (kind, moved) = (self.random.pick(&WIDE), self.name("moved"));
        emit!(
            self,
            "const {kind} {moved} = __shfl{form}_sync({mask}, {}, {operand}, {width});",
            self.value(kind, 1)
        );
        // What comes from a lane outside the mask is undefined.
        self.keep_whole(&format!("{mask} >> ({source}) & 1 ? {moved} : 1"), kind);
    }

    fn vote(&mut self, mask: &str) {
        let (name, test) = self.random.pick(&[
            ("ballot", ""),
            ("any", " != 0"),
            ("all", " != 0"),
            ("uni", " != 0"),
        ]);
        let call = format!("__{name}_sync({mask}, {}){test}", self.condition(1));
        self.keep_whole(&call, U32);
    }

    fn matching(&mut self, mask: &str) {
        let kind = self.random.pick(&[I32, U32, I64, U64, F32, F64]);
        let value = format!(
            "({kind})({} % {})",
            self.value(U32, 1),
            1 + self.random.below(4)
        );
        if self.random.one_in(2) {
            return self.keep_whole(&format!("__match_any_sync({mask}, {value})"), U32);
        }
        let are_same = self.name("are_same");
        emit!(self, "int {are_same};");
        self.keep_whole(
            &format!("__match_all_sync({mask}, {value}, &{are_same})"),
            U32,
        );
        emit!(self, "SEE({are_same} != 0);");
    }

    fn reduce(&mut self, mask: &str) {
        let (name, kind) = self.random.pick(&[
            ("add", U32),
            ("min", U32),
            ("max", U32),
            ("min", I32),
            ("max", I32),
            ("and", U32),
            ("or", U32),
            ("xor", U32),
        ]);
        let call = format!("__reduce_{name}_sync({mask}, {})", self.value(kind, 1));
        self.keep_whole(&call, kind);
    }

    fn exchange_in_warp(&mut self, mask: &str) {
        let (array, kind) = self.shared_array();
        emit!(self, "{array}[rank] = {};", self.value(kind, 1));
        emit!(self, "__syncwarp({mask});");
        let element = format!(
            "{array}[rank - lane + lane_of({mask}, {})]",
            self.value(U32, 0)
        );
        self.keep_whole(&element, kind);
        emit!(self, "__syncwarp({mask});");
    }
}
