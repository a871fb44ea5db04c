//! State-augmented clipped value iteration with a bonus: SA-CVI-UCB of Yu, Bae and Lee.
//!
//! The state is paired with the debt, the violation so far. Each block of `H` steps is planned to
//! earn the most reward, less a convex potential of the debt that it ends with.

mod parameters;
mod plan;
mod snapshot;

use std::ops::Range;

use cmdp_core::{
    Constraint, FeatureTable, LearnError, Learner, Pairs, Problem, Settings, Stream, Transition,
};
pub use parameters::PARAMETERS;
use parameters::Parameters;
use plan::Plan;

pub use crate::saved::format_2::SaCvi as Memory;
use crate::{
    Planning,
    adjustable::AdjustableProblem,
    empirical_policy::EmpiricalPolicy,
    experience::Tally,
    keys::Reader,
    observer::{Seen, one_hot, scratch_for},
};

/// This learner's name on the command line.
pub const NAME: &str = "sa-cvi";

/// The learner. See [`PARAMETERS`] for its settings.
#[derive(Clone, Debug)]
pub struct SaCvi {
    features: FeatureTable,
    problem: AdjustableProblem,
    parameters: Parameters,
    tally: Tally,
    /// `z`, on the [0, 1] scale. It is negative while the run is within its bound.
    debt: f64,
    /// None while one is due.
    plan: Option<Plan>,
    /// The step from which the plan is out of date.
    stale_from: u64,
    steps: u64,
    empirical: EmpiricalPolicy,
}

impl SaCvi {
    /// A learner whose defaults suit a run of `steps` steps. It may be run for longer.
    ///
    /// It takes at most one constraint, and draws no random numbers.
    pub fn new(
        pairs: &Pairs,
        problem: &Problem,
        steps: u64,
        settings: &Settings,
        _stream: Stream,
    ) -> Result<Self, LearnError> {
        problem.require_ranges(NAME)?;
        let (features, read) = (one_hot(pairs)?, Reader::new(settings, PARAMETERS)?);
        Ok(Self {
            problem: AdjustableProblem::new(problem),
            parameters: Parameters::new(&features, problem, steps, read)?,
            tally: Tally::new(pairs, problem),
            debt: 0.0,
            plan: None,
            stale_from: 0,
            steps: 0,
            empirical: EmpiricalPolicy::new(&features),
            features,
        })
    }

    fn step_in_block(&self) -> usize {
        (self.steps % self.parameters.horizon as u64) as usize
    }

    #[cold]
    fn replan(&mut self) {
        /// Keeps a run's first steps from each having a plan.
        const LEAST_WAIT: f64 = 10.0;
        let (pairs, parameters) = (self.features.pairs(), &self.parameters);
        self.plan = Some(Plan::new(pairs, parameters, self.tally.clone(), self.debt));
        let rest_of_block = (parameters.horizon - self.step_in_block()) as u64;
        let wait = (self.steps as f64 * parameters.refresh).max(LEAST_WAIT) as u64;
        let wait = match parameters.plans_every_block() {
            true if parameters.refresh == 0.0 => rest_of_block,
            true => wait.min(rest_of_block),
            false => wait,
        };
        self.stale_from = self.steps.saturating_add(wait);
    }

    /// The first action with the greatest value, among a state's pairs.
    fn greedy(&self, plan: &Plan, pairs: Range<usize>) -> usize {
        let tally = if self.parameters.refresh == 0.0 { &plan.tally } else { &self.tally };
        let (step, mut best) = (self.step_in_block(), (0, f64::NEG_INFINITY));
        for (action, pair) in pairs.enumerate() {
            let value = plan.action_value(&self.parameters, tally, (step, pair, self.debt));
            if value > best.1 {
                best = (action, value);
            }
        }
        best.0
    }
}

impl Planning for SaCvi {
    fn plan_is_due(&self) -> bool {
        self.plan.as_ref().is_none_or(|plan| {
            self.steps >= self.stale_from
                || (self.parameters.refresh > 0.0 && plan.is_exceeded_by(self.debt))
        })
    }
}

impl Learner for SaCvi {
    type State = usize;

    fn act(&mut self, &state: &usize) -> Result<usize, LearnError> {
        let pairs = self.features.span(state)?;
        if self.plan_is_due() {
            // The old plan's memory is freed first.
            self.plan = None;
            self.replan();
        }
        Ok(self.plan.as_ref().map_or(0, |plan| self.greedy(plan, pairs)))
    }

    fn observe(&mut self, step: Transition<'_, usize>) -> Result<(), LearnError> {
        let (pair, _) = self.tally.record(&self.features, &self.problem, &step)?;
        if let Some(term) = self.problem.terms().get(1) {
            self.debt += self.parameters.shortfall(term.of(step.signals));
        }
        self.empirical.count(pair);
        self.steps += 1;
        if self.step_in_block() == 0 {
            self.empirical.age(self.steps);
        }
        Ok(())
    }

    fn action_probabilities(&self, state: &usize) -> Result<Vec<f64>, LearnError> {
        let mut scratch = scratch_for(&self.features);
        let seen = Seen::new(&self.features, state, &mut scratch)?;
        let best = self.plan.as_ref().map(|plan| self.greedy(plan, seen.span.clone()));
        Ok(self.empirical.blend_with_action(&seen, best))
    }

    fn prices(&self) -> Vec<f64> {
        self.problem.prices_from_unit(&[self.parameters.price(self.debt)])
    }

    fn set_bound(&mut self, constraint: &Constraint) -> Result<(), LearnError> {
        if self.problem.retarget(constraint, &mut self.parameters.bounds, &mut self.empirical)? {
            // Room that was left under the old bound is not to be spent under the new one.
            (self.debt, self.plan) = (self.debt.max(0.0), None);
        }
        Ok(())
    }

    fn parameters(&self) -> Settings {
        self.parameters.resolved.clone()
    }
}
