//! Confidence limits on a ratio of a policy's long-run averages.

use cmdp_core::{LearnError, Policy, chain::span};

use super::{chain::Chain, completed::Completed, terms::Ratio, values::Values};

/// By the rule of three, a log may well have missed what happens this often in a run of its length.
pub(super) const UNNOTICED_STEPS: f64 = 3.0;

/// What the delta method leaves out.
#[derive(Clone, Copy, Debug)]
pub(super) struct Correction {
    /// How much of the estimate is due to having chosen the policy on the same data, or to the fit.
    pub(super) bias: f64,
    /// A standard error that adds to the delta method's.
    pub(super) error: f64,
    /// The factor on the delta method's, for correlation between steps.
    pub(super) inflation: f64,
    /// The factors on the lower and the upper margin, for the ratio's curvature.
    pub(super) stretch: [f64; 2],
}

impl Correction {
    pub(super) const NONE: Self = Self { bias: 0.0, error: 0.0, inflation: 1.0, stretch: [1.0; 2] };
}

/// What the data say of one ratio under one policy, in the ratio's own units.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reading {
    pub(super) estimate: f64,
    /// The average of the denominator.
    pub(super) denominator: f64,
    /// By side.
    pub(super) standard_errors: [f64; 2],
    /// By how much the variance would grow for each unit by which the truth is lower, or higher.
    dispersion: [f64; 2],
    /// By side, for each unit of the quantile, what states never seen may change.
    beyond: [f64; 2],
    /// The most that the time outside the data can change.
    outside: f64,
    /// What the ratio cannot pass.
    range: (f64, f64),
}

/// The share of the steps that a policy takes at pairs of which the log says nothing, beyond what the
/// logged policy would take there.
pub(super) fn share_outside(model: &Completed<'_>, chain: &Chain) -> f64 {
    let mut share = 0.0;
    for (pairs, mass) in model.pairs().iter().zip(&chain.masses) {
        let is_known = pairs.clone().any(|pair| model.is_covered(pair));
        // A policy that was searched for takes such a pair only on its way back from a rare node.
        let counts = !is_known || model.data.is_for_given_policy;
        for pair in pairs.filter(|&pair| counts && !model.is_covered(pair)) {
            let logged = if is_known { mass * model.data.baseline.shares[pair] } else { 0.0 };
            share += (chain.occupancy[pair] - logged).max(0.0);
        }
    }
    share
}

/// The share of the steps in states that the log never saw, by Good and Turing's estimate.
pub(super) fn share_unseen(model: &Completed<'_>, chain: &Chain) -> f64 {
    let nodes =
        model.node_support.iter().zip(&chain.masses).take(model.data.start.unwrap_or(usize::MAX));
    let singles = nodes.filter(|(visits, _)| model.data.is_counted() && **visits == 1.0);
    singles.map(|(_, mass)| mass).sum()
}

impl Reading {
    /// `chain` follows `policy`. Also returns the values of the ratio's excess over its estimate.
    pub(super) fn new(
        model: &Completed<'_>,
        (chain, policy): (&Chain, &Policy),
        ratio: Ratio,
    ) -> Result<(Self, Values), LearnError> {
        let denominator = chain.average(model, ratio.per).max(1e-30);
        let estimate = chain.average(model, ratio.signal) / denominator;
        let values = Values::new(model, chain, policy, ratio.above(estimate))?;
        let (low, high) = model.data.outcomes.ranges[ratio.signal];
        // A signal that was always 0 or always 1 may mark an event that the log is too short to show.
        let unseen = [high == 1.0 && low == 1.0, high == 0.0 && low == 0.0].map(f64::from);
        let [mut variances, mut dispersion, mut unseen_states] = [[0.0; 2]; 3];
        let own_pairs = model.tries.len() - usize::from(model.data.start.is_some());
        for (pair, (influence, tries)) in chain.influence.iter().zip(&model.tries).enumerate() {
            let weight = influence * influence / tries.max(1.0);
            for side in 0..2 {
                let unseen = if pair < own_pairs { unseen[side] } else { 0.0 };
                variances[side] += weight * values.variances[pair][side];
                unseen_states[side] += influence * values.beyond[pair][side] / (2.0 * denominator);
                dispersion[side] += weight * values.jumps[pair][side].max(unseen) / denominator;
            }
        }
        let beyond = |share: f64| (share - UNNOTICED_STEPS / model.data.steps).max(0.0);
        let outside = beyond(share_outside(model, chain)) * (high - low + span(&values.bias))
            + beyond(share_unseen(model, chain)) * values.reward_span;
        // A log need not have seen a signal's extremes, so only its sign is relied on.
        let range = (
            if low >= 0.0 { 0.0 } else { f64::NEG_INFINITY },
            if high <= 0.0 && low < 0.0 { 0.0 } else { f64::INFINITY },
        );
        let (standard_errors, outside) =
            (variances.map(|it| it.sqrt() / denominator), outside / denominator);
        Ok((
            Self {
                estimate,
                denominator,
                standard_errors,
                dispersion,
                beyond: unseen_states,
                outside,
                range,
            },
            values,
        ))
    }

    /// The estimate less as much of its bias as stands out from the noise, by James and Stein's rule.
    pub(super) fn corrected(&self, Correction { bias, error, .. }: Correction) -> f64 {
        let noise = error.hypot(self.standard_errors[0].min(self.standard_errors[1]));
        self.estimate - bias * (1.0 - (noise / bias).powi(2)).max(0.0)
    }

    /// The lower or upper limit at the normal quantile `z`.
    ///
    /// As in Wilson's interval, the margin is `z` standard errors at the limit and not at the
    /// estimate, so it does not vanish where an event has not been seen.
    pub(super) fn limit(&self, side: usize, z: f64, correction: Correction) -> f64 {
        if z == 0.0 {
            return self.estimate;
        }
        // Under a quantile of 1, where a learner has given up its confidence, unseen events fade fastest.
        let dispersion = z.min(1.0).powi(2) * self.dispersion[side];
        let (half, direction) = (z * z * dispersion / 2.0, [-1.0, 1.0][side]);
        let error = correction.error.hypot(correction.inflation * self.standard_errors[side]);
        let margin = half
            + half.hypot(z * error)
            + z * self.beyond[side]
            + (-direction * correction.bias).max(0.0);
        let limit = self.estimate + direction * (correction.stretch[side] * margin + self.outside);
        limit.clamp(self.range.0.min(self.estimate), self.range.1.max(self.estimate))
    }
}
