//! An environment, its features and a goal, with the optimum to measure against.

mod change;
mod compatible;
mod criterion;
mod describe;
mod description;
mod erased;
mod maps;
mod phases;
mod planned;
mod reference;
mod theory;

use std::{path::Path, sync::Arc};

use cmdp_core::{
    Criterion, Environment, EnvironmentSpace, FeatureError, FeatureTable, Features, Fingerprint,
    FiniteModel, Goal, Mixture, Problem, Settings,
};
use cmdp_envs::{Benchmark, System};
use cmdp_plan::Solution;

use crate::{Checkpoint, LabError, Model, read_file};
pub use change::Change;
pub use criterion::{chosen_criterion, goal_per};
pub(crate) use describe::blend;
pub use description::{BusyState, Description, Phase, ReferenceLine};
pub(crate) use erased::AnyEnvironment;
use erased::Erased;
pub use erased::{AnyFeatures, AnyState};
pub(crate) use phases::Later;
use planned::Planned;
pub use reference::{ReferenceOptimum, Yardstick};

/// The environments for which the step loop is compiled, each with its features.
pub(crate) enum World {
    Listed(Arc<FiniteModel>, FeatureTable),
    Sampled(Box<dyn Environment<State = usize> + Send + Sync>, FeatureTable),
    Continuous(Arc<dyn AnyEnvironment>, AnyFeatures),
}

/// What an algorithm is run on. Building one solves the model, and refuses an infeasible goal.
pub struct Task {
    name: String,
    parameters: Settings,
    period: Option<usize>,
    problem: Problem,
    reference: ReferenceOptimum,
    world: World,
    planned: Option<Planned>,
    /// Each pair's gap for one step, or 0 where there is no model. Empty on continuous states.
    gaps: Vec<f64>,
    /// A built-in that does not list its transitions, but can on request.
    unlisted: Option<System>,
    constants: theory::Constants,
    /// The phases after the first, which the other fields describe.
    later: Vec<Later>,
}

impl Task {
    /// A built-in with its default goal.
    pub fn built_in(name: &str, parameters: &Settings) -> Result<Self, LabError> {
        let model = Model::built_in(name, parameters)?;
        let goal = model.goal(None, &[])?;
        Self::new(model, &goal)
    }

    /// A built-in, a file or a finite model of your own, with its default features.
    ///
    /// The goal is on long-run averages. [`Model::goal_to_learn`] restates it for another criterion.
    pub fn new(model: Model, goal: &Goal) -> Result<Self, LabError> {
        let goal = &model.goal_to_learn(goal, Some(&Criterion::AVERAGE))?;
        let Model { name, system, period, parameters, .. } = model.emitting(goal.signals());
        let unlisted = (!matches!(system, System::Finite(_))).then(|| system.clone());
        let task = match system {
            System::Finite(model) => {
                let problem = Problem::new(model.signals(), goal)?;
                let (features, model) = (model.features(), Arc::new(model));
                let planned = Planned::new(Arc::clone(&model), goal)?;
                Self::solved(name, problem, World::Listed(model, features), planned)?
            }
            System::Linear(linear) => {
                let problem = Problem::new(linear.signals(), goal)?;
                let (features, planned) = (linear.features(), Planned::of(&linear, goal)?);
                Self::solved(name, problem, World::Sampled(Box::new(linear), features), planned)?
            }
            System::ContinuousLinear(linear) => Self::benchmark(name, linear, goal)?,
            System::Link(link) => Self::benchmark(name, link, goal)?,
            System::Control2(control) => Self::benchmark(name, control, goal)?,
            System::Control3(control) => Self::benchmark(name, control, goal)?,
        };
        Ok(Self { period, parameters, unlisted, ..task })
    }

    /// A simulator of your own that can offer a finite model of itself, to find the optimum on.
    pub fn benchmark<B: Benchmark<State: 'static, Features: 'static> + 'static>(
        name: impl Into<String>,
        benchmark: B,
        goal: &Goal,
    ) -> Result<Self, LabError> {
        let problem = Problem::new(benchmark.signals(), goal)?;
        let (planned, benchmark) = (Planned::of(&benchmark, goal)?, Arc::new(benchmark));
        let features = AnyFeatures::with_variables(benchmark.features(), &benchmark)?;
        let environment = Erased {
            environment: benchmark,
            reference_state: |benchmark, state| Some(benchmark.reference_state(state)),
            representative: B::representative,
        };
        let world = World::Continuous(Arc::new(environment), features);
        Self::solved(name.into(), problem, world, planned)
    }

    /// A simulator of your own, measured against the optimum and the prices that you give.
    ///
    /// Any estimate of the optimum will do for a ranking, as it shifts every regret alike.
    pub fn simulator<E: Environment<State: 'static> + Send + Sync + 'static>(
        name: impl Into<String>,
        environment: E,
        features: impl Features<State = E::State> + Send + Sync + 'static,
        goal: &Goal,
        optimum: f64,
        prices: &[f64],
    ) -> Result<Self, LabError> {
        let features = AnyFeatures::new(features);
        Self::simulated(name.into(), Arc::new(environment), features, goal, optimum, prices)
    }

    /// The same for a simulator that has [variables](Environment::variables), with no features.
    pub fn simulator_with_variables<E: Environment<State: 'static> + Send + Sync + 'static>(
        name: impl Into<String>,
        environment: E,
        goal: &Goal,
        optimum: f64,
        prices: &[f64],
    ) -> Result<Self, LabError> {
        let environment = Arc::new(environment);
        let features = AnyFeatures::new(EnvironmentSpace::new(Arc::clone(&environment))?);
        Self::simulated(name.into(), environment, features, goal, optimum, prices)
    }

    fn simulated<E: Environment<State: 'static> + Send + Sync + 'static>(
        name: String,
        environment: Arc<E>,
        features: AnyFeatures,
        goal: &Goal,
        optimum: f64,
        prices: &[f64],
    ) -> Result<Self, LabError> {
        let problem = Problem::new(environment.signals(), goal)?;
        let environment =
            Erased { environment, reference_state: |_, _| None, representative: |_, _| None };
        let world = World::Continuous(Arc::new(environment), features);
        Self::measured(name, problem, world, optimum, prices)
    }

    /// The same for a simulator whose states are numbered, on which tabular learners run too.
    ///
    /// The features say which states and actions there are, as in [`FeatureTable::one_hot`].
    pub fn finite_simulator(
        name: impl Into<String>,
        environment: impl Environment<State = usize> + Send + Sync + 'static,
        features: FeatureTable,
        goal: &Goal,
        optimum: f64,
        prices: &[f64],
    ) -> Result<Self, LabError> {
        let problem = Problem::new(environment.signals(), goal)?;
        for (state, pairs) in features.pairs().iter().enumerate() {
            let (offered, covered) = (environment.action_count(&state), pairs.len());
            if offered != covered {
                return Err(LabError::invalid(format!(
                    "state {state} has {offered} actions, but the features cover {covered}"
                )));
            }
        }
        let gaps = vec![0.0; features.pairs().pair_count()];
        let world = World::Sampled(Box::new(environment), features);
        Ok(Self { gaps, ..Self::measured(name.into(), problem, world, optimum, prices)? })
    }

    fn solved(
        name: String,
        problem: Problem,
        world: World,
        planned: Planned,
    ) -> Result<Self, LabError> {
        let gaps = match world {
            World::Continuous(..) => Vec::new(),
            _ if problem.has_ratio() => vec![0.0; planned.model.pairs().pair_count()],
            _ => planned.gaps(problem.goal())?,
        };
        let Solution { objective, prices, .. } = &planned.solution;
        let mut task = Self::measured(name, problem, world, *objective, prices)?;
        task.reference.exact = planned.exact;
        Ok(Self { planned: Some(planned), gaps, ..task })
    }

    fn measured(
        name: String,
        problem: Problem,
        world: World,
        optimum: f64,
        prices: &[f64],
    ) -> Result<Self, LabError> {
        let signals = problem.signals().iter().map(|signal| signal.name.clone()).collect();
        let goal = problem.goal().clone();
        let priced = prices.iter().all(|price| (0.0..f64::INFINITY).contains(price));
        if !(optimum.is_finite() && priced && prices.len() == goal.constraints.len()) {
            return Err(LabError::invalid(format!(
                "`{name}` needs a finite optimum and a price of 0 or more for each bound, \
                 not {optimum} and {prices:?}"
            )));
        }
        Ok(Self {
            name,
            parameters: Settings::new(),
            period: None,
            reference: ReferenceOptimum {
                signals,
                goal,
                optimum,
                prices: prices.to_vec(),
                exact: false,
            },
            problem,
            world,
            planned: None,
            gaps: Vec::new(),
            unlisted: None,
            constants: theory::Constants::default(),
            later: Vec::new(),
        })
    }

    /// Gives linear learners these features in place of the default ones.
    pub fn with_features(mut self, features: FeatureTable) -> Result<Self, LabError> {
        let (World::Listed(_, table) | World::Sampled(_, table)) = &mut self.world else {
            return Err(self.takes_no_table());
        };
        if table.pairs() != features.pairs() {
            let (expected, found) = (table.pairs().pair_count(), features.pairs().pair_count());
            return Err(FeatureError::RowCount { expected, found }.into());
        }
        *table = features;
        Ok(Self { constants: theory::Constants::default(), ..self })
    }

    /// The same, from a CSV file.
    pub fn with_feature_file(self, path: &Path) -> Result<Self, LabError> {
        self.feature_table().ok_or_else(|| self.takes_no_table())?;
        let names = self.named_pairs()?;
        let features =
            read_file(path, |file, name| cmdp_formats::read_features(file, name, &names))?;
        self.with_features(features)
    }

    fn takes_no_table(&self) -> LabError {
        LabError::invalid(format!("`{}` has continuous states, which no table covers", self.name))
    }

    /// Says that the problem repeats in episodes of this length.
    #[must_use]
    pub fn with_period(self, period: usize) -> Self {
        Self { period: Some(period), ..self }
    }

    /// The name in tables, figures and experiment files.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A built-in's parameters, defaults included.
    pub fn parameters(&self) -> &Settings {
        &self.parameters
    }

    /// The goal before any change, matched to signals whose ranges cover every phase.
    pub fn problem(&self) -> &Problem {
        &self.problem
    }

    /// The goal with its optimum and prices, before any change.
    pub fn reference_optimum(&self) -> &ReferenceOptimum {
        &self.reference
    }

    /// The name that earlier programs use.
    #[doc(hidden)]
    pub fn yardstick(&self) -> &ReferenceOptimum {
        self.reference_optimum()
    }

    /// The finite model on which the optimum was found, and on which learned policies are given.
    ///
    /// Where the model changes, it is the last phase's.
    pub fn reference_model(&self) -> Option<&FiniteModel> {
        self.last_phase().planned.as_ref().map(|planned| &*planned.model)
    }

    pub(crate) fn period(&self) -> Option<usize> {
        self.period
    }

    pub(crate) fn world(&self) -> &World {
        &self.world
    }

    pub(crate) fn shared_states(&self) -> usize {
        self.last_phase().planned.as_ref().map_or(0, |planned| planned.shared_states)
    }

    pub(crate) fn feature_table(&self) -> Option<&FeatureTable> {
        match &self.world {
            World::Listed(_, table) | World::Sampled(_, table) => Some(table),
            World::Continuous(..) => None,
        }
    }

    pub(crate) fn action_gaps(&self) -> &[f64] {
        &self.gaps
    }

    pub(crate) fn optimal_policy(&self) -> Option<&Mixture> {
        self.planned.as_ref().map(|planned| &planned.solution.policy)
    }

    pub(crate) fn measure(
        &self,
        step: u64,
        totals: Vec<f64>,
        gaps: f64,
        multipliers: Vec<f64>,
    ) -> Result<Checkpoint, LabError> {
        if let Some(signal) = totals.iter().position(|total| !total.is_finite()) {
            let (name, total) = (&self.reference.signals[signal], totals[signal]);
            return Err(LabError::invalid(format!("the total of signal `{name}` is {total}")));
        }
        let has_gaps = self.planned.is_some() && !self.gaps.is_empty() && !self.problem.has_ratio();
        Ok(self.reference.measure(step, totals, has_gaps.then_some(gaps), multipliers))
    }

    /// Adds what a task's name and parameters do not settle: a file's contents, and the features.
    pub(crate) fn fingerprint(&self, digest: &mut Fingerprint) {
        digest.add_bytes(format!("{:?} {:?}", self.reference.signals, self.period).as_bytes());
        match &self.world {
            World::Listed(model, table) => {
                digest.add_count(model.start_state());
                for outcome in (0..model.pairs().pair_count()).flat_map(|pair| model.outcomes(pair))
                {
                    digest.add_count(outcome.next);
                    digest.add_number(outcome.probability);
                    outcome.signals.iter().for_each(|value| digest.add_number(*value));
                }
                table.fingerprint(digest);
            }
            World::Sampled(_, table) => table.fingerprint(digest),
            World::Continuous(_, features) => features.fingerprint(digest),
        }
        if self.planned.is_none() {
            let ReferenceOptimum { optimum, prices, .. } = &self.reference;
            prices.iter().chain([optimum]).for_each(|given| digest.add_number(*given));
        }
        self.later.iter().for_each(|phase| phase.fingerprint(digest));
    }
}
