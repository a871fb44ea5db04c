//! Primal-dual LSVI-UCB: time is cut into blocks, and each is planned as an episode.
//!
//! By default the episode recedes, so that no step is near its end.

mod block;
mod multiplier;
pub(crate) mod parameters;
mod receding;
mod snapshot;
mod values;

use block::BlockPlan;
use cmdp_core::{
    Constraint, Features, LearnError, Learner, Problem, Settings, Stream, Transition, pick,
};
use multiplier::AdaptiveStep;
pub use parameters::PARAMETERS;
use parameters::Parameters;
pub(crate) use parameters::key;
use receding::RecedingPlan;
use values::Values;

pub use crate::saved::format_2::Lsvi as Memory;
use crate::{
    Planning,
    adjustable::AdjustableProblem,
    empirical_policy::EmpiricalPolicy,
    experience::Experience,
    intercept::Intercept,
    keys::Reader,
    observer::{Observer, Seen, scratch_for},
    softmax::mix_with_uniform,
};

/// This learner's name on the command line.
pub const NAME: &str = "lsvi";

/// The learner. See [`PARAMETERS`] for its settings.
#[derive(Clone, Debug)]
pub struct Lsvi<F> {
    observer: Observer<Intercept<F>>,
    problem: AdjustableProblem,
    memory: WorkingMemory,
    values: Values,
}

/// All that it holds besides its features and its problem.
#[derive(Clone, Debug)]
struct WorkingMemory {
    parameters: Parameters,
    /// One for all steps pooled, or one for each step of an episode.
    stages: Vec<Experience>,
    plan: Plan,
    plan_is_due: bool,
    step_in_block: usize,
    blocks: u64,
    multipliers: Vec<f64>,
    /// For each constraint, its shortfall in this block, and with a block plan their sum since it was made.
    shortfalls: Vec<f64>,
    summed_shortfalls: Vec<f64>,
    empirical: EmpiricalPolicy,
    stream: Stream,
}

#[derive(Clone, Debug)]
enum Plan {
    Block(BlockPlan),
    Receding(Receding),
}

/// A receding plan, and what the next one and the multipliers need.
#[derive(Clone, Debug)]
struct Receding {
    plan: RecedingPlan,
    /// By constraint.
    steps: Vec<AdaptiveStep>,
    /// Each term's sum of squares.
    squares: Vec<f64>,
    /// The step from which the plan is out of date.
    stale_from: u64,
}

impl<F: Features> Lsvi<F> {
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
            Parameters::pooled(&features, problem, steps, Reader::new(settings, PARAMETERS)?)?;
        Self::with_parameters(features, problem, parameters, stream)
    }

    pub(crate) fn with_parameters(
        features: F,
        problem: &Problem,
        parameters: Parameters,
        stream: Stream,
    ) -> Result<Self, LearnError> {
        let features = Intercept::new(features, parameters.constant)?;
        let stage = Experience::new(&features, problem, parameters.ridge, parameters.successors)?;
        let stages = vec![stage; parameters.stage_count()];
        let zeros = vec![0.0; parameters.bounds.len()];
        let plan = match parameters.recedes {
            false => Plan::Block(BlockPlan::new(&parameters, &stages, &features)?),
            true => Plan::Receding(Receding {
                plan: RecedingPlan::new(1 + zeros.len(), &stages[0], &features)?,
                steps: vec![AdaptiveStep::default(); zeros.len()],
                squares: vec![0.0; 1 + zeros.len()],
                stale_from: 0,
            }),
        };
        let memory = WorkingMemory {
            plan,
            plan_is_due: true,
            step_in_block: 0,
            blocks: 0,
            multipliers: zeros.clone(),
            shortfalls: zeros.clone(),
            summed_shortfalls: zeros,
            empirical: EmpiricalPolicy::new(&features),
            parameters,
            stages,
            stream,
        };
        Ok(Self::assemble(features, AdjustableProblem::new(problem), memory))
    }

    fn assemble(features: Intercept<F>, problem: AdjustableProblem, memory: WorkingMemory) -> Self {
        Self { observer: Observer::new(features), problem, memory, values: Values::default() }
    }
}

impl WorkingMemory {
    #[cold]
    fn replan(&mut self, features: &impl Features, values: &mut Values) -> Result<(), LearnError> {
        let Self { parameters, stages, multipliers, .. } = self;
        stages.iter_mut().try_for_each(|stage| stage.settle(features))?;
        match &mut self.plan {
            Plan::Block(plan) => plan.update(parameters, stages, features, multipliers, values)?,
            Plan::Receding(Receding { plan, squares, stale_from, .. }) => {
                plan.update(parameters, (&stages[0], squares), features, multipliers, values)?;
                *stale_from = parameters.next_plan(stages[0].steps());
            }
        }
        self.plan_is_due = false;
        Ok(())
    }

    fn end_block(&mut self) {
        let Parameters { eta, xi, replan_every, horizon, .. } = self.parameters;
        self.step_in_block = 0;
        self.blocks += 1;
        self.empirical.age(self.blocks * horizon as u64);
        if let Plan::Receding(Receding { steps, .. }) = &mut self.plan {
            for (index, step) in steps.iter_mut().enumerate() {
                let block = (self.blocks as f64, std::mem::take(&mut self.shortfalls[index]));
                self.multipliers[index] =
                    step.apply(&self.parameters, self.multipliers[index], block);
            }
            return;
        }
        for (sum, shortfall) in self.summed_shortfalls.iter_mut().zip(&mut self.shortfalls) {
            *sum += std::mem::take(shortfall);
        }
        if self.blocks.is_multiple_of(replan_every as u64) {
            for (multiplier, sum) in self.multipliers.iter_mut().zip(&mut self.summed_shortfalls) {
                *multiplier = (*multiplier + eta * std::mem::take(sum)).clamp(0.0, xi);
            }
            self.plan_is_due = true;
        }
    }
}

impl<F: Features> Planning for Lsvi<F> {
    fn plan_is_due(&self) -> bool {
        self.memory.plan_is_due
    }
}

impl<F: Features> Learner for Lsvi<F> {
    type State = F::State;

    fn act(&mut self, state: &F::State) -> Result<usize, LearnError> {
        if self.memory.plan_is_due {
            self.memory.replan(&self.observer.features, &mut self.values)?;
        }
        let WorkingMemory { parameters, plan, multipliers, step_in_block, shortfalls, .. } =
            &mut self.memory;
        let (state, values) = (&self.observer.see(state)?, &mut self.values);
        match plan {
            Plan::Receding(Receding { plan, .. }) => {
                plan.evaluate_state(parameters, multipliers, state, values)?
            }
            Plan::Block(plan) => {
                plan.evaluate_state(parameters, *step_in_block, state, values)?;
                if *step_in_block == 0 {
                    for (index, shortfall) in shortfalls.iter_mut().enumerate() {
                        let needed =
                            parameters.horizon as f64 * parameters.bounds[index] - parameters.kappa;
                        *shortfall = needed - values.first_state_value(1 + index);
                    }
                }
            }
        }
        if self.memory.parameters.explore > 0.0 {
            let steps = (1 + self.memory.stages[0].steps()) as f64;
            mix_with_uniform(&mut values.policy, self.memory.parameters.explore / steps.sqrt());
        }
        Ok(pick(&values.policy, &mut self.memory.stream))
    }

    fn observe(&mut self, step: Transition<'_, F::State>) -> Result<(), LearnError> {
        let memory = &mut self.memory;
        let stage = &mut memory.stages[memory.parameters.stage(memory.step_in_block)];
        if let Some(pair) = stage.record(&mut self.observer, &self.problem, &step)? {
            memory.empirical.count(pair);
        }
        if let Plan::Receding(Receding { squares, stale_from, .. }) = &mut memory.plan {
            for (index, term) in self.problem.terms().iter().enumerate() {
                let earned = term.of(step.signals);
                squares[index] += earned * earned;
                if let Some(index) = index.checked_sub(1) {
                    memory.shortfalls[index] += memory.parameters.bounds[index] - earned;
                }
            }
            memory.plan_is_due |= stage.steps() >= *stale_from;
        }
        memory.step_in_block += 1;
        if memory.step_in_block == memory.parameters.horizon {
            memory.end_block();
        }
        Ok(())
    }

    fn action_probabilities(&self, state: &F::State) -> Result<Vec<f64>, LearnError> {
        let WorkingMemory { parameters, plan, multipliers, empirical, .. } = &self.memory;
        let mut scratch = scratch_for(&self.observer.features);
        let state = Seen::new(&self.observer.features, state, &mut scratch)?;
        let mut values = Values::default();
        match plan {
            Plan::Block(plan) => plan.evaluate_state(
                parameters,
                plan.most_visited_stage(&state)?,
                &state,
                &mut values,
            )?,
            Plan::Receding(Receding { plan, .. }) => {
                plan.evaluate_state(parameters, multipliers, &state, &mut values)?
            }
        }
        Ok(empirical.blend(&state, values.policy))
    }

    fn prices(&self) -> Vec<f64> {
        self.problem.prices_from_unit(&self.memory.multipliers)
    }

    fn set_bound(&mut self, constraint: &Constraint) -> Result<(), LearnError> {
        let WorkingMemory { parameters, empirical, plan, .. } = &mut self.memory;
        if self.problem.retarget(constraint, &mut parameters.bounds, empirical)?
            && let Plan::Receding(Receding { steps, .. }) = plan
        {
            steps.iter_mut().for_each(AdaptiveStep::forget_surplus);
        }
        Ok(())
    }

    fn parameters(&self) -> Settings {
        self.memory.parameters.resolved.clone()
    }
}
