//! Long work, on a thread of its own while the caller waits without the GIL and looks for Ctrl-C.

use std::{
    any::Any,
    io::{self, Write},
    ops::ControlFlow,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, Receiver, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use cmdp_plan::Solver;
use pyo3::{exceptions::PyRuntimeError, prelude::*};

use crate::error::Result;

const POLL: Duration = Duration::from_millis(50);
/// How long interrupted work gets to let go of its files. After that it ends unwatched.
const GRACE: Duration = Duration::from_millis(400);
/// As much as a main thread usually has.
pub(crate) const STACK: usize = 8 << 20;

/// Tells the work that nobody waits for it any more.
#[derive(Clone, Default)]
pub(crate) struct Cancel(Arc<AtomicBool>);

impl Cancel {
    pub(crate) fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub(crate) fn solver(&self) -> Solver<'_> {
        Solver::new().on_progress(|_| match self.is_set() {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        })
    }
}

/// What the libraries log as warnings, an event at a time.
#[derive(Default)]
struct Warnings(Mutex<Vec<String>>);

impl Write for &Warnings {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(event).trim().to_owned();
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(text);
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Returns what `work` does, and passes on its warnings. A signal's exception cancels it.
pub(crate) fn run<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce(&Cancel) -> Result<T> + Send + 'static,
) -> Result<T> {
    let erased = move |cancel: &Cancel| Ok(Box::new(work(cancel)?) as Outcome);
    Ok(*run_erased(py, Box::new(erased))?.downcast().expect("that is the work's type"))
}

type Outcome = Box<dyn Any + Send>;
type Work = Box<dyn FnOnce(&Cancel) -> Result<Outcome> + Send>;

fn run_erased(py: Python<'_>, work: Work) -> Result<Outcome> {
    let (cancel, warnings) = (Cancel::default(), Arc::new(Warnings::default()));
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(tracing::Level::WARN)
        .with_writer(Arc::clone(&warnings))
        .with_level(false)
        .with_target(false)
        .without_time()
        .finish();
    let ((sender, mut receiver), flag) = (mpsc::channel(), cancel.clone());
    thread::Builder::new().name("cmdp".into()).stack_size(STACK).spawn(move || {
        let _logging = tracing::subscriber::set_default(subscriber);
        let _ = sender.send(catch_unwind(AssertUnwindSafe(|| work(&flag))));
    })?;
    let outcome = receive(py, &mut receiver).inspect_err(|_| {
        cancel.set();
        let _ = wait(py, &mut receiver, GRACE);
    })?;
    let outcome = outcome.expect("the worker sends even a panic");
    let logged = std::mem::take(&mut *warnings.0.lock().unwrap_or_else(PoisonError::into_inner));
    for warning in logged {
        py.import("cmdp._errors")?.call_method1("warn", (warning,))?;
    }
    outcome.unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str);
        let message = message.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Err(PyRuntimeError::new_err(format!("this is a fault in cmdp: {message}")).into())
    })
}

/// Waits for what a worker sends, or for a signal's exception. It is `None` if the worker has gone.
pub(crate) fn receive<T: Send>(py: Python<'_>, receiver: &mut Receiver<T>) -> PyResult<Option<T>> {
    loop {
        match wait(py, receiver, POLL) {
            Err(RecvTimeoutError::Timeout) => py.check_signals()?,
            received => return Ok(received.ok()),
        }
    }
}

fn wait<T: Send>(
    py: Python<'_>,
    receiver: &mut Receiver<T>,
    time: Duration,
) -> std::result::Result<T, RecvTimeoutError> {
    py.detach(move || receiver.recv_timeout(time))
}
