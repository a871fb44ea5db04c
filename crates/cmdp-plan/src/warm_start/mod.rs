//! Good first columns and prices for a large model.
//!
//! Column generation from nothing needs tens of evaluations for one constraint, and hundreds for
//! eight. Started near the optimum it needs a few. A warm start affects only the speed: the answer
//! is still proved on the whole model.

mod interior;
mod linearised;
mod menu;
mod newton;
mod ratio;
mod thinning;
mod truncation;

use std::rc::Rc;

use cmdp_core::chain::per_pair;
use linearised::Guess;
pub(crate) use linearised::Linearised;
pub(crate) use menu::Menu;
pub(crate) use newton::Newton;
pub(crate) use ratio::{CLEAR, for_ratio};
pub(crate) use thinning::{has_wide_stencil, solve_thinned};
pub(crate) use truncation::{Ball, Finding, Hint, solve_truncations};

use crate::{
    error::{PlanError, optional},
    pricing::{Candidate, Pricing, Response, deterministic},
    programme::Programme,
    progress::Phase,
    stabilisation::TrustRegion,
    vector::dot,
};

/// Below this many pairs, Newton's method costs more than it saves.
pub(crate) const FEWEST_PAIRS: usize = 1000;
/// From this many bounded signals on, an interior point is tried where Newton's method does not apply.
const SEVERAL_BOUNDS: usize = 5;
/// From this many on, it is tried first.
const MANY_BOUNDS: usize = 12;
/// The penalties for missing a bound that an interior point is tried with, in turn.
const PENALTIES: [f64; 2] = [1e3, 1e7];
/// The first radius of the trust region around prices from Newton's method, and around rougher ones.
const NEAR: f64 = 1e-4;
const FAR: f64 = 0.02;

#[derive(Default)]
pub(crate) struct WarmStart {
    pub(crate) columns: Vec<Rc<Candidate>>,
    pub(crate) region: Option<TrustRegion>,
    /// The terms' weights at which the model has been priced already, with the best response.
    pub(crate) response: Option<(Vec<f64>, Response)>,
}

pub(crate) fn has_many_bounds(programme: &Programme) -> bool {
    programme.bounded_signals() >= MANY_BOUNDS
}

/// Starts from the first method that suits the programme and succeeds.
pub(crate) fn find(
    pricing: &mut Pricing<'_>,
    programme: &Programme,
    hint: Option<Hint>,
) -> Result<WarmStart, PlanError> {
    let (bounds, has_many) = (programme.bounded_signals(), has_many_bounds(programme));
    let is_large = pricing.model.pairs().pair_count() >= FEWEST_PAIRS;
    let mut start = None;
    if pricing.ends.count() > 1 {
        return Ok(WarmStart::default());
    }
    if has_many {
        start = optional("an interior point", from_interior(pricing, programme))?.flatten();
    }
    if let (None, Some(hint)) = (&start, hint) {
        start = optional("the hint", from_hint(pricing, programme, hint))?;
    }
    if start.is_none() && is_large && bounds > 0 {
        start = optional("Newton's method", from_newton(pricing, programme, None))?;
    }
    let has_prices = start.as_ref().is_some_and(|start| start.region.is_some());
    if !has_prices && !has_many && is_large && bounds >= SEVERAL_BOUNDS {
        start =
            optional("an interior point", from_interior(pricing, programme))?.flatten().or(start);
    }
    Ok(start.unwrap_or_default())
}

fn from_interior(
    pricing: &mut Pricing<'_>,
    programme: &Programme,
) -> Result<Option<WarmStart>, PlanError> {
    pricing.monitor.enter(Phase::InteriorPoint)?;
    // About what a twentieth of column generation would cost.
    let most_work =
        1e8 + 300.0 * (programme.bounds.len().pow(2) * pricing.model.outcome_count()) as f64;
    for penalty in PENALTIES {
        let Some(estimate) = interior::estimate(pricing, programme, penalty, most_work)? else {
            break;
        };
        let mut weights = [&[f64::from(!estimate.misses_bounds)], &estimate.prices[..]].concat();
        pricing.start_from(&estimate.choices);
        let mut response = pricing.respond(&programme.combine(&weights))?;
        let mut columns = vec![Rc::clone(&response.column)];
        if estimate.misses_bounds {
            if response.upper_bound < programme.worth_of_bounds(&weights[1..]) {
                return Ok(Some(WarmStart {
                    columns,
                    region: None,
                    response: Some((weights, response)),
                }));
            }
            continue;
        }
        let filler = deterministic(pricing.model.pairs(), &response.column.choices)?;
        if let Some((part, prices)) = interior::project(pricing, programme, estimate, &filler)? {
            let occupancy = per_pair(&part.policy, &part.masses);
            let averages = pricing.tables.iter().map(|table| dot(table, &occupancy)).collect();
            let (regime, randomised) = (None, Some(part.policy));
            columns = vec![Rc::new(Candidate {
                averages,
                regime,
                randomised,
                ..(*response.column).clone()
            })];
            let other = pricing.respond(&programme.priced(&prices))?;
            let dual =
                |it: &Response, prices: &[f64]| it.upper_bound - programme.worth_of_bounds(prices);
            if dual(&other, &prices) < dual(&response, &weights[1..]) {
                weights[1..].copy_from_slice(&prices);
                response = other;
            }
        }
        let region = Some(TrustRegion { prices: weights[1..].to_vec(), radius: 1e-7 });
        return Ok(Some(WarmStart { columns, region, response: Some((weights, response)) }));
    }
    Ok(None)
}

fn from_hint(
    pricing: &mut Pricing<'_>,
    programme: &Programme,
    hint: Hint,
) -> Result<WarmStart, PlanError> {
    let (model, rewards) = (pricing.model, pricing.rewards(&programme.priced(&hint.prices)));
    let Some(iteration) = pricing.only_component() else { return Ok(WarmStart::default()) };
    iteration.current.start_from(model, &hint.actions);
    if has_wide_stencil(model) && !programme.bounds.is_empty() {
        return from_newton(pricing, programme, Some(hint.prices));
    }
    let choices = iteration.current.choices.clone();
    let columns = Vec::from_iter(pricing.column_of(choices, &rewards)?);
    let region = Some(TrustRegion { prices: hint.prices, radius: FAR });
    Ok(WarmStart { columns, region, response: None })
}

fn from_newton(
    pricing: &mut Pricing<'_>,
    programme: &Programme,
    near: Option<Vec<f64>>,
) -> Result<WarmStart, PlanError> {
    pricing.monitor.enter(Phase::Newton)?;
    let Some(guess) = newton::guess(pricing, programme, near)? else {
        let rewards = pricing.rewards(&programme.terms[0]);
        let choices = pricing.only_component().map(|iteration| iteration.current.choices.clone());
        let column = pricing.column_of(choices.unwrap_or_default(), &rewards)?;
        return Ok(WarmStart { columns: Vec::from_iter(column), ..WarmStart::default() });
    };
    from_guess(pricing, programme, guess, NEAR)
}

fn from_guess(
    pricing: &mut Pricing<'_>,
    programme: &Programme,
    guess: Guess,
    radius: f64,
) -> Result<WarmStart, PlanError> {
    tracing::debug!(prices = ?guess.prices, "guessed the prices");
    let weights = programme.priced(&guess.prices);
    let (response, rewards) = (pricing.respond(&weights)?, pricing.rewards(&weights));
    let mut columns = vec![Rc::clone(&response.column)];
    for choices in guess.others(&response.column.choices) {
        columns.extend(pricing.column_of(choices, &rewards)?);
    }
    let response = Some(([&[1.0], &guess.prices[..]].concat(), response));
    let region = Some(TrustRegion { prices: guess.prices, radius });
    Ok(WarmStart { columns, region, response })
}
