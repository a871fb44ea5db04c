//! The inner problem without a bound on the weights.
//!
//! The fixed point leaves a constant free in `w`. Anchoring `J` to the mean of `v` over the
//! successors, weighted by their frequencies `mu`, removes it, and sends the ridge's share of each
//! transition to an average successor. What is left is linear:
//! `w = Lambda^-1 (z + e) + G v`, with `G = Lambda^-1 (sum_t phi_t 1[x_{t+1}]' - u mu')` and `J = mu'v`.
//! Restarting a small share of every transition from `mu` as well scales `G` by `carry`, and rules
//! out plans that take longer than the run to come true.

use std::cell::OnceCell;

use cmdp_linalg::{Lu, Matrix, Row, dot};

use super::{Parameters, iteration::Iteration, programme::OptimisticGain, table::TableChain};
use crate::experience::{Experience, States};

/// From this many features, a system is iterated before it is factored.
const LEAST_ITERATED: usize = 256;
/// Factoring costs about as much as one sweep of each term for this many features.
const FEATURES_PER_SWEEP: usize = 20;

pub(super) struct Anchored {
    /// `mu`
    frequencies: Vec<f64>,
    dynamics: Dynamics,
}

enum Dynamics {
    /// `G'`, for a system with an equation for each feature.
    Features(Matrix, Iteration),
    /// With one-hot features, a sparse system with an equation for each state.
    Table(Box<TableChain>),
}

impl Anchored {
    pub(super) fn new(
        experience: &Experience,
        states: States<'_>,
        parameters: &Parameters,
    ) -> Self {
        let constant = experience.solved(experience.feature_sum());
        let frequencies = experience.frequencies(states.len());
        let carry = 1.0 - (parameters.restart / (experience.steps() as f64).sqrt()).min(0.1);

        let dynamics = match TableChain::new(experience, &frequencies, carry) {
            Some(chain) => Dynamics::Table(Box::new(chain)),
            None => {
                let mut lookahead = experience.flow().to_matrix(states.len());
                for (state, &frequency) in frequencies.iter().enumerate() {
                    let mut row = experience.solved(lookahead.row(state));
                    Row::Dense(&constant).add_to(-frequency, &mut row);
                    (lookahead.row_mut(state).iter_mut().zip(row))
                        .for_each(|(entry, value)| *entry = carry * value);
                }
                let width = lookahead.width();
                let iteration = Iteration::new(width >= LEAST_ITERATED, width / FEATURES_PER_SWEEP);
                Dynamics::Features(lookahead, iteration)
            }
        };
        Self { frequencies, dynamics }
    }

    /// Each term's optimism, and the occupancy that they share.
    pub(super) fn solve(
        &self,
        experience: &Experience,
        states: States<'_>,
        radii: &[f64],
        policy: &[f64],
    ) -> Option<(Vec<OptimisticGain>, Vec<f64>)> {
        match &self.dynamics {
            Dynamics::Features(lookahead, iteration) => {
                let (mean_features, mut anchor) =
                    (states.mean_features(policy), vec![0.0; lookahead.width()]);
                mean_features.add_combination(&self.frequencies, &mut anchor);
                let system =
                    System { lookahead, mean_features, iteration, factors: OnceCell::new() };
                let usage = system.solve_transposed(&anchor)?;
                let mut occupancy = vec![0.0; states.len()];
                lookahead.multiply(&usage, &mut occupancy);
                Row::Dense(&self.frequencies).add_to(1.0, &mut occupancy);
                let weights_for = |rewards: &[f64], _| system.solve(rewards);
                Some((optimism(experience, radii, &usage, weights_for)?, occupancy))
            }
            Dynamics::Table(chain) => {
                let (occupancy, usage) = chain.follow(states, policy, &self.frequencies)?;
                let weights_for = |rewards: &[f64], gain| {
                    chain.weights(states, (policy, &self.frequencies), rewards, gain)
                };
                Some((optimism(experience, radii, &usage, weights_for)?, occupancy))
            }
        }
    }
}

/// The linear system `I - G Phi` of one policy.
struct System<'a> {
    lookahead: &'a Matrix,
    mean_features: Matrix,
    iteration: &'a Iteration,
    factors: OnceCell<Lu>,
}

impl System<'_> {
    fn solve(&self, target: &[f64]) -> Option<Vec<f64>> {
        self.iterate(target, [&self.mean_features, self.lookahead])
            .or_else(|| self.factors().solve(target))
    }

    fn solve_transposed(&self, target: &[f64]) -> Option<Vec<f64>> {
        self.iterate(target, [self.lookahead, &self.mean_features])
            .or_else(|| self.factors().solve_transposed(target))
    }

    /// The fixed point of `x = target + outer' inner x`.
    fn iterate(&self, target: &[f64], [inner, outer]: [&Matrix; 2]) -> Option<Vec<f64>> {
        let step = |x: &[f64], next: &mut [f64]| {
            let mut by_state = vec![0.0; inner.height()];
            inner.multiply(x, &mut by_state);
            next.copy_from_slice(target);
            outer.add_combination(&by_state, next);
        };
        let mut x = target.to_vec();
        self.iteration.run(&mut x, 1e-7, step).then_some(x)
    }

    fn factors(&self) -> &Lu {
        self.factors.get_or_init(|| {
            let mut system = Matrix::identity(self.mean_features.width());
            system.add_transposed_product(-1.0, self.lookahead, &self.mean_features);
            system.lu()
        })
    }
}

/// Given the policy's long-run mean feature vector `usage = Lambda y`, the best `e` points along it.
fn optimism(
    experience: &Experience,
    radii: &[f64],
    usage: &[f64],
    weights_for: impl Fn(&[f64], f64) -> Option<Vec<f64>>,
) -> Option<Vec<OptimisticGain>> {
    let uncertainty = dot(usage, &experience.solved(usage)).sqrt();
    let solve_term = |(term, radius): (usize, &f64)| {
        let mut target = experience.moment(term).to_vec();
        Row::Dense(usage).add_to(radius / uncertainty, &mut target);
        let rewards = experience.solved(&target);
        let gain = dot(usage, &rewards);
        Some(OptimisticGain { gain, weights: weights_for(&rewards, gain)? })
    };
    radii.iter().enumerate().map(solve_term).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_system_is_solved_whether_or_not_iteration_converges() {
        for (size, converges) in [(0.1, true), (3.0, false)] {
            let [lookahead, mean_features] = [1.0, 2.7].map(|frequency| {
                let mut matrix = Matrix::zeros(5, 3);
                for entry in 0..15 {
                    matrix.row_mut(entry / 3)[entry % 3] =
                        size * (frequency * (entry * entry) as f64).sin();
                }
                matrix
            });
            let dense = |it: &Matrix| nalgebra::DMatrix::from_fn(5, 3, |i, j| it.row(i)[j]);
            let matrix = nalgebra::DMatrix::identity(3, 3)
                - dense(&lookahead).transpose() * dense(&mean_features);
            let (iteration, target) =
                (&Iteration::new(true, 30), nalgebra::DVector::from_vec(vec![1.0, -2.0, 0.5]));
            let system = System {
                lookahead: &lookahead,
                mean_features,
                iteration,
                factors: OnceCell::new(),
            };
            let found = [System::solve, System::solve_transposed].map(|solve| {
                nalgebra::DVector::from_vec(solve(&system, target.as_slice()).unwrap())
            });
            assert!((&matrix * &found[0] - &target).norm() < 1e-6);
            assert!((matrix.transpose() * &found[1] - &target).norm() < 1e-6);
            assert_eq!(system.factors.get().is_none(), converges);
        }
    }
}
