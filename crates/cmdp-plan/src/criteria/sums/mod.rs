//! Expected sums under a discount, over a horizon, or both.
//!
//! Each has a best response of its own, and shares the planner's column generation, its certificate
//! and its diagnosis of an infeasible goal. Nothing is earned after an ending.

mod blend;
mod discounted;
mod horizon;
mod kernel;
mod oracle;
mod priced;
mod values;
mod warm_start;

use cmdp_core::{
    Criterion, FiniteModel, Goal, Mixing, Mixture, Policy, Quantity, StepPolicy, chain::ChainError,
};
use oracle::{SumOracle, Summation};
pub(crate) use priced::PricedSums;

use super::{Request, fractional, terms::Terms};
use crate::{
    deployment::rounded,
    error::PlanError,
    evaluation::Evaluation,
    infeasibility::diagnose,
    planner::{Planner, Settings},
    progress::{Monitor, Phase},
    ratio::Ratio,
    solution::{Solution, Verdict},
};

pub(super) fn solve(
    model: &FiniteModel,
    terms: &Terms,
    summation: Summation,
    request: Request<'_>,
) -> Result<Verdict, PlanError> {
    let linear = |model: &FiniteModel, goal: &Goal, _: Option<&Ratio>, settings: Settings<'_>| {
        optimise(model, goal, summation, settings)
    };
    let outcome = fractional::optimise(model, terms, request.settings, &linear)?;
    let mut verdict = outcome.verdict(model, terms)?;
    let Verdict::Optimal(solution) = &mut verdict else { return Ok(verdict) };
    if request.values {
        request.settings.monitor.enter(Phase::Deployment)?;
        let (linear, goal) = terms.linear(model, solution.objective)?;
        // The linear goal's prices are in the units of each ratio's numerator.
        let scale = |it: Quantity| it.per.map_or(1.0, |per| solution.averages[per]);
        let prices =
            Vec::from_iter(solution.prices.iter().zip(&terms.limits).map(|(&price, limit)| {
                if price == 0.0 {
                    0.0
                } else {
                    price * scale(terms.objective) / scale(limit.quantity)
                }
            }));
        let monitor = request.settings.monitor;
        solution.values = Some(values::action_values(&linear, &goal, summation, &prices, monitor)?);
    }
    explain(solution);
    Ok(verdict)
}

/// Solves a goal without ratios.
fn optimise(
    model: &FiniteModel,
    goal: &Goal,
    summation: Summation,
    settings: Settings<'_>,
) -> Result<Verdict, PlanError> {
    let mut oracle = SumOracle::new(model, summation, settings.monitor)?;
    let programme = oracle.programme(goal)?;
    if programme.bounds.is_empty() && !settings.monitor.is_nested() {
        oracle.precision = oracle::COARSE;
    }
    let mut planner = Planner::around(oracle, settings.warm_starts);
    programme.solve_with(|programme| {
        let optimum = planner.optimise(programme)?;
        match optimum.mix.feasible {
            true => blend::extract(&mut planner.pricing, programme, &optimum).map(Verdict::Optimal),
            false => diagnose(&mut planner, goal, programme, &optimum).map(Verdict::Infeasible),
        }
    })
}

fn explain(solution: &mut Solution) {
    solution.settling_steps = rounded(solution.occupancy.iter().sum::<f64>().round().max(1.0));
    let policy = match solution.by_step {
        Some(_) => "A table for each step",
        None => "One table",
    };
    solution.explanation =
        format!("{policy}. The sums are expectations, so a single run may break a bound.");
}

pub(super) fn evaluate(
    model: &FiniteModel,
    policy: &Mixture,
    summation: Summation,
) -> Result<Evaluation, PlanError> {
    let of_table = |table: &Policy| {
        let mut oracle = SumOracle::new(model, summation, Monitor::default())?;
        let occupancy = match oracle.steps {
            _ if table.pairs() != model.pairs() => return Err(ChainError::Mismatch.into()),
            None => oracle.occupancy(table)?,
            Some(steps) => {
                let policy = StepPolicy::repeating(table, steps)?;
                horizon::occupancy(&oracle.kernel, &policy, oracle.monitor)?
            }
        };
        Ok(oracle.kernel.evaluation(occupancy))
    };
    match (policy.components(), policy.mixing()) {
        ([only], _) => of_table(only),
        (_, Mixing::Draw) => Evaluation::of_draw(model, policy, of_table),
        (_, Mixing::Turns) => Err(PlanError::Unsupported(
            "tables that take turns have only long-run averages, and no sum under a discount or \
             over a horizon"
                .to_owned(),
        )),
    }
}

/// Evaluates a policy that depends on the step, under a [resolved](super::resolve) criterion.
pub(crate) fn evaluate_steps(
    model: &FiniteModel,
    policy: &StepPolicy,
    criterion: &Criterion,
) -> Result<Evaluation, PlanError> {
    match *criterion {
        _ if policy.pairs() != model.pairs() => Err(ChainError::Mismatch.into()),
        Criterion::Horizon { steps, discount } if steps == policy.steps() => {
            let SumOracle { kernel, monitor, .. } =
                SumOracle::new(model, (discount, Some(steps)), Monitor::default())?;
            Ok(kernel.evaluation(horizon::occupancy(&kernel, policy, monitor)?))
        }
        _ => Err(PlanError::Unsupported(format!(
            "the policy is for a horizon of {} steps, and not for the {criterion}",
            policy.steps()
        ))),
    }
}
