//! The linear model that the sums give, under a prior that actions are alike and weights smooth.
//!
//! Least squares alone extrapolates wildly to an action that was seldom tried near a state, and a
//! maximum over actions seeks out those errors. The prior makes such an action resemble the state's
//! other actions, and features that overlap resemble each other. It costs a constant function nothing.

use std::borrow::Cow;

use cmdp_core::{Layout, LearnError, Row, Rows};
use cmdp_linalg::{Matrix, dot};

use super::{
    cholesky::Cholesky,
    sparse::{Accumulator, Sparse, by_successor, products},
};
use crate::{
    estimate::{RatioMove, Scale},
    experience::{States, Sums},
};

/// The prior is worth this many steps for each feature, times the root of their number. A finer
/// basis has fewer steps for each feature, and smaller differences between neighbours.
const PRIOR: f64 = 0.016;
/// The Gram matrix is lumped by a share of `1 / (LUMPING + sqrt(steps))`, which damps the modes
/// that many steps along the same few paths still leave undetermined.
const LUMPING: f64 = 200.0;
/// As a share of one step. It only settles what neither the steps nor the prior do.
const RIDGE: f64 = 0.01;

#[derive(Clone, Debug)]
pub(crate) struct Fit {
    rows: Rows,
    offsets: Vec<usize>,
    /// The successor that each of the model's states is, rising.
    pub(super) reached: Vec<usize>,
    /// For each successor, the sum of the vectors that led to it.
    flow: Rows,
    /// Of the Gram matrix, the prior's part included.
    factor: Cholesky,
    /// The weights that give about one over the number of steps behind a pair's prediction.
    pub(crate) novelty: Vec<f64>,
    /// The weights that predict each term less its mean, on the scale that was asked for.
    pub(crate) terms: Vec<Vec<f64>>,
    /// Each term's mean over the steps, and the variance that its fit leaves.
    pub(crate) means: Vec<f64>,
    pub(crate) variances: Vec<f64>,
    /// The share of the steps that led to each successor.
    pub(crate) arrivals: Vec<f64>,
    /// The weight of all steps.
    pub(super) total: f64,
    pub(crate) work: Work,
}

/// About the nanoseconds that each operation takes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Work {
    pub(crate) fitting: f64,
    pub(crate) regression: f64,
    /// A product with every pair's vector.
    pub(crate) pass: f64,
}

/// The Gram matrix `G` plus the prior's precision, without the ridge.
///
/// That is `(1 - theta) G + theta D(G) + prior (D(H) - S)`. `H` sums `phi phi'` over the successors'
/// pairs, `S` does so with each state's mean vector in the place of each of its own, and `D` puts
/// each row's absolute sum on the diagonal.
fn precision(
    gram: &Matrix,
    theta: f64,
    successors: States<'_>,
    prior: f64,
) -> Result<Sparse, LearnError> {
    let (pairs, mut sum) = (successors.rows, Accumulator::new(gram.width()));
    let mut means = Rows::new(pairs.layout().max(Layout::Sparse), gram.width());
    for span in successors.spans() {
        let scale = (span.len() as f64).sqrt().recip();
        span.for_each(|pair| sum.add_row(scale, pairs.row(pair)));
        sum.push_to(&mut means)?;
    }
    let (own, shared) = (products(pairs), products(&means));
    let lumped = |entries: &[(u32, f64)]| entries.iter().map(|entry| entry.1.abs()).sum::<f64>();
    let list = |index: usize| {
        if gram.row(index)[index] > 0.0 {
            sum.add_row(1.0, Row::Dense(gram.row(index)));
        }
        let seen = sum.take();
        seen.iter().for_each(|&(other, value)| sum.add(other as usize, (1.0 - theta) * value));
        shared[index].iter().for_each(|&(other, value)| sum.add(other as usize, -prior * value));
        sum.add(index, theta * lumped(&seen) + prior * lumped(&own[index]));
        sum.take()
    };
    Ok((0..gram.width()).map(list).collect())
}

/// About the nanoseconds that a product with `rows` takes.
fn product_work(rows: &Rows) -> f64 {
    let work = |row| match row {
        Row::OneHot(_) => 2.0,
        Row::Sparse(indices, _) => 4.0 + indices.len() as f64,
        Row::Dense(values) => 2.0 + values.len() as f64 / 3.0,
    };
    rows.iter().map(work).sum()
}

impl Fit {
    /// `squares` holds each term's sum of squares, over steps whose weights sum to `steps`.
    pub(super) fn new(
        sums: &Sums,
        successors: States<'_>,
        (squares, steps): (&[f64], f64),
        scale: &Scale,
    ) -> Result<Self, LearnError> {
        let (rows, dimension) = (successors.rows, successors.rows.width());
        let (mut is_used, mut norms) = (vec![false; dimension], 0.0);
        for row in rows.iter() {
            row.for_each(|index, value| is_used[index] |= value != 0.0);
            norms += row.norm().powi(2) / rows.len() as f64;
        }
        let used = is_used.iter().filter(|&&is_used| is_used).count();
        // The weight at each pair that makes one step for each feature.
        let unit = (used as f64 / rows.len() as f64).min(1.0);
        let (theta, prior) =
            ((LUMPING + steps.sqrt()).recip(), PRIOR * (used as f64).sqrt() * unit);
        let factor = Cholesky::new(
            &precision(&sums.gram, theta, successors, prior)?,
            RIDGE * norms.max(f64::MIN_POSITIVE),
        );
        let solved = |mut moment: Vec<f64>| {
            factor.solve(&mut moment);
            moment
        };
        let mut coverage = vec![0.0; dimension];
        rows.add_combination(&vec![unit; rows.len()], &mut coverage);
        let constant = solved(sums.moments[0].clone());

        let (mut terms, mut means, mut variances) = (Vec::new(), Vec::new(), Vec::new());
        for (term, (moment, squares)) in sums.moments[1..].iter().zip(squares).enumerate() {
            let (mean, width) = (
                dot(moment, &constant) / dot(&sums.moments[0], &constant).max(f64::MIN_POSITIVE),
                scale.width(term),
            );
            let centred: Vec<_> = moment
                .iter()
                .zip(&sums.moments[0])
                .map(|(own, ones)| (own - mean * ones) / width)
                .collect();
            let weights = solved(centred.clone());
            variances.push(
                ((squares - steps * mean * mean) / (width * width) - dot(&weights, &centred))
                    .max(0.0)
                    / steps,
            );
            means.push(scale.to_scaled(term, mean));
            terms.push(weights);
        }

        // A state that no step has led to plays no part in any backup. One stays in any case.
        let flow = by_successor(&sums.flow, successors.len(), dimension)?;
        let is_reached = |&state: &usize| state == 0 || flow.row(state).norm() > 0.0;
        let reached = Vec::from_iter((0..flow.len()).filter(is_reached));
        let (flow, mut arrivals) = (flow.select(&reached), vec![0.0; reached.len()]);
        let (mut pairs, mut offsets) = (Vec::new(), vec![0]);
        for &state in &reached {
            pairs.extend(successors.offsets[state]..successors.offsets[state + 1]);
            offsets.push(pairs.len());
        }
        let (whole_pass, rows) = (product_work(rows), rows.select(&pairs));
        flow.multiply(&constant, &mut arrivals);
        arrivals.iter_mut().for_each(|count| *count = count.max(f64::MIN_POSITIVE));
        let total: f64 = arrivals.iter().sum();
        arrivals.iter_mut().for_each(|count| *count /= total);

        let (pass, regression) = (
            product_work(&rows),
            product_work(&flow) + factor.size(1) / 2.0 + 20.0 * factor.len() as f64,
        );
        let fitting = factor.size(2) / 10.0
            + (used * dimension) as f64 / 2.0
            + whole_pass * whole_pass / successors.len() as f64
            + 20.0 * (whole_pass + regression);
        Ok(Self {
            rows,
            offsets,
            reached,
            novelty: solved(coverage),
            work: Work { fitting, regression, pass },
            flow,
            factor,
            terms,
            means,
            variances,
            arrivals,
            total,
        })
    }

    /// The same fit with the denominators that the scale adds to its ratios.
    pub(crate) fn shifted(&self, scale: &Scale) -> Cow<'_, Self> {
        let objective =
            scale.shift.map(|(per, multiple)| RatioMove { term: 0, per, zero: 0.0, multiple });
        let mut shifted = Cow::Borrowed(self);
        for own in objective.iter().chain(&scale.moves).filter(|own| own.multiple != 0.0) {
            let RatioMove { term, per, multiple, .. } = *own;
            let (fit, factor) = (shifted.to_mut(), multiple * scale.width(per) / scale.width(term));
            Row::Dense(&self.terms[per]).add_to(factor, &mut fit.terms[term]);
            fit.means[term] +=
                own.added(scale.to_unscaled(per, self.means[per]), 1.0) / scale.width(term);
            fit.variances[term] += factor * factor * self.variances[per];
        }
        shifted
    }

    /// The number of features that the steps and the successors have used.
    pub(crate) fn features(&self) -> usize {
        self.factor.len()
    }

    /// The model's states.
    pub(crate) fn states(&self) -> States<'_> {
        States { rows: &self.rows, offsets: &self.offsets }
    }

    /// Writes the weights that predict the next state's value. The ridge pulls towards a value of 0.
    pub(crate) fn regress(&self, values: &[f64], weights: &mut [f64]) {
        weights.fill(0.0);
        self.flow.add_combination(values, weights);
        self.factor.solve(weights);
    }

    /// The transpose of [`regress`](Self::regress): writes the signed distribution of the next
    /// state, given the mean feature vector, which is used up.
    pub(crate) fn advance(&self, mean: &mut [f64], next: &mut [f64]) {
        self.factor.solve(mean);
        self.flow.multiply(mean, next);
    }

    /// The variance of the next state's value that the features cannot predict, for values of mean 0.
    pub(crate) fn unexplained(&self, values: &[f64]) -> f64 {
        let mut moment = vec![0.0; self.rows.width()];
        self.flow.add_combination(values, &mut moment);
        let mut weights = moment.clone();
        self.factor.solve(&mut weights);
        let squares: f64 =
            values.iter().zip(&self.arrivals).map(|(value, share)| share * value * value).sum();
        (squares - dot(&weights, &moment) / self.total).max(0.0)
    }

    /// A draw of the error in a regression's weights, given independent draws of a step's error.
    pub(crate) fn draw_error(&self, noise: impl FnMut() -> f64) -> Vec<f64> {
        let mut error = vec![0.0; self.rows.width()];
        self.factor.solve_transposed(
            std::iter::repeat_with(noise).take(self.factor.len()).collect(),
            &mut error,
        );
        error
    }

    /// The weights that predict a weighted sum of the terms.
    pub(crate) fn weighted(&self, weights: &[f64]) -> Vec<f64> {
        let mut sum = vec![0.0; self.rows.width()];
        self.terms
            .iter()
            .zip(weights)
            .for_each(|(term, &weight)| Row::Dense(term).add_to(weight, &mut sum));
        sum
    }
}
