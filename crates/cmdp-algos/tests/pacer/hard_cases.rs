//! Systems on which a learner is easily misled: by bad luck, by rare events and by restarts.

use std::sync::atomic::{AtomicUsize, Ordering};

use cmdp_core::{
    Environment, FiniteModel, Goal, Learner, ModelBuilder, Signal, StateSpace, Stream, Variable,
};
use rand::RngExt;

use super::{Run, one_hot, pacer_with, problem};

/// A model in which the first tries of the start's last action all lead to state 2.
struct Unlucky {
    model: FiniteModel,
    left: AtomicUsize,
}

impl Environment for Unlucky {
    type State = usize;

    fn signals(&self) -> &[Signal] {
        self.model.signals()
    }

    fn start(&self, _: &mut Stream) -> usize {
        0
    }

    fn action_count(&self, state: &usize) -> usize {
        self.model.action_count(state)
    }

    fn step(
        &self,
        state: &usize,
        action: usize,
        stream: &mut Stream,
        signals: &mut [f64],
    ) -> usize {
        let next = self.model.step(state, action, stream, signals);
        let take =
            || self.left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |n| n.checked_sub(1));
        if (*state, action) == (0, 1) && take().is_ok() { 2 } else { next }
    }
}

#[test]
fn an_action_that_began_unluckily_is_tried_again() {
    // State 1 pays and state 2 does not. Both lead back.
    let mut builder = ModelBuilder::new(["reward"]);
    builder.state().action("careful").outcome(1, 0.5, &[0.0]).outcome(2, 0.5, &[0.0]);
    builder.action("bold").outcome(1, 0.9, &[0.0]).outcome(2, 0.1, &[0.0]);
    builder.state().action("back").outcome(0, 1.0, &[1.0]);
    builder.state().action("back").outcome(0, 1.0, &[0.0]);
    let model = builder.finish(0).unwrap();
    for seed in 0..5 {
        let system = Unlucky { model: model.clone(), left: AtomicUsize::new(3) };
        let problem = problem(&model, &Goal::maximize("reward"));
        let mut learner = pacer_with(one_hot(&model), &problem, seed);
        let mut run = Run::new(&system, seed);
        run.take(10_000, &mut learner);
        let average = run.average(5000, &mut learner)[0];
        assert!(average > 0.42, "seed {seed}: {average}, where 0.45 is possible");
    }
}

/// A shelf of up to 14 parts. An order of up to 5 comes after the step's demand, which is binomial.
fn shelf() -> FiniteModel {
    let demands = [1.0, 6.0, 15.0, 20.0, 15.0, 6.0, 1.0].map(|ways| ways / 64.0);
    let mut builder = ModelBuilder::new(["cost", "short"]);
    for held in 0..15_usize {
        builder.state();
        for order in 0..6 {
            builder.action(&order.to_string());
            let cost = 0.2 * held as f64 + f64::from(order > 0);
            for (demand, &chance) in demands.iter().enumerate() {
                let next = (held.saturating_sub(demand) + order).min(14);
                builder.outcome(next, chance, &[cost, f64::from(demand > held)]);
            }
        }
    }
    builder.finish(0).unwrap()
}

#[test]
fn exploring_a_table_stays_within_a_budget_on_rare_events() {
    let (model, goal) = (shelf(), Goal::minimize("cost").at_most("short", 0.002));
    for seed in 0..5 {
        let mut learner = pacer_with(one_hot(&model), &problem(&model, &goal), seed);
        let mut run = Run::new(&model, seed);
        let short = run.average(60_000, &mut learner)[1];
        assert!(short < 0.0022, "seed {seed}: {short}");
        let regret = run.totals[0] / run.steps / super::optimum(&model, &goal).objective - 1.0;
        assert!(regret < 0.15, "seed {seed}: {regret}");
    }
}

/// An upright pendulum, pushed one way or the other. Once it has fallen, it is stood up again.
struct Pendulum([Signal; 2]);

impl Environment for Pendulum {
    type State = [f64; 2];

    fn signals(&self) -> &[Signal] {
        &self.0
    }

    fn start(&self, stream: &mut Stream) -> [f64; 2] {
        [(); 2].map(|()| stream.random_range(-0.05..0.05))
    }

    fn action_count(&self, _: &[f64; 2]) -> usize {
        2
    }

    fn step(
        &self,
        state: &[f64; 2],
        action: usize,
        stream: &mut Stream,
        signals: &mut [f64],
    ) -> [f64; 2] {
        let [angle, speed] = *state;
        let push = 6.0 * action as f64 - 3.0 + stream.random_range(-1.0..1.0);
        let next = [angle + 0.02 * speed, speed + 0.02 * (10.0 * angle + push)];
        let has_fallen = next[0].abs() > 0.25;
        signals.copy_from_slice(&[1.0, f64::from(has_fallen)]);
        if has_fallen { self.start(stream) } else { next }
    }
}

#[test]
fn restarts_are_not_taken_for_the_dynamics_or_for_a_change() {
    let system = Pendulum([Signal::unbounded("time"), Signal::new("falls", 0.0, 1.0)]);
    let variables = ["angle", "speed"].map(|name| Variable::real(name, -10.0, 10.0));
    let problem = problem(&system, &Goal::maximize("time/falls"));
    for seed in 0..3 {
        let space = StateSpace::new(variables.clone(), 2).unwrap();
        let (mut learner, mut run) = (pacer_with(space, &problem, seed), Run::new(&system, seed));
        run.take(3000, &mut learner);
        let falls = 5000.0 * run.average(5000, &mut learner)[1];
        assert!(falls < 15.0, "seed {seed}: {falls} falls");
        assert_eq!(learner.status().findings, []);
    }
}
