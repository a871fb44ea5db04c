//! Policy optimisation for ergodic models, after Chen, Jain and Luo (2022).
//!
//! Each epoch follows one policy, measures its state values by roll-outs, and then takes a step of
//! mirror ascent on the action values plus an exploration bonus.

mod parameters;
mod rollouts;
mod snapshot;

use cmdp_core::{
    Constraint, FeatureTable, LearnError, Learner, Pairs, Problem, Settings, Stream, Transition,
    pick,
};
use cmdp_linalg::dot;
pub use parameters::PARAMETERS;
use parameters::Parameters;
use rollouts::Rollouts;

pub use crate::saved::format_2::ErgodicPo as Memory;
use crate::{
    Planning,
    adjustable::AdjustableProblem,
    confidence::{ConfidenceSet, Kernels},
    empirical_policy::EmpiricalPolicy,
    experience::Tally,
    keys::Reader,
    observer::{Seen, one_hot, scratch_for},
    softmax::{mean_by_state, softmax},
};

/// This learner's name on the command line.
pub const NAME: &str = "ergodic-po";

/// Is added to the spread that normalises a step, so that near ties move a policy little.
const LEAST_SPREAD: f64 = 0.1;

/// The learner. See [`PARAMETERS`] for its settings.
#[derive(Clone, Debug)]
pub struct ErgodicPo {
    features: FeatureTable,
    problem: AdjustableProblem,
    parameters: Parameters,
    tally: Tally,
    /// Each pair's probability.
    policy: Vec<f64>,
    multipliers: Vec<f64>,
    /// Each term's weight in this epoch's priced reward: 1, and then the damped multipliers.
    weights: Vec<f64>,
    rollouts: Rollouts,
    /// Each state's latest value.
    values: Vec<f64>,
    /// Each constraint's utility, summed over this epoch without its first `N` steps.
    utilities: Vec<f64>,
    steps: u64,
    step_in_epoch: usize,
    empirical: EmpiricalPolicy,
    stream: Stream,
}

impl ErgodicPo {
    /// A learner whose defaults suit a run of `steps` steps. It may be run for longer.
    pub fn new(
        pairs: &Pairs,
        problem: &Problem,
        steps: u64,
        settings: &Settings,
        stream: Stream,
    ) -> Result<Self, LearnError> {
        problem.require_ranges(NAME)?;
        let (features, constraints) = (one_hot(pairs)?, problem.unit_bounds().len());
        let read = Reader::new(settings, PARAMETERS)?;
        Ok(Self {
            problem: AdjustableProblem::new(problem),
            parameters: Parameters::new(&features, problem, steps, read)?,
            tally: Tally::new(pairs, problem),
            policy: cmdp_core::Policy::uniform(pairs).probabilities().to_vec(),
            multipliers: vec![0.0; constraints],
            weights: (0..=constraints).map(|term| f64::from(term == 0)).collect(),
            rollouts: Rollouts::new(pairs.state_count()),
            values: vec![0.0; pairs.state_count()],
            utilities: vec![0.0; constraints],
            steps: 0,
            step_in_epoch: 0,
            empirical: EmpiricalPolicy::new(&features),
            features,
            stream,
        })
    }

    /// `Q = d + Phat V`. An untried pair has the best of every signal, and may lead anywhere.
    fn action_values(&self) -> Vec<f64> {
        let untried = self.weights.iter().sum::<f64>() + self.mean_value();
        let value = |pair| {
            let (mut sum, mut visits) = (0.0, 0.0);
            for outcome in self.tally.outcomes(pair) {
                let reward: f64 = outcome.means().zip(&self.weights).map(|(j, w)| j * w).sum();
                sum += outcome.count * (reward + self.values[outcome.next]);
                visits += outcome.count;
            }
            if visits > 0.0 { sum / visits } else { untried }
        };
        (0..self.policy.len()).map(value).collect()
    }

    /// The action values after `backups` steps back from the roll-outs' values, which it replaces.
    fn back_up(&mut self) -> Vec<f64> {
        let mut action_values = self.action_values();
        for _ in 1..self.parameters.backups {
            let offsets = self.features.pairs().offsets();
            mean_by_state(&self.policy, &action_values, offsets, &mut self.values);
            let mean = self.mean_value();
            self.values.iter_mut().for_each(|value| *value -= mean);
            action_values = self.action_values();
        }
        action_values
    }

    fn mean_value(&self) -> f64 {
        self.values.iter().sum::<f64>() / self.values.len() as f64
    }

    /// The policy's action values for the reward `x`, which measures what is yet to be learned, over
    /// `N` steps of the most favourable plausible kernel.
    fn bonuses(&self) -> Vec<f64> {
        let pairs = self.features.pairs();
        let mut rewards: Vec<f64> = (0..pairs.pair_count())
            .map(|pair| self.tally.count(pair).max(1.0).sqrt().recip())
            .collect();
        for span in pairs.iter() {
            let mean = dot(&self.policy[span.clone()], &rewards[span.clone()]);
            rewards[span].iter_mut().for_each(|reward| *reward += mean);
        }
        let set = ConfidenceSet::new(&self.tally, pairs, self.weights.len(), self.parameters.iota);
        let (mut kernels, mut values) = (Kernels::new(&set, 1), Vec::new());
        let mut bonuses = rewards.clone();
        for _ in 1..self.parameters.rollout {
            mean_by_state(&self.policy, &bonuses, pairs.offsets(), &mut values);
            kernels.look_ahead(&values);
            for (pair, bonus) in bonuses.iter_mut().enumerate() {
                *bonus = rewards[pair] + kernels.expect(pair)[0];
            }
        }
        bonuses
    }

    #[cold]
    fn end_epoch(&mut self) {
        let Parameters { rollout, epoch, theta, eta_dual, xi, bonus, floor, damping, .. } =
            self.parameters;
        self.rollouts.finish(&self.parameters, &mut self.values);
        let mut values = self.back_up();
        if bonus > 0.0 {
            values.iter_mut().zip(self.bonuses()).for_each(|(value, own)| *value += bonus * own);
        }
        for span in self.features.pairs().iter() {
            let (policy, values) = (&mut self.policy[span.clone()], &values[span]);
            let (low, high) = (values.iter()).fold((f64::MAX, f64::MIN), |(low, high), &value| {
                (low.min(value), high.max(value))
            });
            let step =
                if self.parameters.normalize { theta / (high - low + LEAST_SPREAD) } else { theta };
            policy.iter_mut().zip(values).for_each(|(p, value)| *p = p.ln() + step * value);
            softmax(policy);
            project(policy, floor);
        }
        for (index, bound) in self.parameters.bounds.iter().enumerate() {
            let mean = std::mem::take(&mut self.utilities[index]) / (epoch - rollout) as f64;
            let multiplier = &mut self.multipliers[index];
            *multiplier = (*multiplier + eta_dual * (bound - mean)).clamp(0.0, xi);
            self.weights[1 + index] = (*multiplier + damping * (bound - mean)).clamp(0.0, xi);
        }
        self.step_in_epoch = 0;
        self.empirical.age(self.steps);
    }
}

/// The nearest distribution in relative entropy with no probability under `floor`: the least are
/// raised to it, and the rest are scaled down together.
fn project(policy: &mut [f64], floor: f64) {
    let floor = floor.min(1.0 / policy.len() as f64);
    let mut scale = 1.0;
    // Each pass but the last raises at least one more.
    for _ in 0..policy.len() {
        let raised = policy.iter().filter(|&&p| scale * p < floor).count();
        let rest: f64 = policy.iter().filter(|&&p| scale * p >= floor).sum();
        match (1.0 - raised as f64 * floor) / rest {
            lower if raised > 0 && lower < scale => scale = lower,
            _ => break,
        }
    }
    policy.iter_mut().for_each(|p| *p = (scale * *p).max(floor));
}

impl Planning for ErgodicPo {
    fn plan_is_due(&self) -> bool {
        false
    }
}

impl Learner for ErgodicPo {
    type State = usize;

    #[inline]
    fn act(&mut self, &state: &usize) -> Result<usize, LearnError> {
        Ok(pick(&self.policy[self.features.span(state)?], &mut self.stream))
    }

    fn observe(&mut self, step: Transition<'_, usize>) -> Result<(), LearnError> {
        let (pair, _) = self.tally.record(&self.features, &self.problem, &step)?;
        let has_mixed = self.step_in_epoch >= self.parameters.rollout;
        let mut reward = 0.0;
        for (index, term) in self.problem.terms().iter().enumerate() {
            let earned = term.of(step.signals);
            reward += self.weights[index] * earned;
            if index > 0 && has_mixed {
                self.utilities[index - 1] += earned;
            }
        }
        self.rollouts.record(&self.parameters, self.step_in_epoch, *step.state, reward);
        self.empirical.count(pair);
        self.steps += 1;
        self.step_in_epoch += 1;
        if self.step_in_epoch == self.parameters.epoch {
            self.end_epoch();
        }
        Ok(())
    }

    fn action_probabilities(&self, state: &usize) -> Result<Vec<f64>, LearnError> {
        let mut scratch = scratch_for(&self.features);
        let seen = Seen::new(&self.features, state, &mut scratch)?;
        Ok(self.empirical.blend(&seen, self.policy[seen.span.clone()].to_vec()))
    }

    fn prices(&self) -> Vec<f64> {
        self.problem.prices_from_unit(&self.multipliers)
    }

    fn set_bound(&mut self, constraint: &Constraint) -> Result<(), LearnError> {
        self.problem.retarget(constraint, &mut self.parameters.bounds, &mut self.empirical)?;
        Ok(())
    }

    fn parameters(&self) -> Settings {
        self.parameters.resolved.clone()
    }
}
