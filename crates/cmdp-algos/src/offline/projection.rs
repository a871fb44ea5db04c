//! Least-squares temporal differences (Bradtke and Barto, 1996) for the long-run average.
//!
//! The action values are the projection of their own backups onto the features. That is exact for
//! every policy if the signals and the transitions are linear in the features.

use cmdp_core::{LearnError, Policy, Row, Rows};
use cmdp_linalg::{Lu, Matrix, dot};

use super::completed::Completed;

/// As a share of one step. It only settles what the steps do not.
const RIDGE: f64 = 1e-6;
/// The last two features are 1 at the system's own pairs and at the start node.
pub(super) const CONSTANTS: usize = 2;

#[derive(Clone)]
pub(super) struct Projection<'a> {
    rows: &'a Rows,
    gram: Matrix,
}

/// The equations of one policy's weights and gain, factored.
pub(super) struct Equations(Lu);

fn singular() -> LearnError {
    LearnError::Numerical("the features do not determine a policy's values".to_owned())
}

impl<'a> Projection<'a> {
    pub(super) fn new(rows: &'a Rows, tries: &[f64]) -> Self {
        let mut gram = Matrix::zeros(rows.width(), rows.width());
        for (row, &tries) in rows.iter().zip(tries).filter(|(_, tries)| **tries > 0.0) {
            gram.add_outer(tries, row, row);
        }
        for index in 0..rows.width() {
            // A constant must be reproduced exactly.
            let is_constant = index + CONSTANTS >= rows.width() && gram.row(index)[index] > 0.0;
            gram.row_mut(index)[index] += if is_constant { 0.0 } else { RIDGE };
        }
        Self { rows, gram }
    }

    /// By pair, one over its leverage.
    pub(super) fn supports(&self) -> Vec<f64> {
        let (factor, identity) = (self.gram.lu(), Matrix::identity(self.rows.width()));
        let column =
            |index| factor.solve(identity.row(index)).unwrap_or(vec![1e9; identity.width()]);
        let inverse: Vec<Vec<f64>> = (0..self.rows.width()).map(column).collect();
        let support = |row: Row<'_>| {
            let mut leverage = 0.0;
            row.for_each(|index, value| leverage += value * row.dot(&inverse[index]));
            leverage.max(1e-15).recip()
        };
        self.rows.iter().map(support).collect()
    }

    /// The sum over the steps of their vectors, each times a value of its pair. One entry is added.
    fn moment(&self, model: &Completed<'_>, value: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut sum = vec![0.0; self.rows.width() + 1];
        for (pair, &tries) in model.tries.iter().enumerate().filter(|(_, tries)| **tries > 0.0) {
            self.rows.row(pair).add_to(tries * value(pair), &mut sum[..self.rows.width()]);
        }
        sum
    }

    /// Also returns the weight that each pair's mean has in the policy's averages. It may be negative.
    pub(super) fn follow(
        &self,
        model: &Completed<'_>,
        policy: &Policy,
    ) -> Result<(Equations, Vec<f64>), LearnError> {
        let (data, width) = (model.data, self.rows.width());
        let mut system = Matrix::zeros(width + 1, width + 1);
        let (mut after, mut vectors) =
            (vec![0.0; width], vec![Vec::new(); data.pairs.state_count()]);
        let mut add = |node: usize, share: f64, sum: &mut [f64]| {
            if vectors[node].is_empty() {
                vectors[node] = vec![0.0; width];
                for (pair, &taken) in data.pairs.of(node).zip(policy.in_state(node)) {
                    self.rows.row(pair).add_to(taken, &mut vectors[node]);
                }
            }
            Row::Dense(&vectors[node]).add_to(share, sum);
        };
        for (node, pairs) in data.pairs.iter().enumerate() {
            let going_on = data.continuation(node);
            for pair in pairs.filter(|&pair| model.tries[pair] > 0.0) {
                after.fill(0.0);
                for outcome in data.outcomes.of(pair) {
                    add(
                        data.outcomes.next[outcome] as usize,
                        going_on * model.shares[outcome],
                        &mut after,
                    );
                }
                data.start.into_iter().for_each(|start| add(start, 1.0 - going_on, &mut after));
                self.rows.row(pair).for_each(|index, value| {
                    let row = &mut system.row_mut(index)[..width];
                    Row::Dense(&after).add_to(-model.tries[pair] * value, row);
                });
            }
        }
        // The gain is one more unknown, and the values get a mean of 0.
        let ones = self.moment(model, |_| 1.0);
        for (index, &one) in ones[..width].iter().enumerate() {
            Row::Dense(self.gram.row(index)).add_to(1.0, &mut system.row_mut(index)[..width]);
            system.row_mut(index)[width] = one;
        }
        system.row_mut(width).copy_from_slice(&ones);
        let (factor, mut last) = (system.lu(), vec![0.0; width + 1]);
        last[width] = 1.0;
        let dual = factor.solve_transposed(&last).ok_or_else(singular)?;
        let weight = |(row, tries): (Row<'_>, &f64)| tries * row.dot(&dual[..width]);
        Ok((Equations(factor), self.rows.iter().zip(&model.tries).map(weight).collect()))
    }

    /// The gain, the bias by node, and each pair's value above its node's bias.
    pub(super) fn solve(
        &self,
        model: &Completed<'_>,
        (equations, policy): (&Equations, &Policy),
        reward: &[f64],
    ) -> Result<(f64, Vec<f64>, Vec<f64>), LearnError> {
        let weights =
            equations.0.solve(&self.moment(model, |pair| reward[pair])).ok_or_else(singular)?;
        let (weights, gain) = (&weights[..self.rows.width()], weights[self.rows.width()]);
        let (mut actions, mut bias) = (vec![0.0; reward.len()], Vec::new());
        self.rows.multiply(weights, &mut actions);
        for (node, pairs) in model.pairs().iter().enumerate() {
            bias.push(dot(&actions[pairs.clone()], policy.in_state(node)));
            actions[pairs].iter_mut().for_each(|value| *value += gain - bias[node]);
        }
        Ok((gain, bias, actions))
    }
}
