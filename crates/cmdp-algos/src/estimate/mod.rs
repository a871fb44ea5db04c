//! Estimators: steps in, and a model with its uncertainty out.

mod change;
mod counts;
pub(crate) mod dynamics;
mod model;
pub(crate) mod regression;
mod scale;
mod snapshot;

use cmdp_core::{Features, LearnError, Problem, Transition};
pub(crate) use counts::Counts;
pub(crate) use dynamics::Dynamics;
pub(crate) use model::{Evidence, Model};
pub(crate) use regression::Regression;
pub(crate) use scale::{RatioMove, Scale};

use crate::observer::Observer;

/// What counts, fitted dynamics and a regression on features have in common.
pub(crate) trait Estimator {
    /// The model that it fits.
    type Estimate;

    /// Checks a step and adds it. Returns whether the last estimate may now be out of date.
    fn record<F: Features>(
        &mut self,
        observer: &mut Observer<F>,
        problem: &Problem,
        step: &Transition<'_, F::State>,
    ) -> Result<bool, LearnError>;

    /// Fits the steps so far, with each term on `scale`.
    fn estimate(
        &self,
        features: &impl Features,
        scale: &Scale,
    ) -> Result<Self::Estimate, LearnError>;

    /// Whether the latest steps contradict the earlier ones, which are then discounted.
    ///
    /// Of all `steps`, `elapsed` have come since the last call.
    fn detect_change(&mut self, features: &impl Features, steps: u64, elapsed: u64) -> bool;

    /// Whether a plan cannot wait, as when another step might allocate.
    fn needs_plan(&self) -> bool;

    /// Makes sure that the steps until the next plan allocate nothing.
    fn make_room(&mut self);
}

/// The position of `label` among a node's actions. It is usually the `guess`.
#[inline]
pub(crate) fn position_of(
    mut labels: impl Iterator<Item = u32> + Clone,
    label: u32,
    guess: usize,
) -> Option<usize> {
    let is_right = labels.clone().nth(guess) == Some(label);
    is_right.then_some(guess).or_else(|| labels.position(|known| known == label))
}

#[cold]
pub(crate) fn unindexed() -> LearnError {
    let need = "an index for every state of its table".to_owned();
    LearnError::Unsupported { algorithm: crate::pacer::NAME, need }
}
