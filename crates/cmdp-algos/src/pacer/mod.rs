//! `pacer`: a learner that needs no tuning and keeps its budgets as it goes.
//!
//! It fits a model to the steps so far, solves the constrained problem on an optimistic version of
//! it, and between plans follows whichever of the optimal policies best pays its present debt.
//!
//! ```
//! use cmdp_algos::pacer::Pacer;
//! use cmdp_core::{FeatureTable, Goal, Learner, Pairs, Problem, Signal, Streams, Transition};
//!
//! // One state. Action 1 does a job and makes heat, and action 0 rests.
//! let signals = [Signal::new("jobs", 0.0, 1.0), Signal::new("heat", 0.0, 5.0)];
//! let problem = Problem::new(&signals, &Goal::maximize("jobs").at_most("heat", 2.0))?;
//! let features = FeatureTable::one_hot(&Pairs::new([2]));
//! let mut pacer = Pacer::new(features, &problem, Streams::new(0).learner)?;
//! for _ in 0..1000 {
//!     let action = pacer.act(&0)?;
//!     let signals = [action as f64, 5.0 * action as f64];
//!     pacer.observe(Transition { state: &0, action, signals: &signals, next: &0 })?;
//! }
//! assert!(pacer.budgets()[0].violation().abs() <= 5.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod actions;
mod control;
mod deploy;
mod fitted;
mod linear;
mod mdp;
mod method;
mod plan;
mod progress;
mod queues;
mod schedule;
mod snapshot;
mod steering;
mod tabular;

use std::sync::OnceLock;

use actions::ActionCache;
use cmdp_core::{
    Constraint, Domain, Features, Finding, LearnError, Learner, Mixture, Policy, Problem, Settings,
    Status, Stream, Transition, continuous::GridPolicy,
};
use control::Control;
use deploy::Deployed;
use method::{Kind, Method};
use plan::Plan;
pub use progress::Budget;
use progress::Progress;
use queues::VirtualQueues;
use schedule::Schedule;
use steering::Steering;

use crate::{
    adjustable::AdjustableProblem,
    estimate::Estimator,
    intercept::Intercept,
    keys::{Choice, Reader, choice, parameters},
    observer::Observer,
};

pub use crate::saved::format_2::Pacer as Memory;

/// The learner's name.
pub const NAME: &str = "pacer";

choice!(Estimate { Auto = "auto", Variables = "variables", Features = "features", Counts = "counts" });

parameters! {
    /// What can be set. None of it needs to be.
    pub const PARAMETERS;
    /// keeps margin x sqrt(steps) x each bounded signal's range unspent
    margin: f64 = 0, Domain::Between(0.0, 1e6);
    /// scales all optimism and noise
    exploration: f64 = 1, Domain::Between(0.01, 100.0);
    /// scales the computing that plans may take
    effort: f64 = 1, Domain::Between(1e-6, 1e6);
    /// scales the memory that is kept of continuous states
    successors: usize = 1024, Domain::Count(16, 1 << 20);
    /// what the model is fitted over; auto takes the first of these that it is given
    estimate: Estimate = Auto;
}

/// The default learner. Drive it through [`Learner`].
///
/// Plans are made inside [`act`](Learner::act), which then takes longer and allocates. No other
/// step on states already seen does.
#[derive(Clone, Debug)]
pub struct Pacer<F> {
    observer: Observer<Intercept<F>>,
    given: AdjustableProblem,
    /// The same with a term for each denominator.
    problem: Problem,
    control: Control,
    /// Worked out when it is asked for.
    deployed: OnceLock<Result<Deployed, LearnError>>,
}

impl<F: Features> Pacer<F> {
    /// A learner that has seen nothing yet.
    pub fn new(features: F, problem: &Problem, stream: Stream) -> Result<Self, LearnError> {
        Self::with_settings(features, problem, &Settings::new(), stream)
    }

    /// Like [`new`](Self::new), with some of the [`PARAMETERS`] set.
    pub fn with_settings(
        features: F,
        problem: &Problem,
        settings: &Settings,
        mut stream: Stream,
    ) -> Result<Self, LearnError> {
        let (given, problem) = (AdjustableProblem::new(problem), &problem.with_denominators()?);
        let mut reader = Reader::new(settings, PARAMETERS)?;
        let queues = VirtualQueues::new(problem, reader.get(key::margin));
        let exploration = reader.get(key::exploration);
        let schedule = Schedule::new(reader.get(key::effort));
        let successors = reader.get(key::successors);
        let kind = Kind::choose(&features, reader.get(key::estimate).word())?;
        let intercept = kind == Kind::Features && Intercept::is_needed(&features)?;
        let features = Intercept::new(features, intercept)?;
        let method = Method::new(kind, &features, problem, successors, &mut stream)?;
        let plan = Plan::blank(problem.terms().len());
        let control = Control {
            settings: reader.resolved(),
            steering: Steering::new(&plan, &queues, &plan.averages[0]),
            progress: Progress::new(problem.terms().len()),
            cache: ActionCache::new(
                features.table().map_or(0, |table| table.pairs().state_count()),
                1,
            ),
            exploration,
            stream,
            schedule,
            queues,
            plan,
            method,
        };
        Ok(Self {
            observer: Observer::new(features),
            given,
            problem: problem.clone(),
            control,
            deployed: OnceLock::new(),
        })
    }

    /// Learns from a step that was logged earlier, without charging it to the budgets.
    ///
    /// Logged steps may come from any policy, in any order.
    pub fn preload(&mut self, step: Transition<'_, F::State>) -> Result<(), LearnError> {
        self.record(&step, 0)
    }

    /// Plans now, with everything seen so far, where it would otherwise wait for an `act`.
    pub fn replan(&mut self) -> Result<(), LearnError> {
        self.control.replan(&self.observer.features, &self.problem)
    }

    /// Does what [`act`](Learner::act) does before it plans, and says whether a plan is due.
    ///
    /// If you then call [`replan`](Self::replan), the next `act` is quick, and the run is the same
    /// as with `act` alone. That lets a caller release a lock for just the slow part.
    #[inline]
    pub fn review(&mut self, state: &F::State) -> Result<bool, LearnError> {
        let Self { observer, control, .. } = self;
        if control.schedule.steps < control.schedule.review_at || control.schedule.steps == 0 {
            return Ok(false);
        }
        // A bad state must leave the learner as it was.
        control.method.check(observer, state)?;
        control.review(&observer.features)
    }

    /// How many plans have been made.
    pub fn plans(&self) -> u64 {
        self.control.schedule.plans
    }

    /// The state of each constraint's budget, in the goal's order.
    pub fn budgets(&self) -> Vec<Budget> {
        progress::budgets(&self.problem, &self.control.queues)
    }

    /// False once the [status](Learner::status) has a bound that is out of reach. The learner then
    /// gets as close as it can.
    pub fn seems_feasible(&self) -> bool {
        !self.status().findings.iter().any(|finding| matches!(finding, Finding::OutOfReach { .. }))
    }

    /// `charged` is 1 for a step that counts towards the budgets, and else 0.
    #[inline(always)]
    fn record(&mut self, step: &Transition<'_, F::State>, charged: u64) -> Result<(), LearnError> {
        let Control { method, schedule, queues, .. } = &mut self.control;
        let is_notable = match method.counts() {
            Some(counts) => counts.record(&mut self.observer, &self.problem, step)?,
            None => method.record(&mut self.observer, &self.problem, step)?,
        };
        if is_notable {
            schedule.review_at = 0;
        }
        schedule.steps += 1;
        if self.deployed.get().is_some() {
            self.deployed.take();
        }
        queues.add(step.signals, charged);
        Ok(())
    }

    fn deployed(&self) -> Result<&Deployed, LearnError> {
        let deployed = self.deployed.get_or_init(|| match self.control.schedule.steps {
            0 => Ok(Deployed::Uniform),
            _ => Deployed::new(&self.control, &self.observer.features, &self.problem),
        });
        deployed.as_ref().map_err(Clone::clone)
    }

    #[inline(never)]
    fn review_and_act(&mut self, state: &F::State) -> Result<usize, LearnError> {
        if self.review(state)? {
            self.replan()?;
        }
        let Self { observer, control, .. } = self;
        let index = observer.features.index(state);
        let policy = control.steering.following;
        if let Some(action) = index.and_then(|index| control.cache.get(policy, index)) {
            return Ok(action);
        }
        let action = control.method.action(observer, policy, state, &mut control.stream)?;
        if let Some(index) = index.filter(|_| control.schedule.plans > 0) {
            control.cache.set(policy, index, action);
        }
        Ok(action)
    }
}

impl<F: Features> Learner for Pacer<F> {
    type State = F::State;

    #[inline(always)]
    fn act(&mut self, state: &F::State) -> Result<usize, LearnError> {
        let Control { schedule, steering, cache, .. } = &self.control;
        let index =
            self.observer.features.index(state).filter(|_| schedule.steps < schedule.review_at);
        match index.and_then(|index| cache.get(steering.following, index)) {
            Some(action) => Ok(action),
            None => self.review_and_act(state),
        }
    }

    #[inline(always)]
    fn observe(&mut self, step: Transition<'_, F::State>) -> Result<(), LearnError> {
        self.record(&step, 1)
    }

    fn action_probabilities(&self, state: &F::State) -> Result<Vec<f64>, LearnError> {
        self.deployed()?.action_probabilities(&self.observer.features, state)
    }

    fn mixture(&self) -> Option<Mixture> {
        let pairs = self.observer.features.table()?.pairs();
        match self.deployed().ok()? {
            Deployed::Table(mixture, _) => Some(mixture.clone()),
            _ => Some(Policy::uniform(pairs).into()),
        }
    }

    fn grid_policy(&self) -> Option<GridPolicy> {
        match self.deployed().ok()? {
            Deployed::Grid(policy) => Some(policy.clone()),
            _ => None,
        }
    }

    fn prices(&self) -> Vec<f64> {
        let prices: Vec<_> = self.control.plan.prices.iter().map(|price| price.base).collect();
        self.given.prices_from_unit(&prices)
    }

    fn parameters(&self) -> Settings {
        self.control.settings.clone()
    }

    fn status(&self) -> Status {
        let Control { progress, queues, plan, schedule, .. } = &self.control;
        Status { findings: progress.findings(&self.problem, queues, plan, schedule.steps as f64) }
    }

    fn set_bound(&mut self, constraint: &Constraint) -> Result<(), LearnError> {
        if self.given.set_any_bound(constraint)? {
            let moved = self.given.with_original_terms()?;
            self.control.move_bounds(&self.problem, &moved);
            self.problem = moved;
            self.deployed.take();
        }
        Ok(())
    }
}
