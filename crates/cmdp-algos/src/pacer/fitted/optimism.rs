//! The optimistic model on a grid: what each pair is taken to do, given how little is known near it.
//!
//! The bonus comes from counts in regions of several sizes. The trees' own standard errors would not
//! do: they are too large in a small leaf, whose error is misfit that more tries cannot cure, and too
//! small for an action that a slope merely passes over.

use crate::{
    estimate::{
        Model,
        dynamics::{Cells, Layout, Partition},
    },
    pacer::{
        mdp::{Mdp, Pairs},
        plan::Request,
        tabular::optimism::CONFIDENCE,
    },
};

/// The bonus of a pair, in units of its novelty times the root of the steps.
const OPTIMISM: f64 = 0.005;
/// The share of the variance of the next state's value that counts towards a bonus.
const NEXT_STATE: f64 = 0.1;
/// The prior weight, in tries, of a move towards the most visited node from one at which every action
/// misses a bound. Without it, a leaf that was fitted to a few steps can make such a place look absorbing.
const RETURN: f64 = 0.3;
/// Deep in debt, an untried pair's bounded terms are taken to be worse by this many deviations. No
/// price keeps a plan away from a pair that the fit takes to be free of risk.
const RISK: f64 = 0.5;

pub(super) struct Optimism<'a> {
    model: &'a Model,
    layout: &'a Layout,
    /// By pair, the steps taken near it.
    coverage: Vec<f64>,
    /// By pair, the chance that something unforeseen lies there, if that covers everything, one region
    /// or one node, and would show at the first try.
    novelties: Vec<f64>,
    /// By pair, the steps that took its action in its region.
    regional: Vec<f64>,
    /// By node, the values under which an uncertain next state earns a bonus. Empty for no such bonus.
    pub(super) values: Vec<f64>,
}

impl<'a> Optimism<'a> {
    pub(super) fn new(model: &'a Model, layout: &'a Layout, coverage: Vec<f64>) -> Self {
        let chance = |cells: usize, tries: f64| (cells as f64 * (1.0 + tries)).recip();
        let mut novelties: Vec<_> =
            coverage.iter().map(|&own| chance(coverage.len(), own)).collect();
        let mut regional = Vec::new();
        for kind in [Cells::Actions, Cells::Regions] {
            let Partition { cells, count } = Partition::new(layout, kind);
            let mut tries = vec![0.0; count];
            coverage.iter().zip(&cells).for_each(|(own, &cell)| tries[cell] += own);
            regional = cells.iter().map(|&cell| tries[cell]).collect();
            novelties
                .iter_mut()
                .zip(cells)
                .for_each(|(sum, cell)| *sum += chance(count, tries[cell]));
        }
        Self { model, layout, coverage, novelties, regional, values: Vec::new() }
    }

    pub(super) fn mdp(&self, request: &Request<'_>, tolerance: f64) -> Mdp {
        let Self { model, layout, coverage, novelties, regional, values } = self;
        let optimism = OPTIMISM * request.exploration * request.affordable * request.steps.sqrt();
        let spare_tries = request.steps.sqrt() / model.pair_count() as f64;
        let confidence =
            CONFIDENCE * request.exploration * request.affordable * spare_tries.min(2.0).sqrt();
        let risk = |(constraint, bound): (usize, &f64)| {
            let variance = bound * (1.0 - bound) * request.queues.exposure(constraint);
            RISK * (1.0 - request.affordable).max(0.0) * variance.max(0.0).sqrt()
        };
        let risks =
            Vec::from_iter([0.0].into_iter().chain(request.bounds.iter().enumerate().map(risk)));
        let by_visits = |&a: &usize, &b: &usize| model.visits(a).total_cmp(&model.visits(b));
        let most_visited = (0..model.node_count()).max_by(by_visits).unwrap_or(0);
        let (mut terms, no_terms) = (vec![0.0; model.terms], vec![0.0; model.terms]);
        Mdp::new(model, request, tolerance, |node, mdp| {
            let visits = model.visits(node);
            let misses = |(term, bound): (usize, &f64)| {
                model.pairs(node).all(|pair| model.means(pair)[term] < *bound)
            };
            // A policy that is handed out must find its own way back.
            let prior = if request.exploration > 0.0 && (1..).zip(&request.bounds).any(misses) {
                RETURN
            } else {
                0.0
            };
            let back = layout.nodes.towards(node, most_visited);
            for pair in model.pairs(node) {
                let chance = prior / (1.0 + coverage[pair].max(model.evidence[pair].support));
                mdp.successor(back, chance);
                for &(next, p) in model.successors(pair) {
                    mdp.successor(next as usize, (1.0 - chance) * p);
                }
                for ((term, mean), risk) in terms.iter_mut().zip(model.means(pair)).zip(&risks) {
                    *term = mean * (1.0 - risk / (1.0 + coverage[pair]));
                }
                // A noisy objective needs tries at each pair to tell the actions apart.
                let tries = 1.0 + coverage[pair];
                let neglect = (visits / tries).ln().max(0.0);
                let of_objective = model.variances(pair)[0] / tries;
                // And a few unlucky moves must not rule an action out of a whole region for good.
                let moves =
                    if values.is_empty() { 0.0 } else { model.spread(pair, &no_terms, values).1 };
                let of_moves = NEXT_STATE * moves / (1.0 + regional[pair]);
                let width = confidence * ((of_objective + of_moves) * neglect).sqrt();
                mdp.end_pair(&terms, (optimism * novelties[pair] + width).min(1.0));
            }
        })
    }
}
