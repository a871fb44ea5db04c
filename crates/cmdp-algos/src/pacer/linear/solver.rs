//! Best responses on a linear model, by fitted value iteration.
//!
//! The model's transition weights may be negative, and iterating them may diverge. So a predicted
//! value is clipped to the range of the values, and a predicted distribution to a negative mass
//! of 1. Both then stay bounded whatever the features.
//!
//! With a small chance, a step restarts from the states visited, which discounts the values.

use cmdp_core::{LearnError, Row};
use cmdp_linalg::dot;
use cmdp_plan::{BestResponse, Column};

use super::Greedy;
use crate::{
    estimate::regression::Fit,
    pacer::plan::{Solver, normalised},
};

/// An iteration starts from the last plan's result, so the sweeps of successive plans add up.
const MOST_SWEEPS: usize = 40;
/// The share of each update that is applied, which makes the chain aperiodic.
const STEP: f64 = 0.9;

/// A policy with what the model says of it.
#[derive(Clone, Debug)]
pub(super) struct Evaluated {
    pub(super) policy: Greedy,
    /// Each state's value, less their mean, and its share of the time.
    pub(super) values: Vec<f64>,
    occupancy: Vec<f64>,
    /// The average of the exploration bonus.
    bonus: f64,
}

pub(super) struct ValueIteration<'a> {
    fit: &'a Fit,
    /// The weights that give the exploration bonus, and how much of it each term gets.
    bonus: &'a [f64],
    bonus_shares: &'a [f64],
    discount: f64,
    tolerance: f64,
    /// The columns to start from, and then every response.
    known: Vec<Column<Evaluated>>,
    carried: usize,
    /// About the nanoseconds so far.
    pub(super) work: f64,
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).sum()
}

impl<'a> ValueIteration<'a> {
    /// Evaluates `policies`, of which there must be one at least.
    pub(super) fn new(
        fit: &'a Fit,
        (bonus, bonus_shares): (&'a [f64], &'a [f64]),
        (horizon, tolerance): (f64, f64),
        policies: &[Greedy],
    ) -> Self {
        let (discount, carried) = (1.0 - horizon.recip(), policies.len());
        let mut solver = Self {
            fit,
            bonus,
            bonus_shares,
            discount,
            tolerance,
            known: Vec::new(),
            carried,
            work: 0.0,
        };
        for policy in policies {
            let start = solver
                .known
                .last()
                .map_or(&fit.arrivals, |column| &column.payload.occupancy)
                .clone();
            let column = solver.evaluate(policy.clone(), start);
            solver.known.push(column);
        }
        solver
    }

    pub(super) fn columns(&self) -> Vec<Column<Evaluated>> {
        self.known.clone()
    }

    fn centre(&self, values: &mut [f64]) {
        let mean = dot(values, &self.fit.arrivals);
        values.iter_mut().for_each(|value| *value -= mean);
    }

    /// Finds a policy's averages, by power iteration from a guess at its occupancy.
    fn evaluate(&mut self, policy: Greedy, mut occupancy: Vec<f64>) -> Column<Evaluated> {
        let (fit, states) = (self.fit, self.fit.states());
        let mut worth = vec![0.0; states.rows.len()];
        states.rows.multiply(&policy.value, &mut worth);
        let pick = |span: std::ops::Range<usize>| {
            span.reduce(|best, pair| if worth[pair] > worth[best] { pair } else { best })
        };
        let pairs: Vec<_> = states.spans().filter_map(pick).collect();
        let mut values: Vec<_> = pairs.iter().map(|&pair| worth[pair]).collect();
        self.centre(&mut values);

        let chosen = states.rows.select(&pairs);
        let (mut mean, mut next) = (vec![0.0; states.rows.width()], vec![0.0; states.len()]);
        let mut moved = f64::MAX;
        for sweep in 0.. {
            self.work += fit.work.regression
                + fit.work.pass * (states.len() as f64 / states.rows.len() as f64);
            mean.fill(0.0);
            chosen.add_combination(&occupancy, &mut mean);
            if sweep >= MOST_SWEEPS || moved < self.tolerance {
                break;
            }
            fit.advance(&mut mean, &mut next);
            let negative: f64 = next.iter().map(|share| (-share).max(0.0)).sum();
            let keep = negative.max(1.0).recip();
            next.iter_mut().filter(|share| **share < 0.0).for_each(|share| *share *= keep);
            let total = next.iter().sum::<f64>().max(f64::MIN_POSITIVE);
            // Whatever mass the discount and the ridge take away restarts.
            let stay = self.discount / total.max(1.0);
            moved = 0.0;
            for ((share, next), arrivals) in occupancy.iter_mut().zip(&next).zip(&fit.arrivals) {
                let change = stay * next + (1.0 - stay * total) * arrivals - *share;
                *share += STEP * change;
                moved += change.abs();
            }
        }
        let average =
            |(term, centre): (&Vec<f64>, &f64)| (centre + dot(term, &mean)).clamp(0.0, 1.0);
        let (mut averages, bonus): (Vec<_>, _) =
            (fit.terms.iter().zip(&fit.means).map(average).collect(), dot(self.bonus, &mean));
        Row::Dense(self.bonus_shares).add_to(bonus, &mut averages);
        Column { averages, payload: Evaluated { policy, values, occupancy, bonus } }
    }

    /// The weights of the best action value for terms with these `weights`, from a guess at the values.
    fn iterate(&mut self, weights: &[f64], mut values: Vec<f64>) -> Vec<f64> {
        let (fit, states) = (self.fit, self.fit.states());
        let (mut reward, mut future) = (fit.weighted(weights), vec![0.0; states.rows.width()]);
        Row::Dense(self.bonus).add_to(dot(weights, self.bonus_shares), &mut reward);
        let (mut rewards, mut futures) =
            (vec![0.0; states.rows.len()], vec![0.0; states.rows.len()]);
        states.rows.multiply(&reward, &mut rewards);
        let mut next = values.clone();
        for _ in 0..MOST_SWEEPS {
            self.work += fit.work.regression + fit.work.pass;
            fit.regress(&values, &mut future);
            states.rows.multiply(&future, &mut futures);
            let (low, high) = values.iter().fold((f64::MAX, f64::MIN), |(low, high), &value| {
                (low.min(value), high.max(value))
            });
            for (next, span) in next.iter_mut().zip(states.spans()) {
                let worth = span
                    .map(|pair| rewards[pair] + self.discount * futures[pair].max(low).min(high));
                *next = worth.fold(f64::MIN, f64::max);
            }
            self.centre(&mut next);
            let mut moved = 0.0;
            for ((value, next), share) in values.iter_mut().zip(&next).zip(&fit.arrivals) {
                moved += share * (next - *value).abs();
                *value += STEP * (next - *value);
            }
            if moved < self.tolerance {
                break;
            }
        }
        Row::Dense(&future).add_to(self.discount, &mut reward);
        reward
    }
}

impl BestResponse for ValueIteration<'_> {
    type Payload = Evaluated;
    type Error = LearnError;

    fn respond(&mut self, weights: &[f64]) -> Result<Column<Evaluated>, LearnError> {
        let weights = normalised(weights.to_vec());
        let gap = |known: usize| distance(&self.known[known].payload.policy.weights, &weights);
        let nearest =
            (0..self.known.len()).rev().min_by(|&a, &b| gap(a).total_cmp(&gap(b))).unwrap_or(0);
        let start = &self.known[nearest];
        if nearest >= self.carried && gap(nearest) < self.tolerance {
            return Ok(start.clone());
        }
        let (values, occupancy) = (start.payload.values.clone(), start.payload.occupancy.clone());
        let value = self.iterate(&weights, values);
        let column = self.evaluate(Greedy { weights, value }, occupancy);
        self.known.push(column.clone());
        Ok(column)
    }
}

impl Solver for ValueIteration<'_> {
    fn expected(&self, Column { averages, payload }: &Column<Evaluated>) -> Vec<f64> {
        averages
            .iter()
            .zip(self.bonus_shares)
            .map(|(average, share)| average - share * payload.bonus)
            .collect()
    }

    /// Half of what a round trip between two occupancies loses, going by each policy's own values.
    fn switching_costs(
        &mut self,
        columns: &[Column<Evaluated>],
        weights: &[f64],
    ) -> Result<Vec<f64>, LearnError> {
        let cost = |a: &Evaluated, b: &Evaluated| {
            // Policies that share most of their states need no journey.
            if distance(&a.occupancy, &b.occupancy) < 1.0 {
                return 0.0;
            }
            let gain = |own: &Evaluated, other: &Evaluated| {
                dot(&own.occupancy, &own.values) - dot(&other.occupancy, &own.values)
            };
            weights.iter().sum::<f64>() * (gain(a, b) + gain(b, a)).max(0.0) / 2.0
        };
        Ok(columns
            .iter()
            .flat_map(|a| columns.iter().map(|b| cost(&a.payload, &b.payload)))
            .collect())
    }
}
