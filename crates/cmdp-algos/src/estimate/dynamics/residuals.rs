//! What the trees leave unexplained, and how far a region or a pair is corrected by it.
//!
//! A tree needs far more evidence before it bends, or tells two actions apart. Until then the run
//! would have no reason to go where that evidence is.

use std::ops::Range;

use super::{Cells, Layout, Partition, groups::Groups, points::Points};

/// A pair's own steps begin to count once their mean misses the fit by this many squared standard
/// errors, and a cell's at half of that.
const SIGNIFICANT_MISFIT: f64 = 6.0;

/// The residuals of one output over the steps taken at one pair.
#[derive(Clone, Copy, Default)]
pub(super) struct Local {
    pub(super) tries: f64,
    /// What the pair's cells add to the tree's prediction.
    pub(super) shift: f64,
    /// The mean of what is then left, and the squares about it.
    pub(super) mean: f64,
    pub(super) squares: f64,
}

pub(super) struct Residuals {
    /// The points nearest to each pair.
    pub(super) own: Groups,
    /// By pair and then by output.
    locals: Vec<Local>,
    /// By output, the share that is noise rather than a difference between pairs.
    noise_shares: Vec<f64>,
}

impl Residuals {
    /// `predictions` are by point and then by output, for these of the points' `outputs`.
    pub(super) fn new(
        points: &Points,
        (outputs, predictions): (Range<usize>, &[f64]),
        layout: &Layout,
    ) -> Self {
        let (pairs, width) = (layout.labels.len(), outputs.len());
        let pair_of = |point: usize| {
            let node = layout.nodes.nearest(points.input(point));
            Some((point, layout.pair(node, points.label(point))?))
        };
        let pair_of: Vec<_> = (0..points.len()).filter_map(pair_of).collect();
        let own = Groups::new(pairs, pair_of.into_iter());
        let (mut locals, mut sums) =
            (vec![Local::default(); pairs * width], vec![(0.0, 0.0); width]);
        for (pair, locals) in locals.chunks_exact_mut(width).enumerate() {
            for (output, (local, (within, total))) in locals.iter_mut().zip(&mut sums).enumerate() {
                for &point in own.of(pair) {
                    let (mean, variance) = points.moments(point, outputs.start + output);
                    let residual = mean - predictions[point * width + output];
                    let (weight, deviation) = (points.weights[point], residual - local.mean);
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
        let noise_shares = sums.into_iter().map(|(within, total)| (within / total).min(1.0));
        let mut residuals = Self { own, locals, noise_shares: noise_shares.collect() };
        let variables = points.variables;
        let (moves, terms): (Vec<_>, Vec<_>) =
            (0..width).partition(|output| outputs.start + output < variables);
        let mut shift = |cells: Cells, outputs: &[usize]| {
            let partition = Partition::new(layout, cells);
            outputs.iter().for_each(|&output| residuals.shift(&partition, output));
        };
        (0..variables).for_each(|variable| shift(Cells::Bands(variable), &terms));
        shift(Cells::Regions, &moves);
        residuals
    }

    /// Moves to the shifts what the pairs of each cell share, by a James-Stein rule.
    fn shift(&mut self, partition: &Partition, output: usize) {
        let (width, mut sums) = (self.noise_shares.len(), vec![[0.0; 3]; partition.count]);
        for (local, &cell) in self.locals[output..].iter().step_by(width).zip(&partition.cells) {
            let [tries, total, squares] = &mut sums[cell];
            *tries += local.tries;
            *total += local.tries * local.mean;
            *squares += local.squares + local.tries * local.mean * local.mean;
        }
        let locals = self.locals[output..].iter_mut().step_by(width);
        for (local, &cell) in locals.zip(&partition.cells) {
            let [tries, total, squares] = sums[cell];
            let weight = 1.0 - SIGNIFICANT_MISFIT / 2.0 * squares / (total * total);
            if weight > 0.0 {
                local.shift += weight * total / tries;
                local.mean -= weight * total / tries;
            }
        }
    }

    /// A pair's residuals, by output.
    #[inline]
    pub(super) fn of(&self, pair: usize) -> &[Local] {
        &self.locals[pair * self.noise_shares.len()..][..self.noise_shares.len()]
    }

    /// The weight of a pair's own steps against the prediction of a leaf with this `variance`.
    pub(super) fn weight(&self, pair: usize, output: usize, variance: f64) -> f64 {
        let Local { tries, mean, squares, .. } = self.of(pair)[output];
        // A few unlucky tries that agree must not look certain.
        let variance = (squares / tries).max(self.noise_shares[output] * variance).max(0.0);
        // Without steps or without misfit the ratio is not a number, and counts for nothing.
        (1.0 - SIGNIFICANT_MISFIT * variance / (tries * mean * mean)).max(0.0)
    }
}
