//! Generates a whole kernel, with its helper functions and the shape of its launch.

use super::types::{F32, F64, U32};
use super::writer::{Company, Helper, Place, Writer, emit};

type Shape = (u32, u32, u32);

#[rustfmt::skip]
const BLOCKS: [Shape; 16] = [
    (32, 1, 1), (64, 1, 1), (128, 1, 1), (256, 1, 1), (7, 1, 1), (33, 1, 1), (100, 1, 1), (191, 1, 1),
    (8, 8, 1), (16, 6, 1), (5, 9, 1), (1, 70, 1), (4, 4, 4), (3, 5, 7), (2, 1, 19), (9, 7, 5),
];
const GRIDS: [Shape; 5] = [(1, 1, 1), (2, 1, 1), (3, 1, 1), (2, 2, 1), (1, 2, 2)];

pub struct Generated {
    pub name: String,
    pub source: String,
    pub grid: Shape,
    pub block: Shape,
}

pub fn volume((x, y, z): Shape) -> usize {
    (x * y * z) as usize
}

impl Generated {
    pub fn new(seed: usize) -> Self {
        let (mut writer, name) = (Writer::new(seed as u64), format!("kernel_{seed}"));
        let (grid, block) = (writer.random.pick(&GRIDS), writer.random.pick(&BLOCKS));
        for index in 0..writer.random.below(3) {
            writer.helper(format!("helper_{seed}_{index}"));
        }
        writer.kernel(&name, volume(block));
        Self {
            name,
            source: format!(
                "// A grid of {grid:?}, in blocks of {block:?}.\n{}",
                writer.text
            ),
            grid,
            block,
        }
    }
}

impl Writer {
    /// Writes a `__device__` function that later code may call.
    fn helper(&mut self, name: String) {
        let (a, b, takes_mask) = (self.any_type(), self.any_type(), self.random.one_in(2));
        let (mask, company, jumps) = match takes_mask {
            true => ("u32 mask, ", Company::Lanes("mask".into()), vec![]),
            false => ("", Company::Alone, vec!["return a;"]),
        };
        let inlining = self.random.pick(&["", "__noinline__ ", "__forceinline__ "]);
        emit!(
            self,
            "__device__ {inlining}{a} {name}(const Inputs *in, u32 id, u32 lane, u64 &seen, {mask}{a} a, {b} b) {{"
        );
        self.variables = vec![("a".into(), a), ("b".into(), b)];
        self.indices = vec!["id".into(), "lane".into()];
        self.statements(
            &Place {
                company,
                depth: 1,
                jumps,
            },
            3,
        );
        emit!(self, "return {};", self.value(a, 1));
        self.line("}");
        self.helpers.push(Helper {
            name,
            parameters: [a, b],
            takes_mask,
        });
    }

    fn kernel(&mut self, name: &str, threads: usize) {
        emit!(
            self,
            "extern \"C\" __global__ void {name}(const Inputs *in, u64 *out, Totals *totals) {{"
        );
        self.declarations(threads);
        let together = Place {
            company: Company::Block,
            depth: 2,
            jumps: vec![],
        };
        if self.random.one_in(10) {
            // A place in which no thread returns.
            let before = together.inner(Company::Lanes("live".into()));
            for _ in 0..1 + self.random.below(2) {
                self.statements(&before, 1);
                self.lockstep();
            }
        }
        self.statements(&together, 7);
        self.read_totals();
        // Nothing waits from here on, so a thread may return from anywhere.
        let apart = Place {
            company: Company::Alone,
            depth: 2,
            jumps: vec!["{ out[id] = ~seen; return; }"],
        };
        self.statements(&apart, 2);
        self.line("out[id] = seen;");
        self.line("}");
    }

    /// Writes the start of a kernel: the indices, arrays and variables that its statements use.
    fn declarations(&mut self, threads: usize) {
        emit!(self, "constexpr u32 threads = {threads};");
        for line in [
            "const u32 rank = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x, lane = rank % 32;",
            "const u32 block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x, id = block * threads + rank;",
            "u32 live = threads - (rank - lane) >= 32 ? ~0u : (1u << threads % 32) - 1;",
            "u32 words[7] = {id, lane, 2, 3};",
            "f64 reals[3] = {0.5};",
            "u64 seen = id;",
            "__shared__ u32 tile[threads];",
            "__shared__ f32 real_tile[threads];",
            "__shared__ Totals block_totals;",
            "tile[rank] = real_tile[rank] = dynamic[rank] = rank;",
            "if (rank == 0) block_totals = {0, 0, 0, 0, 0, 0, 0, ~0u};",
            "__syncthreads();",
        ] {
            self.line(line);
        }
        self.is_in_kernel = true;
        self.indices = [
            "id",
            "lane",
            "block",
            "threadIdx.x",
            "threadIdx.y",
            "threadIdx.z",
        ]
        .map(String::from)
        .into();
        self.variables.clear();
        let real = self.random.pick(&[F32, F64]);
        for kind in [U32, real, self.any_type(), self.any_type(), self.any_type()] {
            let name = self.name("v");
            emit!(self, "{kind} {name} = {};", self.input(kind));
            self.variables.push((name, kind));
        }
    }
}
