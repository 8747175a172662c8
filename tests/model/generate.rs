//! Generates a random program from a seed.
//!
//! Each program has its own weights for the operations, and leaves some out. A program that seldom
//! waits, or that only allocates and drops, reaches states that an even mixture would not.

use fastrand::Rng;

use super::program::*;

/// The longest buffer, in elements. It exceeds the smallest of the large staging rings, the pinned
/// buffers that large transfers pass through.
pub const LONGEST: usize = 2 << 20;
/// The most elements of a launch or a callback, which the model works through one by one.
pub const LONGEST_COMPUTED: usize = 20_000;

type Maker = fn(&mut Generator) -> Op;

/// Each kind of operation, with its usual weight and whether it can be captured.
#[rustfmt::skip]
const MAKERS: &[(usize, bool, Maker)] = &[
    (60, true, |g| { let slot = g.slot(); g.allocate(slot) }),
    (50, true, |g| Op::Upload { on: g.stream(), to: g.span(), data: g.random.usize(..1000) }),
    (15, false, |g| Op::UploadOnNewStream { on: g.stream(), to: g.span(), data: g.random.usize(..1000) }),
    (15, false, |g| Op::UploadAfterEvent {
        on: g.stream(), to: g.span(), data: g.random.usize(..1000), reader: g.stream(), copy: g.short_span(),
    }),
    (20, false, |g| Op::LoadFile { on: g.stream(), to: g.span(), data: g.random.usize(..1000) }),
    (15, true, |g| {
        let (from, slot) = (g.span(), g.slot());
        g.lens[slot] = from.len;
        Op::Clone { on: g.stream(), from, slot }
    }),
    (15, true, |g| {
        let (slot, rest) = (g.slot(), g.slot());
        Op::Divide { slot, at: g.random.usize(..=g.lens[slot]), rest }
    }),
    (20, false, |g| Op::Download { on: g.stream(), from: g.span() }),
    (80, true, |g| Op::Copy { on: g.stream(), from: g.span(), to: g.span() }),
    (40, true, |g| Op::Fill { on: g.stream(), to: g.span(), value: g.value(), is_wide: g.one_in(4) }),
    (120, true, |g| Op::Launch {
        on: g.stream(), from: g.short_span(), to: g.short_span(), add: g.value(), is_slow: g.one_in(2),
    }),
    (20, false, |g| Op::LentLaunch { on: g.stream(), from: g.short_span(), to: g.short_span(), add: g.value() }),
    (30, true, |g| Op::Loop {
        on: g.stream(), from: g.short_span(), to: g.short_span(), add: g.value(), rounds: g.random.u32(1..4),
    }),
    (15, false, |g| Op::CaptureInScratch {
        on: g.stream(), from: g.short_span(), to: g.short_span(), add: g.value(), graph: g.slot(),
    }),
    (10, true, |g| Op::Mark { on: g.stream() }),
    (30, true, |g| Op::LaunchAhead { on: g.stream(), slot: g.slot(), add: g.value() }),
    (15, false, |g| Op::Grow { on: g.stream(), slot: g.slot() }),
    (20, false, |g| Op::Reread { on: g.stream(), of: g.span() }),
    (15, false, |g| Op::Accumulate { on: g.stream(), add: g.value() }),
    (20, false, |g| Op::Guard {
        of: g.short_span(),
        writes: g.one_in(2),
        replay: g.one_in(3).then(|| (g.stream(), g.slot())),
        forgets: g.one_in(20),
    }),
    (25, true, |g| Op::Callback { on: g.stream(), of: g.short_span(), writes: g.one_in(2) }),
    (8, true, |g| Op::FailingCallback { on: g.stream(), of: g.short_span() }),
    (15, false, Generator::capture),
    (50, true, |g| Op::Replay { on: g.stream(), graph: g.slot() }),
    (20, false, |g| Op::StartDownload { on: g.stream(), from: g.span(), future: g.slot() }),
    (15, false, |g| Op::Await { future: g.slot() }),
    (8, false, |g| {
        let through = Waiting::Through(g.stream());
        let how = g.pick(&[Waiting::Stream, Waiting::Future, Waiting::Event, Waiting::Device, through]);
        Op::Wait { on: g.stream(), how }
    }),
    (6, false, |g| {
        let kinds = [StreamKind::Ordinary, StreamKind::Ordinary, StreamKind::Blocking, StreamKind::OfThread, StreamKind::Legacy];
        // A tidy program leaves out the last kind, the legacy stream.
        Op::ReplaceStream { on: g.stream(), kind: g.pick(&kinds[..kinds.len() - usize::from(g.is_tidy)]) }
    }),
    (20, true, |g| Op::Drop(g.thing())),
    // Only programs with small buffers forget things, so that the leaks stay small.
    (1, false, |g| if g.is_tidy || g.longest > 1000 { Op::Drop(g.thing()) } else { Op::Forget(g.thing()) }),
    (1, false, |_| Op::Trim),
];

struct Generator {
    random: Rng,
    /// Whether the program must leak nothing, as the soak test needs.
    is_tidy: bool,
    /// This program's weight for each entry of `MAKERS`.
    weights: Vec<usize>,
    /// The kinds of memory to pick from. A kind that is repeated is picked more often.
    kinds: Vec<Kind>,
    slots: usize,
    streams: usize,
    longest: usize,
    /// One span in this many covers only part of its buffer.
    parts_rarity: usize,
    /// The length of the buffer that was last allocated in each slot.
    lens: [usize; SLOTS],
}

/// Generates a program. A tidy program leaks nothing: it forgets nothing that it owns, and does not
/// use the legacy stream.
pub fn program(seed: u64, threads: Option<usize>, is_tidy: bool) -> Program {
    use Kind::*;
    let mut random = Rng::with_seed(seed);
    let threads = threads.unwrap_or([1, 1, 1, 2, 4][random.usize(..5)]);
    // The longest buffer and the number of operations per thread. Transfers of each of these sizes
    // take a different path, and programs with large buffers are shorter to save time.
    let (longest, ops) = match random.usize(..20) {
        0 => (LONGEST, 15),
        1..3 => (400_000, 30),
        3..6 => (100_000, 60),
        6..12 => (4000, 150),
        _ => (60, 150),
    };
    let weigh = |&(weight, ..): &(usize, _, _)| weight * [0, 1, 1, 4][random.usize(..4)];
    let weights = MAKERS.iter().map(weigh).collect();
    let mut kinds = vec![Device; 4];
    kinds.extend(
        [Pinned, Pinned, Pinned, Pooled]
            .into_iter()
            .filter(|_| random.bool()),
    );
    kinds.extend(
        [Managed, Registered, Growable, Growable]
            .into_iter()
            .filter(|_| longest < LONGEST && random.usize(..3) == 0),
    );
    let mut generator = Generator {
        is_tidy,
        weights,
        kinds,
        slots: random.usize(2..=SLOTS),
        streams: random.usize(2..=STREAMS),
        longest,
        parts_rarity: random.usize(1..=8),
        lens: [0; SLOTS],
        random,
    };
    Program((0..threads).map(|_| generator.script(ops)).collect())
}

impl Generator {
    /// Returns one thread's operations: an allocation for each slot, then `len` random operations.
    /// A buffer that is dropped or forgotten is replaced at once.
    fn script(&mut self, len: usize) -> Vec<Op> {
        let mut ops: Vec<Op> = (0..self.slots).map(|slot| self.allocate(slot)).collect();
        for _ in 0..len {
            if self.kinds.contains(&Kind::Growable) && self.one_in(100) {
                ops.extend(self.growth_under_a_graph());
            }
            let op = self.op(false);
            let refill = match op {
                Op::Drop(Thing::Memory(slot)) | Op::Forget(Thing::Memory(slot)) => Some(slot),
                _ => None,
            };
            ops.push(match self.one_in(30) {
                true => Op::OnNewThread(Box::new(op)),
                false => op,
            });
            ops.extend(refill.map(|slot| self.allocate(slot)));
        }
        ops
    }

    /// Picks an operation by weight. With `is_captured`, picks only from those that can be
    /// captured.
    fn op(&mut self, is_captured: bool) -> Op {
        let weight =
            |index: usize| usize::from(MAKERS[index].1 || !is_captured) * self.weights[index];
        let total: usize = (0..MAKERS.len()).map(weight).sum();
        let mut left = self.random.usize(..total.max(1));
        let chosen = (0..MAKERS.len()).find(|&index| {
            let is_chosen = left < weight(index);
            left = left.saturating_sub(weight(index));
            is_chosen
        });
        MAKERS[chosen.unwrap_or(0)].2(self)
    }

    fn allocate(&mut self, slot: usize) -> Op {
        // Sizes repeat, so that a dropped block can be reused.
        let len = self.longest / self.pick(&[1, 1, 1, 2, 7]) - self.random.usize(..2);
        self.lens[slot] = len;
        let (data, filled) = (
            Contents::Data(self.random.usize(..1000)),
            Contents::FilledOn(self.stream()),
        );
        Op::Allocate {
            on: self.stream(),
            slot,
            kind: self.kinds[self.random.usize(..self.kinds.len())],
            len,
            contents: self.pick(&[Contents::Zeros, data, data, filled]),
        }
    }

    /// Replays a graph whose buffer has grown since the capture, and reads only the added part.
    /// Single random operations almost never line up like this.
    #[rustfmt::skip]
    fn growth_under_a_graph(&mut self) -> [Op; 5] {
        let (on, slot, graph) = (self.stream(), self.slot(), self.slot());
        let (whole, add) = (self.longest, self.value());
        let (start, len) = (whole - whole / 4, whole / 4);
        self.lens[slot] = whole;
        [
            Op::Allocate { on, slot, kind: Kind::Growable, len: whole, contents: Contents::Zeros },
            Op::Capture {
                on, ops: vec![Op::LaunchAhead { on, slot, add }], are_branches: false, ending: Ending::Graph(graph),
            },
            Op::Grow { on, slot },
            Op::Replay { on, graph },
            Op::Download { on: self.stream(), from: Span { slot, start, len } },
        ]
    }

    fn capture(&mut self) -> Op {
        let graph = Ending::Graph(self.slot());
        Op::Capture {
            on: self.stream(),
            ops: (0..self.random.usize(..8)).map(|_| self.op(true)).collect(),
            are_branches: self.one_in(2),
            ending: match self.one_in(6) {
                true => self.pick(&[Ending::Error, Ending::Panic]),
                false => graph,
            },
        }
    }

    fn thing(&mut self) -> Thing {
        let (slot, stream) = (self.slot(), self.stream());
        let usual = [Thing::Memory(slot), Thing::Graph(slot), Thing::Future(slot)];
        match self.one_in(5) {
            true => self.pick(&[Thing::Kernels, Thing::Stream(stream)]),
            false => self.pick(&usual),
        }
    }

    fn span(&mut self) -> Span {
        let slot = self.slot();
        let (mut start, mut len) = (0, self.lens[slot]);
        if self.one_in(self.parts_rarity) {
            start = self.random.usize(..=len);
            len = self.random.usize(..=len - start);
        }
        Span { slot, start, len }
    }

    fn short_span(&mut self) -> Span {
        let span = self.span();
        let len = span.len.min(LONGEST_COMPUTED);
        Span { len, ..span }
    }

    fn value(&mut self) -> u32 {
        // A value may be any 4 bytes, a repeated 2 bytes or a repeated byte. Each of those is
        // filled by a different vendor call.
        let value = self.random.u32(..);
        self.pick(&[
            value,
            value,
            (value >> 16) * 0x1_0001,
            (value >> 24) * 0x101_0101,
        ])
    }

    fn slot(&mut self) -> usize {
        self.random.usize(..self.slots)
    }

    fn stream(&mut self) -> usize {
        self.random.usize(..self.streams)
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.random.usize(..count) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }
}
