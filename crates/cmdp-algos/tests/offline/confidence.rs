//! The bounds and the intervals hold, and a log that is too thin says so.

use cmdp_algos::offline::{Fitter, Status};
use cmdp_core::{
    Goal, ModelBuilder, Policy,
    log::{Log, Next, PolicyTable},
};
use cmdp_envs::{Garnet, SpeedQueue};

use super::{covers, everywhere, simulate, truth};

#[test]
fn a_long_queue_keeps_the_budget_that_plain_counts_break() {
    let queue = SpeedQueue { states: 60, ..Default::default() }.build().unwrap();
    let (goal, rule) = (
        Goal::minimize("power").at_most("length", 3.0),
        everywhere(&queue, &[0.15, 0.15, 0.15, 0.55]),
    );
    let (mut kept, mut plain, mut covered, mut power) = (0, 0, 0, 0.0);
    for seed in 0..60 {
        let log = simulate(&queue, &rule, 3000, seed);
        let report = Fitter::new().fit(&log, &goal).unwrap();
        assert!(report.intervals["length"][1] <= 3.0);
        let values = truth(&queue, &report);
        (kept, power) = (kept + usize::from(values[1] <= 3.0), power + values[0] / 60.0);
        covered += usize::from(covers(&report, "length", values[1]));
        let nominal = Fitter::new().confidence(None).fit(&log, &goal).unwrap();
        plain += usize::from(truth(&queue, &nominal)[1] <= 3.0);
    }
    // The logged rule takes 0.513, and the optimum 0.190.
    assert!(
        kept >= 54 && covered >= 54 && plain < 30 && power < 0.28,
        "{kept} {covered} {plain} {power}"
    );
}

#[test]
fn several_bounds_hold_together() {
    let garnet = Garnet { states: 12, constraints: 3, ..Default::default() }.build().unwrap();
    let goal = ["cost1", "cost2", "cost3"]
        .into_iter()
        .fold(Goal::maximize("reward"), |goal, cost| goal.at_most(cost, 0.5));
    let best = cmdp_plan::solve(&garnet, &goal).unwrap().optimal().unwrap().objective;
    let judge = |seed| {
        let log = simulate(&garnet, &Policy::uniform(garnet.pairs()), 10_000, seed);
        let values = truth(&garnet, &Fitter::new().fit(&log, &goal).unwrap());
        assert!(values[0] > 0.93 * best, "{values:?} against {best}");
        values[1..].iter().all(|&cost| cost <= 0.5)
    };
    assert!((0..20).filter(|&seed| judge(seed)).count() >= 18);
}

#[test]
fn many_arms_that_were_spared_a_rare_failure_are_not_taken_for_safe() {
    // Each risky arm is tried about 25 times, so half of them never fail.
    let mut builder = ModelBuilder::new(["gain", "failures"]);
    builder.state().action("safe").outcome(0, 1.0, &[0.0, 0.0]);
    for arm in 0..40 {
        builder.action(&format!("risky{arm}")).outcome(0, 0.97, &[1.0, 0.0]).outcome(
            0,
            0.03,
            &[1.0, 1.0],
        );
    }
    let model = builder.finish(0).unwrap();
    let (rule, goal) = (
        everywhere(&model, &[[0.8].as_slice(), &[0.005; 40]].concat()),
        Goal::maximize("gain").at_most("failures", 0.015),
    );
    let gains = (0..40).map(|seed| {
        truth(&model, &Fitter::new().fit(&simulate(&model, &rule, 5000, seed), &goal).unwrap())[0]
    });
    let gains = Vec::from_iter(gains);
    assert!(gains.iter().filter(|&&gain| gain <= 0.5).count() >= 37, "{gains:?}");
    assert!(gains.iter().sum::<f64>() / 40.0 > 0.25, "{gains:?}");
}

/// One state, whose usual action earns 1 at no cost.
fn routine(steps: usize) -> Log {
    let mut log = Log::new(["state"], ["gain", "cost"]);
    let [here, usual] = ["here", "usual"].map(|name| log.label(name.into()));
    (0..steps).for_each(|_| log.record(&[here], usual, &[1.0, 0.0], Next::State(&[here])).unwrap());
    log
}

#[test]
fn one_lucky_try_does_not_displace_the_logged_action() {
    let mut log = routine(1000);
    let [here, gamble] = ["here", "gamble"].map(|name| log.label(name.into()));
    log.record(&[here], gamble, &[9.0, 0.0], Next::State(&[here])).unwrap();
    let report = Fitter::new().fit(&log, &Goal::maximize("gain")).unwrap();
    assert!(report.policy.unwrap().probabilities(&["here".into()]).unwrap()[0] > 0.99);
    assert_eq!((report.more_data[0].action.as_str(), report.more_data[0].tries), ("gamble", 1));
}

#[test]
fn an_event_that_was_never_seen_follows_the_rule_of_three() {
    let fit = |bound| {
        Fitter::new().fit(&routine(1000), &Goal::maximize("gain").at_most("cost", bound)).unwrap()
    };
    let (enough, short) = (fit(0.005), fit(0.002));
    assert_eq!((enough.status, short.status), (Status::Optimal, Status::Insufficient));
    assert!((0.003..0.004).contains(&short.intervals["cost"][1]) && short.policy.is_none());
    assert_eq!(short.missed, ["cost<=0.002"]);
}

#[test]
fn a_given_policy_gets_the_textbook_interval_and_is_told_when_it_leaves_the_data() {
    let mut builder = ModelBuilder::new(["heads"]);
    builder.state().action("toss").outcome(0, 0.5, &[1.0]).outcome(0, 0.5, &[0.0]);
    builder.action("hold").outcome(0, 1.0, &[0.0]);
    let coin = builder.finish(0).unwrap();
    let log = simulate(&coin, &Policy::uniform(coin.pairs()), 20_000, 0);
    let always = |action: &str| {
        let policy = PolicyTable::new(
            vec!["state".into()],
            vec![action.into()],
            [(vec!["*".into()], 0, 1.0)],
        );
        Fitter::new().evaluate(&log, None, &policy.unwrap()).unwrap()
    };
    let (toss, flip) = (always("toss"), always("flip"));
    let [low, high] = toss.intervals["heads"];
    assert!(
        ((high - low) / (2.0 * 1.96 * 0.5 / 100.0) - 1.0).abs() < 0.03 && toss.notes.is_empty(),
        "{toss:?}"
    );
    assert!(flip.outside > 0.99 && flip.notes[0].contains("leaves the data"), "{flip:?}");
    assert!(covers(&flip, "heads", 0.0) && covers(&flip, "heads", 1.0), "{flip:?}");
}

#[test]
fn the_shortest_logs_give_an_answer() {
    let queue = SpeedQueue { states: 5, ..Default::default() }.build().unwrap();
    for steps in 1..40 {
        let log = simulate(&queue, &Policy::uniform(queue.pairs()), steps, steps as u64);
        for fitter in [Fitter::new(), Fitter::new().confidence(None)] {
            let report = fitter.fit(&log, &Goal::minimize("power").at_most("length", 2.0)).unwrap();
            assert!(report.averages.values().all(|value| value.is_finite()), "{report:?}");
        }
    }
}
