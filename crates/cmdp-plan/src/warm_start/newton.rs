//! A guess by policy iteration that re-prices at every step, for models that mix fast.
//!
//! There the occupancy hardly depends on any one choice, so every average is nearly linear in the
//! choices. The prices of that linear problem converge like Newton's method.

use cmdp_core::{
    FiniteModel,
    chain::{RelativeValues, span},
};

use super::linearised::{Guess, Linearised, ahead_in};
use crate::{
    error::PlanError,
    pricing::{Mdp, Pricing},
    programme::{Bound, Programme},
};

const MOST_STEPS: usize = 40;
/// How many steps may change as many states as the step before.
const MOST_SETBACKS: usize = 4;

/// The iteration's prices, and how it is going. The caller evaluates each step's choices.
pub(crate) struct Newton {
    prices: Vec<f64>,
    states: usize,
    /// The number of states whose choice the last step changed.
    changes: usize,
    steps: usize,
    setbacks: usize,
    pub(super) is_settled: bool,
    pub(crate) guess: Option<Guess>,
}

impl Newton {
    pub(crate) fn new(prices: Vec<f64>, states: usize) -> Self {
        let (changes, is_settled) = (states, false);
        Self { prices, states, changes, steps: 0, setbacks: 0, is_settled, guess: None }
    }

    /// For first choices that are nearly the last.
    pub(crate) fn expect_few_changes(&mut self) {
        self.changes = self.prices.len() + 1;
    }

    pub(crate) fn is_done(&self) -> bool {
        self.is_settled || self.setbacks == MOST_SETBACKS || self.steps == MOST_STEPS
    }

    /// The relative error that the next evaluation may have.
    pub(crate) fn tolerance(&self) -> f64 {
        // The next step will change about the square of this step's share of the states.
        let share = self.changes as f64 / self.states as f64;
        (1e-2 * share * share).max(0.1 / (self.states as f64).powi(2)).min(1e-3)
    }

    /// The next choices, unless the linear problem cannot keep the bounds.
    pub(crate) fn step(
        &mut self,
        linearised: &Linearised<'_, impl Fn(usize, &[f64]) -> f64>,
        bounds: &[Bound],
    ) -> Option<Vec<u32>> {
        let (next, found) = linearised.solve(bounds, &self.prices, self.changes)?;
        let both = || linearised.choices.iter().zip(&next);
        let changes = both().filter(|(old, new)| old != new).count();
        tracing::trace!(changes, prices = ?found.prices, "took a Newton step");
        // Prices are exact once they come from a policy that is itself part of their optimum.
        let is_optimal = |(state, (&old, &new)): (u32, (&u32, &u32))| {
            old == new || found.parts.iter().any(|part| part.contains(&(state, old)))
        };
        self.is_settled = changes <= bounds.len() && (0..).zip(both()).all(is_optimal);
        self.setbacks += usize::from(changes >= self.changes);
        self.prices.clone_from(&found.prices);
        (self.changes, self.steps, self.guess) = (changes, self.steps + 1, Some(found));
        Some(next)
    }
}

/// With prices that are `near` the optimal ones, and choices to match, it converges on other models too.
pub(super) fn guess(
    pricing: &mut Pricing<'_>,
    programme: &Programme,
    near: Option<Vec<f64>>,
) -> Result<Option<Guess>, PlanError> {
    let (model, is_far) = (pricing.model, near.is_none());
    let terms: Vec<Vec<f64>> = programme.terms.iter().map(|term| pricing.rewards(term)).collect();
    let mdp = Mdp { model, rewards: &terms[0], monitor: pricing.monitor };
    let Some(iteration) = pricing.only_component() else { return Ok(None) };
    iteration.current.start_greedy(mdp);
    let mut values = vec![RelativeValues::default(); terms.len()];
    let prices = near.unwrap_or_else(|| vec![0.0; programme.bounds.len()]);
    let mut newton = Newton::new(prices, model.state_count());
    while !newton.is_done() {
        iteration.current.tolerance = newton.tolerance();
        iteration.current.follow(mdp, &[])?;
        let (chain, choices) = (&iteration.current.chain, &iteration.current.choices);
        if is_far && !is_spread_out(model, chain.stationary()) {
            break;
        }
        for (term, found) in terms.iter().zip(&mut values) {
            chain.relative_values(|state| term[choices[state] as usize], found)?;
            let sizes = chain.class_mean(0, |state| term[choices[state] as usize].abs());
            if is_far && span(&found.values) > 100.0 * sizes {
                return Ok(None);
            }
        }
        let linearised = Linearised {
            pairs: model.pairs(),
            terms: &terms,
            totals: values.iter().map(|found| found.gain).collect(),
            values: values.iter().map(|found| &found.values[..]).collect(),
            masses: chain.stationary(),
            choices,
            ahead: ahead_in(model),
        };
        let Some(next) = newton.step(&linearised, &programme.bounds) else { break };
        iteration.current.choices = next;
    }
    if newton.is_settled {
        iteration.expect_few_changes();
    }
    Ok(newton.guess)
}

/// Whether a good share of the states that have a choice hold comparable masses.
fn is_spread_out(model: &FiniteModel, masses: &[f64]) -> bool {
    let (mut count, mut total, mut squares) = (0.0, 0.0, 0.0);
    for (_, mass) in model.pairs().iter().zip(masses).filter(|(pairs, _)| pairs.len() > 1) {
        (count, total, squares) = (count + 1.0, total + mass, squares + mass * mass);
    }
    count * squares < 20.0 * total * total
}
