//! What `pacer` and its estimators store.

use cmdp_core::Settings;
use serde::{Deserialize, Serialize};

use super::{Aggregation, Experience, Flow, Stream, Tally};

/// What a saved `pacer` holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pacer {
    pub(crate) settings: Settings,
    /// Whether a constant was appended to the features.
    pub(crate) intercept: bool,
    pub(crate) stream: Stream,
    /// The steps learned from, and those of them that were charged to the budgets.
    pub(crate) steps: u64,
    pub(crate) charged: u64,
    pub(crate) plans: u64,
    /// Each term's total over the steps charged.
    pub(crate) totals: Vec<f64>,
    pub(crate) set_aside: Option<SetAside>,
    pub(crate) state: State,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SetAside {
    Features,
    Variables,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    Running(Box<Running>),
    /// Read from format 1, and not yet restored: converting the rest takes the features.
    Migrated(Box<Migrated>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Migrated {
    /// Each constraint's least value over the steps charged.
    pub(crate) worst: Vec<f64>,
    /// With a regression, these are its audit's.
    pub(crate) counts: Option<MigratedCounts>,
    /// With each term's sum of squares.
    pub(crate) regression: Option<(Experience, Vec<f64>)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct MigratedCounts {
    pub(crate) tally: Tally,
    pub(crate) seen: Vec<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Running {
    pub(crate) schedule: Schedule,
    /// By term. None before the first step.
    pub(crate) extremes: Vec<Option<(f64, f64)>>,
    pub(crate) logged: Vec<f64>,
    pub(crate) shift: f64,
    pub(crate) queues: Vec<Queue>,
    pub(crate) plan: Plan,
    pub(crate) steering: Steering,
    pub(crate) marks: [Mark; 3],
    pub(crate) changes: (u64, u64),
    pub(crate) shortfall: f64,
    pub(crate) method: Method,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Schedule {
    pub(crate) review_at: u64,
    pub(crate) reviewed_at: u64,
    pub(crate) planned_at: u64,
    pub(crate) began_at: u64,
    pub(crate) wanted: bool,
    pub(crate) work: f64,
    pub(crate) last_work: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Queue {
    pub(crate) carried: f64,
    pub(crate) forfeited: f64,
    pub(crate) tolerance: f64,
    pub(crate) least: f64,
    pub(crate) drawdown: f64,
    pub(crate) reserve: f64,
    pub(crate) usual_price: f64,
    pub(crate) unit: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub(crate) averages: Vec<Vec<f64>>,
    pub(crate) expected: Vec<Vec<f64>>,
    pub(crate) reached: Vec<f64>,
    pub(crate) switching_costs: Vec<f64>,
    /// Each one's base and slope.
    pub(crate) prices: Vec<(f64, f64)>,
    pub(crate) covered: Vec<(f64, f64)>,
    pub(crate) feasible: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Steering {
    pub(crate) following: usize,
    pub(crate) thresholds: Vec<f64>,
    pub(crate) bands: Vec<f64>,
    pub(crate) backlogs: Vec<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub(crate) steps: u64,
    pub(crate) totals: Vec<f64>,
    pub(crate) predicted: Vec<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Method {
    Counts(Box<Tabular>),
    Variables(Box<Fitted>),
    Features(Box<Linear>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Tabular {
    pub(crate) counts: Counts,
    pub(crate) optimism: Optimism,
    pub(crate) policies: Vec<TabularPolicy>,
    /// In 32-bit words, the lowest first.
    pub(crate) salt: [u32; 2],
    pub(crate) scale: Vec<(f64, f64)>,
    pub(crate) shift: f64,
    pub(crate) horizon: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TabularPolicy {
    pub(crate) actions: Vec<u32>,
    pub(crate) weights: Vec<f64>,
    pub(crate) gain: f64,
    pub(crate) values: Vec<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Optimism {
    pub(crate) weights: Vec<f64>,
    pub(crate) gain: f64,
    pub(crate) values: Vec<f64>,
    pub(crate) scale: f64,
    pub(crate) is_conservative: bool,
    pub(crate) must_last: bool,
    pub(crate) randomness: f64,
    pub(crate) variance: f64,
    pub(crate) reach: Vec<f64>,
    pub(crate) least_visits: f64,
    pub(crate) spare_tries: f64,
    pub(crate) advantages: Vec<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Counts {
    pub(crate) tally: Tally,
    pub(crate) seen: Vec<u32>,
    pub(crate) origins: Vec<u32>,
    pub(crate) tries_left: Vec<u32>,
    pub(crate) outdated: Option<(usize, usize)>,
    pub(crate) room: usize,
    pub(crate) monitor: CountsMonitor,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CountsMonitor {
    /// A description of the table's variables, which decide what is tested.
    pub(crate) variables: String,
    /// For each outcome, in the order of the stored tally.
    pub(crate) counts: Vec<f64>,
    pub(crate) totals: Vec<f64>,
    pub(crate) wait: u32,
    pub(crate) values: Vec<f64>,
    pub(crate) test: Vec<[f64; 2]>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Fitted {
    pub(crate) dynamics: Dynamics,
    pub(crate) policies: Option<GridPolicies>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct GridPolicies {
    pub(crate) axes: Vec<Vec<f64>>,
    /// Each node's point of the grid, and the labels of its actions.
    pub(crate) nodes: Vec<(usize, Vec<u32>)>,
    pub(crate) advantages: Vec<Vec<f64>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Dynamics {
    /// A description of the variables, which the fingerprint of the features need not cover.
    pub(crate) variables: String,
    pub(crate) steps: Steps,
    pub(crate) roughness: Vec<f64>,
    pub(crate) validated_at: f64,
    pub(crate) was_refuted: bool,
    /// None for no limit.
    pub(crate) most_nodes: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Steps {
    Table(Counts),
    Sample(Sample),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Sample {
    pub(crate) capacity: usize,
    pub(crate) rows: Vec<SampleRow>,
    pub(crate) thinnings: u64,
    pub(crate) trees: Option<Trees>,
    pub(crate) test: Vec<[f64; 2]>,
}

/// A state, an action, the next state, the actions offered, the weight, and each term's mean and
/// variance. The rows are many, so their fields have no names.
pub(crate) type SampleRow = (Vec<f64>, u32, Vec<f64>, u32, f64, Vec<(f64, f64)>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Trees {
    pub(crate) displacements: Vec<Node>,
    pub(crate) terms: Vec<Vec<Node>>,
    pub(crate) variances: Vec<f64>,
    pub(crate) were_suspect: bool,
    /// The term that marks an ending, and its threshold.
    pub(crate) endings: Option<(usize, f64)>,
}

/// A tree is its nodes in preorder, the lower child first. Without links it cannot have a cycle.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Node {
    Split(usize, f64),
    Leaf(Leaf),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Leaf {
    pub(crate) weight: f64,
    /// Each input's least and greatest value, mean and variance.
    pub(crate) extents: Vec<[f64; 4]>,
    pub(crate) coefficients: Vec<f64>,
    pub(crate) variances: Vec<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Linear {
    pub(crate) regression: Regression,
    /// Each one's weights of the terms, and of the features.
    pub(crate) policies: Vec<(Vec<f64>, Vec<f64>)>,
    pub(crate) variance: f64,
    pub(crate) backlogs: Vec<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Regression {
    pub(crate) sums: Sums,
    pub(crate) steps: f64,
    pub(crate) squares: Vec<f64>,
    pub(crate) room: usize,
    pub(crate) window: Window,
    pub(crate) monitor: RegressionMonitor,
    /// Its counts, and whether they have refuted the features.
    pub(crate) audit: Option<(Counts, bool)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Sums {
    /// The column and value of each row's non-zeros.
    pub(crate) gram: Vec<Vec<(u32, f64)>>,
    pub(crate) moments: Vec<Vec<f64>>,
    pub(crate) flow: Flow,
    /// None if the successors are a table's states.
    pub(crate) aggregation: Option<Aggregation>,
    /// By pair and then by target. Empty without a table.
    pub(crate) unsettled: Vec<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Window {
    pub(crate) usual: Vec<f64>,
    pub(crate) sum: Vec<f64>,
    pub(crate) squares: f64,
    pub(crate) steps: f64,
    pub(crate) backoff: f64,
    pub(crate) has_shifted: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RegressionMonitor {
    pub(crate) residuals: Vec<Residual>,
    pub(crate) probe: Vec<f64>,
    pub(crate) error: f64,
    pub(crate) steps: u64,
    pub(crate) test: Vec<[f64; 2]>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Residual {
    pub(crate) weights: Vec<f64>,
    pub(crate) offset: f64,
    pub(crate) sum: f64,
    pub(crate) squares: f64,
}
