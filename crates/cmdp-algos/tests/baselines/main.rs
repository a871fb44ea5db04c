//! The tabular baselines other than `psconrl`.

mod ergodic_po;
mod finite_horizon;
mod sa_cvi;
mod triple_qa;

use std::collections::HashMap;

use cmdp_core::{
    Environment, FiniteModel, LearnError, Learner, Pairs, Policy, Problem, Settings, Stream,
    Streams, Transition,
};
use cmdp_envs::{Garnet, Queue, River};

fn number(settings: &Settings, name: &str) -> f64 {
    settings.get(name).unwrap().parse().unwrap()
}

/// Every step seen, by state and action: where it led, and its terms.
#[derive(Clone)]
struct Counts {
    problem: Problem,
    states: usize,
    steps: HashMap<(usize, usize), Vec<Step>>,
}

type Step = (usize, Vec<f64>);

impl Counts {
    fn new(problem: &Problem, states: usize) -> Self {
        Self { problem: problem.clone(), states, steps: HashMap::new() }
    }

    /// Returns the step's terms.
    fn record(&mut self, step: &Transition<'_, usize>) -> Vec<f64> {
        let terms = Vec::from_iter(self.problem.terms().iter().map(|term| term.of(step.signals)));
        self.steps.entry((*step.state, step.action)).or_default().push((*step.next, terms.clone()));
        terms
    }

    fn visits(&self, state: usize, action: usize) -> f64 {
        self.steps.get(&(state, action)).map_or(0.0, |steps| steps.len() as f64)
    }

    fn mean(&self, state: usize, action: usize, of: impl Fn(&Step) -> f64) -> Option<f64> {
        let steps = self.steps.get(&(state, action))?;
        Some(steps.iter().map(of).sum::<f64>() / steps.len() as f64)
    }

    /// An untried pair has the best of every term.
    fn means(&self, state: usize, action: usize) -> Vec<f64> {
        let mean = |term: usize| self.mean(state, action, |step| step.1[term]).unwrap_or(1.0);
        (0..self.problem.terms().len()).map(mean).collect()
    }

    /// An untried pair's is uniform.
    fn kernel(&self, state: usize, action: usize) -> Vec<f64> {
        let share = |next| self.mean(state, action, |step| f64::from(step.0 == next));
        (0..self.states).map(|next| share(next).unwrap_or(1.0 / self.states as f64)).collect()
    }
}

/// Checks that the defaults lose at most `share` of what the uniform policy does, in 1e5 steps.
fn check_beats_uniform<L: Learner<State = usize>>(
    new: fn(&Pairs, &Problem, u64, &Settings, Stream) -> Result<L, LearnError>,
    share: f64,
) {
    const STEPS: u64 = 100_000;
    let garnet = Garnet { states: 15, seed: 99, ..Garnet::default() };
    let queue = Queue { buffer: 12, ..Queue::default() };
    let river = River::default();
    for (model, goal) in [
        (garnet.build(), garnet.goal()),
        (queue.build(), queue.goal()),
        (river.build(), river.goal()),
    ] {
        let model = model.unwrap();
        let problem = Problem::new(model.signals(), &goal).unwrap();
        let best = cmdp_plan::solve(&model, &goal).unwrap().optimal().unwrap();
        let [objective, bounded] = problem.terms() else { unreachable!() };
        let loss = |averages: &[f64]| {
            let excess = averages[bounded.signal()] - goal.constraints[0].bound;
            objective.sign() * (best.objective - averages[objective.signal()])
                + 2.0 * best.prices[0] * excess.max(0.0)
        };
        let Streams { mut environment, learner } = Streams::new(0);
        let mut learner = new(model.pairs(), &problem, STEPS, &Settings::new(), learner).unwrap();
        let learned = loss(&run(&model, &mut learner, STEPS, &mut environment, |_, _| ()));
        let uniform = cmdp_plan::evaluate(&model, &Policy::uniform(model.pairs()).into()).unwrap();
        let uniform = loss(&uniform.averages);
        assert!(learned < share * uniform, "{goal}: {learned} against {uniform}");
    }
}

/// Runs a learner, shows each step to `watch`, and returns each signal's average.
fn run<L: Learner<State = usize>>(
    model: &FiniteModel,
    learner: &mut L,
    steps: u64,
    stream: &mut Stream,
    mut watch: impl FnMut(&L, Transition<'_, usize>),
) -> Vec<f64> {
    let mut state = model.start_state();
    let [mut signals, mut averages] = [(); 2].map(|()| vec![0.0; model.signals().len()]);
    for _ in 0..steps {
        let action = learner.act(&state).unwrap();
        let next = model.step(&state, action, stream, &mut signals);
        let transition = || Transition { state: &state, action, signals: &signals, next: &next };
        learner.observe(transition()).unwrap();
        watch(learner, transition());
        averages
            .iter_mut()
            .zip(&signals)
            .for_each(|(average, value)| *average += value / steps as f64);
        state = next;
    }
    averages
}

/// Checks that a learner on a model with two signals from 0 to 1 refuses bad steps, unchanged.
fn check_refusals(mut learner: impl Learner<State = usize> + std::fmt::Debug) {
    let before = format!("{learner:?}");
    let mut observe = |state, action, signals: &[f64], next| {
        learner.observe(Transition { state: &state, action, signals, next: &next }).unwrap_err()
    };
    assert!(matches!(observe(0, 0, &[f64::NAN, 0.0], 0), LearnError::SignalRange { .. }));
    assert!(matches!(observe(0, 0, &[0.0], 0), LearnError::SignalCount { .. }));
    assert!(matches!(observe(0, 9, &[0.0, 0.0], 0), LearnError::Action { action: 9, .. }));
    assert!(matches!(observe(0, 0, &[0.0, 0.0], 99), LearnError::Features(_)));
    assert!(matches!(learner.act(&99), Err(LearnError::Features(_))));
    assert_eq!(format!("{learner:?}"), before);
}
