//! State variables and features, and a learner that starts from a log.

use cmdp_algos::{
    offline::{Fitter, Method},
    pacer::Pacer,
};
use cmdp_core::{
    Environment, FeatureTable, Goal, Layout, Learner, Policy, Problem, Row, Rows, Streams,
    Transition,
    log::{Cell, Log, LogFeatures, Next},
};
use cmdp_envs::{Benchmark, Garnet, Linear, SpeedQueue, Thermostat};
use rand::RngExt;

use super::{covers, empty, everywhere, extend, simulate, truth};

#[test]
fn real_variables_give_a_grid_that_keeps_the_budget_and_wins_most_of_the_way() {
    let (room, mut streams) = (Thermostat::default().build().unwrap(), Streams::new(0));
    let (mut log, mut signals) =
        (Log::new(["room", "outside"], ["energy", "discomfort"]), [0.0; 2]);
    let mut state = [18.0, 5.0];
    for _ in 0..20_000 {
        let usual = if state[0] < 21.5 { 3 } else { 0 };
        let action = if streams.learner.random_bool(0.3) {
            streams.learner.random_range(0..4)
        } else {
            usual
        };
        let next = room.step(&state, action, &mut streams.environment, &mut signals);
        let [from, to] = [state, next].map(|state| state.map(|value| log.label(value.into())));
        let action = log.label(Cell::Number(action as f64));
        log.record(&from, action, &signals, Next::State(&to)).unwrap();
        state = next;
    }
    let report = Fitter::new().fit(&log, &Thermostat::default().goal()).unwrap();
    let (policy, mut means) = (report.policy.as_ref().unwrap(), [0.0; 2]);
    // From a corner that the log never saw.
    state = [10.0, -10.0];
    for _ in 0..200_000 {
        let action = policy.act(&state.map(Cell::Number), &mut streams.learner).unwrap();
        state = room.step(&state, action.parse().unwrap(), &mut streams.environment, &mut signals);
        means = [0, 1].map(|signal| means[signal] + signals[signal] / 200_000.0);
    }
    assert_eq!(report.method, Method::Variables);
    assert!(
        means[0] < f64::midpoint(1.2627, report.logged["energy"]) && means[1] <= 0.1,
        "{means:?}"
    );
    assert!(
        covers(&report, "energy", means[0]) && covers(&report, "discomfort", means[1]),
        "{report:?}"
    );
}

#[test]
fn whole_variables_are_listed_and_a_goal_may_name_them() {
    let queue = SpeedQueue::default().build().unwrap();
    let mut log = empty(&queue, &["waiting"]);
    extend(&mut log, &queue, &everywhere(&queue, &[0.15, 0.15, 0.15, 0.55]), 20_000, 0);
    let report = Fitter::new().fit(&log, &Goal::minimize("power").at_most("waiting", 1.5)).unwrap();
    assert!(
        (report.averages["waiting"] - report.averages["length"]).abs() < 0.05
            && report.intervals["waiting"][1] <= 1.5
    );
    let policy = report.policy.unwrap();
    assert_eq!(
        (policy.columns(), policy.rows().last().unwrap().0),
        (&["waiting".to_owned()][..], vec!["*"])
    );
}

fn features(log: &mut Log, model: &cmdp_core::FiniteModel, rows: &Rows) -> LogFeatures {
    let pair = |pair: usize| {
        let state = log.label((*model.state_name(model.pairs().state_of(pair))).into());
        (vec![state], log.label(model.action_name_at(pair).into()))
    };
    LogFeatures { pairs: (0..model.pairs().pair_count()).map(pair).collect(), rows: rows.clone() }
}

#[test]
fn features_reach_the_pairs_that_a_short_log_never_tried() {
    let linear = Linear { states: 200, ..Default::default() }.build().unwrap();
    let (model, table) = (linear.explicit().unwrap(), linear.features());
    let (rule, cost) = (Policy::uniform(model.pairs()), &model.signals()[1].name);
    let logged = cmdp_plan::evaluate(&model, &rule.clone().into()).unwrap().averages;
    let goal = Goal::maximize(&model.signals()[0].name).at_most(cost, logged[1]);
    let best = cmdp_plan::solve(&model, &goal).unwrap().optimal().unwrap().objective;
    let (mut kept, mut gain) = (0, 0.0);
    for seed in 0..20 {
        let mut log = simulate(&model, &rule, 1500, seed);
        let features = features(&mut log, &model, table.rows());
        let report = Fitter::new().features(&features).fit(&log, &goal).unwrap();
        assert_eq!(report.method, Method::Features);
        let values = truth(&model, &report);
        kept += usize::from(values[1] <= logged[1]);
        gain += (values[0] - logged[0]) / (best - logged[0]) / 20.0;
    }
    assert!(kept >= 18 && gain > 0.7, "{kept} {gain}");
}

#[test]
fn features_that_do_not_fit_give_way_to_counts() {
    let garnet = Garnet { states: 10, ..Default::default() }.build().unwrap();
    let mut rows = Rows::new(Layout::Dense, 1);
    (0..40).for_each(|pair| rows.push(Row::Dense(&[f64::from(pair % 4)])).unwrap());
    let mut log = simulate(&garnet, &Policy::uniform(garnet.pairs()), 2000, 0);
    let features = features(&mut log, &garnet, &rows);
    let report = Fitter::new().features(&features).fit(&log, &Goal::maximize("reward")).unwrap();
    assert!(report.method == Method::Counts && report.notes[0].contains("features"), "{report:?}");
}

#[test]
fn a_pacer_that_starts_from_a_log_loses_no_more_than_one_that_starts_from_nothing() {
    let queue = SpeedQueue { states: 60, ..Default::default() }.build().unwrap();
    let goal = Goal::minimize("power").at_most("length", 3.0);
    let best = cmdp_plan::solve(&queue, &goal).unwrap().optimal().unwrap();
    let (problem, rule) = (
        Problem::new(queue.signals(), &goal).unwrap(),
        everywhere(&queue, &[0.15, 0.15, 0.15, 0.55]),
    );
    let loss = |logged: usize, seed: u64| {
        let (mut streams, mut signals, mut state) = (Streams::new(seed), [0.0; 3], 0);
        let mut pacer =
            Pacer::new(FeatureTable::of(&queue), &problem, streams.learner.clone()).unwrap();
        let (mut power, mut length) = (0.0, 0.0);
        for step in 0..logged + 20_000 {
            let action = if step < logged {
                rule.act(state, &mut streams.learner)
            } else {
                pacer.act(&state).unwrap()
            };
            let next = queue.step(&state, action, &mut streams.environment, &mut signals);
            let taken = Transition { state: &state, action, signals: &signals, next: &next };
            if step < logged {
                pacer.preload(taken).unwrap();
            } else {
                pacer.observe(taken).unwrap();
                (power, length) = (power + signals[0] - best.objective, length + signals[1] - 3.0);
            }
            state = next;
        }
        power + 2.0 * best.prices[0] * f64::max(length, 0.0)
    };
    let [cold, warm] = [0, 30_000].map(|logged| (0..8).map(|seed| loss(logged, seed)).sum::<f64>());
    assert!(warm < 1.1 * cold, "{warm} against {cold}");
}
