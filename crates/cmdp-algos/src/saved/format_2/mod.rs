//! Format 2: what each learner stores. A change to a released type here needs a new format.
//!
//! These types hold data and no caches. So that every serde format can carry them, even inside a
//! flattened or tagged type, they have no integer past `i64::MAX`, no map keys but text, and no
//! serde attribute that needs a format to describe itself. A learner's `settings` hold the value
//! of every parameter, defaults included. The live structs say what each field means.

pub(crate) mod pacer;

use cmdp_core::Settings;
pub use pacer::Pacer;
use serde::{Deserialize, Serialize};

/// A ChaCha stream. Its wide integers are in 32-bit words, the lowest first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Stream {
    pub(crate) seed: [u8; 32],
    pub(crate) stream: [u32; 2],
    pub(crate) position: [u32; 3],
}

/// A feature vector. A one-hot one has no values, and a dense one no indices.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Vector {
    pub(crate) indices: Vec<u32>,
    pub(crate) values: Vec<f64>,
}

/// A Gram matrix, as `GramInverse::to_parts` gives it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Gram {
    pub(crate) ridge: f64,
    pub(crate) diagonal: Vec<f64>,
    pub(crate) lower: Vec<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Experience {
    pub(crate) gram: Gram,
    /// By target, then by feature.
    pub(crate) moments: Vec<Vec<f64>>,
    pub(crate) flow: Flow,
    /// None if the successors are a table's states.
    pub(crate) aggregation: Option<Aggregation>,
    /// Pairs of a table, each with the targets' totals that have yet to enter the regression.
    pub(crate) unsettled: Vec<(u32, Vec<f64>)>,
    /// By feature: its pending row of the Gram matrix, and then its pending moments.
    pub(crate) batch: Option<Vec<Vec<f64>>>,
    pub(crate) steps: u64,
    pub(crate) growth: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Flow {
    /// By successor, then by feature.
    Dense(Vec<Vec<f64>>),
    /// Each entry's feature, successor and mass.
    Sparse(Vec<(u32, u32, f64)>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Aggregation {
    pub(crate) capacity: usize,
    pub(crate) coarsenings: usize,
    pub(crate) clusters: Vec<Cluster>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Cluster {
    pub(crate) actions: Vec<Vector>,
    pub(crate) sketch: [f64; 12],
    pub(crate) visits: f64,
}

/// Each pair's outcomes, in the order that they were first seen.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub(crate) outcomes: Vec<Vec<Outcome>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub(crate) next: u32,
    pub(crate) count: f64,
    /// For each term: its first value, and the sums of the differences from it and of their squares.
    pub(crate) moments: Vec<[f64; 3]>,
    pub(crate) first_signals: Vec<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct EmpiricalPolicy {
    pub(crate) earlier: Vec<u64>,
    pub(crate) later: Vec<u64>,
    pub(crate) later_began: u64,
}

/// A mixture of policies, and how far it has been run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Controller {
    pub(crate) takes_turns: bool,
    /// Each one's weight, and its probability of each pair.
    pub(crate) components: Vec<(f64, Vec<f64>)>,
    pub(crate) active: usize,
    pub(crate) left: Option<u64>,
    pub(crate) first_round: u64,
    pub(crate) round: u64,
    pub(crate) owed: Vec<f64>,
}

/// What a saved `lsvi` or `episodic-lsvi` holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lsvi {
    pub(crate) settings: Settings,
    pub(crate) stages: Vec<Experience>,
    pub(crate) plan: LsviPlan,
    pub(crate) plan_is_due: bool,
    pub(crate) step_in_block: usize,
    pub(crate) blocks: u64,
    pub(crate) multipliers: Vec<f64>,
    pub(crate) shortfalls: Vec<f64>,
    pub(crate) summed_shortfalls: Vec<f64>,
    pub(crate) empirical: EmpiricalPolicy,
    pub(crate) stream: Stream,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum LsviPlan {
    Block(BlockPlan),
    Receding {
        plan: RecedingPlan,
        /// By constraint.
        steps: Vec<AdaptiveStep>,
        /// By term.
        squares: Vec<f64>,
        stale_from: u64,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RecedingPlan {
    pub(crate) weights: Vec<Vec<f64>>,
    pub(crate) ranges: Vec<(f64, f64)>,
    pub(crate) deviation: f64,
    pub(crate) ceiling: f64,
    pub(crate) logarithm: f64,
    pub(crate) gram: Gram,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct AdaptiveStep {
    pub(crate) debt: f64,
    pub(crate) mean_square: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct BlockPlan {
    pub(crate) weights: Vec<Vec<f64>>,
    pub(crate) grams: Vec<Gram>,
    pub(crate) multipliers: Vec<f64>,
}

/// What a saved `fixed-point` holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FixedPoint {
    pub(crate) settings: Settings,
    pub(crate) experience: Experience,
    pub(crate) theta: Vec<f64>,
    pub(crate) multipliers: Vec<f64>,
    pub(crate) is_feasible: bool,
    pub(crate) bounds_moved: bool,
    pub(crate) earliest_solve: u64,
    pub(crate) squared_bonuses: Vec<f64>,
    pub(crate) until_doubled: f64,
    /// None for never.
    pub(crate) explore_at: Option<u64>,
    pub(crate) stream: Stream,
}

/// What a saved `exp2` holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exp2 {
    pub(crate) settings: Settings,
    pub(crate) theta: Vec<f64>,
    pub(crate) multipliers: Vec<f64>,
    pub(crate) recent_means: Vec<f64>,
    pub(crate) epochs: u64,
    pub(crate) halves: usize,
    pub(crate) steps_left: usize,
    pub(crate) half_sums: Vec<f64>,
    pub(crate) epoch_sums: Vec<f64>,
    /// None until a pair has been noted.
    pub(crate) probe: Option<Vector>,
    pub(crate) design: Gram,
    pub(crate) moment: Vec<f64>,
    pub(crate) recent_square: f64,
    pub(crate) empirical: EmpiricalPolicy,
    pub(crate) stream: Stream,
}

/// What a saved `psconrl` holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Psconrl {
    pub(crate) settings: Settings,
    pub(crate) tally: Tally,
    pub(crate) visits_left: Vec<u64>,
    pub(crate) epoch_is_over: bool,
    pub(crate) controller: Controller,
    pub(crate) prices: Vec<f64>,
    pub(crate) infeasible_draws: u32,
    pub(crate) stream: Stream,
}

/// What a saved `triple-qa` holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TripleQa {
    pub(crate) settings: Settings,
    pub(crate) running: Vec<f64>,
    pub(crate) adopted: Vec<f64>,
    pub(crate) visits: Vec<u64>,
    pub(crate) multipliers: Vec<f64>,
    pub(crate) frame_sums: Vec<f64>,
    pub(crate) steps: u64,
    pub(crate) empirical: EmpiricalPolicy,
    pub(crate) stream: Stream,
}

/// What a saved `finite-horizon` holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FiniteHorizon {
    pub(crate) settings: Settings,
    pub(crate) tolerance: f64,
    pub(crate) tally: Tally,
    /// None before the first block.
    pub(crate) plans: Option<BlockPlans>,
    pub(crate) stale_from: u64,
    pub(crate) until_doubled: Vec<u64>,
    pub(crate) multipliers: Vec<f64>,
    pub(crate) policy_is_due: bool,
    pub(crate) step_in_block: usize,
    pub(crate) steps: u64,
    pub(crate) empirical: EmpiricalPolicy,
    pub(crate) stream: Stream,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct BlockPlans {
    /// By pair.
    pub(crate) confidence: Vec<Confidence>,
    /// The weights of each best response, from which it is computed again.
    pub(crate) responses: Vec<Vec<f64>>,
    pub(crate) mixes: Vec<BlockMix>,
    pub(crate) useful_weights: Vec<Vec<f64>>,
    /// The response that the latest block drew.
    pub(crate) drawn: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Confidence {
    /// Each next state seen, in rising order, with its least probability and its interval's width.
    pub(crate) intervals: Vec<(usize, f64, f64)>,
    pub(crate) unseen_greatest: f64,
    pub(crate) remaining: f64,
    pub(crate) earnings: Vec<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct BlockMix {
    pub(crate) start: usize,
    pub(crate) responses: Vec<usize>,
    pub(crate) shares: Vec<f64>,
    pub(crate) prices: Vec<f64>,
}

/// What a saved `ergodic-po` holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ErgodicPo {
    pub(crate) settings: Settings,
    pub(crate) tally: Tally,
    pub(crate) policy: Vec<f64>,
    pub(crate) multipliers: Vec<f64>,
    pub(crate) damped_multipliers: Vec<f64>,
    pub(crate) rollouts: Rollouts,
    pub(crate) values: Vec<f64>,
    pub(crate) utilities: Vec<f64>,
    pub(crate) steps: u64,
    pub(crate) empirical: EmpiricalPolicy,
    pub(crate) stream: Stream,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Rollouts {
    pub(crate) total: f64,
    pub(crate) open: Vec<(usize, usize, f64)>,
    pub(crate) states: Vec<(usize, f64, u64)>,
}

/// What a saved `sa-cvi` holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SaCvi {
    pub(crate) settings: Settings,
    pub(crate) tally: Tally,
    pub(crate) debt: f64,
    /// The counts and the debt from which the plan is computed again.
    pub(crate) plan: Option<(Tally, f64)>,
    pub(crate) stale_from: u64,
    pub(crate) steps: u64,
    pub(crate) empirical: EmpiricalPolicy,
}
