//! The parameters of `lsvi` and `episodic-lsvi`, and their defaults.

use cmdp_core::{Domain, Features, Layout, LearnError, Problem, SettingError, Settings};

use crate::{
    experience::affordable_table,
    keys::{Reader, choice, parameters},
    preset::{Bounds, Scale},
};

pub(crate) const HORIZONS: Domain = Domain::Count(1, 1_000_000);
pub(crate) const ALPHAS: Domain = Domain::Between(0.0, 1e15);

choice!(PlanKind { Receding = "receding", Block = "block" });

parameters! {
    /// The settings that [`Lsvi::new`](super::Lsvi::new) takes.
    pub const PARAMETERS;
    preset from preset;
    /// whether every step looks H steps ahead, or only to the end of its block
    plan: PlanKind = { "receding, unless eta, kappa or floor is set" };
    /// H, the length of a block
    horizon: usize = { "T^(2/3) / 25, from 10 to 2500" }, HORIZONS;
    /// the bonus's weight
    beta: f64 = { "0.8, or 0.5 with a block plan" }, Domain::Between(0.0, 1e12);
    /// the soft-max's sharpness
    alpha: f64 = { "2 sqrt(T)" }, ALPHAS;
    /// with a receding plan, the multipliers' relative step size
    eta_dual: f64 = 0.6, Domain::Between(0.0, 100.0);
    /// with a block plan, the multipliers' step size; K is the number of plans
    eta: f64 = { "20 sqrt(K) / T" }, Domain::NonNegative;
    xi from preset;
    /// with a block plan, relaxes each block's bounds
    kappa: f64 = 0, Domain::NonNegative;
    epsilon from preset;
    /// the regression's ridge: how many visits an optimistic guess of each value counts for
    ridge: f64 = 0.1, Domain::Between(1e-12, 1e12);
    /// with a block plan, also clips action values at 0
    floor: bool = true;
    /// with a receding plan, takes a random action at this rate over sqrt(t)
    explore: f64 = { "0.5 if a constant is appended, else 0" }, Domain::Between(0.0, 1e6);
    /// the most blocks between plans
    replan_every: usize = { "1, or more on large models" }, Domain::Count(1, 1 << 40);
    /// a receding plan is also made whenever the run has grown by this share
    refresh: f64 = { "0.05, or more on large models" }, Domain::Between(0.0, 1e6);
    /// the change in values at which a recursion counts as steady
    tolerance: f64 = 1e-3, Domain::NonNegative;
    constant from preset;
    successors from preset;
    span from preset;
    slater_gap from preset;
}

/// The most numbers that a block's weights may take, 2 GB. Defaults stay within a tenth of it.
const MOST_WEIGHTS: usize = 250_000_000;

/// Keeps a run's first steps from each having a plan.
const LEAST_WAIT: u64 = 10;

#[derive(Clone, Debug)]
pub(crate) struct Parameters {
    /// Whether each step of a block has statistics of its own.
    pub(super) episodic: bool,
    pub(super) recedes: bool,
    pub(super) horizon: usize,
    pub(super) beta: f64,
    pub(super) alpha: f64,
    /// `eta_dual`, if the plan recedes.
    pub(super) eta: f64,
    pub(super) xi: f64,
    pub(super) kappa: f64,
    pub(super) bounds: Bounds,
    pub(super) ridge: f64,
    pub(super) floor: bool,
    pub(super) replan_every: usize,
    pub(super) explore: f64,
    pub(super) refresh: f64,
    pub(super) tolerance: f64,
    pub(super) constant: bool,
    pub(super) successors: usize,
    pub(super) resolved: Settings,
}

impl Parameters {
    /// The statistics that a step of the block uses.
    #[inline]
    pub(super) fn stage(&self, step: usize) -> usize {
        if self.episodic { step } else { 0 }
    }

    pub(super) fn stage_count(&self) -> usize {
        if self.episodic { self.horizon } else { 1 }
    }

    /// The step at which a receding plan that is made at `step` is out of date.
    pub(super) fn next_plan(&self, step: u64) -> u64 {
        let longest = (self.horizon as u64).saturating_mul(self.replan_every as u64);
        step + ((step as f64 * self.refresh) as u64).max(LEAST_WAIT).min(longest)
    }

    pub(super) fn pooled(
        features: &impl Features,
        problem: &Problem,
        steps: u64,
        mut read: Reader<'_>,
    ) -> Result<Self, LearnError> {
        let scale = Scale::new(features, steps, &mut read)?;
        let is_tuned_for_blocks =
            read.has(key::eta) || read.has(key::kappa) || read.has(key::floor);
        let kind =
            if scale.theory || is_tuned_for_blocks { PlanKind::Block } else { PlanKind::Receding };
        if read.get_or(key::plan, kind) == PlanKind::Receding {
            if is_tuned_for_blocks {
                let expected = "`block` if `eta`, `kappa` or `floor` is set".to_owned();
                return Err(key::plan.refuse(PlanKind::Receding, expected).into());
            }
            return Self::receding(features, problem, scale, read);
        }
        let affordable = (MOST_WEIGHTS / 10 / problem.terms().len()) as f64 / scale.dimension;
        let practical = (scale.steps.sqrt() / 4.0).min(affordable).clamp(10.0, 2500.0);
        let theory = (scale.dimension.powf(-0.75) * scale.steps.powf(0.25)).max(1.0);
        let horizon = read.get_or(key::horizon, scale.pick(practical, theory).round() as usize);
        let span = if scale.theory && !problem.unit_bounds().is_empty() {
            read.required(key::span)?
        } else {
            0.0
        };
        let kappa = read.get_or(key::kappa, span);
        let tolerance = read.get_or(key::tolerance, scale.pick(1e-5, 0.0));
        Ok(Self { kappa, tolerance, ..Self::read(features, problem, scale, horizon, false, read)? })
    }

    fn receding(
        features: &impl Features,
        problem: &Problem,
        scale: Scale,
        mut read: Reader<'_>,
    ) -> Result<Self, LearnError> {
        let horizon = (scale.steps.powf(2.0 / 3.0) / 25.0).clamp(10.0, 2500.0);
        let horizon = read.get_or(key::horizon, horizon.round() as usize);
        let successors = scale.successors(&mut read);
        let work = work_of_a_step_back(features, successors) / RECEDING_WORK_PER_STEP;
        let constant = scale.constant(&mut read, features)?;
        // A run has about ln(T) / refresh plans, each of up to H steps back.
        let refresh = work * horizon as f64 * scale.log_steps() / scale.steps;
        Ok(Self {
            episodic: false,
            recedes: true,
            horizon,
            beta: read.get_or(key::beta, 0.8),
            alpha: read.get_or(key::alpha, 2.0 * scale.steps.sqrt()),
            eta: read.get(key::eta_dual),
            xi: scale.xi(&mut read, problem)?,
            kappa: 0.0,
            bounds: Bounds::new(problem, read.get(key::epsilon), 0.0),
            ridge: read.get(key::ridge),
            floor: true,
            replan_every: read.get_or(key::replan_every, work.ceil() as usize),
            refresh: read.get_or(key::refresh, refresh.clamp(0.05, 0.25)),
            tolerance: read.get(key::tolerance),
            constant,
            // A pair with little but the constant for its features has too small a bonus to be tried.
            explore: read.get_or(key::explore, if constant { 0.5 } else { 0.0 }),
            successors,
            resolved: read.resolved(),
        })
    }

    pub(crate) fn episodic(
        features: &impl Features,
        problem: &Problem,
        steps: u64,
        mut read: Reader<'_>,
    ) -> Result<Self, LearnError> {
        let scale = Scale::new(features, steps, &mut read)?;
        match read.get_or(key::horizon, 0) {
            0 => Err(SettingError::Missing(key::horizon.row.name).into()),
            horizon => Self::read(features, problem, scale, horizon, true, read),
        }
    }

    fn read(
        features: &impl Features,
        problem: &Problem,
        scale: Scale,
        horizon: usize,
        episodic: bool,
        mut read: Reader<'_>,
    ) -> Result<Self, LearnError> {
        check_memory(features, problem, horizon, episodic)?;
        let successors = scale.successors(&mut read);
        let h = horizon as f64;
        let blocks = (scale.steps / h).max(1.0);
        // However large the model, there are at least 200 plans.
        let work = work_of_a_step_back(features, successors) / BLOCK_WORK_PER_STEP;
        let affordable = work.min(blocks / 200.0).ceil() as usize;
        let replan_every = read.get_or(key::replan_every, scale.pick(affordable, 1));
        let plans = (blocks / replan_every as f64).max(1.0);
        let xi = scale.xi(&mut read, problem)?;
        let (alpha, eta) = match (scale.theory, episodic) {
            (true, _) => (blocks * scale.actions.ln() / (2.0 * (1.0 + xi + h)), xi),
            (false, true) => (blocks / h, 10.0),
            (false, false) => (scale.steps.sqrt() / 5.0, 20.0),
        };
        Ok(Self {
            episodic,
            recedes: false,
            horizon,
            beta: read.get_or(key::beta, scale.pick(0.5, scale.dimension * h)),
            alpha: read.get_or(key::alpha, alpha),
            eta: read.get_or(key::eta, eta / (h * replan_every as f64 * plans.sqrt())),
            xi,
            kappa: 0.0,
            tolerance: 0.0,
            bounds: Bounds::new(problem, read.get(key::epsilon), 0.0),
            ridge: read.get_or(key::ridge, scale.pick((0.5 / h).powi(2), 1.0)),
            floor: scale.read(&mut read, key::floor, false),
            replan_every,
            explore: 0.0,
            refresh: 0.0,
            constant: scale.constant(&mut read, features)?,
            successors,
            resolved: read.resolved(),
        })
    }
}

/// Plans are spaced to cost this for each step of the run: a microsecond or a few.
const BLOCK_WORK_PER_STEP: f64 = 12_000.0;
const RECEDING_WORK_PER_STEP: f64 = 3_000.0;

/// In multiplications, roughly.
fn work_of_a_step_back(features: &impl Features, successors: usize) -> f64 {
    /// A pair's soft-max costs about as much as this many dense features.
    const PAIR_WORK: f64 = 16.0;
    let dimension = features.dimension() as f64;
    let table = affordable_table(features, successors);
    let pairs = table.map_or(2 * successors, |table| table.rows().len()) as f64;
    match features.layout() {
        Layout::OneHot => pairs * PAIR_WORK * 2.0,
        Layout::Sparse => pairs * PAIR_WORK * 4.0 + dimension * dimension,
        Layout::Dense => pairs * (PAIR_WORK + dimension) + dimension * dimension,
    }
}

fn check_memory(
    features: &impl Features,
    problem: &Problem,
    horizon: usize,
    episodic: bool,
) -> Result<(), SettingError> {
    let dimension = features.dimension();
    let mut per_step = dimension * problem.terms().len();
    if episodic {
        let pairs = features.table().map_or(0, |table| table.rows().len());
        let gram = if features.layout() == Layout::OneHot {
            dimension
        } else {
            dimension.saturating_mul(dimension)
        };
        per_step = gram.saturating_add(2 * per_step + pairs * (2 + problem.terms().len()));
    }
    match (MOST_WEIGHTS / per_step.max(1)).max(10) {
        most if horizon <= most => Ok(()),
        most => Err(key::horizon.refuse(
            horizon,
            format!("at most {most} for a plan over {dimension} features to fit in memory"),
        )),
    }
}
