//! The parameters of `triple-qa`, and their defaults.

use cmdp_core::{Domain, FeatureTable, LearnError, Problem, Settings};

use crate::{
    keys::{Reader, choice, parameters},
    preset::{Bounds, Scale},
};

const AMOUNTS: Domain = Domain::Between(0.0, 1e12);

choice!(Feedback { Observed = "observed", Estimated = "estimated" });

parameters! {
    /// The settings that [`TripleQa::new`](super::TripleQa::new) takes.
    pub const PARAMETERS;
    preset from preset;
    /// H; the discount is 1 - 1/H
    horizon: f64 = { "3 T^(1/6)" }, Domain::Between(1.0, 1e12);
    /// the n-th visit in a frame has the rate (chi + 1) / (chi + n)
    chi: f64 = { "T^(1/3) / 20" }, AMOUNTS;
    /// a multiplier is its virtual queue over eta
    eta: f64 = { "T^(1/6) / 5" }, Domain::Between(1e-12, 1e12);
    /// steps between updates of the virtual queues
    frame: usize = { "T^(2/3) / 2" }, Domain::Count(1, 1 << 60);
    /// the bonus is this times the rate's square root
    bonus: f64 = 0.02, AMOUNTS;
    /// what each frame adds to the reward's table, up to H
    lift: f64 = { "frame / (500 d), at most 0.1" }, AMOUNTS;
    /// the same for the utilities' tables
    utility_lift: f64 = { "frame / (500 d), at most 0.1" }, AMOUNTS;
    /// acts on a pair's new values only if none of them has risen
    monotone: bool = false;
    /// whether a virtual queue is fed the utility earned, or its table's estimate
    feedback: Feedback = Observed;
    /// tightens every bound, on the [0, 1] scale
    epsilon: f64 = 0, AMOUNTS;
    span from preset;
}

#[derive(Clone, Debug)]
pub(super) struct Parameters {
    pub(super) horizon: f64,
    pub(super) chi: f64,
    pub(super) eta: f64,
    pub(super) frame: u64,
    pub(super) bonus: f64,
    pub(super) lift: f64,
    pub(super) utility_lift: f64,
    pub(super) monotone: bool,
    pub(super) estimated_feedback: bool,
    pub(super) bounds: Bounds,
    pub(super) resolved: Settings,
}

impl Parameters {
    pub(super) fn new(
        features: &FeatureTable,
        problem: &Problem,
        steps: u64,
        mut read: Reader<'_>,
    ) -> Result<Self, LearnError> {
        let scale = Scale::new(features, steps, &mut read)?;
        let root = scale.steps.powf(1.0 / 6.0);
        let horizon = read.get_or(key::horizon, scale.pick(3.0, 1.0) * root);
        let iota = 8.0 * (2.0_f64.sqrt() * scale.steps).ln();
        let proven_bonus = scale.given(&mut read, key::span)?.max(1.0) * iota.sqrt();
        let proven_epsilon = 9.0 * proven_bonus * scale.dimension.sqrt() / root;
        let frame = (root.powi(4) / scale.pick(2.0, 1.0)).round().max(1.0) as usize;
        let frame = read.get_or(key::frame, frame);
        // A frame's visits must be able to undo its lift, or the tables stay at H.
        let lift = scale.pick((frame as f64 / (500.0 * scale.dimension)).min(0.1), horizon);
        let feedback = scale.read(&mut read, key::feedback, Feedback::Estimated);
        Ok(Self {
            horizon,
            chi: read.get_or(key::chi, root.powi(2) / scale.pick(20.0, 1.0)),
            eta: read.get_or(key::eta, root / scale.pick(5.0, 1.0)),
            frame: frame as u64,
            bonus: scale.read(&mut read, key::bonus, proven_bonus),
            lift: read.get_or(key::lift, lift),
            utility_lift: read.get_or(key::utility_lift, lift),
            monotone: scale.read(&mut read, key::monotone, true),
            estimated_feedback: feedback == Feedback::Estimated,
            bounds: Bounds::new(problem, scale.read(&mut read, key::epsilon, proven_epsilon), 0.0),
            resolved: read.resolved(),
        })
    }
}
