//! Primal-dual LSVI-UCB for episodic problems: [`lsvi`](crate::lsvi) with a regression for each step.

use cmdp_core::{
    Constraint, Domain, Features, LearnError, Learner, Problem, Settings, Stream, Transition,
};

use crate::{
    Planning, RestoreError, Saved,
    keys::Reader,
    lsvi::{
        Lsvi, Memory,
        parameters::{self, Parameters},
    },
    saved::restorable,
};

/// This learner's name on the command line.
pub const NAME: &str = "episodic-lsvi";

crate::keys::parameters! {
    /// The settings that [`EpisodicLsvi::new`] takes. `K` is the number of plans.
    pub const PARAMETERS;
    preset from preset;
    /// H, the length of an episode
    horizon: usize = { "the model's period" }, parameters::HORIZONS;
    /// the bonus's weight
    beta: f64 = 0.5, Domain::Between(0.0, 1e12);
    /// the soft-max's sharpness
    alpha: f64 = { "T / H^2" }, parameters::ALPHAS;
    /// the multipliers' step size
    eta: f64 = { "10 sqrt(K) / T" }, Domain::NonNegative;
    xi from preset;
    epsilon from preset;
    /// the regression's ridge; the default makes an untried pair worth H
    ridge: f64 = { "(0.5 / H)^2" }, Domain::Between(1e-12, 1e12);
    /// also clips action values at 0
    floor: bool = true;
    replan_every from lsvi;
    constant from preset;
    successors from preset;
    slater_gap from preset;
}

/// `settings`, with the length of a problem's episodes as the horizon unless they give one.
#[doc(hidden)]
pub fn with_period(settings: &Settings, period: Option<usize>) -> Result<Settings, LearnError> {
    match period {
        Some(period) => Ok(key::horizon.fill(settings.clone(), period)),
        None if settings.get(key::horizon.row.name).is_some() => Ok(settings.clone()),
        None => {
            let need = "a problem with episodes, or their length as the parameter `horizon`";
            Err(LearnError::Unsupported { algorithm: NAME, need: need.to_owned() })
        }
    }
}

/// The learner. The run must begin at the start of an episode.
#[derive(Clone, Debug)]
pub struct EpisodicLsvi<F>(Lsvi<F>);

impl<F: Features> EpisodicLsvi<F> {
    /// A learner for a run of `steps` steps. `settings` must give the episodes' `horizon`.
    pub fn new(
        features: F,
        problem: &Problem,
        steps: u64,
        settings: &Settings,
        stream: Stream,
    ) -> Result<Self, LearnError> {
        problem.require_ranges(NAME)?;
        let parameters =
            Parameters::episodic(&features, problem, steps, Reader::new(settings, PARAMETERS)?)?;
        Lsvi::with_parameters(features, problem, parameters, stream).map(Self)
    }

    /// Everything needed to [`restore`](Self::restore) this learner.
    pub fn save(&self) -> Saved<Memory> {
        self.0.save_as(NAME)
    }

    /// Continues a saved learner, given the same features and problem.
    pub fn restore(
        features: F,
        problem: &Problem,
        saved: Saved<Memory>,
    ) -> Result<Self, RestoreError> {
        Lsvi::restore_as(NAME, features, problem, saved).map(Self)
    }
}

restorable!(EpisodicLsvi<F>, Memory);

impl<F: Features> Planning for EpisodicLsvi<F> {
    fn plan_is_due(&self) -> bool {
        self.0.plan_is_due()
    }
}

impl<F: Features> Learner for EpisodicLsvi<F> {
    type State = F::State;

    fn act(&mut self, state: &F::State) -> Result<usize, LearnError> {
        self.0.act(state)
    }

    fn observe(&mut self, step: Transition<'_, F::State>) -> Result<(), LearnError> {
        self.0.observe(step)
    }

    fn action_probabilities(&self, state: &F::State) -> Result<Vec<f64>, LearnError> {
        self.0.action_probabilities(state)
    }

    fn prices(&self) -> Vec<f64> {
        self.0.prices()
    }

    fn set_bound(&mut self, constraint: &Constraint) -> Result<(), LearnError> {
        self.0.set_bound(constraint)
    }

    fn parameters(&self) -> Settings {
        self.0.parameters()
    }
}
