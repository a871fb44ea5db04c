//! The parameters of `fixed-point`, and their defaults.

use cmdp_core::{Domain, Features, Layout, LearnError, Problem, Settings};

use super::NAME;
use crate::{
    experience::affordable_table,
    keys::{Reader, parameters},
    preset::{Bounds, Scale},
};

parameters! {
    /// The settings that [`FixedPoint::new`](super::FixedPoint::new) takes.
    pub const PARAMETERS;
    preset from preset;
    /// the confidence set's radius
    beta: f64 = 1, Domain::Between(1e-12, 1e12);
    /// without C, multiplies each term's radius by the deviation of its next values
    normalize: bool = true;
    /// C; at 0 the gain anchors the weights instead
    weight_bound: f64 = 0, Domain::Between(0.0, 1e12);
    /// bounds theta: the most by which two logits of a state may differ
    logit_bound: f64 = { "(ln T) / 2 for a table, else sqrt(T)" }, Domain::Between(0.0, 1e12);
    /// takes a random action at this rate over sqrt(t)
    explore: f64 = { "0 for a table, else 0.5" }, Domain::Between(0.0, 1e6);
    /// without C, plans restart from an average successor at this rate over sqrt(t)
    restart: f64 = 2, Domain::Between(0.0, 1e6);
    epsilon from preset;
    /// the regression's ridge
    ridge: f64 = 0.01, Domain::Between(1e-12, 1e12);
    /// the least share by which time grows between solves
    spacing: f64 = { "0.002, or more on large models" }, Domain::Between(0.0, 100.0);
    /// the gain below which a search stops
    tolerance: f64 = { "0.01 / sqrt(T), times sqrt(d) / 5 past 25 features" }, Domain::Between(1e-12, 1.0);
    /// the most steps of a search
    iterations: usize = 60, Domain::Count(1, 1_000_000);
    constant from preset;
    successors from preset;
    span from preset;
}

#[derive(Clone, Debug)]
pub(super) struct Parameters {
    pub(super) beta: f64,
    pub(super) normalize: bool,
    pub(super) weight_bound: f64,
    pub(super) explore: f64,
    pub(super) restart: f64,
    pub(super) logit_bound: f64,
    /// Whether each entry of theta is the logit of the pair with the same number.
    pub(super) tabular: bool,
    pub(super) bounds: Bounds,
    pub(super) ridge: f64,
    pub(super) spacing: f64,
    pub(super) tolerance: f64,
    pub(super) iterations: usize,
    pub(super) constant: bool,
    pub(super) successors: usize,
    pub(super) resolved: Settings,
}

/// The most entries in a matrix of successors by features, and features where `C` needs an SVD.
const MOST_ENTRIES: usize = 100_000_000;
const MOST_BOUNDED_FEATURES: usize = 2048;

impl Parameters {
    pub(super) fn new(
        features: &impl Features,
        problem: &Problem,
        steps: u64,
        mut read: Reader<'_>,
    ) -> Result<Self, LearnError> {
        let scale = Scale::new(features, steps, &mut read)?;
        let bias_size = 2.0 + scale.given(&mut read, key::span)?;
        let constant = scale.constant(&mut read, features)?;
        let successors = scale.successors(&mut read);
        let tabular = !constant
            && features.table().is_some_and(|table| {
                table
                    .rows()
                    .iter()
                    .enumerate()
                    .all(|(pair, row)| row == cmdp_core::Row::OneHot(pair))
            });
        let logit_bound = if tabular { scale.log_steps() / 2.0 } else { scale.steps.sqrt() };
        let weight_bound =
            scale.read(&mut read, key::weight_bound, bias_size * scale.dimension.sqrt());

        let dimension = features.dimension();
        let states = affordable_table(features, successors)
            .map_or(successors.min(steps as usize), |table| table.pairs().state_count());
        let is_sparse_chain =
            features.layout() == Layout::OneHot && !constant && weight_bound == 0.0;
        if weight_bound > 0.0 && dimension > MOST_BOUNDED_FEATURES {
            let need = format!(
                "at most {MOST_BOUNDED_FEATURES} features with a weight bound, not {dimension}"
            );
            return Err(LearnError::Unsupported { algorithm: NAME, need });
        }
        if !is_sparse_chain && states.saturating_mul(dimension) > MOST_ENTRIES {
            let need =
                format!("at most {MOST_ENTRIES} states times features, not {states} x {dimension}");
            return Err(LearnError::Unsupported { algorithm: NAME, need });
        }
        let work = match is_sparse_chain {
            true => 100.0 * scale.dimension,
            false => (states as f64 * (scale.actions + 1.0) + scale.dimension) * scale.dimension,
        };
        // A search over a large table costs as much as hundreds of steps for each of its pairs.
        let widest_spacing = (scale.dimension / 2e5).clamp(0.3, 1.0);
        // A search need not be finer than the data, which fix a gain to about sqrt(d / T).
        let tolerance =
            (0.01 * (scale.dimension / 25.0).max(1.0).sqrt() / scale.steps.sqrt()).min(1.0);
        Ok(Self {
            beta: scale.read(
                &mut read,
                key::beta,
                bias_size * scale.dimension * scale.log_steps().sqrt(),
            ),
            normalize: weight_bound == 0.0 && read.get(key::normalize),
            weight_bound,
            // A table's small bound on the logits already keeps every action in use.
            explore: read.get_or(key::explore, scale.pick(if tabular { 0.0 } else { 0.5 }, 0.0)),
            restart: if weight_bound > 0.0 { 0.0 } else { read.get(key::restart) },
            logit_bound: read.get_or(key::logit_bound, logit_bound),
            tabular,
            bounds: Bounds::new(problem, read.get(key::epsilon), 0.0),
            ridge: scale.read(&mut read, key::ridge, 1.0),
            spacing: read
                .get_or(key::spacing, scale.pick((work / 2e6).clamp(0.002, widest_spacing), 0.0)),
            tolerance: read.get_or(key::tolerance, tolerance),
            iterations: read.get(key::iterations),
            constant,
            successors,
            resolved: read.resolved(),
        })
    }
}
