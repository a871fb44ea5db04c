//! Our errors as Python's.

use std::{any::Any, error::Error as StdError, fmt::Display, io};

use cmdp_algos::offline::FitError;
use cmdp_core::{LearnError, chain::ChainError};
use cmdp_lab::{FileError, LabError};
use cmdp_plan::PlanError;
use pyo3::{
    PyErr,
    exceptions::{PyOSError, PyRuntimeError, PyValueError},
};

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// An exception that any error converts to, with or without the GIL.
pub(crate) struct Error(PyErr);

impl Error {
    pub(crate) fn value(message: impl Display) -> Self {
        Self(PyValueError::new_err(message.to_string()))
    }
}

impl From<Error> for PyErr {
    fn from(Error(exception): Error) -> Self {
        exception
    }
}

impl<E: StdError + 'static> From<E> for Error {
    fn from(error: E) -> Self {
        let mut error = Some(error);
        match (&mut error as &mut dyn Any).downcast_mut::<Option<PyErr>>().and_then(Option::take) {
            Some(exception) => Self(exception),
            None => {
                let error = error.expect("only an exception is taken");
                Self(exception(&error, error.to_string()))
            }
        }
    }
}

/// An error is a `ValueError` unless its innermost cause says otherwise.
fn exception(error: &(dyn StdError + 'static), message: String) -> PyErr {
    match error.downcast_ref() {
        Some(LabError::Experiment { cause, .. } | LabError::Change { cause, .. }) => {
            return exception(&**cause, message);
        }
        Some(LabError::File(cause)) => return exception(cause, message),
        Some(LabError::Plan(cause)) => return exception(cause, message),
        Some(LabError::Run { .. } | LabError::Panic(_)) => return PyRuntimeError::new_err(message),
        _ => {}
    }
    if let Some(FitError::Plan(cause)) = error.downcast_ref() {
        return exception(cause, message);
    }
    if let Some(FileError { path, cause, .. }) = error.downcast_ref() {
        return match cause.raw_os_error() {
            // `OSError` picks its subclass by the number, which on Windows is another kind of code.
            Some(number) if cfg!(unix) => {
                let reason = cause.to_string().replace(&format!(" (os error {number})"), "");
                PyOSError::new_err((number, reason, path.clone().into_os_string()))
            }
            _ if cause.kind() == io::ErrorKind::InvalidInput => PyValueError::new_err(message),
            _ => io::Error::new(cause.kind(), message).into(),
        };
    }
    let is_numerical = match error.downcast_ref() {
        Some(PlanError::Chain(ChainError::TooManyFeatures { .. })) => false,
        Some(PlanError::Numerical(_) | PlanError::Chain(_)) => true,
        _ => {
            matches!(error.downcast_ref(), Some(LearnError::Numerical(_)))
                || matches!(error.downcast_ref(), Some(FitError::Numerical(_)))
        }
    };
    if is_numerical { PyRuntimeError::new_err(message) } else { PyValueError::new_err(message) }
}
