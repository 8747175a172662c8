//! Generates barriers, shared memory, and the branches and loops that a whole block takes.

use super::types::{F32, I32, Type, U32, U64};
use super::writer::{Company, Place, Writer, emit};

impl Writer {
    /// Writes a random statement that all of the block's remaining threads reach together.
    pub fn block_statement(&mut self, place: &Place) {
        match self.random.below(10) {
            0 if place.depth > 0 => {
                emit!(self, "if ({} % 2 == 0) {{", self.counting_barrier());
                self.body(&place.inner(Company::Block));
                self.line("}");
            }
            1 if place.depth > 0 => {
                let index = self.name("index");
                emit!(
                    self,
                    "for (u32 {index} = 0; {index} < 2 + block % 2; {index}++) {{"
                );
                self.body_with_index(&place.inner(Company::Block), index);
                self.line("}");
            }
            2 => self.early_return(),
            3 => self.tree(),
            4 => self.read_totals(),
            5 | 6 => {
                let call = self.counting_barrier();
                self.keep_whole(&call, I32);
            }
            _ => self.exchange_in_block(),
        }
    }

    /// Picks a shared array, which has an element for each thread.
    pub fn shared_array(&mut self) -> (&'static str, Type) {
        self.random
            .pick(&[("tile", U32), ("real_tile", F32), ("dynamic", U64)])
    }

    /// Returns a call of `__syncthreads_count`, `__syncthreads_and` or `__syncthreads_or`.
    fn counting_barrier(&mut self) -> String {
        let condition = self.condition(1);
        // Only a few threads' conditions count in `_and` and `_or`, so that either answer is
        // likely.
        let few = format!("rank % 64 == {}", self.random.below(8));
        match self.random.below(3) {
            0 => format!("__syncthreads_count({condition})"),
            1 => format!("(__syncthreads_and(!({few}) || {condition}) != 0)"),
            _ => format!("(__syncthreads_or({few} && {condition}) != 0)"),
        }
    }

    /// Writes a return for some threads, and removes their lanes from the mask `live`.
    fn early_return(&mut self) {
        let leaves = self.name("leaves");
        let who = match self.random.below(3) {
            0 => format!("rank >= threads * {} / 8", 4 + self.random.below(4)),
            _ => format!("{} % 5 == 1", self.value(U32, 1)),
        };
        emit!(self, "const bool {leaves} = {who};");
        self.line("out[id] = seen;");
        emit!(self, "live = __ballot_sync(live, !{leaves});");
        emit!(self, "if ({leaves}) return;");
    }

    fn exchange_in_block(&mut self) {
        let (array, kind) = self.shared_array();
        emit!(self, "{array}[rank] = {};", self.value(kind, 1));
        self.line("__syncthreads();");
        let element = format!("{array}[({} + rank) % threads]", self.value(U32, 0));
        self.keep_whole(&element, kind);
        self.line("__syncthreads();");
    }

    /// Writes a tree reduction in shared memory.
    fn tree(&mut self) {
        let (array, kind) = self.shared_array();
        emit!(self, "{array}[rank] = {};", self.value(kind, 1));
        self.line("__syncthreads();");
        self.line("for (u32 step = 1; step < threads; step *= 2) {");
        emit!(
            self,
            "if (rank % (2 * step) == 0 && rank + step < threads) {array}[rank] += {array}[rank + step];"
        );
        self.line("__syncthreads();");
        self.line("}");
        self.keep_whole(&format!("{array}[rank / 2]"), kind);
        self.line("__syncthreads();");
    }

    /// Mixes the results of the block's atomics into each thread's result.
    pub fn read_totals(&mut self) {
        self.line("__syncthreads();");
        self.line("SEE(digest(block_totals));");
        self.line("__syncthreads();");
    }
}
