//! The optimistic fixed point: whenever the data have doubled in some direction, take the soft-max
//! policy with the best plausible gain among those that plausibly meet the bounds.

mod anchored;
mod bounded;
mod iteration;
mod multipliers;
mod parameters;
mod programme;
mod search;
mod snapshot;
mod table;
#[cfg(test)]
mod tests;

use cmdp_core::{Constraint, Features, LearnError, Learner, Problem, Settings, Stream, Transition};
pub use parameters::PARAMETERS;
use parameters::Parameters;
use programme::Programme;
use rand::RngExt;

pub use crate::saved::format_2::FixedPoint as Memory;
use crate::{
    Planning,
    adjustable::AdjustableProblem,
    experience::{Experience, Visited},
    intercept::Intercept,
    keys::Reader,
    observer::{Observer, Seen, scratch_for},
    softmax_policy::SoftmaxPolicy,
};

/// This learner's name on the command line.
pub const NAME: &str = "fixed-point";

/// The learner. See [`PARAMETERS`] for its settings.
#[derive(Clone, Debug)]
pub struct FixedPoint<F> {
    observer: Observer<Intercept<F>>,
    problem: AdjustableProblem,
    memory: WorkingMemory,
}

/// All that it holds besides its features and its problem.
#[derive(Clone, Debug)]
struct WorkingMemory {
    parameters: Parameters,
    experience: Experience,
    policy: SoftmaxPolicy,
    multipliers: Vec<f64>,
    is_feasible: bool,
    /// Whether a bound has changed since the last solve.
    bounds_moved: bool,
    /// No solve happens before this step.
    earliest_solve: u64,
    /// For a table, each pair's squared bonus when it was last looked at. Bonuses only fall, so
    /// their sum over the unsettled steps bounds the growth of the log-determinant.
    squared_bonuses: Vec<f64>,
    /// What that sum has yet to cover before the determinant can have doubled.
    until_doubled: f64,
    /// The step at which next to take a random action.
    explore_at: u64,
    stream: Stream,
}

impl<F: Features> FixedPoint<F> {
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
        let features = Intercept::new(features, parameters.constant)?;
        let experience =
            Experience::new(&features, problem, parameters.ridge, parameters.successors)?;
        let pairs = experience.table(&features).map_or(0, |table| table.rows().len());
        let memory = WorkingMemory {
            experience,
            policy: SoftmaxPolicy::new(&features),
            multipliers: vec![0.0; parameters.bounds.len()],
            is_feasible: true,
            bounds_moved: false,
            earliest_solve: 0,
            squared_bonuses: vec![1.0 / parameters.ridge; pairs],
            until_doubled: 0.0,
            explore_at: if parameters.explore > 0.0 { 0 } else { u64::MAX },
            parameters,
            stream,
        };
        Ok(Self {
            observer: Observer::new(features),
            problem: AdjustableProblem::new(problem),
            memory,
        })
    }
}

impl WorkingMemory {
    /// A local search gives no credit to an action that it has stopped taking, however few tries
    /// made it look bad.
    #[cold]
    fn explore(&mut self, actions: usize) -> usize {
        let steps = self.experience.steps();
        let mean_wait = (steps as f64).sqrt() / self.parameters.explore;
        let wait = 2.0 * mean_wait * self.stream.random::<f64>();
        self.explore_at = (steps + 1).saturating_add(wait as u64);
        self.stream.random_range(0..actions)
    }

    /// Adopts the best policy that a search finds.
    fn search(&mut self, features: &impl Features) {
        let parameters = &self.parameters;
        let is_chain = parameters.tabular && parameters.weight_bound == 0.0;
        let table = self.experience.table(features).filter(|_| is_chain);
        let visited = table.and_then(|table| Visited::new(&self.experience, table.pairs()));
        let whole = Vec::from_iter(0..features.dimension());
        let (experience, states, entries) = match &visited {
            Some(Visited { experience, table, pairs }) => {
                (experience, experience.successors(table), pairs)
            }
            None => (&self.experience, self.experience.successors(features), &whole),
        };
        let theta = Vec::from_iter(entries.iter().map(|&entry| self.policy.theta()[entry]));
        let Some(mut programme) = Programme::new(experience, states, parameters) else { return };
        if parameters.normalize {
            programme.normalize(&theta);
        }
        if let Some(best) = search::best_policy(&programme, &theta) {
            let theta = self.policy.theta_mut();
            entries.iter().zip(best.point.theta).for_each(|(&entry, value)| theta[entry] = value);
            (self.multipliers, self.is_feasible) = (best.multipliers, best.is_feasible);
        }
    }

    #[cold]
    fn solve_if_due(&mut self, features: &impl Features) -> Result<(), LearnError> {
        self.experience.settle(features)?;
        let later = (self.experience.steps() as f64 * (1.0 + self.parameters.spacing)) as u64;
        if std::mem::take(&mut self.bounds_moved) || self.experience.growth() >= 2.0 {
            self.search(features);
            if let Some(table) = self.experience.table(features) {
                self.experience
                    .inverse()
                    .bonuses(table.rows(), &mut self.squared_bonuses)
                    .map_err(cmdp_core::FeatureError::from)?;
                self.squared_bonuses.iter_mut().for_each(|bonus| *bonus *= *bonus);
            }
            self.experience.reset_growth();
            self.earliest_solve = later;
        }
        match self.experience.table(features) {
            Some(_) => self.until_doubled = (2.0 / self.experience.growth()).ln(),
            None => self.earliest_solve = later,
        }
        Ok(())
    }
}

impl<F: Features> Planning for FixedPoint<F> {
    fn plan_is_due(&self) -> bool {
        self.memory.until_doubled <= 0.0
            && self.memory.experience.steps() >= self.memory.earliest_solve
    }
}

impl<F: Features> Learner for FixedPoint<F> {
    type State = F::State;

    #[inline]
    fn act(&mut self, state: &F::State) -> Result<usize, LearnError> {
        if self.plan_is_due() {
            self.memory.solve_if_due(&self.observer.features)?;
        }
        let memory = &mut self.memory;
        let state = self.observer.see(state)?;
        if memory.experience.steps() >= memory.explore_at {
            return Ok(memory.explore(state.action_count()));
        }
        Ok(memory.policy.act(&state, &mut memory.stream))
    }

    #[inline]
    fn observe(&mut self, step: Transition<'_, F::State>) -> Result<(), LearnError> {
        let memory = &mut self.memory;
        let pair = memory.experience.record(&mut self.observer, &self.problem, &step)?;
        if let Some(squared_bonus) = pair.and_then(|pair| memory.squared_bonuses.get(pair)) {
            memory.until_doubled -= squared_bonus;
        }
        Ok(())
    }

    fn action_probabilities(&self, state: &F::State) -> Result<Vec<f64>, LearnError> {
        let mut scratch = scratch_for(&self.observer.features);
        Ok(self.memory.policy.in_state(&Seen::new(&self.observer.features, state, &mut scratch)?))
    }

    fn prices(&self) -> Vec<f64> {
        self.problem.prices_from_unit(&self.memory.multipliers)
    }

    fn set_bound(&mut self, constraint: &Constraint) -> Result<(), LearnError> {
        if self.problem.set_bound(constraint)? {
            let memory = &mut self.memory;
            memory.parameters.bounds.update(&self.problem);
            memory.bounds_moved = memory.experience.steps() > 0;
            (memory.until_doubled, memory.earliest_solve) = (0.0, 0);
        }
        Ok(())
    }

    fn parameters(&self) -> Settings {
        self.memory.parameters.resolved.clone()
    }

    fn notes(&self) -> Vec<String> {
        let note = "the last search found no policy that plausibly meets every bound, and took the closest";
        if self.memory.is_feasible { Vec::new() } else { vec![note.to_owned()] }
    }
}
