//! Which steps have used which ranges of one allocation.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;

use super::contents::overlap;
use super::step_sets::{StepSet, StepSets};

/// A treap with a node for each distinct range. A subtree remembers the union of its steps, so an
/// access that overlaps many ranges need not visit each.
#[derive(Default)]
pub(super) struct RangeTree(Option<Box<Node>>);

struct Node {
    range: Range<usize>,
    steps: StepSet,
    priority: u64,
    children: [RangeTree; 2],
    /// From the subtree's first start to its last end.
    outer: Range<usize>,
    /// From its last start to its first end, which may be backwards. What overlaps this overlaps all.
    inner: Range<usize>,
    /// The steps of the whole subtree, if they have been asked for since it changed.
    all_steps: Option<StepSet>,
}

/// Ranges of like length sort together, so that those which overlap any one range lie in a few runs.
fn key(range: &Range<usize>) -> (u32, usize, usize) {
    (range.len().leading_zeros(), range.start, range.end)
}

impl Node {
    fn refresh(&mut self) {
        let (mut outer, mut inner) = (self.range.clone(), self.range.clone());
        for child in self.children.iter().flat_map(|child| &child.0) {
            outer = outer.start.min(child.outer.start)..outer.end.max(child.outer.end);
            inner = inner.start.max(child.inner.start)..inner.end.min(child.inner.end);
        }
        (self.outer, self.inner, self.all_steps) = (outer, inner, None);
    }
}

impl RangeTree {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(super) fn insert(&mut self, range: &Range<usize>, step: usize, sets: &mut StepSets) {
        let node = self.0.get_or_insert_with(|| {
            Box::new(Node {
                range: range.clone(),
                steps: StepSet::EMPTY,
                priority: BuildHasherDefault::<DefaultHasher>::new().hash_one(range),
                children: Default::default(),
                outer: range.clone(),
                inner: range.clone(),
                all_steps: None,
            })
        });
        if node.range == *range {
            node.steps = sets.union(node.steps, StepSet::of(step));
        } else {
            let side = usize::from(key(range) > key(&node.range));
            let (priority, child) = (node.priority, &mut node.children[side]);
            child.insert(range, step, sets);
            if let Some(mut risen) = child.0.take_if(|child| child.priority > priority) {
                *child = std::mem::take(&mut risen.children[1 - side]);
                node.refresh();
                std::mem::swap(node, &mut risen);
                node.children[1 - side] = Self(Some(risen));
            }
        }
        node.refresh();
    }

    /// The steps whose ranges overlap this one.
    pub(super) fn overlapping(&mut self, range: &Range<usize>, sets: &mut StepSets) -> StepSet {
        let Some(node) = self.0.as_mut().filter(|node| overlap(&node.outer, range)) else {
            return StepSet::EMPTY;
        };
        let is_all = overlap(&node.inner, range);
        if let Some(steps) = node.all_steps.filter(|_| is_all) {
            return steps;
        }
        let mut steps = match overlap(&node.range, range) {
            true => node.steps,
            false => StepSet::EMPTY,
        };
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
