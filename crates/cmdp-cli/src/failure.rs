//! How a command ends when it does not succeed.

use std::{error::Error, fmt::Display, io::ErrorKind};

use cmdp_core::{Criterion, chain::ChainError};
use cmdp_lab::{FileError, LabError};
use cmdp_plan::{Infeasibility, PlanError, Verdict};

use crate::{json, output};

pub(crate) const STATUSES: &str = "Exit status: 0 done, 1 a run, a solve or a write failed, 2 bad input, 3 infeasible or unbounded goal, or insufficient log.";

/// A message for standard error and an exit status.
pub(crate) struct Failure {
    status: u8,
    message: String,
}

impl Failure {
    /// Whoever read standard output has seen enough, which is no fault.
    pub(crate) const CLOSED_PIPE: Self = Self { status: 0, message: String::new() };

    /// The input was fine, but the work could not be done.
    pub(crate) fn broken(message: impl Display) -> Self {
        Self { status: 1, message: message.to_string() }
    }

    pub(crate) fn bad_input(message: impl Display) -> Self {
        Self { status: 2, message: message.to_string() }
    }

    /// An empty message prints nothing, for when standard output has said it all.
    pub(crate) fn infeasible(message: impl Display) -> Self {
        Self { status: 3, message: message.to_string() }
    }

    /// Explains an infeasible goal, and with `json` prints how far each bound can go on its own.
    pub(crate) fn unmet_goal(infeasibility: &Infeasibility, json: bool) -> Self {
        Self::unmet_goal_after(None, infeasibility, json)
    }

    /// The same where the goal is that after a change at this step.
    pub(crate) fn unmet_goal_after(
        step: Option<u64>,
        infeasibility: &Infeasibility,
        json: bool,
    ) -> Self {
        if json {
            let mut answer = json::infeasible(infeasibility);
            step.into_iter().for_each(|step| answer["change_step"] = step.into());
            // The status says more than a failure to print could.
            let _ = output::print_json(&answer);
        }
        let cause = LabError::from(infeasibility.clone());
        step.into_iter()
            .fold(cause, |cause, step| LabError::Change { step, cause: cause.into() })
            .into()
    }

    /// The optimum, or else the reason that there is none, which with `json` is printed too.
    pub(crate) fn unless_optimal<T>(
        verdict: Result<Verdict<T>, PlanError>,
        criterion: &Criterion,
        json: bool,
    ) -> Result<T, Self> {
        let (answer, failure) = match verdict {
            Ok(Verdict::Optimal(optimum)) => return Ok(optimum),
            Ok(Verdict::Infeasible(why)) if *criterion == Criterion::AVERAGE => {
                (json::infeasible(&why), Self::infeasible(why))
            }
            Ok(Verdict::Infeasible(why)) => {
                (json::infeasible(&why), Self::infeasible(format!("for the {criterion}, {why}")))
            }
            Err(PlanError::Unbounded(why)) => {
                (json::unbounded(&why), Self::infeasible(format!("for the {criterion}, {why}")))
            }
            Err(error) => return Err(error.into()),
        };
        if json {
            // The status says more than a failure to print could.
            let _ = output::print_json(&json::under(criterion, answer));
        }
        Err(failure)
    }

    pub(crate) fn report(self) -> u8 {
        if !self.message.is_empty() {
            output::note(format_args!("error: {}", self.message));
        }
        self.status
    }
}

/// An error is bad input unless its type says otherwise.
impl<E: Error + 'static> From<E> for Failure {
    fn from(error: E) -> Self {
        Self { status: status(&error), message: error.to_string() }
    }
}

fn status(error: &(dyn Error + 'static)) -> u8 {
    match error.downcast_ref() {
        Some(LabError::Experiment { cause, .. } | LabError::Change { cause, .. }) => {
            return status(&**cause);
        }
        Some(LabError::File(cause)) => return status(cause),
        Some(LabError::Plan(cause)) => return status(cause),
        Some(LabError::Infeasible(_)) => return 3,
        Some(LabError::Run { .. } | LabError::Panic(_)) => return 1,
        _ => {}
    }
    match error.downcast_ref() {
        Some(PlanError::Chain(ChainError::TooManyFeatures { .. })) => 2,
        Some(PlanError::Unbounded(_)) => 3,
        Some(PlanError::Numerical(_) | PlanError::Chain(_)) => 1,
        _ if error.downcast_ref().is_some_and(is_failed_write) => 1,
        _ => 2,
    }
}

/// A name that a format cannot hold is bad input instead.
fn is_failed_write(file: &FileError) -> bool {
    !file.is_read() && file.cause.kind() != ErrorKind::InvalidInput
}
