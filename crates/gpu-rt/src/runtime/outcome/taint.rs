//! Open questions about work, and sets of them.

use std::sync::{Arc, OnceLock};

use gpu_rt_hal::Result;
use gpu_rt_hal::sync::{Mutex, lock};
use smallvec::{SmallVec, smallvec};

/// A larger set becomes one doubt, so that what an operation costs does not grow with the backlog.
const MAX_TAINTS: usize = 8;

type Check = Arc<dyn Fn() -> Result<()> + Send + Sync>;

/// Whether some work succeeded, and all that it computes from did.
#[derive(Clone)]
pub(crate) struct Taint(Arc<Node>);

struct Node {
    verdict: OnceLock<Result<()>>,
    /// Emptied once there is a verdict.
    open: Mutex<Open>,
}

#[derive(Default)]
struct Open {
    /// To be asked once the work is complete. With none, only what it inherits is left.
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

    pub(crate) fn asking(check: Check) -> Self {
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

    /// From now on, only these count.
    pub(crate) fn replace_with(&self, taints: Taints) {
        self.inherit(taints);
        self.drop_check();
    }

    pub(super) fn has_check(&self) -> bool {
        lock(&self.0.open).check.is_some()
    }

    /// From now on, only what it inherits counts.
    pub(super) fn drop_check(&self) {
        let _check = lock(&self.0.open).check.take();
    }

    /// Only the first verdict counts.
    pub(crate) fn settle(&self, verdict: Result<()>) {
        let _ = self.0.verdict.set(verdict);
        let _open = std::mem::take(&mut *lock(&self.0.open));
    }

    /// The verdict. The work is complete, and no lock is held, since this may run a user's code.
    pub(crate) fn evaluate(&self) -> Result<()> {
        self.resolve(true).cloned().unwrap_or(Ok(()))
    }

    /// The verdict, if that takes no check.
    fn known(&self) -> Option<&Result<()>> {
        self.0.verdict.get().or_else(|| self.resolve(false))
    }

    /// A chain is as long as a stream's backlog, so this does not recurse.
    fn resolve(&self, may_ask: bool) -> Option<&Result<()>> {
        let mut path: SmallVec<[Self; 4]> = smallvec![self.clone()];
        while let Some(taint) = path.last() {
            let mut open = lock(&taint.0.open);
            if taint.0.verdict.get().is_some() {
                drop(open);
                path.pop();
            } else if let Some(check) = &open.check {
                let check = may_ask.then(|| Arc::clone(check))?;
                drop(open);
                match check() {
                    Ok(()) => taint.drop_check(),
                    failure => taint.settle(failure),
                }
            } else {
                // The newest comes first, being the likeliest to be open.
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

/// Memory is good if all of its doubts are cleared.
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

    /// Those that are not known to be cleared.
    fn remaining(&self) -> impl Iterator<Item = &Taint> {
        (self.0.iter()).filter(|taint| !matches!(taint.known(), Some(Ok(()))))
    }

    pub(super) fn is_cleared(&self) -> bool {
        self.remaining().next().is_none()
    }

    pub(crate) fn add(&mut self, more: &Self) {
        for taint in more.remaining() {
            // One failure is enough, and makes the rest needless.
            if matches!(
                self.0.first().map(|own| own.0.verdict.get()),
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

    /// The same, where `first` is judged first. If it fails, the rest are never asked.
    pub(crate) fn only_after(mut self, first: Taint) -> Self {
        self.0.push(first);
        Taint::inheriting(self).into()
    }

    /// As for [`Taint::evaluate`].
    pub(crate) fn evaluate(&self) -> Result<()> {
        self.0.iter().try_for_each(Taint::evaluate)
    }
}
