//! A goal as ratios of long-run averages.

use super::{completed::Completed, values::Reward};

/// The long-run average of one of a model's columns for each unit of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Ratio {
    pub(super) signal: usize,
    pub(super) per: usize,
}

impl Ratio {
    /// The reward whose average is 0 where the ratio is at `level`.
    pub(super) fn above(self, level: f64) -> Reward {
        vec![(self.signal, 1.0), (self.per, -level)]
    }
}

/// The objective, or a bound.
#[derive(Clone, Copy, Debug)]
pub(super) struct Term {
    pub(super) ratio: Ratio,
    /// 1 if more is better, and -1 if less is.
    pub(super) sign: f64,
    /// The bound. For the objective, it is the best value so far, as in Dinkelbach's method (1967).
    pub(super) level: f64,
    /// The range of the numerator, which brings all terms to the order of 1.
    pub(super) width: f64,
}

impl Term {
    pub(super) fn new(model: &Completed<'_>, ratio: Ratio, sign: f64, level: f64) -> Self {
        let (low, high) = model.data.outcomes.ranges[ratio.signal];
        let width = if high > low { high - low } else { high.abs().max(1.0) };
        Self { ratio, sign, level, width }
    }

    /// The side on which a limit matters: 0 for the lower, and 1 for the upper.
    pub(super) fn side(&self) -> usize {
        usize::from(self.sign < 0.0)
    }

    /// The sum of the terms, each above its level and on its scale, with these weights.
    pub(super) fn priced(terms: &[Self], weights: &[f64]) -> Reward {
        let mut reward = Reward::new();
        for (term, weight) in terms.iter().zip(weights).filter(|(_, weight)| **weight != 0.0) {
            for (column, part) in term.ratio.above(term.level) {
                let part = part * weight * term.sign / term.width;
                match reward.iter_mut().find(|known| known.0 == column) {
                    Some(known) => known.1 += part,
                    None => reward.push((column, part)),
                }
            }
        }
        reward
    }
}
