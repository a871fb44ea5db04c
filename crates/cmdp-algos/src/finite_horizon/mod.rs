//! The finite-horizon approximation of Chen, Jain and Luo (2022).
//!
//! Time is cut into blocks. Each follows the best H-step policy that meets the bounds under some
//! plausible kernel.

mod oracle;
mod parameters;
mod plans;
mod snapshot;
#[cfg(test)]
mod tests;

use cmdp_core::{
    Constraint, FeatureTable, LearnError, Learner, Pairs, Problem, Settings, Stream, Transition,
};
pub use parameters::PARAMETERS;
use parameters::Parameters;
use plans::Plans;

pub use crate::saved::format_2::FiniteHorizon as Memory;
use crate::{
    Planning,
    adjustable::AdjustableProblem,
    confidence::ConfidenceSet,
    empirical_policy::EmpiricalPolicy,
    experience::Tally,
    keys::Reader,
    observer::{Seen, one_hot, scratch_for},
};

/// This learner's name on the command line.
pub const NAME: &str = "finite-horizon";

/// The learner. See [`PARAMETERS`] for its settings.
#[derive(Clone, Debug)]
pub struct FiniteHorizon {
    features: FeatureTable,
    problem: AdjustableProblem,
    parameters: Parameters,
    tally: Tally,
    plans: Plans,
    /// The step from which the confidence set is out of date.
    stale_from: u64,
    /// The visits left to each pair until it has twice those that the confidence set knows of.
    until_doubled: Vec<u64>,
    /// The latest block's multipliers.
    multipliers: Vec<f64>,
    policy_is_due: bool,
    step_in_block: usize,
    steps: u64,
    empirical: EmpiricalPolicy,
    stream: Stream,
}

impl FiniteHorizon {
    /// A learner whose defaults suit a run of `steps` steps. It may be run for longer.
    pub fn new(
        pairs: &Pairs,
        problem: &Problem,
        steps: u64,
        settings: &Settings,
        stream: Stream,
    ) -> Result<Self, LearnError> {
        problem.require_ranges(NAME)?;
        let features = one_hot(pairs)?;
        Ok(Self {
            problem: AdjustableProblem::new(problem),
            parameters: Parameters::new(
                &features,
                problem,
                steps,
                Reader::new(settings, PARAMETERS)?,
            )?,
            tally: Tally::new(pairs, problem),
            plans: Plans::default(),
            stale_from: 0,
            until_doubled: vec![0; pairs.pair_count()],
            multipliers: vec![0.0; problem.unit_bounds().len()],
            policy_is_due: true,
            step_in_block: 0,
            steps: 0,
            empirical: EmpiricalPolicy::new(&features),
            features,
            stream,
        })
    }

    fn renew_confidence_set(&mut self) {
        let (pairs, terms) = (self.features.pairs(), self.problem.terms().len());
        self.plans.renew(ConfidenceSet::new(&self.tally, pairs, terms, self.parameters.iota));
        self.stale_from = (self.steps as f64 * (1.0 + self.parameters.refresh)) as u64;
        for (pair, visits) in self.until_doubled.iter_mut().enumerate() {
            *visits = self.tally.count(pair) as u64;
        }
    }

    fn begin_block(&mut self, start: usize) {
        if self.steps >= self.stale_from {
            self.renew_confidence_set();
        }
        let prices =
            self.plans.draw(self.features.pairs(), &self.parameters, start, &mut self.stream);
        self.multipliers.copy_from_slice(prices);
        self.policy_is_due = false;
    }
}

impl Planning for FiniteHorizon {
    fn plan_is_due(&self) -> bool {
        self.policy_is_due
    }
}

impl Learner for FiniteHorizon {
    type State = usize;

    fn act(&mut self, &state: &usize) -> Result<usize, LearnError> {
        self.features.span(state)?;
        if self.policy_is_due {
            self.begin_block(state);
        }
        let states = self.features.pairs().state_count();
        Ok(self.plans.policy()[self.step_in_block * states + state] as usize)
    }

    fn observe(&mut self, transition: Transition<'_, usize>) -> Result<(), LearnError> {
        let (pair, _) = self.tally.record(&self.features, &self.problem, &transition)?;
        self.until_doubled[pair] = self.until_doubled[pair].saturating_sub(1);
        if self.until_doubled[pair] == 0 {
            self.stale_from = 0;
        }
        self.empirical.count(pair);
        self.steps += 1;
        self.step_in_block += 1;
        if self.step_in_block == self.parameters.horizon {
            (self.step_in_block, self.policy_is_due) = (0, true);
            self.empirical.age(self.steps);
        }
        Ok(())
    }

    fn action_probabilities(&self, state: &usize) -> Result<Vec<f64>, LearnError> {
        let mut scratch = scratch_for(&self.features);
        let seen = Seen::new(&self.features, state, &mut scratch)?;
        let first = self.plans.policy().get(*state).map(|&action| action as usize);
        Ok(self.empirical.blend_with_action(&seen, first))
    }

    fn prices(&self) -> Vec<f64> {
        self.problem.prices_from_unit(&self.multipliers)
    }

    fn set_bound(&mut self, constraint: &Constraint) -> Result<(), LearnError> {
        if self.problem.retarget(constraint, &mut self.parameters.bounds, &mut self.empirical)? {
            self.plans.forget_mixes();
            (self.step_in_block, self.policy_is_due) = (0, true);
        }
        Ok(())
    }

    fn parameters(&self) -> Settings {
        self.parameters.resolved.clone()
    }
}
