//! The last step of a solve: from a policy with the optimal limit to one that serves a finite run.
//!
//! It changes no long-run average of the goal. It makes the policy greedy where it spends no time,
//! steers it between regimes that are slow to cross, and estimates how long a run needs.

mod greedy;
mod improvement;
mod induced;
mod regimes;
mod settling;
mod steering;
mod targets;

use cmdp_core::{FiniteModel, Goal, Mixing, Mixture, chain::Chain};
pub(crate) use greedy::action_values;
use greedy::{Effort, adopt, complete};
use induced::masses;
use regimes::{Regime, SLOW};
use settling::longest;
use steering::Turns;
use targets::{Target, targets};

use crate::{
    error::PlanError,
    evaluation::{self, PolicyKind},
    progress::{Monitor, Phase},
    solution::{LONGEST, Solution},
};

/// A policy that needs more steps than this is not said to have its averages in every run.
const PRACTICAL: f64 = 1e8;
/// One table is simpler to deploy, so steering must be this many times as quick.
const WORTH_STEERING: f64 = 2.0;
/// How often a table is split, and its parts split again.
const MOST_SPLITS: usize = 3;
/// A model with more transitions is checked roughly, and only if the policy visits much of it.
/// Otherwise that can take many times as long as the solve, which needs only the states near the start.
const ALWAYS_GREEDY: usize = 100_000;
/// A model with more transitions keeps its journeys, as cheaper ones gain only a small factor.
const MOST_REROUTED: usize = 500_000;

/// Makes an optimal policy greedy where it spends no time, if that is quick.
pub(crate) fn make_greedy(
    model: &FiniteModel,
    goal: &Goal,
    solution: &mut Solution,
    monitor: Monitor<'_>,
) -> Result<(), PlanError> {
    monitor.enter(Phase::Deployment)?;
    let targets = targets(model, goal, &solution.averages, &solution.prices)?;
    let visited = || solution.occupancy.iter().filter(|&&share| share > 1e-15).count();
    let effort = match model.outcome_count() {
        ..=ALWAYS_GREEDY => Some(Effort::BOUNDED),
        _ => (3 * visited() > model.state_count()).then_some(Effort::ROUGH),
    };
    if let Some(effort) = effort {
        attempt("make the policy greedy", complete(model, &targets, solution, effort, monitor))?;
    }
    Ok(())
}

/// Steers an optimal policy if that helps, and estimates how long a run needs.
pub(crate) fn settle(
    model: &FiniteModel,
    goal: &Goal,
    solution: &mut Solution,
    monitor: Monitor<'_>,
) -> Result<Guarantee, PlanError> {
    let targets = targets(model, goal, &solution.averages, &solution.prices)?;
    let timed = attempt("estimate the settling time", time(model, &targets, solution, monitor))?;
    let Timed { policy, steps, places } = timed.unwrap_or_else(|| Timed::unchanged(vec![LONGEST]));
    if let Some(policy) = policy {
        (solution.policy, solution.kind) = (policy, PolicyKind::TimeShared);
    }
    let (slowest, steps) = longest(&steps);
    solution.settling_steps = rounded(steps.ceil());
    Ok(Guarantee { places, slowest: model.signals()[targets[slowest].signal].name.clone() })
}

/// What a run of a settled policy does, beyond what its solution holds.
pub(crate) struct Guarantee {
    /// Where it spends its time, if the recurrent classes do not say.
    places: Option<String>,
    /// The signal that settles last.
    slowest: String,
}

impl Guarantee {
    pub(crate) fn explain(self, model: &FiniteModel, solution: &Solution) -> String {
        let of_classes = || evaluation::places(model, solution.kind, &solution.classes);
        explain(solution, &self.places.unwrap_or_else(of_classes), &self.slowest)
    }
}

/// The solution is right without any of these steps, so a numerical failure only skips one.
fn attempt<T>(what: &str, result: Result<T, PlanError>) -> Result<Option<T>, PlanError> {
    match result {
        Err(error @ (PlanError::Chain(_) | PlanError::Numerical(_))) => {
            tracing::debug!(%error, "could not {what}");
            Ok(None)
        }
        other => other.map(Some),
    }
}

/// A way to run a solution's policy.
struct Timed {
    /// The steered policy, unless it is run as it is.
    policy: Option<Mixture>,
    /// The steps that each target needs.
    steps: Vec<f64>,
    /// Where it spends its time, if the recurrent classes do not say.
    places: Option<String>,
}

impl Timed {
    fn unchanged(steps: Vec<f64>) -> Self {
        Self { policy: None, steps, places: None }
    }
}

/// Finds the way to run the policy that settles soonest. It may change the tables' idle states.
fn time(
    model: &FiniteModel,
    targets: &[Target],
    solution: &mut Solution,
    monitor: Monitor<'_>,
) -> Result<Timed, PlanError> {
    let weights = solution.policy.weights();
    let used: Vec<usize> = (0..weights.len()).filter(|&at| weights[at] > 0.0).collect();
    let takes_turns = solution.policy.mixing() == Mixing::Turns && used.len() > 1;
    let wholes = |solution: &Solution| -> Result<Vec<_>, _> {
        used.iter().map(|&at| Regime::whole(model, solution, at)).collect()
    };
    let mut regimes = if takes_turns { wholes(solution)? } else { Vec::new() };
    let mut best = match takes_turns {
        true => time_turns(model, targets, solution, &mut regimes)?,
        false => time_tables(model, targets, solution, &used)?,
    };
    let is_slow = |timed: &Timed| longest(&timed.steps).1 > SLOW;
    let is_bounded = targets.iter().any(|target| target.slack.is_some());
    let can_steer = solution.classes.len() == used.len() && (takes_turns || used.len() == 1);
    if !is_slow(&best) || !is_bounded || !can_steer {
        return Ok(best);
    }
    if !takes_turns {
        regimes = wholes(solution)?;
    } else if model.outcome_count() <= MOST_REROUTED {
        let rerouted = reroute(model, targets, solution, (&mut regimes, &mut best), monitor);
        attempt("find cheaper journeys", rerouted)?;
    }
    if is_slow(&best) {
        attempt(
            "split the regimes",
            split(model, targets, solution, (regimes, &mut best), monitor),
        )?;
    }
    Ok(best)
}

/// For tables of which a run follows only one.
fn time_tables(
    model: &FiniteModel,
    targets: &[Target],
    solution: &Solution,
    components: &[usize],
) -> Result<Timed, PlanError> {
    let mut steps = vec![1.0_f64; targets.len()];
    for &at in components {
        let (table, masses) = (&solution.policy.components()[at], masses(model, solution, at)?);
        let found = settling::of_table(model, table, &masses, targets)?;
        steps.iter_mut().zip(found).for_each(|(most, steps)| *most = most.max(steps));
    }
    Ok(Timed::unchanged(steps))
}

/// For tables that take turns, which are steered if they can be.
fn time_turns(
    model: &FiniteModel,
    targets: &[Target],
    solution: &Solution,
    regimes: &mut [Regime<'_>],
) -> Result<Timed, PlanError> {
    let mut turns = Turns::new(model, targets, solution, regimes);
    let steered =
        if solution.kind == PolicyKind::TimeShared { turns.steered(f64::INFINITY)? } else { None };
    Ok(match steered {
        Some((policy, steps)) => Timed { policy: Some(policy), steps, places: None },
        None => Timed::unchanged(turns.scheduled()?),
    })
}

/// Tables that take turns begin with the quickest ways to their regimes. This tries cheaper ones.
fn reroute<'m>(
    model: &'m FiniteModel,
    targets: &[Target],
    solution: &mut Solution,
    (regimes, best): (&mut Vec<Regime<'m>>, &mut Timed),
    monitor: Monitor<'_>,
) -> Result<(), PlanError> {
    let rerouted = regimes.iter().map(|regime| regime.rerouted(targets, monitor));
    let mut rerouted: Vec<_> = rerouted.collect::<Result<_, _>>()?;
    let tables = rerouted.iter().map(|regime| (regime.share, regime.induced.table.clone()));
    let (policy, mut changed) = (Mixture::new(Mixing::Turns, tables.collect())?, solution.clone());
    if rerouted.len() == solution.policy.weights().len()
        && adopt(model, targets, &mut changed, policy, &mut Chain::default())?
    {
        let found = time_turns(model, targets, &changed, &mut rerouted)?;
        if longest(&found.steps).1 < longest(&best.steps).1 {
            (*solution, *regimes, *best) = (changed, rerouted, found);
        }
    }
    Ok(())
}

/// Splits the regimes into ever finer metastable sets, and keeps the quickest steering among them.
fn split(
    model: &FiniteModel,
    targets: &[Target],
    solution: &Solution,
    (mut regimes, best): (Vec<Regime<'_>>, &mut Timed),
    monitor: Monitor<'_>,
) -> Result<(), PlanError> {
    for _ in 0..MOST_SPLITS {
        let count = regimes.len();
        for mut regime in std::mem::take(&mut regimes) {
            match regime.split(targets, monitor)? {
                Some(parts) => regimes.extend(parts),
                None => regimes.push(regime),
            }
        }
        if regimes.len() == count {
            break;
        }
        regimes.sort_by(|a, b| b.share.total_cmp(&a.share));
        // No design that takes longer to keep a bound can be quicker.
        let deadline = longest(&best.steps).1 / WORTH_STEERING;
        if let Some((policy, steps)) =
            Turns::new(model, targets, solution, &mut regimes).steered(deadline)?
            && is_quicker(targets, &steps, &best.steps)
        {
            // The parts' tables follow the policy's own, in order.
            let mut of_parts = solution.policy.weights().len()..;
            let place = |regime: &Regime<'_>| {
                let table = regime.is_part().then(|| of_parts.next()).flatten();
                format!(
                    "about {} of the steps around `{}` (table {})",
                    evaluation::percentage(rounded(regime.share)),
                    model.state_name(regime.centre()),
                    table.unwrap_or(regime.component)
                )
            };
            let places = regimes.iter().map(place).collect::<Vec<_>>().join("; ");
            *best = Timed { policy: Some(policy), steps, places: Some(places) };
        }
    }
    Ok(())
}

/// Whether more tables are worth having: they are much quicker to settle, or much quicker to keep
/// the bounds and no slower to settle.
fn is_quicker(targets: &[Target], steps: &[f64], before: &[f64]) -> bool {
    let for_bounds = |steps: &[f64]| {
        let bounded = steps.iter().zip(targets).filter(|(_, target)| target.slack.is_some());
        bounded.map(|(&steps, _)| steps).fold(1.0, f64::max)
    };
    let speedup = longest(before).1 / longest(steps).1;
    speedup > WORTH_STEERING
        || (speedup > 1.0 && for_bounds(before) > WORTH_STEERING * for_bounds(steps))
}

/// To the two digits that an estimate deserves.
pub(crate) fn rounded(value: f64) -> f64 {
    format!("{value:.1e}").parse().unwrap_or(value)
}

pub(crate) fn in_words(steps: f64) -> String {
    match steps {
        1.0 => "1 step".to_owned(),
        ..1e5 => format!("{steps} steps"),
        _ => format!("{steps:e} steps"),
    }
}

/// What the policy guarantees, and after how long. `slowest` names the signal that settles last.
fn explain(solution: &Solution, places: &str, slowest: &str) -> String {
    let steps = in_words(solution.settling_steps);
    let turns = match solution.policy.is_steered() {
        true => "Tables take turns as the run's totals require",
        false => "Tables take ever longer turns",
    };
    let limit = format!(
        "These averages are a distant limit: a run needs about {steps} to come within 3% of that \
         of `{slowest}`, and a shorter one can be far from it."
    );
    let settles = format!("A run comes within 3% of them in about {steps}.");
    match (solution.kind, solution.settling_steps <= PRACTICAL) {
        (PolicyKind::Stationary, true) => {
            format!("One table, and every run has these long-run averages. {settles}")
        }
        (PolicyKind::Stationary, false) => format!("One table. {limit}"),
        (PolicyKind::TimeShared, true) => {
            format!("{turns}, and every run has these averages: {places}. {settles}")
        }
        (PolicyKind::TimeShared, false) => format!("{turns}: {places}. {limit}"),
        (PolicyKind::Lottery, _) => format!(
            "These averages hold only in expectation over runs: {places}. \
             A run needs about {steps} to come near those of its own class."
        ),
    }
}
