//! A goal as a linear programme over long-run averages.

use cmdp_core::{FiniteModel, Goal, Problem, Signal};

use crate::{error::PlanError, vector::dot};

const MOST_CONSTRAINTS: usize = 200;
/// A bound that is missed by less than this share of itself is met.
const FEASIBILITY: f64 = 1e-12;
/// Bounds and averages within this share of a signal's range from 0 are not told apart.
const ZERO: f64 = 1e-24;
/// The same, where the prices that go with [`ZERO`] leave the objective no digits.
const COARSE_ZERO: f64 = 1e-14;

/// The value in a signal's range that is nearest to 0. Measuring from it keeps a large offset from
/// swamping the digits that vary.
pub(crate) fn origin(signal: &Signal) -> f64 {
    0.0_f64.clamp(signal.low, signal.high)
}

/// How much can cancel in an average of a signal that takes both signs, and so limit its accuracy.
pub(crate) fn cancelling(signal: &Signal) -> f64 {
    signal.high.min(-signal.low).max(0.0)
}

/// The value of the one signal that a goal's term is about.
pub(crate) fn unsigned(term: &[f64], values: &[f64]) -> f64 {
    term.iter().zip(values).find(|(weight, _)| **weight != 0.0).map_or(0.0, |(_, value)| *value)
}

/// The least average that a term may have.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bound {
    pub(crate) least: f64,
    /// A shortfall this small is rounding.
    pub(crate) tolerance: f64,
    /// Shortfalls of different terms are compared in these units.
    pub(crate) unit: f64,
}

impl Bound {
    /// On a signal of this width, measured from its [`origin`] in the direction in which more is better.
    pub(crate) fn new(signal: &Signal, width: f64, least: f64) -> Self {
        // Otherwise a tiny upper bound would be tighter than a bound of 0.
        let least = if least.abs() <= ZERO * width { 0.0 } else { least };
        let cancelling = cancelling(signal);
        let tolerance = FEASIBILITY * least.abs()
            + 1e-2 * FEASIBILITY * cancelling
            + 2.0 * f64::EPSILON * origin(signal).abs()
            + if least >= 0.0 { ZERO * width } else { 0.0 };
        let unit = if least == 0.0 { width } else { least.abs().max(cancelling) };
        Self { least, tolerance, unit }
    }

    /// The least average that counts as meeting it.
    pub(crate) fn eased(&self) -> f64 {
        self.least - self.tolerance
    }
}

/// A goal in which more is better throughout, with each signal measured from its [`origin`].
#[derive(Clone, Debug)]
pub(crate) struct Programme {
    /// The objective, then each bounded term, as a weight for each signal.
    pub(crate) terms: Vec<Vec<f64>>,
    pub(crate) bounds: Vec<Bound>,
}

impl Programme {
    pub(crate) fn new(model: &FiniteModel, goal: &Goal) -> Result<Self, PlanError> {
        Self::for_sums(model.signals(), goal, 1.0)
    }

    /// For sums of the signals over at most this many steps.
    pub(crate) fn for_sums(signals: &[Signal], goal: &Goal, steps: f64) -> Result<Self, PlanError> {
        let count = goal.constraints.len();
        if count > MOST_CONSTRAINTS {
            return Err(PlanError::TooManyConstraints { count, limit: MOST_CONSTRAINTS });
        }
        let (mut terms, mut bounds) = (Vec::new(), Vec::new());
        let problem = Problem::new(signals, goal)?;
        if problem.has_ratio() {
            return Err(PlanError::Unsupported(format!(
                "`{goal}` has a ratio, which this does not take"
            )));
        }
        for term in problem.terms() {
            let weight = |signal| if signal == term.signal() { term.sign() } else { 0.0 };
            terms.push((0..signals.len()).map(weight).collect());
        }
        for (term, constraint) in problem.terms()[1..].iter().zip(&goal.constraints) {
            let signal = &signals[term.signal()];
            let (origin, width) = (origin(signal), term.width());
            // Far outside the range, one bound is as good as another.
            // A range can be as narrow as rounding, which the tolerance would then cover.
            let far = 4.0 * (width + 1e-9 * origin.abs()) * steps;
            let least = term.sign() * (constraint.bound - origin).clamp(-far, far);
            bounds.push(Bound::new(signal, width, least));
        }
        Ok(Self { terms, bounds })
    }

    /// Gives it to `solve`, and again with a wider tolerance on any bounds of 0 if rounding defeats that.
    pub(crate) fn solve_with<T>(
        &self,
        mut solve: impl FnMut(&Self) -> Result<T, PlanError>,
    ) -> Result<T, PlanError> {
        match solve(self) {
            Err(error @ PlanError::Numerical(_))
                if self.bounds.iter().any(|it| it.least == 0.0) =>
            {
                tracing::warn!(%error, "widened the tolerance on bounds of 0");
                let mut coarse = self.clone();
                for bound in coarse.bounds.iter_mut().filter(|bound| bound.least == 0.0) {
                    bound.tolerance = bound.tolerance.max(COARSE_ZERO * bound.unit);
                }
                solve(&coarse)
            }
            found => found,
        }
    }

    /// The same with the objective charged `level` for each unit of the signal `per`.
    pub(crate) fn at_level(&self, per: usize, level: f64) -> Self {
        let mut charged = self.clone();
        charged.terms[0][per] -= level;
        charged
    }

    /// The number of signals that the bounds are about.
    pub(crate) fn bounded_signals(&self) -> usize {
        let is_bounded = |signal: &usize| self.terms[1..].iter().any(|term| term[*signal] != 0.0);
        (0..self.terms[0].len()).filter(is_bounded).count()
    }

    /// The weight of each signal when the terms have these weights.
    pub(crate) fn combine(&self, weights: &[f64]) -> Vec<f64> {
        let weight =
            |signal: usize| self.terms.iter().zip(weights).map(|(t, w)| w * t[signal]).sum();
        (0..self.terms[0].len()).map(weight).collect()
    }

    /// The weight of each signal in the objective plus the priced terms.
    pub(crate) fn priced(&self, prices: &[f64]) -> Vec<f64> {
        self.combine(&[&[1.0], prices].concat())
    }

    /// Each term's average, from each signal's.
    pub(crate) fn averages(&self, of_signals: &[f64]) -> Vec<f64> {
        self.terms.iter().map(|term| dot(term, of_signals)).collect()
    }

    /// What the eased bounds are worth at these prices.
    pub(crate) fn worth_of_bounds(&self, prices: &[f64]) -> f64 {
        self.bounds.iter().zip(prices).map(|(bound, price)| price * bound.eased()).sum()
    }
}
