//! The parameters of `ergodic-po`, and their defaults.

use cmdp_core::{Domain, FeatureTable, LearnError, Problem, Settings};

use crate::{
    keys::{Reader, parameters},
    preset::{Bounds, Scale},
};

const LONGEST_EPOCH: u64 = 1 << 50;
const LONGEST_ROLLOUT: u64 = 1_000_000;
const AMOUNTS: Domain = Domain::Between(0.0, 1e12);

parameters! {
    /// The settings that [`ErgodicPo::new`](super::ErgodicPo::new) takes. `K` is the number of epochs.
    pub const PARAMETERS;
    preset from preset;
    /// N, the steps of a roll-out
    rollout: usize = { "1.3 ln T" }, Domain::Count(1, LONGEST_ROLLOUT);
    /// H, the steps of an epoch
    epoch: usize = { "2 sqrt(T), at least 4 N and the pairs" }, Domain::Count(2, LONGEST_EPOCH);
    /// the least steps between two roll-outs from one state
    spacing: usize = 1, Domain::Count(1, LONGEST_EPOCH);
    /// the times that the values are backed up through the estimated kernel
    backups: usize = { "3 N" }, Domain::Count(1, 3 * LONGEST_ROLLOUT);
    /// the policy's step size
    theta: f64 = { "8 / sqrt(K)" }, AMOUNTS;
    /// divides each state's step by the spread of its action values
    normalize: bool = true;
    /// the multipliers' step size
    eta_dual: f64 = { "15 / sqrt(K)" }, AMOUNTS;
    xi from preset;
    epsilon from preset;
    /// the weight of the exploration bonus
    bonus: f64 = 0.1, AMOUNTS;
    /// the logarithmic factor in every confidence radius
    iota: f64 = 0.001, Domain::Between(0.0, 1e6);
    /// the least probability of any action
    floor: f64 = { "2 / (actions sqrt(T))" }, Domain::Between(1e-300, 1.0);
    /// subtracts the epoch's mean return from each roll-out
    baseline: bool = true;
    /// the weight, in roll-outs, that a state's last value has in its next
    memory: f64 = 1, AMOUNTS;
    /// adds this times the last epoch's shortfall to each multiplier
    damping: f64 = 8, Domain::Between(0.0, 1e6);
    mixing_time from preset;
    /// t_hit, the longest mean time between visits to a state
    hitting_time: f64 = { "theory only" }, Domain::Between(1.0, 1e12);
    slater_gap from preset;
}

#[derive(Clone, Debug)]
pub(super) struct Parameters {
    pub(super) rollout: usize,
    pub(super) epoch: usize,
    pub(super) spacing: usize,
    pub(super) backups: usize,
    pub(super) theta: f64,
    pub(super) normalize: bool,
    pub(super) eta_dual: f64,
    pub(super) xi: f64,
    pub(super) bounds: Bounds,
    pub(super) bonus: f64,
    pub(super) iota: f64,
    pub(super) floor: f64,
    pub(super) baseline: bool,
    pub(super) memory: f64,
    pub(super) damping: f64,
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
        let states = features.pairs().state_count() as f64;
        let mixing_time = scale.given(&mut read, key::mixing_time)?.max(1.0);
        let hitting_time = if scale.theory { read.get_or(key::hitting_time, states) } else { 1.0 };
        let whole = |count: f64, most: u64| count.ceil().min(most as f64) as usize;
        let bits = scale.steps.log2().max(1.0);

        let rollout = scale.pick(1.3 * scale.log_steps(), 4.0 * mixing_time * bits);
        let rollout = read.get_or(key::rollout, whole(rollout, LONGEST_ROLLOUT));
        let length = rollout as f64;
        let epoch = scale.pick(
            (2.0 * scale.steps.sqrt()).max(scale.dimension),
            16.0 * mixing_time * hitting_time * bits * bits,
        );
        let epoch = read.get_or(key::epoch, whole(epoch.max(4.0 * length), LONGEST_EPOCH));
        if epoch <= rollout {
            let expected = format!("more than the {rollout} steps of a roll-out");
            return Err(key::epoch.refuse(epoch, expected).into());
        }
        let root = (scale.steps / epoch as f64).max(1.0).sqrt();
        let xi = scale.xi(&mut read, problem)?;
        let (iota, largest_return) = (scale.confidence_logarithm(), (1.0 + xi) * length);
        let floor = (2.0 / scale.steps.sqrt()).min(0.5) / scale.actions;
        Ok(Self {
            rollout,
            epoch,
            spacing: scale.read(&mut read, key::spacing, 2 * rollout),
            backups: read.get_or(key::backups, scale.pick(3 * rollout, 1)),
            normalize: scale.read(&mut read, key::normalize, false),
            theta: read.get_or(key::theta, scale.pick(8.0, largest_return.recip()) / root),
            eta_dual: read.get_or(key::eta_dual, scale.pick(15.0, xi) / root),
            xi,
            bounds: Bounds::new(problem, read.get(key::epsilon), 0.0),
            bonus: scale.read(&mut read, key::bonus, largest_return * (states * iota).sqrt()),
            iota: scale.read(&mut read, key::iota, iota),
            floor: read.get_or(key::floor, scale.pick(floor, 1.0 / scale.steps)),
            baseline: scale.read(&mut read, key::baseline, false),
            memory: scale.read(&mut read, key::memory, 0.0),
            damping: scale.read(&mut read, key::damping, 0.0),
            resolved: read.resolved(),
        })
    }
}
