//! Totals, discounts and ratios, against the planner on the true model.

use cmdp_algos::offline::{FitError, Fitter};
use cmdp_core::{Criterion, FiniteModel, Goal, ModelBuilder, Policy, Quantity};
use cmdp_plan::Solver;

use super::{covers, simulate, truth};

/// A courier with five legs to go. Haste saves time, and may damage the parcel.
fn courier() -> FiniteModel {
    let mut builder = ModelBuilder::new(["hours", "damage", "legs"]);
    for leg in 0..5 {
        builder.state();
        for (action, hours, risk, progress) in
            [("slow", 3.0, 0.01, 0.7), ("fast", 1.0, 0.05 * (1 + leg) as f64, 0.9)]
        {
            builder.action(action).outcome(leg, 1.0 - progress, &[hours, 0.0, 0.0]);
            for (share, damage) in [(progress * risk, 1.0), (progress * (1.0 - risk), 0.0)] {
                match leg {
                    4 => builder.ending(share, &[hours, damage, 1.0]),
                    _ => builder.outcome(leg + 1, share, &[hours, damage, 1.0]),
                };
            }
        }
    }
    let mut model = builder.finish(0).unwrap();
    model.set_start_distribution(&[(0, 3.0), (2, 1.0)]).unwrap();
    model
}

#[test]
fn each_criterion_keeps_its_bound_near_the_optimum_and_covers_the_truth() {
    let model = courier();
    let per_leg = Criterion::Average { per: Some("legs".to_owned()) };
    for (criterion, objective, bounded, bound) in [
        (Criterion::Total, "hours", "damage", 0.3),
        (Criterion::Discounted(0.8), "hours", "damage", 0.15),
        (Criterion::AVERAGE, "hours", "damage", 0.05),
        (per_leg, "hours", "damage", 0.07),
        (Criterion::AVERAGE, "hours/legs", "damage/legs", 0.07),
        (Criterion::Total, "hours", "damage/hours", 0.03),
    ] {
        let goal = Goal::minimize(objective).at_most(bounded, bound);
        let best = Solver::new()
            .criterion(criterion.clone())
            .solve(&model, &goal)
            .unwrap()
            .optimal()
            .unwrap();
        let (mut kept, mut covered, mut loss) = (0, 0, 0.0);
        for seed in 0..20 {
            let log = simulate(&model, &Policy::uniform(model.pairs()), 20_000, seed);
            let report = Fitter::new().criterion(criterion.clone()).fit(&log, &goal).unwrap();
            let values = truth(&model, &report);
            let value = |name| Quantity::find(model.signals(), name).unwrap().of(&values);
            kept += usize::from(value(bounded) <= bound);
            covered += [objective, bounded]
                .into_iter()
                .filter(|name| covers(&report, name, value(name)))
                .count();
            loss += (value(objective) / best.objective - 1.0) / 20.0;
        }
        assert!(
            kept >= 18 && covered >= 35 && loss < 0.07,
            "{goal}, {criterion}: {kept} {covered} {loss}"
        );
    }
}

#[test]
fn the_logged_total_is_the_mean_over_the_episodes() {
    let model = courier();
    let log = simulate(&model, &Policy::uniform(model.pairs()), 5000, 0);
    let report = Fitter::new().fit(&log, &Goal::minimize("hours")).unwrap();
    assert_eq!(
        (report.criterion, report.logged["hours"]),
        (Criterion::Total, log.totals()[0] / log.endings() as f64)
    );
}

#[test]
fn a_start_can_be_named() {
    let model = courier();
    let log = simulate(&model, &Policy::uniform(model.pairs()), 20_000, 0);
    let from = |start| Fitter::new().start(&[start]).fit(&log, &Goal::minimize("hours"));
    assert!(covers(&from("4").unwrap(), "hours", 1.0 / 0.9));
    assert!(matches!(from("9"), Err(FitError::Unknown(_))));
}

#[test]
fn what_cannot_be_fitted_is_refused() {
    let queue = cmdp_envs::Queue::default().build().unwrap();
    let (log, goal) =
        (simulate(&queue, &Policy::uniform(queue.pairs()), 100, 0), Goal::minimize("queue"));
    for (fitter, reason) in [
        (Fitter::new().criterion(Criterion::Total), "no episode ends"),
        (Fitter::new().criterion(Criterion::Discounted(1.0)), "under 1"),
        (Fitter::new().criterion(Criterion::Horizon { steps: 5, discount: 1.0 }), "one table"),
        (Fitter::new().confidence(Some(95.0)), "not 95"),
    ] {
        let refusal = fitter.fit(&log, &goal).unwrap_err().to_string();
        assert!(refusal.contains(reason), "{refusal}");
    }
}
