//! Carrying [taints](crate::runtime::outcome) through a replay, step by step.

use gpu_rt_hal::sync::lock;

use super::contents::Contents;
use super::kept::KeptCallback;
use crate::runtime::access::TaintFlow;
use crate::runtime::outcome::Outcome;

/// Carries taints through steps in turn. The steps of a body may run in any number of rounds, so
/// they count as one step.
pub(super) fn propagate_taints(steps: &mut dyn Iterator<Item = &Contents>, flow: &mut TaintFlow) {
    let (mut body, mut depth) = (Vec::new(), 0);
    for step in steps {
        depth += isize::from(step.nesting);
        clear_fresh_taints(step, depth > 0);
        if depth > 0 {
            body.extend(step.owned_accesses.iter().map(|owned| owned.access()));
        } else if step.nesting < 0 {
            flow.optional_step(&std::mem::take(&mut body));
        } else {
            propagate_step_taints(step, flow);
        }
    }
}

fn clear_fresh_taints(step: &Contents, in_children_too: bool) {
    for (allocation, range) in step.fresh().filter(|(own, _)| own.is_tainted()) {
        allocation.with_taints(|taints| taints.remove(range.clone()));
    }
    if let Some(steps) = step.steps.as_ref().filter(|_| in_children_too) {
        steps.iter().for_each(|step| clear_fresh_taints(step, true));
    }
}

/// Carries taints from a step's inputs to its outputs. For a callback that uses memory, this also
/// queues the outcome that its next run will settle.
fn propagate_step_taints(step: &Contents, flow: &mut TaintFlow) {
    if let Some(steps) = &step.steps {
        return propagate_taints(&mut steps.iter(), flow);
    }
    let accesses = step.owned_accesses.iter().map(|owned| owned.access());
    let kept = (step.owners.first()).and_then(|owner| owner.downcast_ref::<KeptCallback>());
    let Some(KeptCallback { callback, .. }) = kept.filter(|_| !step.owned_accesses.is_empty())
    else {
        return flow.step(accesses, None);
    };
    let outcome = Outcome::reported();
    flow.step(accesses, Some(&outcome));
    lock(&callback.outcomes).push_back(outcome);
}
