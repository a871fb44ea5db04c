//! Policies tabulated on a grid that is finer than the model's, as the best action changes between
//! that one's nodes.

use std::ops::Range;

use cmdp_core::{
    LearnError, Variable,
    continuous::{Grid, GridPolicy},
};
use cmdp_plan::BestResponse;
use rustc_hash::FxHashMap;

use crate::{
    estimate::{Model, dynamics::Layout},
    offline::{THIN_SUPPORT, numerical},
    pacer::{
        fitted::Policies,
        mdp::{Mdp, Pairs, tolerance},
        plan::Request,
    },
};

/// The most probabilities in a policy.
const MOST_PROBABILITIES: usize = 200_000;
/// The parts of each axis that give the regions in which the run is known to have been.
const PARTS: usize = 16;
/// Where the run has not been, an action stands unless it delays the way back by this many steps.
const MOST_DELAY: f64 = 0.5;

pub(super) struct Tables {
    names: Vec<String>,
    grid: Grid,
    actions: usize,
    /// By point: the actions that it offers, and whether the run has hardly been there.
    points: Vec<(usize, bool)>,
    back: Policies,
    /// By policy, the action at each point.
    tables: Vec<Vec<u32>>,
}

/// The finest division of the `coarse` grid's intervals, into up to 8 parts, with at most `most` points.
fn refined(coarse: &Grid, variables: &[Variable], most: usize) -> Result<Grid, LearnError> {
    let refine = |parts: usize| -> Vec<Vec<f64>> {
        let refine = |(axis, variable): (&Vec<f64>, &Variable)| {
            let between = |ends: &[f64]| {
                let (low, width) = (ends[0], ends[1] - ends[0]);
                (0..parts).map(move |part| low + width * part as f64 / parts as f64)
            };
            let values = axis.windows(2).flat_map(between).chain(axis.last().copied());
            let mut values: Vec<_> =
                values.map(|x| if variable.whole { x.round() } else { x }).collect();
            values.dedup();
            values
        };
        coarse.axes().iter().zip(variables).map(refine).collect()
    };
    let size = |axes: &Vec<Vec<f64>>| axes.iter().map(|axis| axis.len() as f64).product::<f64>();
    let axes = (2..=8).rev().map(refine).find(|axes| size(axes) <= most as f64);
    axes.map_or_else(|| Ok(coarse.clone()), |axes| Grid::new(axes).map_err(numerical))
}

/// By node, the steps taken in its region. On a fine grid, a way between two regimes would otherwise
/// look unknown. A node on the edge stands for all that lies beyond, so only its own steps count.
fn visits_nearby(layout: &Layout, coverage: &[f64]) -> Vec<f64> {
    let nodes = &layout.nodes;
    let regions = Vec::from_iter((0..nodes.len()).map(|node| nodes.region(node, |_| PARTS)));
    let own = |node: usize| coverage[layout.pairs(node)].iter().sum::<f64>();
    let mut visits = FxHashMap::<usize, f64>::default();
    regions
        .iter()
        .enumerate()
        .for_each(|(node, &region)| *visits.entry(region).or_default() += own(node));
    let nearby = |(node, region): (usize, &usize)| {
        let mut positions = nodes.grid.positions(nodes.points[node]).zip(nodes.grid.axes());
        let is_on_edge = positions.any(|(at, axis)| at == 0 || at + 1 == axis.len());
        if is_on_edge { own(node) } else { visits[region] }
    };
    regions.iter().enumerate().map(nearby).collect()
}

/// The policy that spends the most time at nodes with many `visits`.
fn way_back(
    (model, layout): (&Model, &Layout),
    visits: &[f64],
    request: &Request<'_>,
) -> Result<Policies, LearnError> {
    let request = &Request { bonus_shares: vec![0.0], is_brief: false, ..request.clone() };
    let mut mdp = Mdp::new(model, request, tolerance(model, request.steps), |node, mdp| {
        for pair in model.pairs(node) {
            model.successors(pair).iter().for_each(|&(next, p)| mdp.successor(next as usize, p));
            mdp.end_pair(&[visits[node] / (visits[node] + THIN_SUPPORT)], 0.0);
        }
    });
    mdp.evaluate(&vec![0; visits.len()], &[1.0])?;
    let best = mdp.respond(&[1.0])?.payload;
    Ok(Policies { layout: layout.clone(), advantages: vec![mdp.advantages(&best)] })
}

impl Tables {
    /// `coverage` has the steps taken near each pair.
    pub(super) fn new(
        (model, layout): (&Model, &Layout),
        coverage: &[f64],
        variables: &[Variable],
        request: &Request<'_>,
    ) -> Result<Self, LearnError> {
        let nodes = &layout.nodes;
        let visits = visits_nearby(layout, coverage);
        let back = way_back((model, layout), &visits, request)?;
        let actions = 1 + layout.labels.iter().max().map_or(0, |&label| label as usize);
        let grid = refined(&nodes.grid, variables, MOST_PROBABILITIES / actions)?;
        let point = |point: usize| {
            let state = Vec::from_iter(grid.values(point));
            let offered = layout.pairs(nodes.nearest(&state)).len();
            // The fit's signals are guesses there, and a plan that trusts them may never return.
            let is_unknown =
                nodes.around(&state).map(|(node, weight)| weight * visits[node]).sum::<f64>()
                    < THIN_SUPPORT;
            (offered, is_unknown)
        };
        let points = (0..grid.point_count()).map(point).collect();
        let names = variables.iter().map(|variable| variable.name.clone()).collect();
        Ok(Self { names, grid, actions, points, back, tables: Vec::new() })
    }

    /// The steps by which an action puts off the return to where the run has been.
    fn delay(&self, state: &[f64], action: usize) -> f64 {
        let Policies { layout, advantages } = &self.back;
        let at = |(node, weight): (usize, f64)| {
            Some(
                -weight
                    * advantages[0][layout.pairs(node)][layout.position(node, action, action)?],
            )
        };
        layout.nodes.around(state).filter_map(at).sum()
    }

    /// Tabulates one of `policies`, and returns the table's number.
    pub(super) fn add(&mut self, policies: &Policies, policy: usize) -> usize {
        let mut state = Vec::new();
        let action = |(point, &(offered, is_unknown)): (usize, &(usize, bool))| {
            state.clear();
            state.extend(self.grid.values(point));
            let own = policies.action(policy, &state, 0..offered);
            let strays = is_unknown && self.delay(&state, own) > MOST_DELAY;
            (if strays { self.back.action(0, &state, 0..offered) } else { own }) as u32
        };
        self.tables.push(self.points.iter().enumerate().map(action).collect());
        self.tables.len() - 1
    }

    /// Adds a table for each action, or for up to `most` that are evenly spaced, and returns their numbers.
    pub(super) fn add_constants(&mut self, most: usize) -> Range<usize> {
        let (first, count) = (self.tables.len(), self.actions.min(most));
        for position in 0..count {
            let constant = position * (self.actions - 1) / (count - 1).max(1);
            let action = |&(offered, _): &(usize, _)| constant.min(offered - 1) as u32;
            self.tables.push(self.points.iter().map(action).collect());
        }
        first..self.tables.len()
    }

    /// The policy that draws one of the tables at each step, by these shares.
    pub(super) fn blend(&self, shares: &[(usize, f64)]) -> Result<GridPolicy, LearnError> {
        let mut probabilities = vec![0.0; self.points.len() * self.actions];
        for &(table, share) in shares {
            let rows = probabilities.chunks_exact_mut(self.actions).zip(&self.tables[table]);
            rows.for_each(|(row, &action)| row[action as usize] += share);
        }
        GridPolicy::new(self.names.clone(), self.grid.clone(), self.actions, probabilities)
            .map_err(numerical)
    }
}
