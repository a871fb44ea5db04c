//! Checks features against plain counts, on a finite model that is small enough to count.
//!
//! A regression on features that cannot express the values promises averages that no policy has,
//! and more data does not cure it. A table has no such bias, but more noise. The audit finds the
//! moment at which the first outweighs the second.

use cmdp_core::{FeatureTable, Row};
use cmdp_linalg::dot;

use super::Fit;
use crate::estimate::{Counts, Scale};
use crate::experience::States;

/// The audit is given up beyond this many distinct transitions, which bounds its memory.
const MOST_OUTCOMES: usize = 1 << 17;
/// Features that fit leave one unit of noise for each pair. They are refuted by this many.
const MISFIT: f64 = 3.0;
/// Further units, which keep chance from refuting them where the pairs are few.
const SPARE_MISFIT: f64 = 50.0;

#[derive(Clone, Debug)]
pub(crate) struct Audit {
    pub(crate) counts: Counts,
    pub(crate) has_refuted: bool,
}

/// What the tries of one pair were worth: their weighted terms, and the next states' values.
#[derive(Clone, Copy, Debug, Default)]
struct Worth {
    count: f64,
    mean: f64,
    /// The sum of squares about the mean.
    squares: f64,
}

impl Worth {
    fn of(counts: &Counts, pair: usize, weights: &[f64], values: &[f64]) -> Self {
        let mut worth = Self::default();
        for outcome in counts.tally.outcomes(pair) {
            let now: f64 = outcome.means().zip(weights).map(|(mean, w)| mean * w).sum();
            let within: f64 = outcome.variances().zip(weights).map(|(v, w)| v * w * w).sum();
            let deviation = now + values[outcome.next] - worth.mean;
            let share = outcome.count / (worth.count + outcome.count);
            worth.squares += outcome.count * within + worth.count * share * deviation * deviation;
            worth.mean += share * deviation;
            worth.count += outcome.count;
        }
        worth
    }
}

impl Audit {
    /// Goes on from `counts`, which must hold the same steps as the regression.
    pub(crate) fn new(mut counts: Counts, table: &FeatureTable) -> Self {
        let possible = table.pairs().pair_count().saturating_mul(table.pairs().state_count());
        counts.room = possible.min(MOST_OUTCOMES) + 1;
        counts.tally.reserve(counts.room);
        Self { counts, has_refuted: false }
    }

    /// Multiplies the weight of every step so far by `factor`.
    pub(super) fn discount(&mut self, table: &FeatureTable, factor: f64) {
        (0..table.pairs().pair_count()).for_each(|pair| self.counts.tally.discount(pair, factor));
    }

    /// The lack-of-fit test of the weighted terms plus the next state's value: how far the pairs'
    /// means lie from the regression, against their noise.
    pub(super) fn check(
        &mut self,
        (fit, table): (&Fit, &FeatureTable),
        scale: &Scale,
        weights: &[f64],
        value: &[f64],
        steps: f64,
    ) {
        let states = States { rows: table.rows(), offsets: table.pairs().offsets() };
        let best = |pairs: std::ops::Range<usize>| {
            pairs.map(|pair| states.rows.row(pair).dot(value)).fold(f64::MIN, f64::max)
        };
        let mut values: Vec<_> = states.spans().map(best).collect();
        let reached =
            |values: &[f64]| Vec::from_iter(fit.reached.iter().map(|&state| values[state]));
        let centre = dot(&reached(&values), &fit.arrivals);
        values.iter_mut().for_each(|value| *value -= centre);
        let mut fitted = vec![0.0; value.len()];
        fit.regress(&reached(&values), &mut fitted);
        Row::Dense(&fit.weighted(weights)).add_to(1.0, &mut fitted);
        // The counts are not on the fit's scale.
        let slopes: Vec<_> =
            weights.iter().enumerate().map(|(term, weight)| weight / scale.width(term)).collect();
        let offset: f64 = weights
            .iter()
            .enumerate()
            .map(|(term, weight)| weight * (scale.to_scaled(term, 0.0) - fit.means[term]))
            .sum();

        let (mut pairs, mut misfit, mut noise) = (0.0, 0.0, 0.0);
        for (pair, row) in states.rows.iter().enumerate() {
            let worth = Worth::of(&self.counts, pair, &slopes, &values);
            if worth.count > 0.0 {
                let predicted = row.dot(&fitted);
                let residual = worth.mean + offset - predicted;
                // The second part sums to twice the prior's penalty, which exceeds the misfit that the prior causes.
                misfit += worth.count * residual * (residual - 2.0 * predicted);
                noise += worth.squares;
                pairs += 1.0;
            }
        }
        // Only repeated tries tell noise from misfit.
        self.has_refuted = steps >= MISFIT * pairs
            && misfit > (MISFIT * pairs + SPARE_MISFIT) * noise / (steps - pairs);
    }
}
