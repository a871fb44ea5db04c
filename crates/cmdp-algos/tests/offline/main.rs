//! Fits of simulated logs, judged on the true models.

mod checks;
mod confidence;
mod criteria;
mod estimators;

use cmdp_algos::offline::Report;
use cmdp_core::{
    Environment, FiniteModel, Policy, Streams,
    log::{Log, Next},
};
use cmdp_plan::Solver;

/// Adds a run to `log`, with each state by its variables if the log has those.
fn extend(log: &mut Log, model: &FiniteModel, policy: &Policy, steps: usize, seed: u64) {
    let (mut streams, mut signals) = (Streams::new(seed), vec![0.0; model.signals().len()]);
    let label = |log: &mut Log, state: usize| match log.columns() == ["state"] {
        true => vec![log.label((*model.state_name(state)).into())],
        false => Vec::from_iter(
            model.variable_table().unwrap().values(state).iter().map(|&x| log.label(x.into())),
        ),
    };
    let (mut state, mut is_first) = (model.start(&mut streams.environment), true);
    for _ in 0..steps {
        let action = policy.act(state, &mut streams.learner);
        let next = model.step(&state, action, &mut streams.environment, &mut signals);
        let (from, to) = (label(log, state), label(log, next));
        if is_first {
            log.begin(&from);
        }
        is_first = model.is_ending(&signals);
        let action = log.label(model.action_name(state, action).into());
        log.record(&from, action, &signals, if is_first { Next::Ended } else { Next::State(&to) })
            .unwrap();
        state = next;
    }
}

fn empty(model: &FiniteModel, columns: &[&str]) -> Log {
    Log::new(columns.iter().copied(), model.signals().iter().map(|signal| &signal.name))
}

fn simulate(model: &FiniteModel, policy: &Policy, steps: usize, seed: u64) -> Log {
    let mut log = empty(model, &["state"]);
    extend(&mut log, model, policy, steps, seed);
    log
}

/// The same probabilities in every state.
fn everywhere(model: &FiniteModel, shares: &[f64]) -> Policy {
    Policy::new(model.pairs(), shares.repeat(model.state_count())).unwrap()
}

/// Each signal's true value under the report's policy and criterion.
fn truth(model: &FiniteModel, report: &Report) -> Vec<f64> {
    let policy =
        report.policy.as_ref().unwrap_or_else(|| panic!("{report:?}")).on_model(model).unwrap();
    Solver::new()
        .criterion(report.criterion.clone())
        .evaluate(model, &policy.into())
        .unwrap()
        .averages
}

fn covers(report: &Report, name: &str, value: f64) -> bool {
    let [low, high] = report.intervals[name];
    (low..=high).contains(&value)
}
