//! Models large enough for each warm start and each linear solver to come into play.

use std::ops::ControlFlow;

use cmdp_core::{FiniteModel, Goal, ModelBuilder, Streams};
use cmdp_plan::{PolicyKind, Progress, Solver, solve};
use rand::RngExt;

use crate::{
    models::{assert_close, budget, optimum, queue},
    oracle,
};

/// A policy that keeps the bounds, with prices at which no policy gains more, is optimal. The goal
/// maximises signal 0 and caps the signals after it.
fn check(model: &FiniteModel, caps: &[f64]) {
    check_with(model, caps, true);
    check_with(model, caps, false);
}

fn check_with(model: &FiniteModel, caps: &[f64], warm_starts: bool) {
    let names = model.signals().iter().map(|signal| &signal.name);
    let goal = Goal::maximize(&model.signals()[0].name);
    let goal = names.skip(1).zip(caps).fold(goal, |goal, (name, &cap)| goal.at_most(name, cap));
    let found =
        Solver::new().warm_starts(warm_starts).solve(model, &goal).unwrap().optimal().unwrap();
    assert_eq!(found.kind, PolicyKind::Stationary);
    assert!(found.prices.iter().all(|&price| price > 0.0), "{:?}", found.prices);
    let policy = &found.policy.components()[0];
    let taken = policy.probabilities().iter().filter(|&&share| share > 0.0).count();
    assert!(taken <= model.state_count() + caps.len());

    let (mut priced, mut allowance) = (model.means(0).to_vec(), 0.0);
    assert_close(oracle::gain(model, policy, &priced), found.objective, 1e-9);
    for (signal, (&cap, price)) in (1..).zip(caps.iter().zip(&found.prices)) {
        assert_close(oracle::gain(model, policy, model.means(signal)), cap, 1e-9);
        priced.iter_mut().zip(model.means(signal)).for_each(|(sum, value)| *sum -= price * value);
        allowance += price * cap;
    }
    assert_close(oracle::best_gain(model, &priced) + allowance, found.objective, 1e-9);
}

/// Three actions with random signals, each to three states that `next` picks with a random number.
fn random(states: usize, costs: usize, next: impl Fn(usize, usize) -> usize) -> FiniteModel {
    let mut stream = Streams::new(7).learner;
    let mut builder = ModelBuilder::new((0..=costs).map(|signal| format!("s{signal}")));
    for state in 0..states {
        builder.state();
        for _ in 0..3 {
            let signals: Vec<f64> = (0..=costs).map(|_| stream.random()).collect();
            builder.action("");
            for probability in [0.5, 0.3, 0.2] {
                builder.outcome(
                    next(state, stream.random_range(0..1_000_000)),
                    probability,
                    &signals,
                );
            }
        }
    }
    builder.finish(0).unwrap()
}

/// Queues in series, each with `side` lengths and a slow and a fast server.
fn series(queues: u32, side: usize) -> FiniteModel {
    let mut builder = ModelBuilder::new(["saving", "length"]);
    let unit = 1.0 / f64::from(1 + 4 * queues);
    for state in 0..side.pow(queues) {
        builder.state();
        let length = |queue: u32| state / side.pow(queue) % side;
        // The states that an arrival at a queue adds, if there is room. Past the last there always is.
        let entry = |queue| {
            if queue == queues {
                Some(0)
            } else {
                (length(queue) + 1 < side).then(|| side.pow(queue))
            }
        };
        for fast in 0..1_u32 << queues {
            let total: usize = (0..queues).map(length).sum();
            let signals = [-f64::from(fast.count_ones()), total as f64];
            builder.action("").outcome(state + entry(0).unwrap_or(0), unit, &signals);
            for queue in 0..queues {
                let rate = if fast >> queue & 1 == 1 { 4.0 } else { 1.0 };
                let moved = entry(queue + 1).filter(|_| length(queue) > 0);
                let next = moved.map_or(state, |added| state + added - side.pow(queue));
                builder.outcome(next, rate * unit, &signals).outcome(
                    state,
                    (4.0 - rate) * unit,
                    &signals,
                );
            }
        }
    }
    builder.finish(0).unwrap()
}

#[test]
fn expanders_with_any_number_of_bounds() {
    for costs in [0, 1, 4] {
        check(&random(1500, costs, |_, draw| draw % 1500), &vec![0.42; costs]);
    }
}

#[test]
fn a_ratio_on_an_expander_has_prices_that_prove_it() {
    let model = random(600, 2, |_, draw| draw % 600);
    let goal = Goal::maximize("s0/s1").at_most("s2", 0.4);
    let found = optimum(&model, &goal);
    let average = |signal| oracle::gain(&model, &found.policy.components()[0], model.means(signal));
    assert_close(average(0) / average(1), found.objective, 1e-9);
    assert_close(average(2), 0.4, 1e-9);

    let (level, price) = (found.objective, found.prices[0] * average(1));
    let priced =
        |at: usize| model.means(0)[at] - level * model.means(1)[at] - price * model.means(2)[at];
    let priced = Vec::from_iter((0..model.pairs().pair_count()).map(priced));
    assert_close(oracle::best_gain(&model, &priced), -0.4 * price, 1e-8);
}

#[test]
fn a_total_on_a_lattice_is_the_same_in_fewer_evaluations_with_warm_starts() {
    let mut model = series(2, 24);
    model.set_start_distribution(&[(12 * 24 + 12, 1.0)]).unwrap();
    model.set_terminal(&[0]).unwrap();
    let solve = |goal: &Goal, warm_starts: bool| {
        let mut calls = 0;
        let count = |_: &Progress| {
            calls += 1;
            ControlFlow::Continue(())
        };
        let verdict = Solver::new().warm_starts(warm_starts).on_progress(count).solve(&model, goal);
        (verdict.unwrap().optimal(), calls)
    };
    let quickest = solve(&Goal::minimize("length"), false).0.unwrap().averages[0];
    let thriftiest = solve(&Goal::maximize("saving"), false).0.unwrap().objective;

    let goal = |share: f64| {
        Goal::minimize("length").at_least("saving", quickest + share * (thriftiest - quickest))
    };
    for share in [-1.0, 0.5, 0.9] {
        let [(warm, few), (cold, many)] = [true, false].map(|it| solve(&goal(share), it));
        let (warm, cold) = (warm.unwrap(), cold.unwrap());
        assert_close(warm.objective, cold.objective, 1e-9);
        assert_close(warm.prices[0], cold.prices[0], 1e-6);
        assert!(3 * few < 2 * many, "{few} against {many}");
    }
    let why = solve(&goal(1.1), true).0.unwrap_err();
    assert_close(why.best_alone[0], thriftiest, 1e-9);
}

#[test]
fn a_periodic_expander() {
    check(&random(1200, 2, |state, draw| (state / 300 + 1) % 4 * 300 + draw % 300), &[0.4, 0.45]);
}

#[test]
fn states_that_meet_at_a_few_hubs() {
    let next = |state, draw: usize| if state < 200 { draw % 2000 } else { draw % 200 };
    check(&random(2000, 1, next), &[0.4]);
}

#[test]
fn lattices_in_two_and_four_dimensions() {
    check(&series(2, 45), &[1.2]);
    check(&series(4, 7), &[3.0]);
}

#[test]
fn a_long_queue_keeps_every_budget_at_the_least_power() {
    let loads = [(1000, 0.2, 1.0), (20_000, 0.2, 0.9), (3000, 0.48, 25.0)];
    for (states, arrival, unit) in loads {
        let model = queue(states, arrival);
        for most in
            (1..=20).step_by(if states == 1000 { 1 } else { 6 }).map(|k| f64::from(k) * unit)
        {
            let found = optimum(&model, &Goal::minimize("power").at_most("length", most));
            let mut averages = [0.0; 2];
            for (weight, table) in found.policy.weights().iter().zip(found.policy.components()) {
                let own = oracle::averages_of_a_queue(&model, table);
                averages.iter_mut().zip(own).for_each(|(sum, average)| *sum += weight * average);
            }
            assert_close(averages[0], found.objective, 1e-9);
            assert_close(averages[1], most, 1e-10);
            let price = found.prices[0];
            let reward = |pair: usize| -model.means(0)[pair] - price * model.means(1)[pair];
            let bound = -oracle::best_gain_of_a_queue(&model, reward) - price * most;
            assert_close(found.objective, bound, 1e-9);
        }
    }
}

#[test]
fn a_prize_far_from_the_start_is_not_overlooked() {
    let mut builder = ModelBuilder::new(["gain", "use"]);
    for state in 0..5000_usize {
        let gain = if state == 4999 { 2.0 } else { f64::from(state == 0) };
        builder.state().action("back").outcome(state.saturating_sub(1), 1.0, &[gain, 0.0]);
        builder.action("on").outcome((state + 1).min(4999), 1.0, &[gain, 1.0]);
    }
    let model = builder.finish(0).unwrap();
    assert_eq!(optimum(&model, &Goal::maximize("gain")).objective, 2.0);
    assert_close(optimum(&model, &budget(0.25)).objective, 1.25, 1e-12);
    let why = solve(&model, &budget(0.25).at_least("gain", 1.5)).unwrap().optimal().unwrap_err();
    assert_eq!((why.best_alone, why.conflict), (vec![0.0, 2.0], vec![0, 1]));
}

#[test]
fn thousands_of_places_to_stop_agree_with_backward_induction() {
    let (states, mut stream) = (3000, Streams::new(3).learner);
    let mut builder = ModelBuilder::new(["gain"]);
    for state in 0..states {
        builder.state().action("stop").outcome(state, 1.0, &[stream.random()]);
        builder.action("on");
        for _ in 0..2 {
            builder.outcome((state + stream.random_range(1..200)).min(states - 1), 0.5, &[0.0]);
        }
    }
    let model = builder.finish(0).unwrap();
    let mut best = vec![0.0; states];
    for state in (0..states).rev() {
        let onward: f64 = model.outcomes(2 * state + 1).map(|o| o.probability * best[o.next]).sum();
        best[state] = onward.max(model.means(0)[2 * state]);
    }
    assert_close(optimum(&model, &Goal::maximize("gain")).objective, best[0], 1e-12);
}

#[test]
fn a_queue_that_drifts_slowly_towards_a_full_buffer() {
    // At the final prices the full buffer ties with the short queue, and its edge creeps.
    let (arrival, full) = (0.305, 1e-3);
    let goal = Goal::minimize("power").at_most("length", 200.0).at_most("full", full);
    let found = optimum(&queue(5000, arrival), &goal);
    assert!(found.averages[1] <= 200.0 * (1.0 + 1e-9));
    assert_close(found.averages[2], full, 1e-9);
    // The mean rate must match the arrivals that are let in, and no power is below the chord.
    let mixed = |rate: f64| 0.09 + (rate - 0.3) * (0.25 - 0.09) / 0.2;
    let least = mixed(arrival * (1.0 - full));
    assert!((least..least + 2e-4).contains(&found.objective), "{} to {least}", found.objective);
}
