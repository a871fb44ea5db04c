//! The fitted dynamics as a simulator, which evaluates a policy without the errors of a grid.
//!
//! A step is the trees' prediction plus the residual of a real step nearby: the local bootstrap
//! (Paparoditis and Politis, 2002). So wherever the run has been, the trees' misfit cancels.

use std::ops::Range;

use cmdp_core::{LearnError, Stream, Streams, Variable, continuous::GridPolicy};
use rand::RngExt;

use super::{
    MOST_VARIABLES, Trees,
    chain::Fit,
    endings::Marker,
    kd_tree::{KdTree, Metric},
    points::{Points, pooled},
};
use crate::estimate::Scale;

/// The runs of an evaluation, each from another of the states seen.
const RUNS: usize = 8;
/// The length of each, as a share of the real steps, and its limits.
const RUN_SHARE: f64 = 1.0 / 3.0;
const RUN_STEPS: (f64, f64) = (1e3, 2e4);

type Input = [f64; MOST_VARIABLES + 1];

/// Real steps with one state, action and next state.
struct Step {
    weight: f64,
    /// The state, and then the action.
    input: Input,
    /// Its leaf of the displacements' tree.
    leaf: usize,
    /// An ending has no prediction, so its residuals are the next state and the terms themselves.
    is_ending: bool,
    residuals: [f64; MOST_VARIABLES],
    /// Each term's mean residual and standard deviation.
    terms: Vec<(f64, f64)>,
}

pub(crate) struct Simulator<'a> {
    variables: &'a [Variable],
    trees: Trees,
    /// Each term's extremes. A slope must not promise better, or it would offset real costs.
    ranges: Vec<(f64, f64)>,
    steps: Vec<Step>,
    /// The total weight before each step, and then of all.
    weights: Vec<f64>,
    /// By leaf of the displacements' tree, as a residual means nothing beside another leaf's prediction.
    groups: Vec<KdTree>,
    starts: Vec<Input>,
}

/// By term, a policy's average.
pub(crate) struct Simulated {
    pub(crate) means: Vec<f64>,
    /// The squared standard error, from the real steps' being few and the simulated ones' too.
    pub(crate) variances: Vec<f64>,
    /// The effective number of real steps behind it, in least groups of neighbours. It is under
    /// about 2 for a policy that stays where the run has not been.
    pub(crate) groups: f64,
}

impl<'a> Simulator<'a> {
    /// `counter` is the term that may count episodes.
    pub(super) fn new(all: Points, variables: &'a [Variable], counter: Option<usize>) -> Self {
        let count = variables.len();
        let marker = counter.and_then(|term| Marker::find(&all, term));
        let trees = Fit::new(Marker::others(marker, &all), &mut 0.0).trees;
        let range = |term: usize| {
            let means = all.all_outcomes().map(|outcome| outcome.term(term).0);
            means.fold((f64::MAX, f64::MIN), |(low, high), x| (low.min(x), high.max(x)))
        };
        let ranges: Vec<_> = (0..all.terms).map(range).collect();
        let mut steps = Vec::with_capacity(all.len());
        for point in 0..all.len() {
            let (given, mut input) = (all.input(point), Input::default());
            input[..=count].copy_from_slice(given);
            let query = trees.query(given);
            for outcome in all.outcomes(point) {
                let is_ending = marker.is_some_and(|marker| marker.marks(&outcome));
                let share = f64::from(!is_ending);
                let mut residuals = [0.0; MOST_VARIABLES];
                for (i, moved) in query.displacements().iter().enumerate() {
                    residuals[i] = outcome.next[i] - share * (given[i] + moved);
                }
                let term = |term| {
                    let (mean, variance) = outcome.term(term);
                    (
                        mean - share
                            * trees.term(term, &query).0.clamp(ranges[term].0, ranges[term].1),
                        variance.sqrt(),
                    )
                };
                let terms = (0..all.terms).map(term).collect();
                steps.push(Step {
                    weight: outcome.weight,
                    input,
                    leaf: query.leaf,
                    is_ending,
                    residuals,
                    terms,
                });
            }
        }
        let starts = (1..=RUNS).map(|run| steps[(steps.len() - 1) * run / RUNS].input).collect();
        // Whole numbers, as actions are, may differ much from one to the next.
        let unit = |axis: usize| {
            let spread =
                pooled(steps.iter().map(|own| (own.weight, (own.input[axis], 0.0)))).1.sqrt();
            if variables.get(axis).is_none_or(|own| own.whole) { spread.min(1.0) } else { spread }
        };
        let units: Vec<_> = (0..=count).map(unit).collect();
        // With fewer neighbours, a policy would meet the same luck that it was chosen for.
        let least = all.weights.iter().sum::<f64>().sqrt();
        let metric =
            Metric::<Step> { describe: |step| (step.weight, &step.input), units: &units, least };
        steps.sort_by_key(|step| step.leaf);
        let group = |leaf: usize| {
            let [start, end] =
                [leaf, leaf + 1].map(|leaf| steps.partition_point(|step| step.leaf < leaf));
            KdTree::new(&mut steps, start..end, &metric)
        };
        let groups = (0..trees.displacements.leaves.len()).map(group).collect();
        let mut weights = vec![0.0];
        steps.iter().for_each(|step| weights.push(weights[weights.len() - 1] + step.weight));
        Self { variables, trees, ranges, steps, weights, groups, starts }
    }

    /// Moves the state of `input` by its action, and adds each term to `totals`. Returns its neighbours.
    fn step(&self, input: &mut Input, totals: &mut [f64], stream: &mut Stream) -> Range<usize> {
        let given = &input[..=self.variables.len()];
        let query = self.trees.query(given);
        let near = self.groups[query.leaf].neighbours(given);
        let [low, high] = [near.start, near.end].map(|end| self.weights[end]);
        let drawn = low + (high - low) * stream.random::<f64>();
        let later = &self.weights[near.start + 1..near.end];
        let step = &self.steps[near.start + later.partition_point(|&before| before <= drawn)];

        let share = f64::from(!step.is_ending);
        let sign = if stream.random() { 1.0 } else { -1.0 };
        for (term, (total, (residual, deviation))) in totals.iter_mut().zip(&step.terms).enumerate()
        {
            *total += share
                * self.trees.term(term, &query).0.clamp(self.ranges[term].0, self.ranges[term].1)
                + residual
                + sign * deviation;
        }
        for (i, (variable, moved)) in self.variables.iter().zip(query.displacements()).enumerate() {
            let next = share * (input[i] + moved) + step.residuals[i];
            input[i] = (if variable.whole { next.round() } else { next })
                .max(variable.low)
                .min(variable.high);
        }
        near
    }

    /// Every policy meets the same random numbers.
    pub(crate) fn evaluate(
        &self,
        policy: &GridPolicy,
        scale: &Scale,
    ) -> Result<Simulated, LearnError> {
        let (count, terms) = (self.variables.len(), self.trees.terms.len());
        let real = self.weights[self.steps.len()];
        let length = (RUN_SHARE * real).clamp(RUN_STEPS.0, RUN_STEPS.1).round();
        let (mut runs, mut visits, mut squares) = (Vec::new(), vec![0.0; self.steps.len()], 0.0);
        for (seed, &start) in (0..).zip(&self.starts) {
            let Streams { mut environment, mut learner } = Streams::new(seed);
            let (mut input, mut totals) = (start, vec![0.0; terms]);
            for _ in 0..length as usize {
                input[count] = policy.act(&input[..count], &mut learner)? as f64;
                let Range { start, end } = self.step(&mut input, &mut totals, &mut environment);
                squares += (2.0 * visits[start] + 1.0) / (self.weights[end] - self.weights[start]);
                visits[start] += 1.0;
            }
            totals.iter_mut().for_each(|total| *total /= length);
            scale.apply(&mut totals, &mut vec![0.0; terms]);
            runs.push(totals);
        }
        // Kish's effective sample size, with each group of neighbours weighted by its visits.
        let evidence = (RUNS as f64 * length).powi(2) / squares;
        let of_term = |term: usize| {
            let (mean, spread) = pooled(runs.iter().map(|run| (1.0, (run[term], 0.0))));
            (mean, spread * (1.0 + RUNS as f64 * length / evidence) / (RUNS - 1) as f64)
        };
        let (means, variances) = (0..terms).map(of_term).unzip();
        Ok(Simulated { means, variances, groups: evidence / real.sqrt() })
    }
}
