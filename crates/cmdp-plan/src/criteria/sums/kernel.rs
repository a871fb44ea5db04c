//! A model's transitions, weighted by what the future counts for after them.

use std::{borrow::Cow, ops::Range};

use cmdp_core::FiniteModel;
use cmdp_linalg::sparse_sum;

use crate::{
    evaluation::{Evaluation, PolicyKind},
    vector::{combined, dot, dot_size, greatest},
};

/// A sum below this share of its terms' magnitudes has cancelled to 0.
const CANCELLED: f64 = 4e-15;

/// The substochastic kernel `W(s'|s,a)`: the discount times the chance of going on to `s'`. What a
/// pair's weights lack of 1 is its *leak*.
#[derive(Debug)]
pub(super) struct Kernel<'m> {
    pub(super) model: &'m FiniteModel,
    /// Each signal's mean at each pair, as seen from the beginning of the step.
    pub(super) tables: Vec<Cow<'m, [f64]>>,
    pub(super) least_leak: f64,
    /// Compressed sparse rows. Without endings and rates, they are the model's own.
    offsets: Cow<'m, [u32]>,
    next_states: Cow<'m, [u32]>,
    weights: Cow<'m, [f64]>,
    /// Multiplies all of `weights`.
    factor: f64,
    /// By pair, or empty if all leak alike.
    leaks: Vec<f64>,
}

impl<'m> Kernel<'m> {
    /// In a model with rates, `discount` is for each unit of time.
    pub(super) fn new(model: &'m FiniteModel, discount: f64) -> Self {
        let means = |signal| Cow::Borrowed(model.means(signal));
        let (offsets, next_states, weights) = model.transitions();
        let mut kernel = Self {
            model,
            tables: (0..model.signals().len()).map(means).collect(),
            least_leak: 1.0 - discount,
            offsets: offsets.into(),
            next_states: next_states.into(),
            weights: weights.into(),
            factor: discount,
            leaks: Vec::new(),
        };
        if model.ending_signal().is_some() || model.duration_signal().is_some() {
            kernel.list_weights(discount);
        }
        kernel
    }

    fn list_weights(&mut self, discount: f64) {
        let (model, has_rates) = (self.model, self.model.duration_signal().is_some());
        let (mut offsets, mut next_states, mut weights) = (vec![0], Vec::new(), Vec::new());
        for pair in 0..model.pairs().pair_count() {
            let (mut kept, mut leak) = (discount, 1.0 - discount);
            if has_rates {
                // The mean of `discount^t` over an exponential time t, which also scales what accrues in it.
                let interest = -discount.ln() * model.duration(pair);
                (kept, leak) = (1.0 / (1.0 + interest), 1.0 / (1.0 + interest.recip()));
                self.tables.iter_mut().for_each(|table| table.to_mut()[pair] *= kept);
            }
            for outcome in model.outcomes(pair) {
                if model.is_ending(outcome.signals) {
                    leak += kept * outcome.probability;
                } else {
                    next_states.push(outcome.next as u32);
                    weights.push(kept * outcome.probability);
                }
            }
            offsets.push(weights.len() as u32);
            self.leaks.push(leak);
        }
        self.least_leak = self.leaks.iter().copied().fold(1.0, f64::min);
        (self.offsets, self.next_states) = (offsets.into(), next_states.into());
        (self.weights, self.factor) = (weights.into(), 1.0);
    }

    #[inline(always)]
    fn successors(&self, pair: usize) -> (&[u32], &[f64]) {
        let span = self.offsets[pair] as usize..self.offsets[pair + 1] as usize;
        (&self.next_states[span.clone()], &self.weights[span])
    }

    /// The most next states of any pair.
    pub(super) fn widest(&self) -> usize {
        self.offsets.windows(2).map(|ends| ends[1] - ends[0]).max().unwrap_or(0) as usize
    }

    /// Whether a constant in the values adds the same to every pair.
    pub(super) fn leaks_alike(&self) -> bool {
        self.leaks.is_empty()
    }

    /// A pair's next states, each with its weight.
    #[inline(always)]
    pub(super) fn edges(&self, pair: usize) -> impl Iterator<Item = (usize, f64)> {
        let ((next_states, weights), factor) = (self.successors(pair), self.factor);
        next_states.iter().zip(weights).map(move |(&next, weight)| (next as usize, factor * weight))
    }

    #[inline]
    pub(super) fn leak(&self, pair: usize) -> f64 {
        *self.leaks.get(pair).unwrap_or(&self.least_leak)
    }

    /// `sum W(s'|pair) values(s')`
    #[inline(always)]
    pub(super) fn ahead(&self, pair: usize, values: &[f64]) -> f64 {
        let (next_states, weights) = self.successors(pair);
        self.factor * sparse_sum(0.0, next_states, weights, |next| values[next])
    }

    /// Writes `r + W v` for each of a state's pairs to the front of `worths`, and returns the greatest.
    #[inline(always)]
    pub(super) fn back_up(
        &self,
        pairs: Range<usize>,
        (rewards, values): (&[f64], &[f64]),
        worths: &mut [f64],
    ) -> f64 {
        let (rows, mut most) =
            (self.offsets[pairs.start..=pairs.end].windows(2), f64::NEG_INFINITY);
        let (next_states, weights) =
            (&self.next_states[..], &self.weights[..self.next_states.len()]);
        for ((ends, reward), worth) in rows.zip(&rewards[pairs]).zip(worths) {
            let span = ends[0] as usize..ends[1] as usize;
            let ahead =
                sparse_sum(0.0, &next_states[span.clone()], &weights[span], |at| values[at]);
            *worth = reward + self.factor * ahead;
            most = if *worth > most { *worth } else { most };
        }
        most
    }

    /// The mean of `value(state)` over the starts.
    pub(super) fn at_start(&self, value: impl Fn(usize) -> f64) -> f64 {
        self.model.starts().iter().map(|&(state, chance)| chance * value(state)).sum()
    }

    /// The chance of starting in each state.
    pub(super) fn start_masses(&self) -> Vec<f64> {
        let mut masses = vec![0.0; self.model.state_count()];
        self.model.starts().iter().for_each(|&(state, chance)| masses[state] = chance);
        masses
    }

    /// A weighted sum of the signals, at each pair.
    pub(super) fn rewards(&self, weights: &[f64]) -> Vec<f64> {
        combined(weights, &self.tables)
    }

    /// The pair with the best immediate reward in each state.
    pub(super) fn myopic_choices(&self, rewards: &[f64]) -> Vec<u32> {
        self.model
            .pairs()
            .iter()
            .map(|span| (span.start + greatest(&rewards[span])) as u32)
            .collect()
    }

    /// Each signal's sum, from the discounted number of times that each pair is taken.
    pub(super) fn sums(&self, occupancy: &[f64]) -> Vec<f64> {
        let sum = |table: &Cow<'_, [f64]>| {
            let (mut sum, mut size) = (0.0, 0.0);
            for (masses, values) in occupancy.chunks(256).zip(table.chunks(256)) {
                (sum, size) = (sum + dot(masses, values), size + dot_size(masses, values));
            }
            if sum.abs() <= CANCELLED * size && sum.is_finite() { 0.0 } else { sum }
        };
        self.tables.iter().map(sum).collect()
    }

    pub(super) fn evaluation(&self, occupancy: Vec<f64>) -> Evaluation {
        let (averages, kind) = (self.sums(&occupancy), PolicyKind::Stationary);
        Evaluation { averages, occupancy, kind, classes: Vec::new() }
    }
}
