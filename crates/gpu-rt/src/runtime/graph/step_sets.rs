//! Sets of steps that share their storage, so that recording a step costs no more in a wide graph
//! than in a narrow one.
//!
//! Every step belongs to one *chain*: a sequence in which each step depends on the one before. A
//! set stores at most one step of each chain, which stands for the chain's earlier steps too.
//!
//! A set is an immutable trie, keyed by the digits of the chain's number. A *branch* is an inner
//! node of that trie. Results are cached for each pair of branches, so an operation visits only the
//! parts of its sets that it has not seen before.

use std::collections::HashMap;

const DIGIT_BITS: usize = 3;
const WIDTH: usize = 1 << DIGIT_BITS;

/// A handle to a set in [`StepSets`]. Zero is the empty set, an odd number encodes one step, and
/// any other even number encodes a branch.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct StepSet(u32);

impl StepSet {
    pub(super) const EMPTY: Self = Self(0);

    fn numbered(number: usize) -> Self {
        Self(u32::try_from(number).expect("so many steps or branches take over 100 GB"))
    }

    pub(super) fn of(step: usize) -> Self {
        Self::numbered(2 * step + 1)
    }

    fn step(self) -> Option<usize> {
        (self.0 % 2 == 1).then_some(self.0 as usize / 2)
    }

    fn branch(self) -> Option<usize> {
        (self.0 as usize / 2)
            .checked_sub(1)
            .filter(|_| self.step().is_none())
    }
}

struct Branch {
    children: [StepSet; WIDTH],
    /// Cleared once a search finds that no step under this branch is the last of its chain. Chains
    /// only grow, so that stays true.
    may_end_chain: bool,
}

/// The storage for all sets of one plan.
#[derive(Default)]
pub(super) struct StepSets {
    /// For each step, its chain.
    chains: Vec<usize>,
    /// For each chain, its last step.
    ends: Vec<usize>,
    branches: Vec<Branch>,
    /// Cached unions, keyed by the operands and their depth in the trie. A set of one step can
    /// occur at any depth, so the operands alone do not give it.
    unions: HashMap<(StepSet, StepSet, u8), StepSet>,
    /// Cached results of `latest_outside`.
    latest_outside: HashMap<(StepSet, StepSet), Option<usize>>,
}

impl StepSets {
    /// Assigns the next step, which follows all of `earlier`, to a chain. It extends a chain that
    /// ends in `earlier` if there is one, and otherwise starts a new chain.
    pub(super) fn add_step(&mut self, earlier: StepSet) {
        let step = self.chains.len();
        let chain = self.open_chain(earlier).unwrap_or_else(|| {
            self.ends.push(step);
            self.ends.len() - 1
        });
        self.ends[chain] = step;
        self.chains.push(chain);
    }

    /// Returns a chain whose last step is in `set`, if there is one.
    fn open_chain(&mut self, set: StepSet) -> Option<usize> {
        if let Some(step) = set.step() {
            return Some(self.chains[step]).filter(|&chain| self.ends[chain] == step);
        }
        let branch = set.branch().filter(|&at| self.branches[at].may_end_chain)?;
        let children = self.branches[branch].children;
        let found = children.into_iter().find_map(|set| self.open_chain(set));
        self.branches[branch].may_end_chain = found.is_some();
        found
    }

    pub(super) fn chain_of(&self, step: usize) -> usize {
        self.chains[step]
    }

    pub(super) fn chain_count(&self) -> usize {
        self.ends.len()
    }

    /// Returns the child index for a step at this depth of the trie.
    fn digit(&self, step: usize, depth: u8) -> usize {
        (self.chains[step] >> (usize::from(depth) * DIGIT_BITS)) % WIDTH
    }

    /// Returns a set's children at `depth`, treating a single step as a branch with one child.
    fn children(&self, set: StepSet, depth: u8) -> [StepSet; WIDTH] {
        let mut children = [StepSet::EMPTY; WIDTH];
        if let Some(branch) = set.branch() {
            children = self.branches[branch].children;
        } else if let Some(step) = set.step() {
            children[self.digit(step, depth)] = set;
        }
        children
    }

    pub(super) fn contains(&self, set: StepSet, step: usize) -> bool {
        self.contains_at(set, step, 0)
    }

    fn contains_at(&self, set: StepSet, step: usize, depth: u8) -> bool {
        match set.branch() {
            Some(branch) => {
                let child = self.branches[branch].children[self.digit(step, depth)];
                self.contains_at(child, step, depth + 1)
            }
            None => (set.step())
                .is_some_and(|last| self.chains[last] == self.chains[step] && last >= step),
        }
    }

    pub(super) fn union(&mut self, a: StepSet, b: StepSet) -> StepSet {
        self.union_within(a, b, &mut { usize::MAX })
    }

    /// Like `union`, but subtracts from `budget` for each pair of branches that it visits. If the
    /// budget reaches zero, the result may lack steps of `b`.
    pub(super) fn union_within(&mut self, a: StepSet, b: StepSet, budget: &mut usize) -> StepSet {
        self.union_at(a, b, 0, budget)
    }

    fn union_at(&mut self, a: StepSet, b: StepSet, depth: u8, budget: &mut usize) -> StepSet {
        if a == StepSet::EMPTY || b == StepSet::EMPTY || a == b {
            return StepSet(a.0.max(b.0));
        }
        if let Some((a, b)) = a.step().zip(b.step())
            && self.chains[a] == self.chains[b]
        {
            return StepSet::of(a.max(b));
        }
        // Equal operands must give the same branch, or every set built on it would miss the cache.
        if let Some(&known) = self.unions.get(&(a, b, depth)) {
            return known;
        }
        // Adding a single step walks only one path, so only a pair of branches is charged.
        if a.branch().and(b.branch()).is_some() {
            let Some(left) = budget.checked_sub(1) else {
                return a;
            };
            *budget = left;
        }
        let (of_a, of_b) = (self.children(a, depth), self.children(b, depth));
        let children =
            std::array::from_fn(|at| self.union_at(of_a[at], of_b[at], depth + 1, budget));
        let union = if children == of_a {
            a
        } else if children == of_b {
            b
        } else {
            self.branches.push(Branch {
                children,
                may_end_chain: true,
            });
            StepSet::numbered(2 * self.branches.len())
        };
        if *budget > 0 {
            self.unions.insert((a, b, depth), union);
        }
        union
    }

    /// Returns the latest step that is in `set` but not in `other`.
    pub(super) fn latest_outside(&mut self, set: StepSet, other: StepSet) -> Option<usize> {
        self.latest_outside_at(set, other, 0)
    }

    fn latest_outside_at(&mut self, set: StepSet, other: StepSet, depth: u8) -> Option<usize> {
        if set == other || set.branch().is_none() {
            return (set.step()).filter(|&step| !self.contains_at(other, step, depth));
        }
        if let Some(&known) = self.latest_outside.get(&(set, other)) {
            return known;
        }
        let pairs = std::iter::zip(self.children(set, depth), self.children(other, depth));
        let latest = pairs
            .filter_map(|(set, other)| self.latest_outside_at(set, other, depth + 1))
            .max();
        self.latest_outside.insert((set, other), latest);
        latest
    }

    /// Frees the cached results. Call this once no more steps will be added.
    pub(super) fn shrink(&mut self) {
        (self.unions, self.latest_outside) = Default::default();
    }
}
