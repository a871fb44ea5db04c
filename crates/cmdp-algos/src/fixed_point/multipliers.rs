//! One step of the search: `theta + length (w_r + Y w_g)`, with `Y` chosen to land on the bounds.
//!
//! Each utility's gain after the step is predicted with the occupancy held still, which needs no
//! linear solve. The predicted slacks are the gradient of a convex function of `Y`.

use cmdp_core::Row;
use cmdp_linalg::{Matrix, dot};

use super::programme::{Point, Programme};
use crate::softmax::mean_by_state;

/// With no way to meet a bound, its multiplier stops here, and the step all but ignores the reward.
const LARGEST_MULTIPLIER: f64 = 1e5;

pub(super) struct Step<'a> {
    programme: &'a Programme<'a>,
    from: &'a Point,
    length: f64,
    /// For each constraint, every pair's advantage, and that times its state's occupancy.
    advantages: Vec<Vec<f64>>,
    effects: Vec<Vec<f64>>,
    /// Every pair's logit after a step with no multipliers. Trials then need no features.
    logits: Vec<f64>,
    /// The outcome of the multipliers last tried.
    theta: Vec<f64>,
    policy: Vec<f64>,
    slacks: Vec<f64>,
}

impl<'a> Step<'a> {
    pub(super) fn new(programme: &'a Programme<'a>, from: &'a Point, length: f64) -> Self {
        let utilities = &from.terms[1..];
        let advantages: Vec<_> = utilities
            .iter()
            .map(|term| programme.advantages(&from.policy, &term.weights))
            .collect();
        let mut effects = advantages.clone();
        for effects in &mut effects {
            for (span, occupancy) in programme.states.spans().zip(&from.occupancy) {
                effects[span].iter_mut().for_each(|effect| *effect *= occupancy);
            }
        }
        let (theta, slacks) = (from.theta.clone(), vec![0.0; utilities.len()]);
        let (mut unpriced, mut logits) = (from.theta.clone(), vec![0.0; from.policy.len()]);
        Row::Dense(&from.terms[0].weights).add_to(length, &mut unpriced);
        programme.states.rows.multiply(&unpriced, &mut logits);
        Self {
            programme,
            from,
            length,
            advantages,
            effects,
            logits,
            theta,
            policy: Vec::new(),
            slacks,
        }
    }

    fn try_multipliers(&mut self, multipliers: &[f64]) {
        self.theta.copy_from_slice(&self.from.theta);
        for (term, weight) in self.from.terms.iter().zip([1.0].iter().chain(multipliers)) {
            Row::Dense(&term.weights).add_to(self.length * weight, &mut self.theta);
        }
        if !self.programme.parameters.tabular {
            self.policy.clone_from(&self.logits);
            for (advantages, multiplier) in self.advantages.iter().zip(multipliers) {
                Row::Dense(advantages).add_to(self.length * multiplier, &mut self.policy);
            }
        }
        self.programme.bound_logits(&mut self.theta, &mut self.policy);
        for (k, slack) in self.slacks.iter_mut().enumerate() {
            *slack = self.from.terms[1 + k].gain - self.programme.parameters.bounds[k]
                + dot(&self.policy, &self.effects[k]);
        }
    }

    /// The new theta and its multipliers, by Newton's method from `guess`.
    pub(super) fn priced(mut self, guess: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let accuracy = 0.1 * self.programme.parameters.tolerance;
        let mut multipliers = guess.to_vec();
        self.try_multipliers(&multipliers);
        for _ in 0..(8 * guess.len()).saturating_sub(7) {
            let can_move = |k: &usize| match self.slacks[*k] {
                slack if slack > 0.0 => multipliers[*k] > 0.0,
                _ => multipliers[*k] < LARGEST_MULTIPLIER,
            };
            let free: Vec<usize> = (0..guess.len()).filter(can_move).collect();
            if free.iter().all(|&k| self.slacks[k].abs() <= accuracy) {
                break;
            }
            let direction = self.newton_direction(free, &multipliers);
            self.follow(&direction, &mut multipliers, accuracy);
        }
        (self.theta, multipliers)
    }

    /// Newton's step in the `free` multipliers, less any that it would push out of range.
    fn newton_direction(&self, mut free: Vec<usize>, multipliers: &[f64]) -> Vec<f64> {
        let (offsets, constraints) = (self.programme.states.offsets, multipliers.len());
        let (mut curvature, mut means) = (Matrix::zeros(constraints, constraints), Vec::new());
        for &k in &free {
            mean_by_state(&self.policy, &self.advantages[k], offsets, &mut means);
            let mut deviations = self.advantages[k].clone();
            for ((span, mean), occupancy) in
                self.programme.states.spans().zip(&means).zip(&self.from.occupancy)
            {
                span.for_each(|pair| {
                    deviations[pair] =
                        occupancy.abs() * self.policy[pair] * (deviations[pair] - mean)
                });
            }
            for &other in &free {
                curvature.row_mut(k)[other] =
                    self.length * dot(&deviations, &self.advantages[other]);
            }
        }
        loop {
            let mut system = Matrix::zeros(free.len(), free.len());
            for (row, &k) in free.iter().enumerate() {
                system
                    .row_mut(row)
                    .iter_mut()
                    .zip(&free)
                    .for_each(|(entry, &other)| *entry = curvature.row(k)[other]);
                // A saturated policy has no curvature, and the step must stay finite.
                system.row_mut(row)[row] += 1e-6 * curvature.row(k)[k].abs()
                    + self.slacks[k].abs() / (1.0 + multipliers[k])
                    + 1e-30;
            }
            let downhill: Vec<f64> = free.iter().map(|&k| -self.slacks[k]).collect();
            let moves = (system.lu().solve(&downhill))
                .filter(|moves| dot(moves, &downhill) > 0.0)
                .unwrap_or(downhill);
            let is_blocked =
                |(&k, &change): (&usize, &f64)| steps_to_limit(multipliers[k], change) == 0.0;
            match free.iter().zip(&moves).position(is_blocked) {
                Some(blocked) if free.len() > 1 => _ = free.remove(blocked),
                _ => {
                    let mut direction = vec![0.0; constraints];
                    free.iter().zip(moves).for_each(|(&k, change)| direction[k] = change);
                    return direction;
                }
            }
        }
    }

    /// Moves along `direction` to where the slacks are orthogonal to it, by the Illinois method.
    fn follow(&mut self, direction: &[f64], multipliers: &mut [f64], accuracy: f64) {
        let start = multipliers.to_vec();
        let furthest = start
            .iter()
            .zip(direction)
            .map(|(&y, &change)| steps_to_limit(y, change))
            .fold(f64::MAX, f64::min);
        let mut near = (0.0, dot(&self.slacks, direction));
        let mut far: Option<(f64, f64)> = None;
        // With several bounds the direction will change anyway, so a rough answer is enough.
        let rough = if start.len() > 1 { -0.05 * near.1 } else { 0.0 };
        let flat = (accuracy * dot(direction, direction).sqrt()).max(rough);
        let (mut distance, mut moved_near) = (furthest.min(1.0), true);
        for round in 0..80 {
            for ((multiplier, &start), &change) in multipliers.iter_mut().zip(&start).zip(direction)
            {
                let at_end = if change < 0.0 { 0.0 } else { LARGEST_MULTIPLIER };
                *multiplier = if distance >= steps_to_limit(start, change) {
                    at_end
                } else {
                    start + distance * change
                };
            }
            self.try_multipliers(multipliers);
            let slope = dot(&self.slacks, direction);
            if slope.abs() <= flat || (slope < 0.0 && distance >= furthest) {
                return;
            }
            match (slope < 0.0, &mut far) {
                (true, Some(far)) if moved_near => far.1 /= 2.0,
                (false, Some(_)) if !moved_near => near.1 /= 2.0,
                _ => {}
            }
            moved_near = slope < 0.0;
            if moved_near {
                near = (distance, slope)
            } else {
                far = Some((distance, slope))
            }
            distance = match far {
                None => (4.0 * distance).min(furthest),
                // A sharp soft-max makes a staircase, on which only halving is sure to get anywhere.
                Some(far) if round % 4 == 3 => (near.0 + far.0) / 2.0,
                Some(far) => (near.0 * far.1 - far.0 * near.1) / (far.1 - near.1),
            };
        }
    }
}

/// How many times `change` can be added to a multiplier before it leaves its range.
fn steps_to_limit(multiplier: f64, change: f64) -> f64 {
    match change {
        0.0 => f64::INFINITY,
        _ if change < 0.0 => multiplier / -change,
        _ => (LARGEST_MULTIPLIER - multiplier) / change,
    }
}
