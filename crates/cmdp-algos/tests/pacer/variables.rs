//! State variables are all that it needs, and it does without them where they mislead.

use cmdp_core::{
    Environment, EnvironmentSpace, Finding, FiniteModel, Goal, Learner, ModelBuilder, Signal,
    StateSpace, Stream, Streams, Transition, Variable, VariableTable,
    continuous::{Axis, RadialBasis},
    rand::{RngExt, seq::SliceRandom},
};
use cmdp_envs::{Battery, Control, Hill, SpeedQueue, Stock, Thermostat};

use super::{
    Run, optimum, pacer, pacer_estimating, pacer_on_variables, pacer_with, problem, without_ranges,
};

#[track_caller]
fn check<const N: usize>(task: &Control<N>, goal: &Goal, most_loss: f64) {
    let (mut learner, mut run) = (pacer_on_variables(task, goal, 0), Run::new(task, 0));
    run.take(30_000, &mut learner);
    let (loss, budget) = (run.loss_per_step(goal), &learner.budgets()[0]);
    assert!(loss < most_loss, "lost {loss} a step");
    assert!(budget.violation() < 0.1 * budget.allowed, "{budget:?}");
    // A rare run takes a misfit for a change. It must still have met the loss above.
    let mut findings = learner.status().findings;
    findings
        .retain(|finding| !matches!(finding, cmdp_core::Finding::SystemChanged { count: 1, .. }));
    assert_eq!(findings, []);
}

#[test]
fn the_battery_is_learned_from_its_variables_alone() {
    let battery = Battery { levels: 101, ..Battery::default() };
    check(&battery.build().unwrap(), &battery.goal(), 0.009);
}

#[test]
fn the_thermostat_is_learned_from_its_variables_alone() {
    let thermostat = Thermostat { levels: 46, ..Thermostat::default() };
    check(&thermostat.build().unwrap(), &thermostat.goal(), 0.075);
}

#[test]
fn the_stock_is_learned_from_its_variables_alone() {
    check(&Stock::default().build().unwrap(), &Stock::default().goal(), 0.15);
}

#[test]
fn the_hill_is_learned_from_its_variables_alone() {
    check(&Hill::default().build().unwrap(), &Hill::default().goal(), 0.006);
}

#[test]
fn six_variables_are_enough_to_pick_the_best_moments() {
    // Selling pays the sum of six drifting prices, and is allowed three steps in ten.
    let variables = (0..6).map(|i| Variable::real(format!("price{i}"), -2.0, 2.0));
    let signals = ["pay", "sales"].map(Signal::unbounded);
    let problem = cmdp_core::Problem::new(&signals, &Goal::maximize("pay").at_most("sales", 0.3));
    let mut learner = pacer_with(StateSpace::new(variables, 2).unwrap(), &problem.unwrap(), 0);
    let (mut stream, mut state) = (Streams::new(0).environment, [0.0; 6]);
    let (mut offers, mut earned) = (Vec::new(), 0.0);
    for _ in 0..10_000 {
        let (action, offer) = (learner.act(&state).unwrap(), state.iter().sum::<f64>());
        let next = state.map(|price| 0.5 * price + stream.random_range(-1.0..1.0));
        let signals = [offer * action as f64, action as f64];
        learner
            .observe(Transition { state: &state, action, signals: &signals, next: &next })
            .unwrap();
        offers.push(offer);
        (state, earned) = (next, earned + signals[0]);
    }
    offers.sort_by(f64::total_cmp);
    let in_hindsight: f64 = offers[7000..].iter().sum();
    assert!(earned > 0.8 * in_hindsight, "{earned} of {in_hindsight}");
    assert!(learner.budgets()[0].used < 3150.0, "{:?}", learner.budgets());
}

/// `speed-queue` with no end to its buffer, and with no choice while it is empty.
struct Desk {
    signals: [Signal; 2],
    variables: [Variable; 1],
}

struct Backlog(u32);

impl Environment for Desk {
    type State = Backlog;

    fn signals(&self) -> &[Signal] {
        &self.signals
    }

    fn start(&self, _: &mut Stream) -> Backlog {
        Backlog(0)
    }

    fn action_count(&self, state: &Backlog) -> usize {
        if state.0 == 0 { 1 } else { 4 }
    }

    fn step(
        &self,
        state: &Backlog,
        action: usize,
        stream: &mut Stream,
        signals: &mut [f64],
    ) -> Backlog {
        assert!(action < self.action_count(state));
        let speed = 0.3 * action as f64;
        signals.copy_from_slice(&[speed * speed, state.0.into()]);
        Backlog(state.0 - u32::from(stream.random_bool(speed)) + u32::from(stream.random_bool(0.4)))
    }

    fn variables(&self) -> &[Variable] {
        &self.variables
    }

    fn write_variables(&self, state: &Backlog, values: &mut [f64]) {
        values[0] = state.0.into();
    }
}

#[test]
fn an_environment_with_its_own_type_of_state_needs_no_features() {
    let signals = ["power", "length"].map(Signal::unbounded);
    let desk = Desk { signals, variables: [Variable::whole("backlog", 0, i32::MAX)] };
    let goal = Goal::minimize("power").at_most("length", 2.0);
    let best = optimum(&SpeedQueue { states: 60, ..SpeedQueue::default() }.build().unwrap(), &goal);
    for seed in 0..3 {
        let mut learner =
            pacer_with(EnvironmentSpace::new(&desk).unwrap(), &problem(&desk, &goal), seed);
        let averages = Run::new(&desk, seed).average(50_000, &mut learner);
        assert!(
            averages[0] < 1.1 * best.objective && averages[1] < 2.2,
            "seed {seed}: {averages:?}"
        );
        assert_eq!(learner.action_probabilities(&Backlog(0)).unwrap(), [1.0]);
    }
}

#[test]
fn a_long_queue_is_not_climbed() {
    let queue = SpeedQueue { states: 1000, ..SpeedQueue::default() }.build().unwrap();
    let goal = Goal::minimize("power").at_most("length", 2.0);
    for seed in 0..5 {
        let mut learner = pacer_with(
            cmdp_envs::Benchmark::features(&queue),
            &without_ranges(&queue, &goal),
            seed,
        );
        let (mut run, mut longest) = (Run::new(&queue, seed), 0);
        for _ in 0..40_000 {
            run.step(&mut learner);
            longest = longest.max(run.state);
        }
        let mean = run.totals[1] / run.steps;
        assert!(longest < 100 && mean < 2.2, "seed {seed}: longest {longest}, mean {mean}");
    }
}

/// A square of cells joined by a random spanning tree. The last cell pays, and leads to the first.
fn maze(side: usize) -> FiniteModel {
    let cells = side * side;
    let neighbours = |cell: usize| {
        let (x, y) = (cell % side, cell / side);
        let sideways = [x.saturating_sub(1), (x + 1).min(side - 1)].map(|x| y * side + x);
        let upright = [y.saturating_sub(1), (y + 1).min(side - 1)].map(|y| y * side + x);
        [sideways, upright].concat()
    };
    let mut walls: Vec<_> =
        (0..cells).flat_map(|a| neighbours(a).into_iter().map(move |b| (a, b))).collect();
    walls.shuffle(&mut Streams::new(0).environment);
    let (mut group, mut doors): (Vec<_>, _) = ((0..cells).collect(), Vec::new());
    for (a, b) in walls {
        let (kept, merged) = (group[a], group[b]);
        if kept != merged {
            group.iter_mut().filter(|g| **g == merged).for_each(|g| *g = kept);
            doors.extend([(a, b), (b, a)]);
        }
    }
    let mut builder = ModelBuilder::new(["exits"]);
    for cell in 0..cells {
        builder.state();
        for (name, next) in ["west", "east", "north", "south"].into_iter().zip(neighbours(cell)) {
            let next = if doors.contains(&(cell, next)) { next } else { cell };
            let (next, pay) = if next == cells - 1 { (0, 1.0) } else { (next, 0.0) };
            builder.action(name).outcome(next, 0.9, &[pay]).outcome(cell, 0.1, &[0.0]);
        }
    }
    let places = (0..cells).map(|cell| [(cell % side) as f64, (cell / side) as f64]);
    let variables = VariableTable::from_states(["x", "y"], places).unwrap();
    builder.finish(0).unwrap().with_variables(variables).unwrap()
}

#[test]
fn variables_give_way_to_counts_in_a_maze() {
    let (maze, goal) = (maze(8), Goal::maximize("exits"));
    let best = optimum(&maze, &goal).objective;
    for seed in 0..3 {
        let exits = Run::new(&maze, seed).average(50_000, &mut pacer(&maze, &goal, seed))[0];
        assert!(exits > 0.8 * best, "seed {seed}: {exits} of {best}");
    }

    // A run that soon finds its way tries too few walls for a verdict, so here a log has them all.
    let (mut learner, mut stream) = (pacer(&maze, &goal, 0), Streams::new(0).environment);
    for (state, action) in (0..20 * 63 * 4).map(|step| (step / 4 % 63, step % 4)) {
        let mut signals = [0.0];
        let next = maze.step(&state, action, &mut stream, &mut signals);
        learner
            .preload(Transition { state: &state, action, signals: &signals, next: &next })
            .unwrap();
    }
    let exits = Run::new(&maze, 0).average(20_000, &mut learner)[0];
    assert!(exits > 0.8 * best, "{exits} of {best}");
    assert_eq!(learner.status().findings, [Finding::VariablesSetAside]);
}

#[test]
fn radial_features_keep_the_budget_without_the_variables() {
    let (room, goal) = (Thermostat::default().build().unwrap(), Thermostat::default().goal());
    for points in [5, 7] {
        let axes = [Axis::real(10.0, 28.0, points), Axis::real(-10.0, 20.0, points)];
        let basis = RadialBasis::new(axes, 4).unwrap();
        let mut learner = pacer_estimating("features", basis, &problem(&room, &goal), 0);
        let averages = Run::new(&room, 0).average(30_000, &mut learner);
        // The optimum is 1.26, and full heat takes 3.75.
        assert!(averages[0] < 1.55 && averages[1] < 0.11, "{points} points: {averages:?}");
    }
}
