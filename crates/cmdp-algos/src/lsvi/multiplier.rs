//! A multiplier whose steps need no scale: they are relative, and normalised by recent shortfalls.

use super::Parameters;
use crate::saved::{
    check::{self, Checked, FINITE, NON_NEGATIVE},
    format_2,
};

/// The multiplier below which the first step is additive, on the [0, 1] scale. It falls with the
/// root of the blocks, or steps would stay too coarse for a small price.
const OFFSET: f64 = 0.3;
/// The mean square spans about the latest one of this many parts of the run.
const PARTS: f64 = 4.0;
/// The debt is repaid at a rate that would clear it in one of this many parts of the run so far.
const REPAYMENT: f64 = 2.0;
/// In root mean squares of a shortfall.
const LARGEST_REPAYMENT: f64 = 0.2;

/// What one constraint's steps are computed from.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct AdaptiveStep {
    /// The sum of the blocks' shortfalls, and their recent mean square.
    debt: f64,
    mean_square: f64,
}

impl AdaptiveStep {
    /// The multiplier after the block of this number, from 1, has fallen short of the bound by `shortfall`.
    pub(super) fn apply(
        &mut self,
        parameters: &Parameters,
        multiplier: f64,
        (block, shortfall): (f64, f64),
    ) -> f64 {
        self.debt += shortfall;
        self.mean_square += (PARTS / block).min(1.0) * (shortfall * shortfall - self.mean_square);
        // A debt that cannot be repaid soon must not raise the multiplier without end.
        let most = LARGEST_REPAYMENT * self.mean_square.sqrt();
        let gradient = shortfall + (REPAYMENT * self.debt / block).max(-most).min(most);
        let scale = (block * self.mean_square).sqrt().max(gradient.abs()).max(f64::MIN_POSITIVE);
        let factor = (parameters.eta * gradient / scale).exp();
        let offset = OFFSET / block.sqrt();
        ((multiplier + offset) * factor - offset).clamp(0.0, parameters.xi)
    }

    /// Room that was left under an old bound is not to be spent under a new one.
    pub(super) fn forget_surplus(&mut self) {
        self.debt = self.debt.max(0.0);
    }

    pub(super) fn snapshot(&self) -> format_2::AdaptiveStep {
        format_2::AdaptiveStep { debt: self.debt, mean_square: self.mean_square }
    }

    pub(super) fn restore(saved: format_2::AdaptiveStep) -> Checked<Self> {
        Ok(Self {
            debt: check::value("debt", saved.debt, FINITE)?,
            mean_square: check::value("mean_square", saved.mean_square, NON_NEGATIVE)?,
        })
    }
}
