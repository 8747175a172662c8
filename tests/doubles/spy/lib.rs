//! Stands between gpu-rt and a vendor's library, to count its handles and to fail its calls.
//!
//! That library is the machine's own, or a CUDA that needs no GPU.

mod lazy;
mod ledger;
mod thunks;

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::error::Error;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, OnceLock};

use gpu_rt::{BackendKind, Device, Module};
pub use ledger::Handle;
use ledger::Ledger;
use thunks::{Arguments, Function};

/// The signature of the kernel `step`: `(from, to, times, add, n, dawdle)`.
pub type Step = (*const u32, *mut u32, u32, u32, u32, u32);

/// The numbers are the same in CUDA's two APIs and in HIP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// One that means nothing in particular.
    Unknown = 999,
    /// The device has no room.
    OutOfMemory = 2,
    /// The driver cannot read the code.
    InvalidImage = 200,
    /// A kernel has faulted. Only the lazy CUDA plays this, by losing every device in use.
    Fault = 700,
}

/// One call: that of this function which has this many before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub struct Call {
    pub function: &'static str,
    pub number: usize,
}

/// What has happened since [`Spy::start`].
#[derive(Default)]
pub struct Report {
    /// By function. Those that only read an error are left out.
    pub calls: BTreeMap<&'static str, usize>,
    /// Whether the call that was to fail was made.
    pub has_failed: bool,
}

enum Behind {
    Lazy,
    Real(HashMap<String, Function>),
}

#[derive(Default)]
struct State {
    doomed: Option<(Call, Failure)>,
    report: Report,
    ledger: Ledger,
}

/// The one spy of this process.
pub struct Spy {
    behind: Behind,
    state: Mutex<State>,
}

static SPY: OnceLock<Spy> = OnceLock::new();

thread_local! {
    /// The runtime's last-error slot, for errors that the library behind never saw.
    static LAST_ERROR: Cell<u32> = const { Cell::new(0) };
}

type Installed = Result<&'static Spy, Box<dyn Error>>;

impl Spy {
    /// Makes the lazy CUDA this process's.
    ///
    /// # Safety
    ///
    /// No other thread reads the environment, and gpu-rt has not looked for CUDA.
    pub unsafe fn over_lazy_cuda() -> Installed {
        let names = lazy::names().map(String::from).collect();
        let files = ["libcuda.so.1", "libcudart.so.13"].map(String::from);
        // SAFETY: the caller's promise is the one needed.
        unsafe { Self::install(Behind::Lazy, names, &files, None) }
    }

    /// Stands before this machine's CUDA or HIP.
    ///
    /// # Safety
    ///
    /// No other thread reads the environment, and gpu-rt has not looked for that backend.
    pub unsafe fn over(backend: BackendKind) -> Installed {
        let (mut paths, mut files) = (Vec::new(), Vec::new());
        if backend == BackendKind::Cuda {
            let driver = cuda_runtime_sys::driver::Driver::load()?;
            let runtime = cuda_runtime_sys::AnyRuntime::load()?;
            paths.extend([driver.path(), runtime.path()].map(Path::to_owned));
            files.push("libcuda.so.1".into());
            files.push(format!("libcudart.so.{}", runtime.version().major));
        } else {
            let runtime = hip_runtime_sys::AnyRuntime::load()?;
            paths.push(runtime.path().to_owned());
            files.push(format!("libamdhip64.so.{}", runtime.version().major));
        }
        let functions = thunks::functions_of(&paths)?;
        let names = functions.keys().cloned().collect();
        // The compiler lies beside the runtime.
        let beside = paths.last().and_then(|runtime| runtime.parent());
        // SAFETY: the caller's promise is the one needed.
        unsafe { Self::install(Behind::Real(functions), names, &files, beside) }
    }

    /// # Safety
    ///
    /// No other thread reads the environment.
    unsafe fn install(
        behind: Behind,
        names: Vec<String>,
        files: &[String],
        also: Option<&Path>,
    ) -> Installed {
        let state = Mutex::default();
        let installed = SPY.set(Self { behind, state });
        installed.map_err(|_| "this process has a spy already")?;
        // SAFETY: the caller's promise is the one needed.
        unsafe { thunks::install(&names, files, also)? };
        Ok(SPY.wait())
    }

    /// Whether the lazy CUDA is behind it.
    pub fn is_lazy(&self) -> bool {
        matches!(self.behind, Behind::Lazy)
    }

    /// Counts calls afresh, and fails this one in place of making it.
    pub fn start(&self, doomed: Option<(Call, Failure)>) {
        let mut state = self.state();
        (state.doomed, state.report) = (doomed, Report::default());
    }

    /// No call fails after this.
    pub fn stop(&self) -> Report {
        let mut state = self.state();
        state.doomed = None;
        std::mem::take(&mut state.report)
    }

    /// The handles that have been made and not released, but for those whose release was failed.
    pub fn live_handles(&self) -> Vec<(Handle, usize)> {
        self.state().ledger.live()
    }

    /// Counts none of those from now on.
    pub fn write_off_handles(&self) {
        self.state().ledger.write_off();
    }

    /// Each misuse since the last time. The lazy CUDA first runs all its work, to see what that touches.
    pub fn take_complaints(&self) -> Vec<String> {
        let mut complaints = std::mem::take(&mut self.state().ledger.complaints);
        complaints.extend(lazy::finish_and_complain());
        complaints
    }

    /// Reads and clears this thread's last-error slot, as another library would.
    pub fn take_last_error(&self) -> u32 {
        LAST_ERROR.take()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// # Safety
    ///
    /// The arguments are right for the function.
    unsafe fn forward(&self, function: &str, arguments: &Arguments) -> usize {
        // SAFETY: the caller's promise is the one needed.
        unsafe {
            match &self.behind {
                Behind::Lazy => lazy::call(function, arguments) as usize,
                Behind::Real(functions) => thunks::call(functions[function], arguments),
            }
        }
    }

    /// # Safety
    ///
    /// As for `forward`.
    unsafe fn intercept(&self, function: &'static str, arguments: &Arguments) -> usize {
        let is_take = function.ends_with("GetLastError");
        let reads_error = is_take || function.ends_with("PeekAtLastError");
        // SAFETY: the caller's promise is the one needed.
        unsafe {
            match LAST_ERROR.get() {
                0 if reads_error => return self.forward(function, arguments),
                _ if is_take => return LAST_ERROR.take() as usize,
                status if reads_error => return status as usize,
                _ => {}
            }
            if let Some(failure) = self.count(function, arguments) {
                self.fail(function, arguments, failure);
                return failure as usize;
            }
            let result = self.forward(function, arguments);
            self.state()
                .ledger
                .after(function, arguments, result as u32);
            result
        }
    }

    fn count(&self, function: &'static str, arguments: &Arguments) -> Option<Failure> {
        let state = &mut *self.state();
        let count = state.report.calls.entry(function).or_default();
        let call = Call {
            function,
            number: std::mem::replace(count, *count + 1),
        };
        let doomed = state.doomed.filter(|(doomed, _)| *doomed == call);
        state.report.has_failed |= doomed.is_some();
        state.ledger.before(function, arguments, doomed.is_some());
        doomed.map(|(_, failure)| failure)
    }

    /// # Safety
    ///
    /// As for `forward`.
    unsafe fn fail(&self, function: &str, arguments: &Arguments, failure: Failure) {
        // A capture ends even if this fails.
        if let Some(prefix) = function.strip_suffix("StreamEndCapture") {
            // SAFETY: the second argument is where the graph goes.
            unsafe {
                self.forward(function, arguments);
                let graph = arguments.output::<usize>(1).replace(0);
                self.forward(&format!("{prefix}GraphDestroy"), &Arguments([graph; _]));
            }
        }
        if failure == Failure::Fault {
            lazy::lose_devices();
        }
        if function.starts_with("cuda") || function.starts_with("hip") {
            LAST_ERROR.set(failure as u32);
        }
    }
}

/// Has the kernel [`Step`], and `table`, a variable of 16 `u32`. The lazy CUDA runs no other.
pub fn module(device: &Device) -> gpu_rt::Result<Module> {
    if device.name() != lazy::NAME {
        return device.compile(include_str!("step.cu"));
    }
    // SAFETY: this driver does not read the image.
    unsafe { device.load_module(".version .target") }
}
