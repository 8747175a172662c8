//! Taints, and sets of them. [`outcome`](super) defines taints, checks and verdicts.
//!
//! Taints form a graph. Each has an optional check, and *inherits* from the taints of its work's
//! inputs. It succeeds if its check and all that it inherits do.

use std::sync::{Arc, OnceLock};

use gpu_rt_hal::Result;
use gpu_rt_hal::sync::{Mutex, lock};
use smallvec::{SmallVec, smallvec};

/// The most taints in a set. A full set is folded into one taint, so that an operation's cost does
/// not grow with the amount of queued work.
const MAX_TAINTS: usize = 8;

type Check = Arc<dyn Fn() -> Result<()> + Send + Sync>;

/// Stands for the question whether some work, and all work that it computes from, succeeded.
#[derive(Clone)]
pub(crate) struct Taint(Arc<Node>);

struct Node {
    verdict: OnceLock<Result<()>>,
    /// Emptied once there is a verdict.
    open: Mutex<Open>,
}

/// What a taint's verdict still depends on.
#[derive(Default)]
struct Open {
    /// To be called once the work is complete. If `None`, only `inherited` decides the verdict.
    check: Option<Check>,
    inherited: Vec<Taint>,
}

impl Taint {
    fn new(open: Open) -> Self {
        Self(Arc::new(Node {
            verdict: OnceLock::new(),
            open: Mutex::new(open),
        }))
    }

    pub(crate) fn with_check(check: Check) -> Self {
        let (check, inherited) = (Some(check), Vec::new());
        Self::new(Open { check, inherited })
    }

    pub(super) fn inheriting(taints: Taints) -> Self {
        let (check, inherited) = (None, taints.0.into_vec());
        Self::new(Open { check, inherited })
    }

    pub(super) fn inherit(&self, taints: Taints) {
        lock(&self.0.open).inherited.extend(taints.0);
    }

    /// Drops the check and inherits `taints`, which then decide the verdict of a placeholder.
    pub(crate) fn replace_with(&self, taints: Taints) {
        self.inherit(taints);
        self.drop_check();
    }

    pub(super) fn has_check(&self) -> bool {
        lock(&self.0.open).check.is_some()
    }

    /// Drops the check, so that only the inherited taints decide the verdict.
    pub(super) fn drop_check(&self) {
        let _check = lock(&self.0.open).check.take();
    }

    /// Sets the verdict, unless there is one already.
    pub(crate) fn settle(&self, verdict: Result<()>) {
        let _ = self.0.verdict.set(verdict);
        let _open = std::mem::take(&mut *lock(&self.0.open));
    }

    /// Returns the verdict. The work must be complete. No lock may be held, since checks are user
    /// code.
    pub(crate) fn evaluate(&self) -> Result<()> {
        self.resolve(true).cloned().unwrap_or(Ok(()))
    }

    /// Returns the verdict, if it can be found without calling a check.
    fn known(&self) -> Option<&Result<()>> {
        self.0.verdict.get().or_else(|| self.resolve(false))
    }

    /// Finds the verdict, or returns `None` if that needs a check and `may_check` is false.
    ///
    /// A chain of taints can be as long as a stream's queue, so this does not recurse.
    fn resolve(&self, may_check: bool) -> Option<&Result<()>> {
        let mut path: SmallVec<[Self; 4]> = smallvec![self.clone()];
        while let Some(taint) = path.last() {
            let mut open = lock(&taint.0.open);
            if taint.0.verdict.get().is_some() {
                drop(open);
                path.pop();
            } else if let Some(check) = &open.check {
                let check = may_check.then(|| Arc::clone(check))?;
                drop(open);
                match check() {
                    Ok(()) => taint.drop_check(),
                    failure => taint.settle(failure),
                }
            } else {
                // Look at the newest first, since it is the likeliest to have no verdict yet.
                let is_cleared = |last: &mut Self| matches!(last.0.verdict.get(), Some(Ok(())));
                while open.inherited.pop_if(is_cleared).is_some() {}
                let next = open.inherited.last().cloned();
                drop(open);
                match next.as_ref().map(|next| next.0.verdict.get()) {
                    None => taint.settle(Ok(())),
                    Some(Some(Err(failure))) => taint.settle(Err(failure.clone())),
                    Some(_) => path.extend(next),
                }
            }
        }
        self.0.verdict.get()
    }
}

/// Drops a chain in a loop, since recursion could overflow the stack.
impl Drop for Open {
    fn drop(&mut self) {
        while let Some(taint) = self.inherited.pop() {
            if let Some(node) = Arc::into_inner(taint.0) {
                self.inherited.append(&mut lock(&node.open).inherited);
            }
        }
    }
}

impl PartialEq for Taint {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Taint {}

/// A set of taints. The host may read memory if all of its taints succeed.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Taints(SmallVec<[Taint; 2]>);

impl From<Taint> for Taints {
    fn from(taint: Taint) -> Self {
        Self(smallvec![taint])
    }
}

impl Taints {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the taints that are not known to be cleared.
    fn remaining(&self) -> impl Iterator<Item = &Taint> {
        (self.0.iter()).filter(|taint| !matches!(taint.known(), Some(Ok(()))))
    }

    pub(super) fn is_cleared(&self) -> bool {
        self.remaining().next().is_none()
    }

    /// Adds the taints of `more` that are not known to be cleared.
    pub(crate) fn add(&mut self, more: &Self) {
        for taint in more.remaining() {
            // One failure decides the whole set, so the other taints are not needed.
            if matches!(
                self.0.first().map(|first| first.0.verdict.get()),
                Some(Some(Err(_)))
            ) {
                return self.0.truncate(1);
            }
            if self.0.len() == MAX_TAINTS && !self.0.contains(taint) {
                *self = Taint::inheriting(std::mem::take(self)).into();
            }
            if !self.0.contains(taint) {
                self.0.push(taint.clone());
            }
        }
    }

    /// Returns a set that evaluates `first` before these taints. If `first` fails, their checks are
    /// never called.
    pub(crate) fn only_after(mut self, first: Taint) -> Self {
        self.0.push(first);
        Taint::inheriting(self).into()
    }

    /// Returns the first failure, under the same conditions as [`Taint::evaluate`].
    pub(crate) fn evaluate(&self) -> Result<()> {
        self.0.iter().try_for_each(Taint::evaluate)
    }
}
