//! Dinkelbach's method within one planner, so that each level starts from the columns of the last.
//!
//! It serves a large model whose denominator stays well above 0, and leaves any other to the general
//! method, which solves each level afresh.

use std::cell::Cell;

use cmdp_core::{FiniteModel, Goal};

use crate::{
    certificate::Answer,
    error::PlanError,
    extraction::extract,
    infeasibility::diagnose,
    planner::{Optimum, Planner, Settings},
    programme::{Programme, origin},
    solution::Verdict,
    vector::{dot, dot_size},
    warm_start::{CLEAR, FEWEST_PAIRS, for_ratio},
};

/// A gain below this share of the terms summed in it is rounding.
pub(crate) const ROUNDING: f64 = 1e-13;
const MOST_LEVELS: usize = 20;

/// Tells a solve that its objective is only wanted for its ratio to another signal.
pub(crate) struct Ratio {
    pub(crate) per: usize,
    /// Set if the answer is for the best ratio, and not for the objective as it was given.
    pub(crate) is_solved: Cell<bool>,
}

/// The policy with the best ratio of the objective to the signal `per`. The prices and the gap are
/// those of the programme at that level. There is no verdict if the general method is needed.
pub(crate) fn solve(
    model: &FiniteModel,
    goal: &Goal,
    programme: &Programme,
    per: usize,
    settings: Settings<'_>,
) -> Result<Option<Verdict<Answer>>, PlanError> {
    if model.pairs().pair_count() < FEWEST_PAIRS {
        return Ok(None);
    }
    let mut planner = Planner::with_settings(model, settings)?;
    let Some((mut level, mut start)) = for_ratio(&mut planner.pricing, programme, per)? else {
        return Ok(None);
    };
    let is_clear = |averages: &[f64]| averages[per] > CLEAR * model.signals()[per].high;
    for round in 0..MOST_LEVELS {
        let charged = programme.at_level(per, level);
        let optimum = planner.generate_columns(&charged, std::mem::take(&mut start))?;
        if !optimum.mix.feasible {
            let why = diagnose(&mut planner, goal, programme, &optimum)?;
            return Ok(Some(Verdict::Infeasible(why)));
        }
        let mut averages = averages_of(model, &optimum);
        let (lead, size) =
            (dot(&charged.terms[0], &averages), dot_size(&charged.terms[0], &averages));
        tracing::debug!(level, lead, "solved at a level");
        if is_clear(&averages) && lead.abs() <= ROUNDING * size {
            // The search among ties may end at a policy that has no ratio.
            let answer = extract(&mut planner, &charged, &optimum)?;
            return Ok(is_clear(&answer.evaluation.averages).then_some(Verdict::Optimal(answer)));
        }
        if round == 0 && !is_clear(&averages) {
            // Above the best ratio it pays to have no denominator. Any feasible ratio is below it.
            let mut greatest = programme.clone();
            greatest.terms[0].fill(0.0);
            greatest.terms[0][per] = 1.0;
            averages = averages_of(model, &planner.optimise(&greatest)?);
        }
        if !is_clear(&averages) {
            break;
        }
        level = dot(&programme.terms[0], &averages) / averages[per];
    }
    Ok(None)
}

/// Each signal's average under the optimal mix, measured from 0.
fn averages_of(model: &FiniteModel, optimum: &Optimum) -> Vec<f64> {
    let mut averages = Vec::from_iter(model.signals().iter().map(origin));
    for (share, part) in &optimum.parts {
        averages.iter_mut().zip(&part.averages).for_each(|(sum, it)| *sum += share * it);
    }
    averages
}
