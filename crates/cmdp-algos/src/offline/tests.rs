//! Policies made from simulated logs, and evaluated exactly on the true model.

use cmdp_core::{
    Controller, Environment, FeatureTable, FiniteModel, Goal, Mixture, ModelBuilder, Policy,
    Problem, Streams, Transition,
};
use cmdp_envs::{Garnet, Queue, SpeedQueue};
use cmdp_plan::{evaluate, solve};
use rand::RngExt;

use super::{SafePolicy, safe_policy};
use crate::{
    estimate::{Evidence, Model},
    experience::Tally,
};

struct Case {
    truth: FiniteModel,
    problem: Problem,
    optimum: f64,
    optimal: Mixture,
}

impl Case {
    fn new(truth: FiniteModel, goal: &Goal) -> Self {
        let best = solve(&truth, goal).unwrap().optimal().unwrap();
        let problem = Problem::new(truth.signals(), goal).unwrap();
        Self { truth, problem, optimum: best.objective, optimal: best.policy }
    }

    /// From a log of the optimal policy, in which a share of the actions is random.
    fn learn(&self, random: f64, steps: usize, seed: u64) -> SafePolicy {
        let (pairs, mut streams) = (self.truth.pairs(), Streams::new(seed));
        let (table, mut tally) = (FeatureTable::one_hot(pairs), Tally::new(pairs, &self.problem));
        let mut controller = Controller::new(self.optimal.clone(), &mut streams.learner);
        let mut signals = vec![0.0; self.truth.signals().len()];
        let mut state = self.truth.start_state();
        for _ in 0..steps {
            let action = match streams.learner.random_bool(random) {
                true => streams.learner.random_range(0..pairs.of(state).len()),
                false => controller.act(state, &mut streams.learner),
            };
            let next = self.truth.step(&state, action, &mut streams.environment, &mut signals);
            let step = Transition { state: &state, action, signals: &signals, next: &next };
            tally.record(&table, &self.problem, &step).unwrap();
            state = next;
        }
        safe_policy(&tally.estimate(pairs), self.problem.unit_bounds()).unwrap()
    }

    /// The greatest relative excess over a bound, and the relative loss of objective, over both forms.
    fn judge(&self, safe: SafePolicy) -> (f64, f64) {
        let (mut excess, mut loss) = (f64::MIN, f64::MIN);
        let terms = self.problem.terms();
        for policy in [safe.mixture, safe.stationary.into()] {
            let averages = evaluate(&self.truth, &policy).unwrap().averages;
            let short = |term: usize, of: f64| {
                terms[term].sign() * (1.0 - averages[terms[term].signal()] / of)
            };
            loss = loss.max(short(0, self.optimum));
            for (term, constraint) in (1..).zip(&self.problem.goal().constraints) {
                excess = excess.max(short(term, constraint.bound));
            }
        }
        (excess, loss)
    }

    fn assert_safe(&self, random: f64, steps: usize, most_loss: f64) {
        let runs: Vec<_> =
            (0..20).map(|seed| self.judge(self.learn(random, steps, seed))).collect();
        let kept = runs.iter().filter(|(excess, _)| *excess <= 0.1).count();
        let loss = runs.iter().map(|(_, loss)| loss).sum::<f64>() / 20.0;
        assert!(kept >= 19 && loss < most_loss, "{kept} kept, with loss {loss}: {runs:?}");
    }
}

fn speed_queue(states: usize) -> Case {
    let truth = SpeedQueue { states, ..SpeedQueue::default() }.build().unwrap();
    Case::new(truth, &Goal::minimize("power").at_most("length", 2.0))
}

/// One node, with a pair for each list of the terms' means.
fn bandit(evidence: Evidence, arms: &[[f64; 2]]) -> Model {
    let mut model = Model::new(2);
    for (label, means) in (0..).zip(arms) {
        model.push_pair(Evidence { label, ..evidence }, [(0, 1.0)], means, &[0.0, 0.04]);
    }
    model.end_node();
    model
}

#[test]
fn a_long_queue_is_served_in_the_states_that_the_log_hardly_saw() {
    let case = speed_queue(200);
    case.assert_safe(0.05, 43_200, 0.04);
    case.assert_safe(1.0, 43_200, 0.1);
}

#[test]
fn a_queue_that_random_actions_cannot_hold_stays_short() {
    let truth = Queue { buffer: 100, ..Queue::default() }.build().unwrap();
    let case = Case::new(truth, &Goal::minimize("transmissions").at_most("queue", 2.0));
    case.assert_safe(0.05, 100_000, 0.03);
}

#[test]
fn a_short_log_of_a_random_table_keeps_its_budget() {
    let truth = Garnet { states: 50, ..Garnet::default() }.build().unwrap();
    Case::new(truth, &Goal::maximize("reward").at_most("cost", 0.4)).assert_safe(1.0, 3000, 0.06);
}

#[test]
fn a_well_sampled_model_is_solved_almost_exactly() {
    let case = speed_queue(8);
    let (excess, loss) = case.judge(case.learn(0.02, 1_000_000, 0));
    assert!(excess.abs() < 0.02 && loss < 0.02, "{excess} {loss}");

    // The optimum has two regimes, and one table pays for what a noisier log leaves open about them.
    let safe = case.learn(0.1, 1_000_000, 0);
    let power = evaluate(&case.truth, &safe.mixture).unwrap().averages[0];
    let (excess, loss) = case.judge(safe);
    assert!(power < 1.02 * case.optimum && excess < 0.02 && loss < 0.05, "{power} {excess} {loss}");
}

#[test]
fn one_table_links_two_regimes() {
    let mut kiln = ModelBuilder::new(["pots", "gas"]);
    kiln.state().action("rest").outcome(0, 1.0, &[0.0, 0.0]);
    kiln.action("light").outcome(1, 1.0, &[0.0, 3.0]);
    kiln.state().action("fire").outcome(1, 1.0, &[6.0, 2.0]);
    kiln.action("douse").outcome(0, 1.0, &[0.0, 0.0]);
    let case = Case::new(kiln.finish(0).unwrap(), &Goal::maximize("pots").at_most("gas", 0.5));
    let safe = case.learn(0.05, 20_000, 0);
    assert_eq!(safe.mixture.components().len(), 2);
    assert!((1e-5..0.1).contains(&safe.stationary.in_state(0)[1]));
    let (excess, loss) = case.judge(safe);
    assert!(excess < 0.01 && loss < 0.08, "{excess} {loss}");
}

#[test]
fn unseen_states_get_the_labels_that_lead_back() {
    let safe = speed_queue(200).learn(0.1, 43_200, 0);
    let shares = safe.unseen.probabilities(0..4);
    assert!(shares[2] + shares[3] > 0.9, "{shares:?}");
    assert_eq!(safe.unseen.probabilities([7, 8]), [0.5, 0.5]);
}

#[test]
fn the_margin_is_the_normal_quantile_of_standard_errors() {
    // Each arm's error is 0.2 / sqrt(1e6), and half of the time is spent on each.
    let evidence = Evidence { label: 0, tries: 1e6, support: 1e6 };
    let safe = safe_policy(&bandit(evidence, &[[0.0, 1.0], [1.0, 0.2]]), &[0.6]).unwrap();
    let margin = 0.8 * (0.5 - safe.stationary.in_state(0)[1]);
    assert!((1.64 * 2e-4 * 0.5_f64.sqrt()..1.8 * 2e-4).contains(&margin), "{margin}");
}

#[test]
fn a_bound_out_of_reach_is_approached_and_no_bound_leaves_the_objective() {
    let evidence = Evidence { label: 0, tries: 1e3, support: 1e3 };
    let model = bandit(evidence, &[[0.0, 0.5], [1.0, 0.2]]);
    assert!(safe_policy(&model, &[0.9]).unwrap().stationary.in_state(0)[0] > 0.99);

    let truth = Garnet { states: 10, ..Garnet::default() }.build().unwrap();
    let case = Case::new(truth, &Goal::maximize("reward"));
    assert!(case.judge(case.learn(1.0, 100_000, 0)).1 < 0.01);
}

#[test]
fn a_fitted_pair_can_be_chosen_without_having_been_tried() {
    let mut model = Model::new(1);
    model.push_pair(Evidence { label: 0, tries: 1e3, support: 1e3 }, [(0, 1.0)], &[0.2], &[0.01]);
    model.push_pair(Evidence { label: 1, tries: 0.0, support: 5e2 }, [(0, 1.0)], &[0.8], &[0.01]);
    model.end_node();
    assert!(safe_policy(&model, &[]).unwrap().stationary.in_state(0)[1] > 0.99);
}

#[test]
fn hardly_any_steps_still_give_a_policy() {
    let case = speed_queue(5);
    assert_eq!(
        case.learn(1.0, 0, 0).stationary.in_state(3),
        Policy::uniform(case.truth.pairs()).in_state(3)
    );
    for steps in 1..60 {
        let (excess, loss) = case.judge(case.learn(1.0, steps, steps as u64));
        assert!(excess.is_finite() && loss.is_finite());
    }
    assert!(safe_policy(&Model::new(1), &[]).is_err());
}
