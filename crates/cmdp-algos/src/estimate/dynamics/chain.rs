//! From the fitted trees to a Markov chain on the grid.

use cmdp_core::FeatureTable;

use super::{
    MOST_VARIABLES, Nodes, Partition, Trees,
    noise::{Atom, quantise},
    points::Points,
    trees::Fitted,
};
use crate::estimate::{Evidence, Model, Scale};

/// A pair's own steps begin to count once their mean misses the fit by this many squared standard errors.
const SIGNIFICANT_MISFIT: f64 = 6.0;
/// With this many they give half of the shape of the noise in any case.
const AMPLE_TRIES: f64 = 300.0;

pub(super) struct Fit<'a> {
    pub(super) points: &'a Points,
    pub(super) trees: &'a Trees,
    pub(super) fitted: &'a Fitted,
    pub(super) nodes: &'a Nodes,
}

/// The members of each of several groups.
struct Groups {
    starts: Vec<usize>,
    members: Vec<usize>,
}

impl Groups {
    fn new(groups: usize, group_of: impl Iterator<Item = (usize, usize)> + Clone) -> Self {
        let mut starts = vec![0; groups + 2];
        group_of.clone().for_each(|(_, group)| starts[group + 2] += 1);
        (2..starts.len()).for_each(|group| starts[group] += starts[group - 1]);
        let mut members = vec![0; starts[groups + 1]];
        for (member, group) in group_of {
            members[starts[group + 1]] = member;
            starts[group + 1] += 1;
        }
        Self { starts, members }
    }

    fn of(&self, group: usize) -> &[usize] {
        &self.members[self.starts[group]..self.starts[group + 1]]
    }
}

/// The residuals of one output over the steps taken at one pair.
#[derive(Clone, Copy, Default)]
struct Local {
    tries: f64,
    mean: f64,
    /// About that mean.
    squares: f64,
}

impl Local {
    /// The weight of the pair's own steps against the tree's prediction, by a James-Stein rule.
    ///
    /// `noise` is the variance that steps at one pair are expected to have, and `visits` are its node's.
    fn weight(self, noise: f64, visits: f64) -> f64 {
        // A few unlucky tries that agree must not look certain.
        let variance = (self.squares / self.tries).max(noise).max(0.0);
        // Nor must they rule the pair out for good, so its neglect raises the evidence that is needed.
        let threshold = SIGNIFICANT_MISFIT.max(2.0 * (visits / self.tries).ln());
        // Without steps or without misfit the ratio is not a number, and counts for nothing.
        (1.0 - threshold * variance / (self.tries * self.mean * self.mean)).max(0.0)
    }
}

/// Sums probabilities by node.
struct Masses {
    by_node: Vec<f64>,
    touched: Vec<u32>,
    total: f64,
}

impl Masses {
    fn add(&mut self, nodes: &Nodes, state: &[f64], mass: f64) {
        nodes.interpolate(state, |node, weight| {
            // Rounding must not connect what the system does not.
            if weight > 1e-7 {
                if self.by_node[node] == 0.0 {
                    self.touched.push(node as u32);
                }
                self.by_node[node] += mass * weight;
                self.total += mass * weight;
            }
        });
    }

    fn drain(&mut self) -> impl Iterator<Item = (u32, f64)> {
        let (total, by_node) = (std::mem::take(&mut self.total), &mut self.by_node);
        self.touched
            .drain(..)
            .map(move |node| (node, std::mem::take(&mut by_node[node as usize]) / total))
    }
}

impl Fit<'_> {
    /// A table comes with the state that each node stands for.
    pub(super) fn model(
        &self,
        table: Option<(&FeatureTable, &[usize])>,
        scale: &Scale,
        work: &mut f64,
    ) -> Model {
        let Self { points, trees, nodes, .. } = *self;
        let Points { variables, terms, .. } = *points;
        let outputs = variables + terms;
        let node_of: Vec<_> =
            (0..points.len()).map(|point| nodes.nearest(points.input(point))).collect();
        let (first_pair, labels) = self.actions(table, &node_of);
        let pair_of = |point: usize| {
            let (label, first) =
                (points.input(point)[variables] as usize, first_pair[node_of[point]]);
            let offered = &labels[first..first_pair[node_of[point] + 1]];
            Some((
                point,
                first + crate::estimate::position_of(offered.iter().copied(), label as u32, label)?,
            ))
        };
        let pair_of: Vec<_> = (0..points.len()).filter_map(pair_of).collect();
        let own = Groups::new(labels.len(), pair_of.into_iter());
        let predictions = &self.fitted.predictions;
        let (mut locals, noise_shares) = self.locals(&own, labels.len(), predictions);
        let regions = Partition::new(nodes, &first_pair, &labels, Partition::PARTS);
        let shifts = self.shifts(&regions, &mut locals);
        // The residual of one outcome.
        let residuals = |point: usize| {
            let (state, predicted) = (points.input(point), &predictions[point * outputs..]);
            points.outcomes(point).map(move |(weight, next)| {
                let mut residual = [0.0; MOST_VARIABLES];
                (0..variables).for_each(|i| residual[i] = next[i] - state[i] - predicted[i]);
                (residual, weight)
            })
        };
        let in_leaf = Groups::new(
            trees.displacements.leaves.len(),
            self.fitted.leaves.iter().map(|&leaf| leaf as usize).enumerate(),
        );
        let noise = |leaf: usize| {
            let members = in_leaf.of(leaf);
            let mut all: Vec<Atom> = members.iter().flat_map(|&point| residuals(point)).collect();
            quantise(&mut all, &nodes.spacings(points.input(members[members.len() / 2])))
        };
        let noises: Vec<_> = (0..trees.displacements.leaves.len()).map(noise).collect();

        let mut model = Model::new(terms);
        let mut masses =
            Masses { by_node: vec![0.0; nodes.len()], touched: Vec::new(), total: 0.0 };
        let (mut means, mut variances, mut spread) = (vec![0.0; terms], vec![0.0; terms], 0);
        for node in 0..nodes.len() {
            let (mut input, mut resolution) =
                (nodes.values(node), nodes.spacings(&nodes.values(node)));
            resolution.push(1.0);
            let pairs = first_pair[node]..first_pair[node + 1];
            let visits: f64 = pairs.clone().map(|pair| locals[pair * outputs].tries).sum();
            for pair in pairs {
                input[variables] = labels[pair].into();
                let (input, locals) = (&input[..=variables], &locals[pair * outputs..][..outputs]);
                let tries = locals[0].tries;
                let weight = |output: usize, variance: f64| {
                    locals[output].weight(noise_shares[output] * variance, visits)
                };
                let blend = |weight: f64, support: f64| match tries > 0.0 {
                    true => ((1.0 - weight).powi(2) / support + weight * weight / tries).recip(),
                    false => support,
                };

                let query = trees.query(input);
                let (position, centre) = (query.leaf, query.displacements());
                let leaf = &trees.displacements.leaves[position];
                let by_misfit =
                    (0..variables).map(|i| weight(i, leaf.variances[i])).fold(0.0, f64::max);
                // Many tries show the shape of the noise well before they improve on the fit's mean.
                let own_weight = by_misfit.max(tries / (tries + AMPLE_TRIES));
                // So small a weight is not worth the further successors.
                let own_weight = if own_weight < 0.1 { 0.0 } else { own_weight };
                let mut lead_to = |(residual, mass): Atom, share: f64| {
                    let next: [f64; MOST_VARIABLES] =
                        std::array::from_fn(|i| match i < variables {
                            true => {
                                input[i] + centre[i] + shifts[pair * variables + i] + residual[i]
                            }
                            false => 0.0,
                        });
                    masses.add(nodes, &next, mass * share);
                    spread += 1;
                };
                if own_weight < 1.0 - 1e-9 {
                    noises[position].iter().for_each(|&atom| lead_to(atom, 1.0 - own_weight));
                }
                if own_weight > 0.0 {
                    let atoms = own.of(pair).iter().flat_map(|&point| residuals(point));
                    for (mut residual, mass) in atoms {
                        let centring = 1.0 - by_misfit / own_weight;
                        residual
                            .iter_mut()
                            .zip(locals.iter().zip(&shifts[pair * variables..][..variables]))
                            .for_each(|(x, (local, shift))| *x -= centring * local.mean + shift);
                        lead_to((residual, mass), own_weight / tries);
                    }
                }
                if masses.total == 0.0 {
                    masses.add(nodes, input, 1.0);
                }
                let support = blend(by_misfit, leaf.support(input, &resolution));

                for term in 0..terms {
                    let ((mean, leaf), local) =
                        (trees.term(term, &query), locals[variables + term]);
                    let weight = weight(variables + term, leaf.variances[0]);
                    means[term] = mean + weight * local.mean;
                    let variance = (1.0 - weight) * leaf.variances[0]
                        + weight * local.squares / tries.max(1.0);
                    // The model has one support for a pair, so the variance stands in for the difference.
                    variances[term] =
                        variance * support / blend(weight, leaf.support(input, &resolution));
                }
                scale.apply(&mut means, &mut variances);
                model.push_pair(
                    Evidence { label: labels[pair], tries, support },
                    masses.drain(),
                    &means,
                    &variances,
                );
            }
            model.end_node();
        }
        *work += (15 * variables * spread + 60 * outputs * (labels.len() + points.len())) as f64;
        model
    }

    /// Takes from the displacements' residuals what those of each cell share, and returns it by pair.
    ///
    /// A tree needs far more evidence before it tells two actions apart. Until then neither would
    /// have a reason to be tried.
    fn shifts(&self, partition: &Partition, locals: &mut [Local]) -> Vec<f64> {
        let (variables, outputs) =
            (self.points.variables, self.points.variables + self.points.terms);
        let mut shifts = vec![0.0; partition.cells.len() * variables];
        for variable in 0..variables {
            let mut sums = vec![[0.0; 3]; partition.count];
            for (local, &cell) in locals[variable..].iter().step_by(outputs).zip(&partition.cells) {
                let [tries, total, squares] = &mut sums[cell];
                *tries += local.tries;
                *total += local.tries * local.mean;
                *squares += local.squares + local.tries * local.mean * local.mean;
            }
            for (pair, &cell) in partition.cells.iter().enumerate() {
                let [tries, total, squares] = sums[cell];
                let weight = 1.0 - SIGNIFICANT_MISFIT / 2.0 * squares / (total * total);
                if weight > 0.0 {
                    shifts[pair * variables + variable] += weight * total / tries;
                    locals[pair * outputs + variable].mean -= weight * total / tries;
                }
            }
        }
        shifts
    }

    /// Each node's first pair, and each pair's label.
    fn actions(
        &self,
        table: Option<(&FeatureTable, &[usize])>,
        node_of: &[usize],
    ) -> (Vec<usize>, Vec<u32>) {
        let mut offered = vec![0; self.nodes.len()];
        node_of
            .iter()
            .zip(&self.points.offered)
            .for_each(|(&node, &count)| offered[node] = count.max(offered[node]));
        let most = offered.iter().copied().max().unwrap_or(1);
        let (mut first_pair, mut labels) = (vec![0], Vec::new());
        for (node, offered) in offered.into_iter().enumerate() {
            match table.map(|(table, states)| (table, states[node])) {
                Some((table, state)) => {
                    let actions = 0..table.pairs().of(state).len();
                    labels.extend(actions.map(|action| table.action_label(state, action) as u32));
                }
                None => labels.extend(0..if offered == 0 { most } else { offered }),
            }
            first_pair.push(labels.len());
        }
        (first_pair, labels)
    }

    /// The residuals by pair and then by output, and the share of each output's that is noise
    /// rather than a difference between pairs.
    fn locals(&self, own: &Groups, pairs: usize, predictions: &[f64]) -> (Vec<Local>, Vec<f64>) {
        let outputs = self.points.variables + self.points.terms;
        let (mut locals, mut sums) =
            (vec![Local::default(); pairs * outputs], vec![(0.0, 0.0); outputs]);
        for (pair, locals) in locals.chunks_exact_mut(outputs).enumerate() {
            for (output, (local, (within, total))) in locals.iter_mut().zip(&mut sums).enumerate() {
                for &point in own.of(pair) {
                    let (weight, (mean, variance)) =
                        (self.points.weights[point], self.points.moments(point, output));
                    let residual = mean - predictions[point * outputs + output];
                    let deviation = residual - local.mean;
                    local.tries += weight;
                    local.mean += deviation * weight / local.tries;
                    local.squares += weight * (deviation * (residual - local.mean) + variance);
                }
                if local.tries > 1.0 {
                    *within += local.squares;
                    *total += (local.squares / local.tries + local.mean * local.mean)
                        * (local.tries - 1.0);
                }
            }
        }
        (locals, sums.into_iter().map(|(within, total)| (within / total).min(1.0)).collect())
    }
}
