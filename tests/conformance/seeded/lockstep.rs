//! Generates reductions and scans through `volatile` shared memory, which rely on a warp's lanes
//! running in lockstep.

use super::types::{F32, U32, U64};
use super::writer::{Writer, emit};

impl Writer {
    /// Writes one reduction or scan. Every thread of the block must reach it.
    pub fn lockstep(&mut self) {
        let kind = self.random.pick(&[U32, U32, F32, U64]);
        let (rows, row) = (self.name("rows"), self.name("row"));
        // Each warp has a row, padded with 16 zeros at either end for lanes that have no bounds
        // check.
        emit!(self, "__shared__ {kind} {rows}[(threads + 31) / 32 * 64];");
        emit!(
            self,
            "for (u32 i = rank; i < (threads + 31) / 32 * 64; i += threads) {rows}[i] = 0;"
        );
        self.line("__syncthreads();");
        emit!(
            self,
            "volatile {kind} *{row} = {rows} + rank / 32 * 64 + 16;"
        );
        match self.random.one_in(3) {
            true => self.line("for (u32 round = 0; round < 2 + block % 2; round++) {"),
            false => self.line("{"),
        }
        // A NaN or an infinity would hide the other lanes' values.
        let value = self.value(if kind == F32 { U32 } else { kind }, 1);
        emit!(self, "{kind} own = {value} + rank;");
        self.line("__syncwarp(live);");
        emit!(self, "{row}[lane] = own;");
        self.steps(&row);
        let lane = self.random.pick(&["lane", "lane", "0", "31 - lane"]);
        self.keep_whole(&format!("{row}[{lane}]"), kind);
        self.line("__syncwarp(live);");
        self.line("}");
    }

    /// Writes the five steps of a scan or a reduction over `row`, as a loop or unrolled.
    fn steps(&mut self, row: &str) {
        let is_scan = self.random.one_in(2);
        let (other, guard, steps, header) = match is_scan {
            true => (
                "i32(lane) - STEP",
                "if (lane >= STEP) ",
                [1, 2, 4, 8, 16],
                "1; step < 32; step *= 2",
            ),
            false => (
                "lane + STEP",
                "if (lane < STEP) ",
                [16, 8, 4, 2, 1],
                "16; step > 0; step /= 2",
            ),
        };
        let add = match self.random.one_in(2) {
            true => format!("{row}[lane] += {row}[{other}];"),
            false => format!("{row}[lane] = own = own + {row}[{other}];"),
        };
        let (opening, step) = match self.random.below(3) {
            0 => ("{", format!("{guard}{add}")),
            1 if !is_scan => ("if (lane < 16) {", add),
            _ => ("{", add),
        };
        self.line(opening);
        let is_loop = self.random.one_in(2);
        if is_loop {
            if self.random.one_in(2) {
                self.line("#pragma unroll 1");
            }
            emit!(
                self,
                "for (i32 step = {header}) {}",
                step.replace("STEP", "step")
            );
        } else {
            for size in steps {
                self.line(&step.replace("STEP", &size.to_string()));
            }
        }
        self.line("}");
        // While some lanes loop over volatile memory, a GPU lets the lanes that skipped the loop
        // run ahead.
        if is_loop && opening != "{" {
            self.line("__syncwarp(live);");
        }
    }
}
