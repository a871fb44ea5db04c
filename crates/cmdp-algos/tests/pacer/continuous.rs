//! The policy that is handed out on continuous states, judged on systems of other kinds than the built-ins.

use cmdp_algos::pacer::Pacer;
use cmdp_core::{Environment, Goal, Learner, Signal, StateSpace, Stream, Streams, Variable};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::{Run, pacer_with, problem};

/// One real variable and three actions. `rule` gives the next state, the gain and the cost.
struct System {
    signals: [Signal; 2],
    rule: fn(f64, f64, f64) -> [f64; 3],
}

impl Environment for System {
    type State = [f64; 1];

    fn signals(&self) -> &[Signal] {
        &self.signals
    }

    fn start(&self, _: &mut Stream) -> [f64; 1] {
        [0.0]
    }

    fn action_count(&self, _: &[f64; 1]) -> usize {
        3
    }

    fn step(
        &self,
        state: &[f64; 1],
        action: usize,
        stream: &mut Stream,
        signals: &mut [f64],
    ) -> [f64; 1] {
        let [next, gain, cost] =
            (self.rule)(state[0], action as f64, stream.sample(StandardNormal));
        signals.copy_from_slice(&[gain, cost]);
        [next]
    }
}

impl System {
    /// `rule` takes the state, the action and a normal draw.
    fn new(rule: fn(f64, f64, f64) -> [f64; 3]) -> Self {
        Self { signals: ["gain", "cost"].map(Signal::unbounded), rule }
    }

    fn learner(&self, bound: f64, seed: u64) -> Pacer<StateSpace<[f64; 1]>> {
        let space = StateSpace::new([Variable::real("x", f64::NEG_INFINITY, f64::INFINITY)], 3);
        let goal = Goal::maximize("gain").at_most("cost", bound);
        pacer_with(space.unwrap(), &problem(self, &goal), seed)
    }

    /// The average gain and cost of the learner's policy by itself.
    fn deploy(&self, learner: &impl Learner, mut state: [f64; 1]) -> [f64; 2] {
        let (policy, mut streams) = (learner.grid_policy().unwrap(), Streams::new(99));
        let (mut signals, mut averages) = ([0.0; 2], [0.0; 2]);
        for _ in 0..200_000 {
            let action = policy.act(&state, &mut streams.learner).unwrap();
            state = self.step(&state, action, &mut streams.environment, &mut signals);
            averages = [0, 1].map(|signal| averages[signal] + signals[signal] / 200_000.0);
        }
        averages
    }
}

#[test]
fn a_budget_that_a_run_keeps_by_long_turns_is_kept_by_the_policy() {
    // Only a warm furnace pays, and warming it takes long. The run does best by turns.
    let furnace =
        System::new(|x, heat, noise| [0.95 * x + 0.05 * heat + 0.02 * noise, x * x, heat]);
    for seed in 0..3 {
        let mut learner = furnace.learner(1.0, seed);
        Run::new(&furnace, seed).take(10_000, &mut learner);
        let [gain, cost] = furnace.deploy(&learner, [0.0]);
        // Steady heat gains its square. The run has seldom been in between, so some is held back.
        assert!(cost < 1.1 && gain > 0.4, "seed {seed}: {gain}, {cost}");
    }
}

#[test]
fn the_policy_comes_back_from_where_the_run_has_not_been() {
    // A correction costs 1, and the square of the offset has a budget.
    let drift =
        System::new(|x, push, noise| [x + push - 1.0 + 0.3 * noise, -(push - 1.0).abs(), x * x]);
    for seed in 0..3 {
        let mut learner = drift.learner(0.5, seed);
        Run::new(&drift, seed).take(10_000, &mut learner);
        for start in [-30.0, 30.0] {
            // The way back costs about 30^3 / 3 in all.
            let [gain, cost] = drift.deploy(&learner, [start]);
            assert!(cost < 0.55 + 0.05 && gain > -0.15, "seed {seed}: {gain}, {cost}");
        }
    }
}

#[test]
fn the_policy_after_a_change_is_for_the_new_system() {
    let [before, after] = [
        System::new(|x, load, noise| [0.7 * x + 0.4 * load + 0.3 * noise, load, (x > 2.0).into()]),
        System::new(|x, load, noise| [0.85 * x + 0.4 * load + 0.3 * noise, load, (x > 2.0).into()]),
    ];
    for seed in 0..3 {
        let mut learner = before.learner(0.1, seed);
        Run::new(&before, seed).take(8_000, &mut learner);
        Run::new(&after, seed + 10).take(12_000, &mut learner);
        let [gain, cost] = after.deploy(&learner, [0.0]);
        // Holding a level of 1.5 takes a load of 0.56.
        assert!(cost < 0.11 && gain > 0.5, "seed {seed}: {gain}, {cost}");
    }
}
