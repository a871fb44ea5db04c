//! `pacer`, and `psconrl`, the baseline that it is measured against.

mod budgets;
mod change;
mod continuous;
mod deployment;
mod embedding;
mod hard_cases;
mod learning;
mod psconrl;
mod ratios;
mod saving;
mod scaling;
mod status;
mod variables;

use cmdp_algos::pacer::Pacer;
use cmdp_core::{
    Environment, FeatureTable, Features, FiniteModel, Goal, Layout, Learner, ModelBuilder, Problem,
    Row, Rows, Settings, Signal, StateSpace, Stream, Streams, Transition,
};
use cmdp_envs::{Benchmark, Control};

/// A system under control, with the totals of its signals.
#[derive(Clone)]
struct Run<'a, E: Environment> {
    environment: &'a E,
    state: E::State,
    stream: Stream,
    signals: Vec<f64>,
    totals: Vec<f64>,
    steps: f64,
}

impl<'a, E: Environment> Run<'a, E> {
    fn new(environment: &'a E, seed: u64) -> Self {
        let mut stream = Streams::new(seed).environment;
        let (state, zeros) =
            (environment.start(&mut stream), vec![0.0; environment.signals().len()]);
        Self { environment, state, stream, signals: zeros.clone(), totals: zeros, steps: 0.0 }
    }

    /// Takes one step, and returns the action.
    fn step(&mut self, learner: &mut impl Learner<State = E::State>) -> usize {
        let action = learner.act(&self.state).unwrap();
        let next = self.environment.step(&self.state, action, &mut self.stream, &mut self.signals);
        let step = Transition { state: &self.state, action, signals: &self.signals, next: &next };
        learner.observe(step).unwrap();
        Row::Dense(&self.signals).add_to(1.0, &mut self.totals);
        (self.state, self.steps) = (next, self.steps + 1.0);
        action
    }

    /// Takes more steps, and returns their actions.
    fn take(&mut self, steps: usize, learner: &mut impl Learner<State = E::State>) -> Vec<usize> {
        (0..steps).map(|_| self.step(learner)).collect()
    }

    /// Takes more steps, and returns each signal's average over them.
    fn average(&mut self, steps: usize, learner: &mut impl Learner<State = E::State>) -> Vec<f64> {
        let before = self.totals.clone();
        self.take(steps, learner);
        self.totals.iter().zip(before).map(|(now, then)| (now - then) / steps as f64).collect()
    }

    /// The regret so far, plus twice what each violation could buy, for each step.
    fn loss_per_step(&self, goal: &Goal) -> f64
    where
        E: Benchmark,
    {
        let best = optimum(self.environment, goal);
        let problem = problem(self.environment, goal);
        let shortfall = |term: usize, level: f64| {
            let term = problem.terms()[term];
            term.sign() * (level - self.totals[term.signal()] / self.steps)
        };
        let mut loss = shortfall(0, best.objective);
        for (index, (constraint, price)) in goal.constraints.iter().zip(&best.prices).enumerate() {
            loss += 2.0 * price * shortfall(1 + index, constraint.bound).max(0.0);
        }
        loss
    }
}

fn problem(environment: &impl Environment, goal: &Goal) -> Problem {
    Problem::new(environment.signals(), goal).unwrap()
}

fn optimum(system: &impl Benchmark, goal: &Goal) -> cmdp_plan::Solution {
    cmdp_plan::solve(&system.reference().unwrap().model, goal).unwrap().optimal().unwrap()
}

fn pacer_with<F: Features>(features: F, problem: &Problem, seed: u64) -> Pacer<F> {
    Pacer::new(features, problem, Streams::new(seed).learner).unwrap()
}

fn pacer_estimating<F: Features>(
    estimate: &str,
    features: F,
    problem: &Problem,
    seed: u64,
) -> Pacer<F> {
    let settings = Settings::new().with("estimate", estimate);
    Pacer::with_settings(features, problem, &settings, Streams::new(seed).learner).unwrap()
}

/// The problem with no signal's range declared.
fn without_ranges(environment: &impl Environment, goal: &Goal) -> Problem {
    let signals = environment.signals().iter().map(|signal| Signal::unbounded(&signal.name));
    Problem::new(&signals.collect::<Vec<_>>(), goal).unwrap()
}

fn state_space<const N: usize>(task: &Control<N>) -> StateSpace<[f64; N]> {
    let actions = task.action_count(&Run::new(task, 0).state);
    StateSpace::new(task.variables().to_vec(), actions).unwrap()
}

/// A learner that is told only the variables and the number of actions.
fn pacer_on_variables<const N: usize>(
    task: &Control<N>,
    goal: &Goal,
    seed: u64,
) -> Pacer<StateSpace<[f64; N]>> {
    pacer_with(state_space(task), &without_ranges(task, goal), seed)
}

/// Features that hide a model's variables, so that it is learned by counts.
fn one_hot(model: &FiniteModel) -> FeatureTable {
    FeatureTable::one_hot(model.pairs())
}

/// The model's features for each estimator that a table can have without features of its own.
fn counts_and_variables(model: &FiniteModel) -> [(&'static str, FeatureTable); 2] {
    assert!(model.variable_table().is_some());
    [("counts", one_hot(model)), ("variables", model.features())]
}

/// A learner with the system's own features.
fn pacer<B: Benchmark>(system: &B, goal: &Goal, seed: u64) -> Pacer<B::Features> {
    pacer_with(system.features(), &problem(system, goal), seed)
}

/// One state, with an action for each row of signals.
fn bandit<const N: usize>(names: [&str; N], actions: &[[f64; N]]) -> FiniteModel {
    let mut builder = ModelBuilder::new(names);
    builder.state();
    for (action, signals) in actions.iter().enumerate() {
        builder.action(&action.to_string()).outcome(0, 1.0, signals);
    }
    builder.finish(0).unwrap()
}

/// A budget on gas is best split between long spells of firing and of rest.
fn kiln() -> FiniteModel {
    let mut kiln = ModelBuilder::new(["pots", "gas"]);
    kiln.state().action("rest").outcome(0, 1.0, &[0.0, 0.0]);
    kiln.action("light").outcome(1, 1.0, &[0.0, 3.0]);
    kiln.state().action("fire").outcome(1, 1.0, &[6.0, 2.0]);
    kiln.action("douse").outcome(0, 1.0, &[0.0, 0.0]);
    kiln.finish(0).unwrap()
}

/// Sparse features that can express anything: each pair has its own, and shares its action's.
fn overlapping(model: &FiniteModel) -> FeatureTable {
    let pairs = model.pairs();
    let mut rows = Rows::new(Layout::Sparse, pairs.pair_count() + pairs.most_actions());
    for (action, pair) in pairs.iter().flat_map(Iterator::enumerate) {
        let indices = [pair as u32, (pairs.pair_count() + action) as u32];
        rows.push(Row::Sparse(&indices, &[0.8, 0.6])).unwrap();
    }
    let table = FeatureTable::new(pairs, &rows).unwrap();
    assert_eq!(table.layout(), Layout::Sparse);
    table
}

/// Dense features that can express little: a straight line over the states, for each action.
fn lines(model: &FiniteModel) -> FeatureTable {
    let width = 2 * model.pairs().most_actions();
    let mut rows = Rows::new(Layout::Dense, width);
    for (state, span) in model.pairs().iter().enumerate() {
        for action in 0..span.len() {
            let (mut row, along) = (vec![0.0; width], state as f64 / model.state_count() as f64);
            (row[2 * action], row[2 * action + 1]) = (1.0 - along, along);
            rows.push(Row::Dense(&row)).unwrap();
        }
    }
    FeatureTable::new(model.pairs(), &rows).unwrap()
}
