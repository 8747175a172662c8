//! A device's background thread for vendor frees, which can block, so that drops never do.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use crate::sync::lock;
use crate::{exit, process};

/// The thread ends after this long with nothing to do, since a process may make thousands of CPU devices.
const PATIENCE: Duration = Duration::from_secs(2);
const FIRST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

pub(crate) enum Progress {
    Done,
    /// The device is still using it. The chore runs again after a pause, since a vendor's own wait
    /// would spin a core and could not be stopped at exit.
    NotYet,
}

type Chore = Box<dyn FnMut() -> Progress + Send>;

#[derive(Default)]
pub(crate) struct Reaper {
    chores: Mutex<Option<Sender<Chore>>>,
    first_start: OnceLock<()>,
}

impl Reaper {
    /// Runs chores in order. Where none can run, the chore is forgotten and its resource leaks.
    pub(crate) fn defer(&'static self, chore: impl FnMut() -> Progress + Send + 'static) {
        if let Err(chore) = self.send(Box::new(chore)) {
            std::mem::forget(chore);
        }
    }

    /// Waits for every chore that was deferred before this call.
    pub(crate) fn drain(&'static self) {
        if lock(&self.chores).is_none() {
            return;
        }
        let (alive, dropped) = mpsc::channel::<()>();
        drop(self.send(Box::new(move || {
            let _held_until_done = &alive;
            Progress::Done
        })));
        let _ = dropped.recv();
    }

    fn send(&'static self, chore: Chore) -> Result<(), Chore> {
        if process::is_forked() {
            return Err(chore);
        }
        let mut chores = lock(&self.chores);
        if chores.is_none() {
            let (sender, receiver) = mpsc::channel();
            let thread = std::thread::Builder::new().name("gpu-rt-reaper".into());
            if thread.spawn(move || self.run(&receiver)).is_ok() {
                self.first_start.get_or_init(exit::watch);
                *chores = Some(sender);
            }
        }
        match &*chores {
            Some(sender) => sender.send(chore).map_err(|refused| refused.0),
            None => Err(chore),
        }
    }

    fn next(&self, chores: &Receiver<Chore>) -> Option<Chore> {
        chores.recv_timeout(PATIENCE).ok().or_else(|| {
            // Chores are sent under this lock, so none can be left behind.
            let mut sender = lock(&self.chores);
            chores.try_recv().inspect_err(|_| *sender = None).ok()
        })
    }

    fn run(&self, chores: &Receiver<Chore>) {
        while let Some(mut chore) = self.next(chores) {
            let mut pause = FIRST_PAUSE;
            while let Some(Progress::NotYet) = exit::unless_begun(&mut chore) {
                std::thread::sleep(pause);
                pause = (pause * 2).min(LONGEST_PAUSE);
            }
        }
    }
}
