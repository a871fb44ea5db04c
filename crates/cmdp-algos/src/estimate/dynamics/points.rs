//! The steps so far, grouped by state and action, as the fit reads them.

use cmdp_core::{FeatureTable, VariableTable};

use crate::estimate::Counts;

/// Each point is a state and an action, with what followed.
#[derive(Default)]
pub(super) struct Points {
    pub(super) variables: usize,
    pub(super) terms: usize,
    pub(super) weights: Vec<f64>,
    /// By point: the variables, and then the action's label.
    pub(super) inputs: Vec<f64>,
    /// By point: the mean and variance of each variable's displacement, and then of each term.
    moments: Vec<(f64, f64)>,
    /// Where each point's outcomes end.
    ends: Vec<usize>,
    /// By outcome: its weight, and then each variable's next value.
    outcomes: Vec<f64>,
    /// By point: how many actions its state offers.
    pub(super) offered: Vec<u32>,
}

/// The mean and variance of a mixture, given each part's weight, mean and variance.
pub(super) fn pooled(parts: impl Iterator<Item = (f64, (f64, f64))>) -> (f64, f64) {
    let (mut total, mut mean, mut squares) = (0.0, 0.0, 0.0);
    for (weight, (own, within)) in parts {
        let deviation = own - mean;
        total += weight;
        mean += deviation * weight / total;
        squares += weight * (deviation * (own - mean) + within);
    }
    (mean, squares.max(0.0) / total)
}

impl Points {
    pub(super) fn new(variables: usize, terms: usize) -> Self {
        Self { variables, terms, ..Self::default() }
    }

    pub(super) fn of_table(
        counts: &Counts,
        features: &FeatureTable,
        table: &VariableTable,
    ) -> Self {
        let terms = counts.terms();
        let mut points = Self::new(table.variables().len(), terms);
        let (mut means, mut variances) = (vec![0.0; terms], vec![0.0; terms]);
        for state in counts.states() {
            let pairs = features.pairs().of(state);
            for (action, pair) in pairs.clone().enumerate() {
                if counts.write_moments(pair, &mut means, &mut variances) > 0.0 {
                    let outcomes = counts.tally.outcomes(pair);
                    points.push(
                        (table.values(state), features.action_label(state, action), pairs.len()),
                        outcomes.map(|outcome| (outcome.count, table.values(outcome.next))),
                        means.iter().copied().zip(variances.iter().copied()),
                    );
                }
            }
        }
        points
    }

    /// Takes the weight and next state of each outcome, and the mean and variance of each term.
    pub(super) fn push<'a>(
        &mut self,
        (state, label, offered): (&[f64], usize, usize),
        outcomes: impl Iterator<Item = (f64, &'a [f64])> + Clone,
        terms: impl Iterator<Item = (f64, f64)>,
    ) {
        let weight: f64 = outcomes.clone().map(|outcome| outcome.0).sum();
        for (variable, value) in state.iter().enumerate() {
            let moves = || outcomes.clone().map(|(w, next)| (w / weight, next[variable] - value));
            let mean: f64 = moves().map(|(share, change)| share * change).sum();
            let variance = moves().map(|(share, change)| share * (change - mean).powi(2)).sum();
            self.moments.push((mean, variance));
        }
        self.moments.extend(terms);
        for (weight, next) in outcomes {
            self.outcomes.push(weight);
            self.outcomes.extend_from_slice(next);
        }
        self.ends.push(self.outcomes.len());
        self.weights.push(weight);
        self.inputs.extend_from_slice(state);
        self.inputs.push(label as f64);
        self.offered.push(offered as u32);
    }

    pub(super) fn len(&self) -> usize {
        self.weights.len()
    }

    #[inline]
    pub(super) fn input(&self, point: usize) -> &[f64] {
        &self.inputs[point * (self.variables + 1)..][..self.variables + 1]
    }

    /// The mean and variance of a displacement or, counting on from those, of a term.
    #[inline]
    pub(super) fn moments(&self, point: usize, output: usize) -> (f64, f64) {
        self.moments[point * (self.variables + self.terms) + output]
    }

    /// An output's mean and variance over all steps.
    pub(super) fn mean_and_variance(&self, output: usize) -> (f64, f64) {
        pooled((0..self.len()).map(|point| (self.weights[point], self.moments(point, output))))
    }

    /// The points that `keeps` picks.
    pub(super) fn subset(&self, keeps: impl Fn(usize) -> bool) -> Self {
        let (variables, mut subset) = (self.variables, Self::new(self.variables, self.terms));
        for point in (0..self.len()).filter(|&point| keeps(point)) {
            let input = self.input(point);
            subset.push(
                (&input[..variables], input[variables] as usize, self.offered[point] as usize),
                self.outcomes(point),
                (0..self.terms).map(|term| self.moments(point, variables + term)),
            );
        }
        subset
    }

    /// The weight and next state of each of a point's outcomes.
    pub(super) fn outcomes(&self, point: usize) -> impl Iterator<Item = (f64, &[f64])> + Clone {
        let start = point.checked_sub(1).map_or(0, |before| self.ends[before]);
        let outcomes = self.outcomes[start..self.ends[point]].chunks_exact(1 + self.variables);
        outcomes.map(|outcome| (outcome[0], &outcome[1..]))
    }

    /// The least and greatest value that a variable was seen to have.
    pub(super) fn range(&self, variable: usize) -> (f64, f64) {
        let column = |values: &'_ [f64], first| {
            let values = values[first..].iter().step_by(1 + self.variables);
            values.fold((f64::MAX, f64::MIN), |(low, high), &x| (low.min(x), high.max(x)))
        };
        let (before, after) =
            (column(&self.inputs, variable), column(&self.outcomes, 1 + variable));
        (before.0.min(after.0), before.1.max(after.1))
    }
}
