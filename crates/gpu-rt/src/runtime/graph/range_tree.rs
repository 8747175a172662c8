//! An interval tree that finds the steps which have used a range of one allocation.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;

use smallvec::SmallVec;

use super::contents::overlap;
use super::step_sets::{StepSet, StepSets};

/// Maps ranges to the steps that used them.
///
/// It has one treap for each power of two of the ranges' lengths. Among ranges of similar length,
/// those that overlap a given range lie in a few contiguous runs, so a query visits few nodes.
#[derive(Default)]
pub(super) struct RangeTree(SmallVec<[(u32, Treap); 1]>);

impl RangeTree {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn insert(&mut self, range: &Range<usize>, step: usize) {
        let class = range.len().leading_zeros();
        let place = self.0.binary_search_by_key(&class, |(class, _)| *class);
        let (Ok(at) | Err(at)) = place.inspect_err(|&at| self.0.insert(at, (class, Treap(None))));
        self.0[at].1.insert(range, step);
    }

    /// Returns the steps whose ranges overlap `range`.
    pub(super) fn overlapping(&mut self, range: &Range<usize>, sets: &mut StepSets) -> StepSet {
        let mut steps = StepSet::EMPTY;
        for (_, treap) in self.0.iter_mut().rev() {
            let more = treap.overlapping(range, sets);
            steps = sets.union(steps, more);
        }
        steps
    }
}

/// A treap with one node for each distinct range, sorted by start and then by end.
///
/// Each subtree caches the union of its steps, so a query that overlaps many ranges need not visit
/// each one.
#[derive(Default)]
struct Treap(Option<Box<Node>>);

struct Node {
    range: Range<usize>,
    steps: StepSet,
    /// Steps that the next query merges into `steps`. Memory that is only read, such as a model's
    /// weights, is never queried and so never pays for the merge.
    new_steps: SmallVec<[usize; 2]>,
    priority: u64,
    children: [Treap; 2],
    /// From the lowest start in the subtree to the highest end.
    outer: Range<usize>,
    /// From the highest start in the subtree to the lowest end, which may be backwards. A range
    /// that overlaps this overlaps every range in the subtree.
    inner: Range<usize>,
    /// The cached steps of the whole subtree. It is cleared when the subtree changes.
    all_steps: Option<StepSet>,
}

impl Node {
    /// Recomputes the bounds after the subtree has changed, and clears the cached steps.
    fn refresh(&mut self) {
        let (mut outer, mut inner) = (self.range.clone(), self.range.clone());
        for child in self.children.iter().flat_map(|child| &child.0) {
            outer = outer.start.min(child.outer.start)..outer.end.max(child.outer.end);
            inner = inner.start.max(child.inner.start)..inner.end.min(child.inner.end);
        }
        (self.outer, self.inner, self.all_steps) = (outer, inner, None);
    }
}

impl Treap {
    fn insert(&mut self, range: &Range<usize>, step: usize) {
        let node = self.0.get_or_insert_with(|| {
            Box::new(Node {
                range: range.clone(),
                steps: StepSet::EMPTY,
                new_steps: SmallVec::new(),
                priority: BuildHasherDefault::<DefaultHasher>::new().hash_one(range),
                children: Default::default(),
                outer: range.clone(),
                inner: range.clone(),
                all_steps: None,
            })
        });
        if node.range == *range {
            node.new_steps.push(step);
        } else {
            let side = usize::from((range.start, range.end) > (node.range.start, node.range.end));
            let (priority, child) = (node.priority, &mut node.children[side]);
            child.insert(range, step);
            // Rotate the child above this node if it has the higher priority.
            if let Some(mut risen) = child.0.take_if(|child| child.priority > priority) {
                *child = std::mem::take(&mut risen.children[1 - side]);
                node.refresh();
                std::mem::swap(node, &mut risen);
                node.children[1 - side] = Self(Some(risen));
            }
        }
        node.refresh();
    }

    fn overlapping(&mut self, range: &Range<usize>, sets: &mut StepSets) -> StepSet {
        let Some(node) = self.0.as_mut().filter(|node| overlap(&node.outer, range)) else {
            return StepSet::EMPTY;
        };
        let is_all = overlap(&node.inner, range);
        if let Some(steps) = node.all_steps.filter(|_| is_all) {
            return steps;
        }
        let mut steps = StepSet::EMPTY;
        if overlap(&node.range, range) {
            let new_steps = node.new_steps.drain(..).map(StepSet::of);
            node.steps = new_steps.fold(node.steps, |steps, step| sets.union(steps, step));
            steps = node.steps;
        }
        for child in &mut node.children {
            let more = child.overlapping(range, sets);
            steps = sets.union(steps, more);
        }
        if is_all {
            node.all_steps = Some(steps);
        }
        steps
    }
}
