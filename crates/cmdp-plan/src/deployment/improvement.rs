//! Policy iteration in some of a table's states, while the others keep their actions.
//!
//! Each step in a free state bears a charge. A policy that stays among them is then worse than the
//! table's own recurrent classes, even where their priced gains tie, so those classes remain.

use cmdp_core::{FiniteModel, Policy};
use cmdp_linalg::sparse_sum;

use super::{
    induced::{Induced, Values, taken},
    targets::{Target, combine},
};
use crate::{error::PlanError, progress::Monitor};

/// Values within this share of their terms' size are tied.
const TIED: f64 = 1e-9;
/// The relative rounding error of a gain or a bias, with a margin.
const ROUNDING: f64 = 1e-13;
/// The fewest Gauss-Seidel sweeps for each evaluation. They carry an improvement along a path of states.
const SWEEPS: usize = 4;

/// A number that may be out by `error`.
#[derive(Clone, Copy)]
pub(super) struct Inexact {
    pub(super) value: f64,
    pub(super) error: f64,
}

impl Inexact {
    pub(super) fn exceeds(self, other: Self) -> bool {
        self.value - other.value > self.error + other.error
    }

    pub(super) fn is_zero(self) -> bool {
        self.value.abs() <= self.error
    }
}

pub(super) struct Improver<'a> {
    pub(super) model: &'a FiniteModel,
    pub(super) targets: &'a [Target],
    /// By pair: the priced reward, less the charge.
    rewards: Vec<f64>,
    /// The largest of them in size.
    scale: f64,
    free: Vec<usize>,
    /// The share of `scale` to which a gain is computed.
    precision: f64,
    /// An action must be better by more than this to replace another.
    margin: f64,
}

/// A table with its values.
pub(super) struct Evaluated<'m> {
    pub(super) induced: Induced<'m>,
    pub(super) values: Values,
    /// With several recurrent classes, each state's gain of a generic mix of the goal's signals.
    /// An action that keeps it keeps every one of their averages.
    mixed_gains: Option<Vec<f64>>,
}

impl<'a> Improver<'a> {
    pub(super) fn new(
        model: &'a FiniteModel,
        targets: &'a [Target],
        is_free: impl Fn(usize) -> bool,
        charge: impl Fn(usize) -> f64,
        precision: f64,
    ) -> Self {
        let mut rewards = combine(model, targets, |target, excess| target.weight * excess);
        let mut free: Vec<usize> = (0..model.state_count()).filter(|&s| is_free(s)).collect();
        let free_pairs = free.iter().flat_map(|&state| model.pairs().of(state));
        free_pairs.for_each(|pair| rewards[pair] -= charge(pair));
        free.retain(|&state| model.pairs().of(state).len() > 1);
        let scale = rewards.iter().fold(0.0_f64, |most, reward| most.max(reward.abs()));
        Self { model, targets, rewards, scale, free, precision, margin: 0.0 }
    }

    /// Stops once no action gains more than `margin` in a step.
    pub(super) fn within(self, margin: f64) -> Self {
        Self { margin, ..self }
    }

    /// Improves a table at most this often, and says whether no more can be gained.
    pub(super) fn run<'m>(
        &self,
        induced: Induced<'m>,
        most: usize,
        monitor: Monitor<'_>,
    ) -> Result<(Evaluated<'m>, bool), PlanError> {
        let mut present = self.evaluate(induced)?;
        for round in 0.. {
            monitor.tick()?;
            match self.improve(&present)? {
                None => break,
                Some(_) if round == most => return Ok((present, false)),
                Some(table) => {
                    let (model, (_, chain)) = (present.induced.model, present.induced.into_parts());
                    present = self.evaluate(Induced::after(chain, model, table))?;
                }
            }
        }
        Ok((present, true))
    }

    fn evaluate<'m>(&self, mut induced: Induced<'m>) -> Result<Evaluated<'m>, PlanError> {
        let values = induced.values(&self.rewards, self.precision * self.scale)?;
        let mut mixed_gains = None;
        if induced.is_multichain() {
            // The logarithms of these numbers have no small rational relation.
            let generic = |target: &Target| (target.signal as f64 + std::f64::consts::PI).ln();
            let mixed = combine(self.model, self.targets, |it, x| generic(it) * x / it.width);
            mixed_gains = Some(induced.values(&mixed, 0.0)?.gains);
        }
        Ok(Evaluated { induced, values, mixed_gains })
    }

    /// A pair's reward and the rise in the bias that follows it, less the gain.
    pub(super) fn advantage(&self, values: &Values, state: usize, pair: usize) -> Inexact {
        let (reward, own) = (self.rewards[pair], values.bias[state]);
        let mut value = reward - values.gains[state];
        let mut error = TIED * reward.abs() + ROUNDING * values.gains[state].abs() + values.error;
        let (next_states, probabilities) = self.model.successors(pair);
        for (&next, p) in
            next_states.iter().zip(probabilities).filter(|(n, _)| **n as usize != state)
        {
            let rise = values.bias[next as usize] - own;
            value += p * rise;
            error += p * (TIED * rise.abs() + ROUNDING * own.abs());
        }
        Inexact { value, error }
    }

    /// The same without its error, which is much quicker.
    #[inline]
    fn rough_advantage(&self, values: &Values, state: usize, pair: usize) -> f64 {
        let ((next_states, probabilities), own) = (self.model.successors(pair), values.bias[state]);
        let excess = self.rewards[pair] - values.gains[state];
        sparse_sum(excess, next_states, probabilities, |next| values.bias[next] - own)
    }

    /// The expected rise in the gain over one step.
    pub(super) fn gain_rise(&self, values: &Values, state: usize, pair: usize) -> Inexact {
        self.rise(&values.gains, self.scale, state, pair)
    }

    fn rise(&self, gains: &[f64], scale: f64, state: usize, pair: usize) -> Inexact {
        let (next_states, probabilities) = self.model.successors(pair);
        let mut sum = Inexact { value: 0.0, error: 0.0 };
        for (&next, p) in next_states.iter().zip(probabilities) {
            let rise = gains[next as usize] - gains[state];
            if rise.abs() > ROUNDING * scale {
                sum.value += p * rise;
                sum.error += p * (TIED * rise.abs() + ROUNDING * scale);
            }
        }
        sum
    }

    /// One step of multichain policy iteration: the gain if it can be raised, or else the bias.
    fn improve(&self, present: &Evaluated<'_>) -> Result<Option<Policy>, PlanError> {
        let mut choices = self.raise_gain(present);
        if choices.is_empty() {
            choices = self.raise_bias(present);
        }
        tracing::trace!(changes = choices.len(), "improved the free states");
        if choices.is_empty() {
            return Ok(None);
        }
        let (pairs, mut shares) =
            (self.model.pairs(), present.induced.table.probabilities().to_vec());
        for (state, pair) in choices {
            shares[pairs.of(state)].fill(0.0);
            shares[pair] = 1.0;
        }
        Ok(Some(Policy::new(pairs, shares)?))
    }

    fn raise_gain(
        &self,
        Evaluated { values, mixed_gains, .. }: &Evaluated<'_>,
    ) -> Vec<(usize, usize)> {
        let better = |&state: &usize| {
            let rises = self.model.pairs().of(state).map(|p| (self.gain_rise(values, state, p), p));
            let clear = rises.filter(|(rise, _)| rise.value > rise.error);
            clear.max_by(|a, b| a.0.value.total_cmp(&b.0.value)).map(|(_, pair)| (state, pair))
        };
        self.free.iter().filter(|_| mixed_gains.is_some()).filter_map(better).collect()
    }

    /// The states that change, each with its new pair. A later entry overrides an earlier one.
    fn raise_bias(&self, present: &Evaluated<'_>) -> Vec<(usize, usize)> {
        let (mut values, mut changes) = (present.values.clone(), Vec::new());
        let mut chosen: Vec<Option<usize>> = vec![None; self.free.len()];
        let shares = present.induced.table.probabilities();
        let keeps_averages = |state: usize, pair: usize| {
            present.mixed_gains.as_ref().is_none_or(|mixed| {
                self.gain_rise(&present.values, state, pair).is_zero()
                    && self.rise(mixed, 1.0, state, pair).is_zero()
            })
        };
        // The sweeps may cost about as much as the evaluation did.
        let affordable = present.induced.cost() / self.model.outcome_count() as f64;
        for sweep in 0..SWEEPS.max(affordable as usize) {
            let earlier = changes.len();
            for place in 0..self.free.len() {
                let place = if sweep % 2 == 0 { place } else { self.free.len() - 1 - place };
                let state = self.free[place];
                let advantage = |pair: usize| self.advantage(&values, state, pair);
                let own = chosen[place].map_or_else(
                    || {
                        let parts =
                            taken(&present.induced.table, state).map(|(p, w)| (advantage(p), w));
                        parts.fold(Inexact { value: 0.0, error: 0.0 }, |sum, (it, w)| Inexact {
                            value: sum.value + w * it.value,
                            error: sum.error + w * it.error,
                        })
                    },
                    advantage,
                );
                let to_beat = Inexact { value: own.value + self.margin, ..own };
                let is_rival = |&pair: &usize| {
                    let is_own = chosen[place].map_or(shares[pair] == 1.0, |own| own == pair);
                    !is_own && self.rough_advantage(&values, state, pair) > to_beat.value
                };
                let best = (self.model.pairs().of(state).filter(is_rival))
                    .map(|pair| (advantage(pair), pair))
                    .filter(|&(rival, pair)| rival.exceeds(to_beat) && keeps_averages(state, pair))
                    .max_by(|a, b| a.0.value.total_cmp(&b.0.value));
                if let Some((_, pair)) = best {
                    chosen[place] = Some(pair);
                    changes.push((state, pair));
                }
                let reached = best.map_or(own, |(rival, _)| rival);
                if !changes.is_empty() && reached.value > reached.error {
                    values.bias[state] += reached.value;
                }
            }
            if changes.is_empty() || (sweep >= SWEEPS && changes.len() == earlier) {
                break;
            }
        }
        changes
    }
}
