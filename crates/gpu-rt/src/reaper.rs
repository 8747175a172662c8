//! A device's background thread for vendor frees, which can block, so that drops never do.

use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use crate::process;
use crate::sync::lock;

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
}

impl Reaper {
    /// Runs chores in order. Where none can run, the chore is forgotten and its resource leaks.
    pub(crate) fn defer(&self, chore: impl FnMut() -> Progress + Send + 'static) {
        if let Err(chore) = self.send(Box::new(chore)) {
            std::mem::forget(chore);
        }
    }

    /// Waits for every chore that was deferred before this call.
    pub(crate) fn drain(&self) {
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

    fn send(&self, chore: Chore) -> Result<(), Chore> {
        if process::is_forked() {
            return Err(chore);
        }
        let mut chores = lock(&self.chores);
        if chores.is_none() {
            let (sender, receiver) = mpsc::channel();
            let thread = std::thread::Builder::new().name("gpu-rt-reaper".into());
            if thread.spawn(move || run(&receiver)).is_ok() {
                process::watch_for_exit();
                *chores = Some(sender);
            }
        }
        match &*chores {
            Some(sender) => sender.send(chore).map_err(|refused| refused.0),
            None => Err(chore),
        }
    }
}

fn run(chores: &Receiver<Chore>) {
    for mut chore in chores {
        let mut pause = FIRST_PAUSE;
        while let Some(Progress::NotYet) = process::unless_exiting(&mut chore) {
            std::thread::sleep(pause);
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }
}
