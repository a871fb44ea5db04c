//! Dynamics fitted over state variables.
//!
//! Values are hard to fit and dynamics are not: a battery's next charge is nearly linear in its
//! state. So each variable's displacement and each term is regressed on the state and the action,
//! and the fit, with its residuals as noise, is laid on a grid. That is a true Markov chain.

mod chain;
mod endings;
mod groups;
mod kd_tree;
mod layout;
pub(crate) mod logged;
mod nodes;
mod noise;
mod points;
mod regions;
mod residuals;
pub(crate) mod sample;
mod simulator;
mod snapshot;
pub(crate) mod tree;
mod trees;
mod validation;

use chain::Fit;
use cmdp_core::{FeatureError, FeatureTable, Features, LearnError, Problem, Row, Transition};
use endings::{Endings, Marker};
pub(crate) use layout::Layout;
pub(crate) use nodes::Nodes;
use points::Points;
pub(crate) use regions::{Cells, Partition};
use sample::Sample;
pub(crate) use simulator::Simulator;
pub(crate) use trees::Trees;

use super::{Counts, Estimator, Model, Scale, change::Cusum, unindexed};
use crate::observer::Observer;

pub(crate) const MOST_VARIABLES: usize = 6;
/// The grid has about this many pairs for each root of the steps, as if there were 5 actions or more.
const PAIRS_PER_ROOT: f64 = 50.0;
/// The factor by which the run grows between two cross-validations.
const VALIDATION_GROWTH: f64 = 1.5;

#[derive(Clone, Debug)]
pub(crate) struct Dynamics {
    pub(crate) steps: Steps,
    /// How much each variable bends the values, which decides how finely the grid divides it.
    pub(crate) roughness: Vec<f64>,
    /// The steps that there were at the last cross-validation.
    pub(crate) validated_at: f64,
    /// Whether the fit failed it.
    pub(crate) was_refuted: bool,
    /// The most nodes that a plan can afford.
    pub(crate) most_nodes: f64,
}

/// Where the steps are kept.
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "there is one, and a box would slow every step")]
pub(crate) enum Steps {
    Table(Counts),
    /// With the last fit, whose residuals are watched for a change.
    Sample(Sample, Option<Trees>, Cusum),
}

/// A model whose nodes are the points of a grid.
pub(crate) struct GridModel {
    pub(crate) model: Model,
    pub(crate) layout: Layout,
    pub(crate) trees: Trees,
    /// By pair, the steps taken near it, each shared out by its interpolation weights.
    pub(crate) coverage: Vec<f64>,
    /// About the nanoseconds that the fit took.
    pub(crate) work: f64,
}

/// Writes a state's variables, checked, and returns how many actions it offers.
#[inline]
pub(crate) fn read_state<F: Features>(
    features: &F,
    state: &F::State,
    values: &mut [f64],
) -> Result<usize, FeatureError> {
    let actions = features.write_variables(state, values)?;
    Row::Dense(values).check(values.len())?;
    if actions == 0 { Err(FeatureError::NoAction) } else { Ok(actions) }
}

impl Dynamics {
    /// `capacity` is the most rows of a sample.
    pub(crate) fn new(features: &impl Features, problem: &Problem, capacity: usize) -> Self {
        let (variables, terms) = (features.variables().len(), problem.terms().len());
        let steps = match features.table().filter(|table| table.variable_table().is_some()) {
            Some(table) => Steps::Table(Counts::new(table, problem)),
            None => Steps::Sample(
                Sample::new(variables, terms, capacity),
                None,
                Cusum::new(variables + terms),
            ),
        };
        Self::over(steps, variables, 0.0)
    }

    /// A table's counts, if nearby states have just proved too unlike to say much of one another.
    pub(crate) fn refuting_counts(
        &mut self,
        features: &impl Features,
        steps: f64,
    ) -> Option<Counts> {
        let (Steps::Table(counts), Some(table)) = (&self.steps, features.table()) else {
            return None;
        };
        if steps < VALIDATION_GROWTH * self.validated_at {
            return None;
        }
        self.validated_at = steps;
        let points = Points::of_table(counts, table, table.variable_table()?);
        let is_refuted = validation::misleads(&points, validation::MISLED_SHARE)?;
        // One failure may be down to how the folds fell, and counts would try every pair afresh.
        (std::mem::replace(&mut self.was_refuted, is_refuted) && is_refuted).then(|| counts.clone())
    }

    /// Takes over counts again, if their states have turned out to be alike after all.
    ///
    /// Early data can make a smooth system look rough. `steps` are those at the last plan and now.
    pub(crate) fn resumed(counts: &Counts, table: &FeatureTable, steps: [f64; 2]) -> Option<Self> {
        let [then, now] = steps.map(|steps| steps.log(VALIDATION_GROWTH).floor());
        let variables = table.variable_table().filter(|_| now > then)?;
        let points = Points::of_table(counts, table, variables);
        let misleads = validation::misleads(&points, validation::ALIKE_SHARE)?;
        (!misleads).then(|| Self::over(Steps::Table(counts.clone()), points.variables, steps[1]))
    }

    fn over(steps: Steps, variables: usize, validated_at: f64) -> Self {
        Self {
            steps,
            roughness: vec![1.0; variables],
            validated_at,
            was_refuted: false,
            most_nodes: f64::MAX,
        }
    }

    /// The estimate on a grid that may have `least_nodes`, whatever a plan could afford.
    pub(crate) fn estimate_on(
        &self,
        least_nodes: f64,
        features: &impl Features,
        scale: &Scale,
    ) -> Result<GridModel, LearnError> {
        let (points, table) = match &self.steps {
            Steps::Table(counts) => {
                let table = features.table().ok_or_else(unindexed)?;
                let variables = table.variable_table().ok_or_else(unindexed)?;
                (Points::of_table(counts, table, variables), Some(table))
            }
            Steps::Sample(sample, ..) => (sample.points(), None),
        };
        let (actions, steps) = (points.most_actions(), points.weights.iter().sum::<f64>());
        let budget = PAIRS_PER_ROOT * steps.sqrt() / f64::from(actions.max(5));
        let budget = budget.min(self.most_nodes).max(64.0).max(least_nodes);
        let (nodes, states) =
            Nodes::choose(&points, features.variables(), table, &self.roughness, budget)?;
        let layout = Layout::new(nodes, &points, table.map(|table| (table, &states[..])));
        let (coverage, mut work) = (layout.coverage(&points), 0.0);
        let (model, trees) = match scale.shift.and_then(|(term, _)| Marker::find(&points, term)) {
            Some(marker) => {
                let (others, endings) = Endings::fit(&points, marker, &mut work);
                let model = others.model(&layout, scale, &mut work);
                (endings.add_to((&model, &others.trees), &layout, scale, &mut work), others.trees)
            }
            None => {
                let fit = Fit::new(points, &mut work);
                (fit.model(&layout, scale, &mut work), fit.trees)
            }
        };
        Ok(GridModel { model, layout, trees, coverage, work })
    }

    /// The system as a sample of its steps shows it. A table has none.
    pub(crate) fn simulator<'a>(
        &self,
        features: &'a impl Features,
        scale: &Scale,
    ) -> Option<Simulator<'a>> {
        let Steps::Sample(sample, ..) = &self.steps else { return None };
        Some(Simulator::new(
            sample.points(),
            features.variables(),
            scale.shift.map(|(term, _)| term),
        ))
    }

    /// Takes `trees` as the fit that later steps are compared with.
    pub(crate) fn mark(&mut self, features: &impl Features, trees: Trees) {
        match (&mut self.steps, features.table()) {
            (Steps::Table(counts), Some(table)) => counts.mark(table.pairs()),
            (Steps::Table(_), None) => {}
            (Steps::Sample(_, fitted, test), _) => {
                *fitted = Some(Trees { were_suspect: test.is_suspicious(), ..trees })
            }
        }
    }
}

impl Estimator for Dynamics {
    type Estimate = GridModel;

    fn record<F: Features>(
        &mut self,
        observer: &mut Observer<F>,
        problem: &Problem,
        step: &Transition<'_, F::State>,
    ) -> Result<bool, LearnError> {
        let (sample, trees, test) = match &mut self.steps {
            Steps::Table(counts) => return counts.record(observer, problem, step),
            Steps::Sample(sample, trees, test) => (sample, trees, test),
        };
        problem.check(step.signals)?;
        let (variables, mut key) = (sample.variables, [0.0; 2 * MOST_VARIABLES + 1]);
        let key = &mut key[..2 * variables + 1];
        let available = read_state(&observer.features, step.state, &mut key[..variables])?;
        read_state(&observer.features, step.next, &mut key[variables + 1..])?;
        if step.action >= available {
            return Err(LearnError::Action { action: step.action, available });
        }
        key[variables] = step.action as f64;
        let term = |term: usize| {
            let term = problem.terms()[term];
            term.of(step.signals)
        };
        if let Some(trees) = trees {
            let observed = |output: usize| match output.checked_sub(variables) {
                Some(position) => term(position),
                None => key[variables + 1 + output] - key[output],
            };
            trees.watch(&key[..=variables], observed, test);
        }
        sample.add(key, available, (0..problem.terms().len()).map(term));
        Ok(self.needs_plan())
    }

    fn estimate(&self, features: &impl Features, scale: &Scale) -> Result<GridModel, LearnError> {
        self.estimate_on(0.0, features, scale)
    }

    fn detect_change(&mut self, features: &impl Features, steps: u64, elapsed: u64) -> bool {
        match &mut self.steps {
            Steps::Table(counts) => counts.detect_change(features, steps, elapsed),
            Steps::Sample(sample, _, test) => test.take_alarm().then(|| sample.forget()).is_some(),
        }
    }

    fn needs_plan(&self) -> bool {
        match &self.steps {
            Steps::Table(counts) => counts.needs_plan(),
            // A new fit takes in a region that the last one had wrong, but not a change.
            Steps::Sample(_, trees, test) => {
                trees.as_ref().is_some_and(|trees| !trees.were_suspect) && test.is_suspicious()
            }
        }
    }

    fn make_room(&mut self) {
        if let Steps::Table(counts) = &mut self.steps {
            counts.make_room();
        }
    }
}

#[cfg(test)]
mod tests;
