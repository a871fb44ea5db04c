//! Bounds on ratios, a ratio objective, and so totals for each episode.

use cmdp_algos::pacer::Pacer;
use cmdp_core::{FeatureTable, FiniteModel, Goal, Learner, ModelBuilder, Streams, VariableTable};

use super::{Run, bandit, counts_and_variables, pacer, pacer_estimating, pacer_with, problem};

fn evaluate(model: &FiniteModel, learner: &Pacer<FeatureTable>) -> Vec<f64> {
    cmdp_plan::evaluate(model, &learner.mixture().unwrap()).unwrap().averages
}

/// A fill rate of 0.9 takes the dear action a share `p` of the time: `(1 + 3p) / (2 + 2p) = 0.9`.
fn shop() -> (FiniteModel, Goal, f64) {
    let model = bandit(["cost", "sold", "demand"], &[[0.0, 1.0, 2.0], [1.0, 4.0, 4.0]]);
    (model, Goal::minimize("cost").at_least("Sold / demand", 0.9), 2.0 / 3.0)
}

#[test]
fn a_ratio_bound_is_kept_and_accounted_in_its_numerator() {
    let (model, goal, share) = shop();
    let (mut learner, mut run) = (pacer(&model, &goal, 0), Run::new(&model, 0));
    let averages = run.average(20_000, &mut learner);
    assert!((averages[0] - share).abs() < 0.01, "{averages:?}");
    assert!(averages[1] / averages[2] > 0.897, "{averages:?}");
    let [budget] = learner.budgets().try_into().unwrap();
    assert_eq!(budget.constraint.to_string(), "sold/demand>=0.9");
    assert!(
        (budget.used - run.totals[1]).abs() + (budget.allowed - 0.9 * run.totals[2]).abs() < 1e-6
    );
    // One more of `sold - 0.9 demand` takes 1 / 1.2 of the dear action.
    let [price] = learner.prices().try_into().unwrap();
    assert!((price - 1.0 / 1.2).abs() < 0.01, "{price}");
    assert_eq!(learner.status().findings, []);
}

#[test]
fn a_ratio_bound_moves_and_keeps_what_was_learned_and_spent() {
    let (model, goal, _) = shop();
    let problem = problem(&model, &goal);
    for estimate in ["counts", "features"] {
        let features = FeatureTable::one_hot(model.pairs());
        let mut learner = pacer_estimating(estimate, features.clone(), &problem, 0);
        let (mut run, mut allowed) = (Run::new(&model, 0), 0.0);
        for rate in [0.9, 0.7, 0.96] {
            learner.set_bound(&format!("sold/demand>={rate}").parse().unwrap()).unwrap();
            // Before any step under the new bound. The rate is `(1 + 3p) / (2 + 2p)`.
            let share = (2.0 * rate - 1.0) / (3.0 - 2.0 * rate);
            if run.steps > 0.0 {
                let cost = evaluate(&model, &learner)[0];
                assert!((cost - share).abs() < 0.02, "{estimate} at {rate}: {cost}");
            }
            let saved = serde_json::to_string(&learner.save()).unwrap();
            let mut restored =
                Pacer::restore(features.clone(), &problem, serde_json::from_str(&saved).unwrap())
                    .unwrap();
            assert_eq!(
                run.clone().take(500, &mut restored),
                run.clone().take(500, &mut learner.clone())
            );

            let averages = run.average(10_000, &mut learner);
            assert!((averages[0] - share).abs() < 0.02, "{estimate} at {rate}: {averages:?}");
            allowed += rate * averages[2] * 10_000.0;
            let [budget] = learner.budgets().try_into().unwrap();
            assert!((budget.used - run.totals[1]).abs() + (budget.allowed - allowed).abs() < 1e-5);
            assert_eq!(learner.status().findings, []);
        }
    }
}

#[test]
fn a_ratio_out_of_reach_is_reported_in_its_own_units() {
    let model = bandit(["cost", "sold", "demand"], &[[0.0, 1.0, 2.0], [1.0, 3.0, 4.0]]);
    let mut learner = pacer(&model, &Goal::minimize("cost").at_least("sold/demand", 0.9), 0);
    Run::new(&model, 0).take(5000, &mut learner);
    let notes = learner.notes();
    assert!(notes[0].ends_with("`sold/demand>=0.9` comes no closer than about 0.75"), "{notes:?}");
}

#[test]
fn a_ratio_objective_is_not_its_numerator() {
    // The best for each step, for each hour, and for each hour within the bound all differ.
    let jobs = [[6.0, 4.0, 0.0], [3.0, 1.0, 2.0], [2.0, 1.0, 0.0]];
    let model = bandit(["pay", "hours", "wear"], &jobs);
    let goal = Goal::maximize("pay/hours");
    for (goal, best) in [(goal.clone(), 3.0), (goal.at_most("wear/hours", 1.0), 2.5)] {
        for estimate in ["counts", "features"] {
            let features = FeatureTable::one_hot(model.pairs());
            let mut learner = pacer_estimating(estimate, features, &problem(&model, &goal), 0);
            let run = Run::new(&model, 0).average(20_000, &mut learner);
            for averages in [run, evaluate(&model, &learner)] {
                let ratio = averages[0] / averages[1];
                assert!((ratio / best - 1.0).abs() < 0.03, "{estimate}, {goal}: {averages:?}");
            }
        }
    }
}

/// Each cell of a corridor may be waited in, rushed through at a risk, or crossed slowly and safely.
fn corridor(cells: usize) -> FiniteModel {
    let mut builder = ModelBuilder::new(["wins", "episodes"]);
    for cell in 0..cells {
        let (next, end) = if cell + 1 == cells { (0, [1.0, 1.0]) } else { (cell + 1, [0.0, 0.0]) };
        builder.state();
        builder.action("wait").outcome(cell, 1.0, &[0.0, 0.0]);
        builder.action("rush").outcome(next, 0.9, &end).outcome(0, 0.1, &[0.0, 1.0]);
        let creep = builder.action("creep").outcome(next, 0.198, &end);
        creep.outcome(0, 0.002, &[0.0, 1.0]).outcome(cell, 0.8, &[0.0, 0.0]);
    }
    let variables = VariableTable::from_states(["cell"], (0..cells).map(|cell| [cell as f64]));
    builder.finish(0).unwrap().with_variables(variables.unwrap()).unwrap()
}

#[test]
fn the_total_for_each_episode_is_sought_though_waiting_ties_with_it() {
    let (model, best) = (corridor(6), 0.99_f64.powi(6));
    let problem = problem(&model, &Goal::maximize("wins/episodes"));
    for (estimate, features) in counts_and_variables(&model) {
        for seed in 0..3 {
            let (mut learner, mut run) =
                (pacer_with(features.clone(), &problem, seed), Run::new(&model, seed));
            run.take(50_000, &mut learner);
            for averages in [run.average(50_000, &mut learner), evaluate(&model, &learner)] {
                let is_good = averages[0] / averages[1] > 0.95 * best && averages[1] > 0.015;
                assert!(is_good, "{estimate}, seed {seed}: {averages:?}");
            }
        }
    }
}

#[test]
fn long_episodes_that_pay_are_preferred_to_many_short_ones() {
    // Fruit may be picked at any time, and is seldom good before it is ripe.
    let good = |ripeness: usize| 0.005 * 1.5_f64.powi(ripeness as i32);
    let mut builder = ModelBuilder::new(["good", "picked"]);
    for ripeness in 0..=12 {
        let pick = builder.state().action("pick");
        pick.outcome(0, good(ripeness), &[1.0, 1.0]).outcome(0, 1.0 - good(ripeness), &[0.0, 1.0]);
        let wait = builder.action("wait").outcome(ripeness, 0.5, &[0.0; 2]);
        wait.outcome(12.min(ripeness + 1), 0.5, &[0.0; 2]);
    }
    let variables = VariableTable::from_states(["ripeness"], (0..=12).map(|it| [f64::from(it)]));
    let orchard = builder.finish(0).unwrap().with_variables(variables.unwrap()).unwrap();
    for seed in 0..3 {
        let mut learner = pacer(&orchard, &Goal::maximize("good/picked"), seed);
        let mut run = Run::new(&orchard, seed);
        run.take(50_000, &mut learner);
        let averages = run.average(50_000, &mut learner);
        assert!(averages[0] / averages[1] > 0.75 * good(12), "seed {seed}: {averages:?}");
    }
}

#[test]
fn a_ratio_bound_is_judged_by_its_denominator_and_not_by_the_steps() {
    // One step in a hundred ends a job, and a third of the jobs fail whatever is done.
    let mut builder = ModelBuilder::new(["failed", "jobs"]);
    let work = builder.state().action("work").outcome(0, 0.99, &[0.0; 2]);
    work.outcome(0, 0.01 / 3.0, &[1.0, 1.0]).outcome(0, 0.02 / 3.0, &[0.0, 1.0]);
    let model = builder.finish(0).unwrap();
    for (bound, is_healthy) in [(0.2, false), (0.4, true)] {
        let mut learner = pacer(&model, &Goal::maximize("jobs").at_most("failed/jobs", bound), 0);
        Run::new(&model, 0).take(50_000, &mut learner);
        assert_eq!(learner.status().is_healthy(), is_healthy, "{:?}", learner.status());
    }
}

#[test]
fn a_learner_of_a_ratio_is_restored_bit_for_bit() {
    let model = corridor(4);
    let problem = problem(&model, &Goal::maximize("wins/episodes").at_most("episodes/wins", 3.0));
    for (estimate, features) in counts_and_variables(&model) {
        let mut learner = Pacer::new(features.clone(), &problem, Streams::new(0).learner).unwrap();
        Run::new(&model, 0).take(3000, &mut learner);
        let mut restored = Pacer::restore(features, &problem, learner.save()).unwrap();
        let ends = [&mut learner, &mut restored].map(|own| Run::new(&model, 1).average(3000, own));
        assert_eq!(ends[0], ends[1], "{estimate}");
        assert_eq!(learner.budgets(), restored.budgets());
    }
}
