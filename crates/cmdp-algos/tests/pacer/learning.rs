//! It nears the planner's optimum, with every kind of features.

use cmdp_core::{
    Features, Goal, Learner, ModelBuilder,
    continuous::{Axis, TileCoding},
};
use cmdp_envs::{Benchmark, FadingLink, Garnet, Linear, Link, Queue, River, SpeedQueue};

use super::{
    Run, counts_and_variables, lines, one_hot, optimum, overlapping, pacer_estimating, pacer_with,
    problem,
};

/// Checks the loss per step of each seed, and returns the last one's notes.
#[track_caller]
fn check<B: Benchmark, F: Features<State = B::State> + Clone>(
    (system, features, goal): (&B, F, &Goal),
    (seeds, steps): (u64, usize),
    most_loss: f64,
) -> Vec<String> {
    let mut notes = Vec::new();
    for seed in 0..seeds {
        let mut learner = pacer_with(features.clone(), &problem(system, goal), seed);
        let mut run = Run::new(system, seed);
        run.take(steps, &mut learner);
        let loss = run.loss_per_step(goal);
        assert!(loss < most_loss, "seed {seed} lost {loss} a step");
        notes = learner.notes();
    }
    notes
}

#[test]
fn no_seed_gets_stuck_on_the_queue() {
    let (queue, goal) = (Queue::default().build().unwrap(), Queue::default().goal());
    for (_, features) in counts_and_variables(&queue) {
        assert_eq!(check((&queue, features, &goal), (30, 100_000), 0.03), [""; 0]);
    }
}

#[test]
fn every_seed_finds_the_far_end_of_a_long_river() {
    let river = River { states: 15, ..River::default() }.build().unwrap();
    for features in [one_hot(&river), river.features()] {
        check((&river, features, &Goal::maximize("reward")), (10, 100_000), 0.04);
    }
}

#[test]
fn a_vast_buffer_is_not_explored_to_its_end() {
    let queue = SpeedQueue { states: 10_000, ..SpeedQueue::default() }.build().unwrap();
    let problem = problem(&queue, &Goal::minimize("power").at_most("length", 2.0));
    for (estimate, features) in counts_and_variables(&queue) {
        let mut learner = pacer_with(features, &problem, 0);
        let (mut run, mut longest) = (Run::new(&queue, 0), 0);
        for _ in 0..100_000 {
            run.step(&mut learner);
            longest = longest.max(run.state);
        }
        let mean_length = run.totals[1] / run.steps;
        assert!(
            longest < 300 && mean_length < 3.0,
            "{estimate}: longest {longest}, mean {mean_length}"
        );
    }
}

#[test]
fn several_constraints_are_kept_on_a_random_table() {
    let garnet = Garnet { states: 12, constraints: 3, ..Garnet::default() }.build().unwrap();
    let goal = Goal::maximize("reward").at_most("cost1", 0.45).at_most("cost2", 0.45);
    let goal = goal.at_most("cost3", 0.45);
    check((&garnet, garnet.features(), &goal), (3, 50_000), 0.015);
    // The loss alone would pass a run that trades one budget for another.
    let mut learner = super::pacer(&garnet, &goal, 0);
    let averages = super::Run::new(&garnet, 0).average(50_000, &mut learner);
    let prices = super::optimum(&garnet, &goal).prices;
    assert!(prices.iter().filter(|&&price| price > 0.0).count() >= 2, "{prices:?}");
    for (average, price) in averages[1..].iter().zip(prices) {
        assert!(*average < 0.453 && (price == 0.0 || *average > 0.44), "{averages:?}");
    }
}

#[test]
fn dense_features_learn_more_states_than_there_are_steps() {
    let linear = Linear { states: 30_000, ..Linear::default() }.build().unwrap();
    let goal = Goal::maximize("reward");
    assert!(check((&linear, linear.features(), &goal), (1, 20_000), 0.015).is_empty());
}

#[test]
fn features_that_fit_are_kept() {
    let linear = Linear { states: 20, ..Linear::default() }.build().unwrap();
    let goal = Goal::maximize("reward");
    assert!(check((&linear, linear.features(), &goal), (5, 50_000), 0.01).is_empty());
    let (queue, goal) = (Queue::default().build().unwrap(), Queue::default().goal());
    assert!(check((&queue, overlapping(&queue), &goal), (5, 100_000), 0.04).is_empty());
}

#[test]
fn features_that_do_not_fit_give_way_to_counts() {
    let (river, goal) = (River::default().build().unwrap(), River::default().goal());
    let notes = check((&river, lines(&river), &goal), (10, 100_000), 0.03);
    assert_eq!(notes, ["the features did not fit, so each state was learned on its own"]);
}

#[test]
fn continuous_states_are_learned_with_dense_features_bumps_and_tiles() {
    let linear = Linear::default().build_continuous().unwrap();
    check((&linear, linear.features(), &Goal::maximize("reward")), (2, 20_000), 0.015);

    let (link, goal) = (FadingLink::default().build().unwrap(), FadingLink::default().goal());
    let [_, (low, high)] = link.limits();
    let tiles = TileCoding::new([Axis::whole(0, 9), Axis::real(low, high, 2)], 2, 4).unwrap();
    fn loss(link: &Link, features: impl Features<State = [f64; 2]>, goal: &Goal) -> f64 {
        let mut run = Run::new(link, 0);
        run.take(200_000, &mut pacer_estimating("features", features, &problem(link, goal), 0));
        run.loss_per_step(goal)
    }
    let losses = [loss(&link, link.features(), &goal), loss(&link, tiles, &goal)];
    assert!(losses[0] < 0.08 && losses[1] < 0.15, "{losses:?}");
}

#[test]
fn a_periodic_model_with_uneven_actions_is_learned() {
    let mut builder = ModelBuilder::new(["reward"]);
    builder.state().action("quick").outcome(1, 1.0, &[3.0]).action("long").outcome(2, 1.0, &[0.0]);
    builder.state().action("back").outcome(0, 1.0, &[-1.0]);
    builder.state().action("on").outcome(3, 1.0, &[-1.0]);
    builder.state().action("home").outcome(0, 1.0, &[5.0]).action("wait").outcome(3, 1.0, &[1.2]);
    let model = builder.finish(0).unwrap();
    check((&model, model.features(), &Goal::maximize("reward")), (4, 10_000), 0.005);
}

#[test]
fn the_learned_policy_and_price_are_close_to_the_optimal_ones() {
    let queue = SpeedQueue { states: 8, ..SpeedQueue::default() }.build().unwrap();
    let goal = Goal::minimize("power").at_most("length", 1.0);
    for (_, features) in counts_and_variables(&queue) {
        let mut learner = pacer_with(features, &problem(&queue, &goal), 0);
        Run::new(&queue, 0).take(1_000_000, &mut learner);
        let best = optimum(&queue, &goal);
        let averages = cmdp_plan::evaluate(&queue, &learner.mixture().unwrap()).unwrap().averages;
        assert!((averages[0] / best.objective - 1.0).abs() < 0.02, "{averages:?}");
        assert!((averages[1] - 1.0).abs() < 0.02, "{averages:?}");
        let price = learner.prices()[0];
        assert!((price / best.prices[0] - 1.0).abs() < 0.35, "{price} against {:?}", best.prices);
    }
}
