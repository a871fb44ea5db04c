//! Primal-dual MDP-EXP2: exponential weights on action values measured by short roll-outs.
//!
//! An epoch is a number of stretches. A stretch waits `N` steps for the chain to mix, notes a pair,
//! and sums the signals over the `N` steps from there.

mod parameters;
mod snapshot;

use cmdp_core::{
    Constraint, FeatureError, Features, LearnError, Learner, Problem, Row, Rows, Settings, Stream,
    Transition, pick,
};
use cmdp_linalg::GramInverse;
pub use parameters::PARAMETERS;
use parameters::Parameters;

pub use crate::saved::format_2::Exp2 as Memory;
use crate::{
    Planning,
    adjustable::AdjustableProblem,
    empirical_policy::EmpiricalPolicy,
    keys::Reader,
    observer::{Observer, Seen, scratch_for},
    softmax::mix_with_uniform,
    softmax_policy::SoftmaxPolicy,
};

/// This learner's name on the command line.
pub const NAME: &str = "exp2";

/// The roll-outs that their recent spread is measured over.
const SPREAD_MEMORY: u64 = 1000;

/// The learner. See [`PARAMETERS`] for its settings.
#[derive(Clone, Debug)]
pub struct Exp2<F> {
    observer: Observer<F>,
    problem: AdjustableProblem,
    memory: WorkingMemory,
    probe_policy: Vec<f64>,
}

/// All that it holds besides its features and its problem.
#[derive(Clone, Debug)]
struct WorkingMemory {
    parameters: Parameters,
    policy: SoftmaxPolicy,
    multipliers: Vec<f64>,
    /// Each term's recent mean, and how many epochs have gone into it.
    recent_means: Vec<f64>,
    epochs: u64,
    /// The halves of stretches completed in this epoch, and the steps left in the present one.
    halves: usize,
    steps_left: usize,
    /// The value of `steps_left` at which a pair is noted, which it never has while waiting.
    probe_at: usize,
    /// Each signal's sum over the present half, in its own units.
    half_sums: Vec<f64>,
    /// Each term's sum over the epoch without its first half stretch.
    epoch_sums: Vec<f64>,
    /// The features of the pair noted in this stretch.
    probe: Rows,
    /// `M^-1`, and `sum_i phi_i (R_{r,i} + Y R_{g,i})`.
    design: GramInverse,
    moment: Vec<f64>,
    /// The recent mean square of `R_r + Y R_g`.
    recent_square: f64,
    empirical: EmpiricalPolicy,
    stream: Stream,
}

impl<F: Features> Exp2<F> {
    /// A learner whose defaults suit a run of `steps` steps. It may be run for longer.
    pub fn new(
        features: F,
        problem: &Problem,
        steps: u64,
        settings: &Settings,
        stream: Stream,
    ) -> Result<Self, LearnError> {
        problem.require_ranges(NAME)?;
        let parameters =
            Parameters::new(&features, problem, steps, Reader::new(settings, PARAMETERS)?)?;
        let memory = WorkingMemory {
            design: GramInverse::new(features.layout(), features.dimension(), parameters.ridge)?,
            moment: vec![0.0; features.dimension()],
            recent_square: 0.0,
            policy: SoftmaxPolicy::new(&features),
            multipliers: vec![0.0; parameters.bounds.len()],
            recent_means: vec![0.0; problem.terms().len()],
            epochs: 0,
            halves: 0,
            steps_left: parameters.rollout,
            probe_at: 0,
            half_sums: vec![0.0; problem.signals().len()],
            epoch_sums: vec![0.0; problem.terms().len()],
            probe: scratch_for(&features),
            empirical: EmpiricalPolicy::new(&features),
            parameters,
            stream,
        };
        Ok(Self::assemble(features, AdjustableProblem::new(problem), memory))
    }

    fn assemble(features: F, problem: AdjustableProblem, memory: WorkingMemory) -> Self {
        Self { observer: Observer::new(features), problem, memory, probe_policy: Vec::new() }
    }
}

impl WorkingMemory {
    /// The policy at a noted pair: the learner's, mixed with the uniform one.
    fn write_probe_policy(&mut self, state: &Seen<'_>, mixed: &mut Vec<f64>) {
        mixed.clear();
        mixed.extend_from_slice(self.policy.cached(state));
        mix_with_uniform(mixed, self.parameters.explore);
    }

    fn note_pair(
        &mut self,
        state: &Seen<'_>,
        action: usize,
        mixed: &mut Vec<f64>,
    ) -> Result<(), LearnError> {
        self.write_probe_policy(state, mixed);
        for (row, &probability) in state.iter().zip(&*mixed).filter(|(_, p)| **p > 0.0) {
            self.design.update_weighted(row, probability)?;
        }
        self.probe.clear();
        Ok(self.probe.push(state.row(action)).map_err(FeatureError::from)?)
    }

    fn end_half(&mut self, problem: &Problem) {
        let Parameters { rollout, stretches, baseline, damping, .. } = self.parameters;
        let (length, was_rollout) = (rollout as f64, self.halves % 2 == 1);
        let mut priced_return = 0.0;
        for (index, term) in problem.terms().iter().enumerate() {
            let sum = term.of(&self.half_sums) + (length - 1.0) * term.to_unit(0.0);
            if self.halves > 0 {
                self.epoch_sums[index] += sum;
            } else if self.epochs == 0 {
                self.recent_means[index] = sum / length;
            }
            let mean = self.recent_means[index];
            let weight = match index.checked_sub(1) {
                None => 1.0,
                Some(k) => {
                    (self.multipliers[k] + damping * (self.parameters.bounds[k] - mean)).max(0.0)
                }
            };
            priced_return += weight * (sum - if baseline { length * mean } else { 0.0 });
        }
        if was_rollout {
            self.probe.row(0).add_to(priced_return, &mut self.moment);
            let rollouts = self.epochs * stretches as u64 + self.halves as u64 / 2 + 1;
            self.recent_square +=
                (priced_return.powi(2) - self.recent_square) / rollouts.min(SPREAD_MEMORY) as f64;
        }
        self.half_sums.fill(0.0);
        self.steps_left = rollout;
        self.probe_at = if was_rollout { 0 } else { rollout };
        self.halves += 1;
        if self.halves == 2 * stretches {
            self.end_epoch();
        }
    }

    fn end_epoch(&mut self) {
        let Parameters { eta, eta_dual, xi, threshold, rollout, stretches, memory, .. } =
            self.parameters;
        let is_excited = |least| least - self.design.ridge() >= threshold;
        if threshold == 0.0 || self.design.least_eigenvalue().is_some_and(is_excited) {
            let mut priced_weights = vec![0.0; self.moment.len()];
            self.design.solve(&self.moment, &mut priced_weights);
            let spread =
                if self.parameters.normalize { self.recent_square.sqrt().max(1e-6) } else { 1.0 };
            Row::Dense(&priced_weights).add_to(eta / spread, self.policy.theta_mut());
        }
        self.epochs += 1;
        let counted_steps = (rollout * (2 * stretches - 1)) as f64;
        let share = 1.0 / self.epochs.min(memory as u64) as f64;
        for (index, sum) in self.epoch_sums.iter_mut().enumerate() {
            let mean = std::mem::take(sum) / counted_steps;
            self.recent_means[index] += share * (mean - self.recent_means[index]);
            if let Some(k) = index.checked_sub(1) {
                let stepped = self.multipliers[k] + eta_dual * (self.parameters.bounds[k] - mean);
                self.multipliers[k] = stepped.clamp(0.0, xi);
            }
        }
        self.design.reset();
        self.moment.fill(0.0);
        self.halves = 0;
        self.empirical.age(self.epochs);
    }
}

impl<F: Features> Planning for Exp2<F> {
    fn plan_is_due(&self) -> bool {
        false
    }
}

impl<F: Features> Learner for Exp2<F> {
    type State = F::State;

    #[inline]
    fn act(&mut self, state: &F::State) -> Result<usize, LearnError> {
        let (memory, state) = (&mut self.memory, self.observer.see(state)?);
        if memory.steps_left == memory.probe_at {
            memory.write_probe_policy(&state, &mut self.probe_policy);
            return Ok(pick(&self.probe_policy, &mut memory.stream));
        }
        Ok(memory.policy.act(&state, &mut memory.stream))
    }

    #[inline]
    fn observe(&mut self, step: Transition<'_, F::State>) -> Result<(), LearnError> {
        self.problem.check(step.signals)?;
        let (memory, state) = (&mut self.memory, self.observer.see(step.state)?);
        let pair = state.pair(step.action)?;
        if memory.steps_left == memory.probe_at {
            memory.note_pair(&state, step.action, &mut self.probe_policy)?;
        }
        if state.index.is_some() {
            memory.empirical.count(pair);
        }
        memory.half_sums.iter_mut().zip(step.signals).for_each(|(sum, signal)| *sum += signal);
        memory.steps_left -= 1;
        if memory.steps_left == 0 {
            memory.end_half(&self.problem);
        }
        Ok(())
    }

    fn action_probabilities(&self, state: &F::State) -> Result<Vec<f64>, LearnError> {
        let mut scratch = scratch_for(&self.observer.features);
        let state = Seen::new(&self.observer.features, state, &mut scratch)?;
        Ok(self.memory.empirical.blend(&state, self.memory.policy.in_state(&state)))
    }

    fn prices(&self) -> Vec<f64> {
        self.problem.prices_from_unit(&self.memory.multipliers)
    }

    fn set_bound(&mut self, constraint: &Constraint) -> Result<(), LearnError> {
        self.problem.retarget(
            constraint,
            &mut self.memory.parameters.bounds,
            &mut self.memory.empirical,
        )?;
        Ok(())
    }

    fn parameters(&self) -> Settings {
        self.memory.parameters.resolved.clone()
    }
}
