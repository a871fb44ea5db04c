use cmdp_linalg::GramError;

use crate::{
    Constraint, FeatureError, GoalError, Mixture, SettingError, Settings, Status,
    continuous::GridPolicy,
};

/// One step, as a learner sees it.
#[derive(Debug)]
pub struct Transition<'a, S> {
    /// Where the step began.
    pub state: &'a S,
    /// The action taken there.
    pub action: usize,
    /// Every signal of the problem, in its own units.
    pub signals: &'a [f64],
    /// Where the step ended.
    pub next: &'a S,
}

/// Something that controls a system and improves as it goes. The caller owns the loop.
pub trait Learner {
    /// The system's state.
    type State;

    /// Chooses an action in `state`.
    fn act(&mut self, state: &Self::State) -> Result<usize, LearnError>;

    /// Learns from a step. One that is refused as bad input leaves the learner as it was.
    fn observe(&mut self, transition: Transition<'_, Self::State>) -> Result<(), LearnError>;

    /// The policy learned so far: the probability of each action in `state`.
    fn action_probabilities(&self, state: &Self::State) -> Result<Vec<f64>, LearnError>;

    /// The policy learned so far on a finite model, where one table cannot express it.
    fn mixture(&self) -> Option<Mixture> {
        None
    }

    /// The policy learned so far over state variables, in a form that runs without the learner.
    fn grid_policy(&self) -> Option<GridPolicy> {
        None
    }

    /// The present multiplier of each constraint, as objective per unit of that signal. For a
    /// ratio, it goes by the numerator.
    fn prices(&self) -> Vec<f64> {
        Vec::new()
    }

    /// Every parameter's value, defaults included.
    fn parameters(&self) -> Settings {
        Settings::new()
    }

    /// What the learner has to tell its user, such as that the goal seems out of reach.
    fn notes(&self) -> Vec<String> {
        self.status().findings.iter().map(ToString::to_string).collect()
    }

    /// How the run is going, for a program to read.
    fn status(&self) -> Status {
        Status::default()
    }

    /// Moves the goal's bound on the same side of the same signal, from the next step on.
    fn set_bound(&mut self, _constraint: &Constraint) -> Result<(), LearnError> {
        Err(LearnError::FixedBounds)
    }
}

/// Why a learner could not be built or could not go on.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum LearnError {
    /// The goal does not fit the signals.
    #[error(transparent)]
    Goal(#[from] GoalError),
    /// A parameter is unknown or impossible.
    #[error(transparent)]
    Setting(#[from] SettingError),
    /// The feature map broke its contract.
    #[error(transparent)]
    Features(#[from] FeatureError),
    /// The regression refused the features, as when they are too many.
    #[error(transparent)]
    Regression(#[from] GramError),
    /// A step carried the wrong number of signals.
    #[error("a step has {found} signals where the problem has {expected}")]
    SignalCount {
        /// The problem's count.
        expected: usize,
        /// The step's count.
        found: usize,
    },
    /// A signal is NaN or outside its declared range.
    #[error("signal `{name}` is {value}, outside its range of {low} to {high}")]
    SignalRange {
        /// The signal.
        name: String,
        /// The value seen.
        value: f64,
        /// The least allowed.
        low: f64,
        /// The greatest allowed.
        high: f64,
    },
    /// An action is not one of its state's.
    #[error("action {action} was taken in a state that has {available} actions")]
    Action {
        /// The action taken.
        action: usize,
        /// How many the state offers.
        available: usize,
    },
    /// The algorithm does not apply to this kind of problem.
    #[error("`{algorithm}` needs {need}")]
    Unsupported {
        /// The algorithm.
        algorithm: &'static str,
        /// What is missing.
        need: String,
    },
    /// The learner cannot change a bound once it runs.
    #[error("this learner cannot change a bound while it runs")]
    FixedBounds,
    /// The learner cannot change a bound on a ratio once it runs.
    #[error(
        "cannot set `{0}`: only `pacer` can change a bound on a ratio or a total while it runs"
    )]
    FixedRatio(Constraint),
    /// A computation inside the learner broke down.
    #[error("the learner's plan failed: {0}")]
    Numerical(String),
}
