//! The constants and assumptions of the learners' theory, on models where they are known by hand.

use cmdp_core::{FeatureTable, FiniteModel, Goal};
use cmdp_plan::{Evidence, action_gaps, find_trap, slater_gap, unit_span};

use crate::models::{assert_close, budget, fork, listed, optimum, throttle, two_fields};

#[test]
fn the_slater_gap_is_the_room_under_all_bounds_at_once() {
    let gap = |goal: &Goal| slater_gap(&throttle(), goal).unwrap();
    assert_close(gap(&budget(0.5)), 0.25, 1e-9);
    assert_close(gap(&budget(-0.5)), -0.25, 1e-9);
    assert_eq!((gap(&budget(0.0)), gap(&Goal::maximize("gain"))), (0.0, f64::INFINITY));
    assert_close(gap(&Goal::minimize("use").at_least("gain", 1.0)), 0.75, 1e-9);
    // Running at half for a share x leaves (1 - x) / 2 under one bound and (3 x - 1) / 4 over the other.
    assert_close(gap(&budget(1.0).at_least("gain", 1.0)), 0.2, 1e-9);
}

#[test]
fn action_gaps_are_what_each_action_loses_at_the_prices() {
    assert_eq!(action_gaps(&throttle(), &budget(1.5), &[1.0]).unwrap(), [2.0, 0.0, 0.0]);
    assert!(action_gaps(&throttle(), &budget(1.5), &[]).is_err());
}

#[test]
fn the_span_is_on_the_unit_scale() {
    let model = listed(&[(0, "on", 1, 1.0, [8.0, 0.0]), (1, "on", 0, 1.0, [2.0, 0.0])]);
    let goal = Goal::maximize("gain");
    assert_close(unit_span(&model, &goal, &optimum(&model, &goal).policy).unwrap(), 0.5, 1e-12);
}

#[test]
fn a_closed_class_is_a_trap_only_if_it_misses_the_optimum() {
    assert_eq!(find_trap(&two_fields(), None), None);
    assert_eq!(find_trap(&fork(), Some(&Goal::maximize("gain"))), Some(2));
    assert_eq!(find_trap(&fork(), Some(&budget(0.0))), Some(1));
    let one_way = listed(&[
        (0, "stay", 0, 1.0, [1.0, 0.0]),
        (0, "go", 1, 1.0, [0.0, 0.0]),
        (1, "stay", 1, 1.0, [2.0, 0.0]),
    ]);
    assert_eq!(find_trap(&one_way, Some(&Goal::maximize("gain"))), None);
    assert_eq!(find_trap(&one_way, Some(&Goal::minimize("gain"))), Some(1));
    assert_eq!(find_trap(&one_way, None), Some(1));
}

#[test]
fn breaches_name_what_is_seen_to_fail() {
    let seen = |model: &FiniteModel, goal: &Goal| {
        let (found, features) = (optimum(model, goal), &FeatureTable::one_hot(model.pairs()));
        let evidence = Evidence {
            model,
            goal: Some(goal),
            features,
            slater_gap: slater_gap(model, goal).ok(),
            optimal_kind: Some(found.kind),
            policy: Some(&found.policy),
        };
        evidence
            .breaches()
            .unwrap()
            .iter()
            .map(|breach| format!("{}\n", breach.evidence))
            .collect::<String>()
    };
    assert_eq!(seen(&throttle(), &budget(1.5)), "the policy shown has excitation 0\n");
    assert!(seen(&throttle(), &budget(0.0)).contains("the Slater gap is 0"));
    assert!(seen(&two_fields(), &budget(0.5)).contains("needs a time-shared policy"));
    let forked = seen(&fork(), &budget(0.5));
    assert!(
        forked.contains("trapped for good") && forked.contains("2 recurrent classes"),
        "{forked}"
    );
}
