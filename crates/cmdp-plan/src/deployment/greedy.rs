//! Greedy actions in the states where a policy spends no time, and every pair's priced value.

use cmdp_core::{FiniteModel, Goal, Mixing, Mixture, Policy, chain::Chain};

use super::{
    improvement::Improver,
    induced::{Induced, Values, masses},
    targets::{Target, combine, targets},
};
use crate::{
    error::PlanError,
    evaluation::{Evaluation, evaluate_on},
    programme::cancelling,
    progress::Monitor,
    solution::{ActionValues, Solution},
    vector::greatest,
};

/// The shares of the time up to which a state is idle. The second serves where the averages depend
/// on rarer states than the first.
pub(super) const IDLE: [f64; 2] = [1e-14, 0.0];
/// The charge for an idle step, as a share of the priced terms. It is above the prices' error.
const CHARGE: f64 = 1e-11;
/// An average is unchanged if it moves by less than this share of itself.
const UNCHANGED: f64 = 1e-11;

/// How hard to try.
#[derive(Clone, Copy)]
pub(super) struct Effort {
    rounds: usize,
    precision: f64,
}

impl Effort {
    pub(super) const ROUGH: Self = Self { rounds: 20, precision: 1e-4 };
    pub(super) const BOUNDED: Self = Self { rounds: 100, precision: 1e-10 };
    const FULL: Self = Self { rounds: 10_000, precision: 1e-14 };
}

/// The value of every pair at a solution's prices, once its policy is greedy wherever it is idle.
pub(crate) fn action_values(
    model: &FiniteModel,
    goal: &Goal,
    solution: &mut Solution,
) -> Result<ActionValues, PlanError> {
    let targets = targets(model, goal, &solution.averages, &solution.prices)?;
    let monitor = Monitor::default();
    let chain = complete(model, &targets, solution, Effort::FULL, monitor)?;
    let Effort { rounds, precision } = Effort::FULL;
    let heaviest = greatest(solution.policy.weights());
    let masses = masses(model, solution, heaviest)?;
    let table = solution.policy.components()[heaviest].clone();
    let (charged, is_idle) = (charges(model, &targets), |state: usize| masses[state] <= IDLE[0]);
    let improver = Improver::new(model, &targets, is_idle, |pair| charged[pair], precision);
    let (found, true) = improver.run(Induced::after(chain, model, table), rounds, monitor)? else {
        return Err(PlanError::Numerical("the action values did not converge".to_owned()));
    };
    // The charge shows in the last digits, and is needed only where recurrent classes tie.
    let exact = Improver::new(model, &targets, is_idle, |_| 0.0, precision);
    let sign = if goal.sense == cmdp_core::Sense::Maximize { 1.0 } else { -1.0 };
    Ok(match exact.run(found.induced, 0, monitor)? {
        (found, true) => tabulate(&exact, &found.values, sign),
        _ => tabulate(&improver, &found.values, sign),
    })
}

fn tabulate(improver: &Improver<'_>, values: &Values, sign: f64) -> ActionValues {
    let (model, mut found) = (improver.model, ActionValues { values: vec![], gaps: vec![] });
    let start: f64 = model.starts().iter().map(|&(state, share)| share * values.bias[state]).sum();
    for (state, pairs) in model.pairs().iter().enumerate() {
        let advantage = |pair: usize| {
            let rise = improver.gain_rise(values, state, pair);
            (rise.value >= -rise.error).then(|| improver.advantage(values, state, pair))
        };
        let best = pairs.clone().filter_map(advantage).max_by(|a, b| a.value.total_cmp(&b.value));
        let level = values.bias[state] - start;
        for pair in pairs {
            let gap = advantage(pair).zip(best).map_or(f64::INFINITY, |(own, best)| {
                if best.exceeds(own) { best.value - own.value } else { 0.0 }
            });
            found.values.push(sign * (level - gap) + 0.0);
            found.gaps.push(gap);
        }
    }
    found
}

fn charges(model: &FiniteModel, targets: &[Target]) -> Vec<f64> {
    let size = |target: &Target, excess: f64| excess.abs() + 1e-3 * target.average.abs();
    combine(model, targets, |target, excess| CHARGE * target.weight.abs() * size(target, excess))
}

/// Makes a policy greedy in its idle states, as far as that keeps its averages and its kind.
/// Tables that take turns are left to lead back to their own regimes.
///
/// It returns the last chain that it used, for the next evaluation to start from.
pub(super) fn complete(
    model: &FiniteModel,
    targets: &[Target],
    solution: &mut Solution,
    Effort { rounds, precision }: Effort,
    monitor: Monitor<'_>,
) -> Result<Chain, PlanError> {
    let mut chain = Chain::default();
    let (mixing, count) = (solution.policy.mixing(), solution.policy.weights().len());
    if mixing == Mixing::Turns && count > 1 {
        return Ok(chain);
    }
    let masses: Vec<Vec<f64>> =
        (0..count).map(|component| masses(model, solution, component)).collect::<Result<_, _>>()?;
    if masses.iter().flatten().all(|&mass| mass > IDLE[0]) {
        return Ok(chain);
    }
    let charged = charges(model, targets);
    for idle in IDLE {
        let mut tables: Vec<Policy> = Vec::new();
        for (table, masses) in solution.policy.components().iter().zip(&masses) {
            let is_idle = |state: usize| masses[state] <= idle;
            let improver = Improver::new(model, targets, is_idle, |pair| charged[pair], precision);
            let (found, _) =
                improver.run(Induced::after(chain, model, table.clone()), rounds, monitor)?;
            let (improved, used) = found.induced.into_parts();
            tables.push(improved);
            chain = used;
        }
        if tables == solution.policy.components() {
            break;
        }
        let weights = solution.policy.weights().iter().copied();
        let policy = Mixture::new(mixing, weights.zip(tables).collect())?;
        if adopt(model, targets, solution, policy, &mut chain)? {
            break;
        }
    }
    Ok(chain)
}

/// Replaces a solution's policy, if the new one is seen to have the goal's averages and no worse a kind.
pub(super) fn adopt(
    model: &FiniteModel,
    targets: &[Target],
    solution: &mut Solution,
    policy: Mixture,
    chain: &mut Chain,
) -> Result<bool, PlanError> {
    let evaluation = evaluate_on(chain, model, &policy)?;
    let Evaluation { averages, kind, .. } = &evaluation;
    let is_kept = |target: &Target| is_unchanged(model, target, averages[target.signal]);
    let is_as_good = *kind <= solution.kind && targets.iter().all(is_kept);
    if is_as_good {
        solution.objective = averages[targets[0].signal];
        solution.replace_policy(policy, evaluation);
    }
    Ok(is_as_good)
}

/// An average near an end of its range is measured from there.
fn is_unchanged(model: &FiniteModel, target: &Target, found: f64) -> bool {
    let (signal, average) = (&model.signals()[target.signal], target.average);
    let size = average.abs().min(average - signal.low).min(signal.high - average).max(0.0);
    (found - average).abs() <= UNCHANGED * size + 1e-15 * (average.abs() + cancelling(signal))
}
