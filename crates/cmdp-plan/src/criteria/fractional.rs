//! Ratios under any criterion. A bound on one is linear, and an objective takes Dinkelbach's method.
//!
//! The best `a/b` is the level `R` at which the best `a - R b` is 0. Each solve at a level gives a
//! policy whose ratio is the next level, which is Newton's method on a piecewise linear function.

use std::collections::VecDeque;

use cmdp_core::{FiniteModel, Goal, Quantity, Sense, Signal};

use super::terms::{Terms, magnitude};
use crate::{
    error::{PlanError, Unbounded, optional},
    planner::Settings,
    ratio::{ROUNDING, Ratio},
    solution::{Infeasibility, Solution, Verdict},
    vector::greatest,
};

/// A bound that is missed by less than this share of itself is met.
const FEASIBILITY: f64 = 1e-12;
/// A denominator below this share of its usual size may be there only by a bound's tolerance.
pub(super) const FAINT: f64 = 1e-9;
/// Under bounds, a ratio whose two parts are below this share of their ranges is rounding.
const NOISE: f64 = 1e-20;
const MOST_LEVELS: usize = 1_000;

/// Solves a goal without ratios under some criterion. It may go on to the best [`Ratio`].
pub(super) trait Linear:
    Fn(&FiniteModel, &Goal, Option<&Ratio>, Settings<'_>) -> Result<Verdict, PlanError>
{
}

impl<F: Fn(&FiniteModel, &Goal, Option<&Ratio>, Settings<'_>) -> Result<Verdict, PlanError>> Linear
    for F
{
}

pub(super) enum Outcome {
    /// Its prices and its gap are in the ratios' own units.
    Optimal(Solution),
    Infeasible(Infeasibility),
    /// This policy keeps the bounds and gains, while the objective's denominator stays at 0.
    Unbounded(Solution),
    /// Every policy that keeps the bounds has this denominator at 0.
    Undefined(usize),
    /// The objective tends to this value as the criterion's own unit tends to 0.
    Unattained(f64),
}

impl Outcome {
    /// Infeasible, without a proof that singles out some of the bounds.
    pub(super) fn conflict(terms: &Terms) -> Self {
        let (goal, conflict) = (Goal::maximize(""), (0..terms.limits.len()).collect());
        Self::Infeasible(Infeasibility { goal, best_alone: Vec::new(), conflict })
    }

    /// The answer to `terms` on `model`, whose pairs are those of the solution.
    pub(super) fn verdict(self, model: &FiniteModel, terms: &Terms) -> Result<Verdict, PlanError> {
        match self {
            Self::Optimal(solution) => Ok(Verdict::Optimal(solution)),
            Self::Infeasible(why) => Ok(Verdict::Infeasible(why)),
            Self::Unbounded(ray) => Err(unbounded(model, terms, &ray.occupancy)),
            Self::Undefined(per) => {
                Err(PlanError::ZeroDenominator(model.signals()[per].name.clone()))
            }
            Self::Unattained(limit) => Err(PlanError::Unsupported(format!(
                "`{}` comes ever nearer to {limit} while the signals' values grow without limit, and \
                 no policy reaches it; bound one of them, or ask for the average for each step",
                terms.objective.name(model.signals())
            ))),
        }
    }
}

/// Solves a goal whose values are averages for each `unit`, which a policy must keep above 0.
pub(super) fn optimise_per(
    model: &FiniteModel,
    terms: &Terms,
    unit: usize,
    settings: Settings<'_>,
    solve: &impl Linear,
) -> Result<Outcome, PlanError> {
    let (ratios, units) = (terms.per(unit), Quantity { signal: unit, per: None });
    let outcome = optimise(model, &ratios, settings, solve)?;
    match &outcome {
        Outcome::Undefined(per) if *per == unit && !terms.limits.is_empty() => {
            return Ok(Outcome::conflict(terms));
        }
        _ if ratios.objective.per == Some(unit) => return Ok(outcome),
        Outcome::Infeasible(_) => return Ok(outcome),
        Outcome::Optimal(found) if is_clear(model, unit, found) => return Ok(outcome),
        _ => {}
    }
    // The objective has a denominator of its own, which has not kept the unit above 0.
    let most =
        match optimise(model, &ratios.seeking(Sense::Maximize, units), settings.nested(), solve)? {
            Outcome::Optimal(found) if has_value(model, &ratios, units, unit, &found) => {
                found.objective
            }
            _ if terms.limits.is_empty() => return Ok(Outcome::Undefined(unit)),
            _ => return Ok(Outcome::conflict(terms)),
        };
    let Outcome::Optimal(found) = outcome else { return Ok(outcome) };
    let tied = among_ties(model, &ratios, &found, (Sense::Maximize, units), settings, solve)?;
    let usable = tied.filter(|tied| tied.averages[unit] > FAINT * most);
    Ok(usable.map_or(Outcome::Unattained(found.objective), Outcome::Optimal))
}

/// The policy that is best for a second objective, among those that are as good as `optimum`.
pub(super) fn among_ties(
    model: &FiniteModel,
    terms: &Terms,
    optimum: &Solution,
    (sense, second): (Sense, Quantity),
    settings: Settings<'_>,
    solve: &impl Linear,
) -> Result<Option<Solution>, PlanError> {
    let mut tied = terms.seeking(sense, second);
    tied.limits.push(terms.objective_at(optimum.objective));
    let outcome =
        optional("the search among ties", optimise(model, &tied, settings.nested(), solve))?;
    let Some(Outcome::Optimal(found)) = outcome else { return Ok(None) };
    let Solution { objective, prices, gap, .. } = optimum;
    let has_objective =
        terms.objective.per.is_none_or(|per| found.averages[per] > FAINT * optimum.averages[per]);
    Ok(has_objective.then(|| Solution {
        objective: *objective,
        prices: prices.clone(),
        gap: *gap,
        ..found
    }))
}

fn is_clear(model: &FiniteModel, per: usize, found: &Solution) -> bool {
    found.averages[per] > FAINT * model.signals()[per].high
}

/// Whether a policy's denominator `per` is above 0, and not just by the tolerance on the bounds.
///
/// Beside a class that adds nothing, a share within that tolerance can go to one that breaks them.
fn has_value(
    model: &FiniteModel,
    terms: &Terms,
    of: Quantity,
    per: usize,
    found: &Solution,
) -> bool {
    let is_below = |share: f64, signal: usize| {
        let Signal { low, high, .. } = model.signals()[signal];
        magnitude(model, signal, found) <= share * high.max(-low)
    };
    let is_noise = || {
        (is_below(NOISE, per) && is_below(NOISE, of.signal))
            || (is_below(FAINT, per) && !terms.limits.iter().all(|it| it.is_kept(model, found)))
    };
    found.averages[per] > 0.0 && (terms.limits.is_empty() || !is_noise())
}

pub(super) fn optimise(
    model: &FiniteModel,
    terms: &Terms,
    settings: Settings<'_>,
    solve: &impl Linear,
) -> Result<Outcome, PlanError> {
    let mut outcome = dinkelbach(model, terms, settings, solve)?;
    // A bound of 0 on a difference has less tolerance than a plain bound has.
    let mut eased = terms.clone();
    let ratios = eased.limits.iter_mut().filter(|it| it.quantity.per.is_some() && it.level != 0.0);
    let count = ratios.map(|it| it.level -= it.sign() * FEASIBILITY * it.level.abs()).count();
    if count > 0 && matches!(outcome, Outcome::Infeasible(_) | Outcome::Undefined(_)) {
        // The room must not be all that lifts the objective's denominator above 0.
        let is_faint =
            |found: &Solution| terms.objective.per.is_some_and(|per| !is_clear(model, per, found));
        match dinkelbach(model, &eased, settings, solve)? {
            Outcome::Optimal(found) if is_faint(&found) => {}
            found => outcome = found,
        }
    }
    if let Outcome::Optimal(solution) = &mut outcome {
        let scale = |it: Quantity| it.per.map_or(1.0, |per| solution.averages[per]);
        let of_objective = scale(terms.objective);
        for (price, limit) in solution.prices.iter_mut().zip(&terms.limits) {
            *price *= scale(limit.quantity) / of_objective;
        }
        solution.gap /= of_objective;
        solution.objective = terms.objective.of(&solution.averages);
    }
    Ok(outcome)
}

fn dinkelbach(
    model: &FiniteModel,
    terms: &Terms,
    settings: Settings<'_>,
    solve: &impl Linear,
) -> Result<Outcome, PlanError> {
    let solve_at =
        |terms: &Terms, level: f64, ratio: Option<&Ratio>, settings| -> Result<_, PlanError> {
            let (linear, goal) = terms.linear(model, level)?;
            let mut found = solve(&linear, &goal, ratio, settings)?.optimal();
            found.iter_mut().for_each(|solution| solution.keep_signals(model.signals().len()));
            Ok(found)
        };
    let (Quantity { signal, per: Some(per) }, sign) = (terms.objective, terms.sign()) else {
        return Ok(solve_at(terms, 0.0, None, settings)?
            .map_or_else(Outcome::Infeasible, Outcome::Optimal));
    };
    let has_ratio = |found: &Solution| has_value(model, terms, terms.objective, per, found);
    let Signal { low, high, .. } = model.signals()[signal];
    let least_gain = if terms.limits.is_empty() { 0.0 } else { FEASIBILITY * high.max(-low) };
    let (mut best, mut level) = (None::<Solution>, 0.0);
    for round in 0..MOST_LEVELS {
        let ratio = Ratio { per, is_solved: false.into() };
        let found = match solve_at(terms, level, (round == 0).then_some(&ratio), settings.nested())?
        {
            Ok(found) if ratio.is_solved.get() => return Ok(Outcome::Optimal(found)),
            Ok(found) => found,
            Err(why) => return Ok(Outcome::Infeasible(why)),
        };
        let lead = sign * (found.averages[signal] - level * found.averages[per]);
        let rounding = ROUNDING * magnitude(model, signal, &found);
        match (best, has_ratio(&found)) {
            (Some(_), false) if lead > rounding.max(least_gain) => {
                return Ok(Outcome::Unbounded(found));
            }
            // The prices prove the level optimal, whichever policy they came with.
            (Some(best), is_usable) if lead <= rounding || !is_usable => {
                let (prices, gap) = (found.prices.clone(), found.gap);
                let chosen = if is_usable && lead >= -rounding { found } else { best };
                return Ok(Outcome::Optimal(Solution { prices, gap, ..chosen }));
            }
            (_, true) => best = Some(found),
            (_, false) => {
                let greatest = terms.seeking(Sense::Maximize, Quantity { signal: per, per: None });
                let is_usable =
                    |it: &Solution| has_value(model, terms, greatest.objective, per, it);
                best = solve_at(&greatest, 0.0, None, settings.nested())?.ok().filter(is_usable);
            }
        }
        let Some(best) = &best else { return Ok(Outcome::Undefined(per)) };
        level = terms.objective.of(&best.averages);
        settings.monitor.round(round, sign * level, f64::INFINITY)?;
    }
    Err(PlanError::Numerical("the ratio did not settle".to_owned()))
}

/// Names the shortest cycle through the pair that gains most, among the pairs that have `occupancy`.
pub(super) fn unbounded(model: &FiniteModel, terms: &Terms, occupancy: &[f64]) -> PlanError {
    let (pairs, means) = (model.pairs(), model.means(terms.objective.signal));
    let gains = occupancy
        .iter()
        .zip(means)
        .map(|(&x, mean)| if x > 0.0 { terms.sign() * x * mean } else { f64::MIN });
    let first = greatest(&Vec::from_iter(gains));
    let (mut entered_by, mut waiting) = (vec![None; model.state_count()], VecDeque::from([first]));
    while let Some(pair) = waiting.pop_front() {
        for &next in model.successors(pair).0 {
            if entered_by[next as usize].is_none() {
                entered_by[next as usize] = Some(pair);
                waiting.extend(pairs.of(next as usize).filter(|&pair| occupancy[pair] > 0.0));
            }
        }
    }
    let before = |&pair: &usize| entered_by[pairs.state_of(pair)].filter(|&pair| pair != first);
    let mut cycle = Vec::from_iter(std::iter::successors(Some(first), before));
    cycle[1..].reverse();
    let step = |pair: usize| {
        (model.state_name(pairs.state_of(pair)).into_owned(), model.action_name_at(pair).to_owned())
    };
    let objective = terms.objective.name(model.signals());
    let denominator = terms.objective.per.map(|per| model.signals()[per].name.clone());
    Unbounded { objective, denominator, cycle: cycle.into_iter().map(step).collect() }.into()
}
