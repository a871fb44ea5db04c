//! The parameters of `exp2`, and their defaults.

use cmdp_core::{Domain, Features, Layout, LearnError, Problem, Settings};

use crate::{
    keys::{Reader, parameters},
    preset::{Bounds, Scale},
};

const LONGEST: u64 = 1 << 30;

parameters! {
    /// The settings that [`Exp2::new`](super::Exp2::new) takes. `K` is the number of epochs.
    pub const PARAMETERS;
    preset from preset;
    /// N, the steps of a wait and of a roll-out
    rollout: usize = { "0.4 T^(1/5)" }, Domain::Count(1, LONGEST);
    /// stretches of 2N steps in an epoch
    stretches: usize = { "10, or d / 4 if that is more and the features are not one-hot" }, Domain::Count(1, LONGEST);
    /// the policy's step size
    eta: f64 = { "11 / sqrt(K)" }, Domain::Between(0.0, 1e6);
    /// the multipliers' step size
    eta_dual: f64 = { "4 sqrt(N / K)" }, Domain::Between(0.0, 1e6);
    xi from preset;
    epsilon from preset;
    /// the uniform policy's share at a noted pair
    explore: f64 = { "19 / T^(1/4), at most 0.5" }, Domain::Between(0.0, 1.0);
    /// subtracts the recent mean from each roll-out
    baseline: bool = true;
    /// adds this times the recent shortfall to each multiplier
    damping: f64 = 6, Domain::Between(0.0, 1e6);
    /// divides the policy's step by the recent spread of the roll-outs
    normalize: bool = true;
    /// the epochs that a recent mean spans
    memory: usize = 5, Domain::Count(1, LONGEST);
    /// the ridge on M
    ridge: f64 = 0.05, Domain::Between(1e-12, 1e12);
    /// skips the policy's step when M has a smaller eigenvalue
    threshold: f64 = 0, Domain::NonNegative;
    mixing_time from preset;
    /// sigma, the least by which any policy excites a direction of the features
    excitation: f64 = { "theory only" }, Domain::Between(1e-300, 1.0);
    slater_gap from preset;
}

#[derive(Clone, Debug)]
pub(super) struct Parameters {
    pub(super) rollout: usize,
    pub(super) stretches: usize,
    pub(super) eta: f64,
    pub(super) eta_dual: f64,
    pub(super) xi: f64,
    pub(super) bounds: Bounds,
    pub(super) explore: f64,
    pub(super) baseline: bool,
    pub(super) damping: f64,
    pub(super) normalize: bool,
    pub(super) memory: usize,
    pub(super) ridge: f64,
    pub(super) threshold: f64,
    pub(super) resolved: Settings,
}

impl Parameters {
    pub(super) fn new(
        features: &impl Features,
        problem: &Problem,
        steps: u64,
        mut read: Reader<'_>,
    ) -> Result<Self, LearnError> {
        let scale = Scale::new(features, steps, &mut read)?;
        let mixing_time = scale.given(&mut read, key::mixing_time)?.max(1.0);
        let excitation = scale.given(&mut read, key::excitation)?;
        let whole = |count: f64| count.ceil().min(LONGEST as f64) as usize;
        let log_steps = scale.log_steps();

        let rollout = read.get_or(
            key::rollout,
            whole(
                scale.pick((0.4 * scale.steps.powf(0.2)).round().max(2.0), mixing_time * log_steps),
            ),
        );
        // Features that overlap need enough roll-outs in an epoch to be told apart.
        let overlapping = if features.layout() == Layout::OneHot { 0.0 } else { scale.dimension };
        let stretches = scale.pick((overlapping / 4.0).max(10.0), log_steps / (2.0 * excitation));
        let stretches = read.get_or(key::stretches, whole(stretches));
        let epochs = (scale.steps / (2 * rollout * stretches) as f64).max(1.0);
        let xi = scale.xi(&mut read, problem)?;
        let eta = scale.pick(11.0 / epochs.sqrt(), (scale.steps * mixing_time).sqrt().recip());
        Ok(Self {
            rollout,
            stretches,
            eta: read.get_or(key::eta, eta),
            eta_dual: read.get_or(
                key::eta_dual,
                scale.pick(4.0 * (rollout as f64).sqrt(), xi) / epochs.sqrt(),
            ),
            xi,
            bounds: Bounds::new(problem, read.get(key::epsilon), 0.0),
            explore: read
                .get_or(key::explore, scale.pick((19.0 / scale.steps.powf(0.25)).min(0.5), 0.0)),
            baseline: scale.read(&mut read, key::baseline, false),
            damping: scale.read(&mut read, key::damping, 0.0),
            normalize: scale.read(&mut read, key::normalize, false),
            memory: read.get(key::memory),
            ridge: scale.read(&mut read, key::ridge, 1e-12),
            threshold: scale.read(&mut read, key::threshold, stretches as f64 * excitation / 12.0),
            resolved: read.resolved(),
        })
    }
}
