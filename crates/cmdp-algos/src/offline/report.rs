//! What a fit returns.

use cmdp_core::{
    Criterion, Goal, GoalError, LearnError, UnknownName,
    log::{LogError, PolicyTable, PolicyTableError},
};
use cmdp_plan::PlanError;
use indexmap::IndexMap;
use serde::Serialize;

/// What the log can vouch for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// The policy is the best that was found to keep every bound with the stated confidence.
    Optimal,
    /// No policy was found to, or the one that was given was not. The figures are the closest one's.
    Insufficient,
    /// The policy that was given keeps every bound, if there are any, with the stated confidence.
    Evaluated,
}

/// How the system was estimated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// By counting each transition.
    Counts,
    /// By dynamics fitted over the state variables.
    Variables,
    /// By a regression on the features.
    Features,
}

/// A pair at which more steps would help.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Wanted {
    /// The state's name, or its variables.
    pub state: String,
    /// The action's name.
    pub action: String,
    /// The steps that the log has there.
    pub tries: u64,
}

/// A policy, and what a log says of it. Each map is by signal, and then by each ratio of the goal.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[must_use = "the log may be insufficient"]
#[non_exhaustive]
pub struct Report {
    /// What the log can vouch for.
    pub status: Status,
    /// The objective's estimate, if there is a goal.
    pub objective: Option<f64>,
    /// Each estimate under the criterion.
    pub averages: IndexMap<String, f64>,
    /// The lower and upper confidence limits. Without a confidence, both are the estimate.
    pub intervals: IndexMap<String, [f64; 2]>,
    /// What the logged policy achieved.
    pub logged: IndexMap<String, f64>,
    /// The confidence that was asked for.
    pub confidence: Option<f64>,
    /// The bounds that the limits do not keep.
    pub missed: Vec<String>,
    /// The share of the policy's steps of which the log says nothing.
    pub outside: f64,
    /// Where more steps would help most, best first.
    pub more_data: Vec<Wanted>,
    /// What the checks found, and whatever else the reader must know, in whole sentences.
    pub notes: Vec<String>,
    /// How the system was estimated.
    pub method: Method,
    /// The steps in the log.
    pub steps: u64,
    /// If the system changed during the log, the step from which the estimate begins.
    pub changed_at: Option<u64>,
    /// The goal, with each name in the letter case that the log gives it.
    #[serde(skip)]
    pub goal: Option<Goal>,
    /// How each signal's steps add up to its value.
    #[serde(skip)]
    pub criterion: Criterion,
    /// Whether the policy was given, and not found.
    #[serde(skip)]
    pub is_given: bool,
    /// The policy, if the status is [`Status::Optimal`].
    #[serde(skip)]
    pub policy: Option<PolicyTable>,
}

/// Why a log could not be fitted. A log that is too thin is an answer, and not one of these.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum FitError {
    /// The goal does not fit the log's signals.
    #[error(transparent)]
    Goal(#[from] GoalError),
    /// A start or an action is not the log's.
    #[error(transparent)]
    Unknown(#[from] UnknownName),
    /// The policy to evaluate does not fit the log's states.
    #[error(transparent)]
    Policy(#[from] PolicyTableError),
    /// The confidence is no probability.
    #[error("the confidence must be at least 0.5 and under 1, such as 0.95, and not {0}")]
    Confidence(f64),
    /// The log, the features or the criterion are not of a kind that can be fitted.
    #[error("{0}")]
    Unsuitable(String),
    /// Without a confidence, the planner had no answer.
    #[error(transparent)]
    Plan(#[from] PlanError),
    /// A computation broke down.
    #[error("the fit failed: {0}")]
    Numerical(String),
}

impl From<LearnError> for FitError {
    fn from(fault: LearnError) -> Self {
        match fault {
            LearnError::Numerical(reason) => Self::Numerical(reason),
            other => Self::Numerical(other.to_string()),
        }
    }
}

impl From<LogError> for FitError {
    fn from(fault: LogError) -> Self {
        Self::Unsuitable(fault.to_string())
    }
}
