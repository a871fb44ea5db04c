//! Least-squares value iteration over a receding horizon: every step acts on the first of `H` steps.
//!
//! Only differences of values matter then, so they are centred at each step back, and the bonus is
//! scaled by their spread in the data instead of by `H`.

use cmdp_core::{FeatureError, Features, Row};
use cmdp_linalg::{GramInverse, Matrix, dot};

use super::{Parameters, values::Values};
use crate::{
    experience::Experience,
    observer::Seen,
    saved::{
        check::{self, Checked, FINITE, NON_NEGATIVE, Within},
        format_2, matrix_rows, restore_matrix,
    },
    softmax::{mean_by_state, softmax_by_state},
};

/// The variance that is added to the residuals', over the square root of the steps. Without it the
/// bonus would be as small as the rewards seen so far, however much greater the others may be.
const PRIOR_VARIANCE: f64 = 0.3;

/// The weight of the bonus's second-order term, relative to the first's, for each unit of
/// `ln(1 + t / d)`. Without it a pair whose first tries were unlucky is never tried again.
const SECOND_ORDER: f64 = 0.6;

#[derive(Clone, Debug)]
pub(super) struct RecedingPlan {
    /// `w_j` of the first step, by term.
    weights: Matrix,
    /// For each term, the least and the greatest of its regression's targets.
    ranges: Vec<(f64, f64)>,
    /// `sigma`, the standard deviation of the priced residuals.
    deviation: f64,
    /// `M`, the priced value of a pair that nothing is known of.
    ceiling: f64,
    /// `ln(1 + t / d)`
    logarithm: f64,
    inverse: GramInverse,
    /// Each pair's `sqrt(phi' Lambda^-1 phi)`, for a table. Acting then needs no matrix.
    bonuses: Vec<f64>,
}

impl RecedingPlan {
    pub(super) fn new(
        terms: usize,
        experience: &Experience,
        features: &impl Features,
    ) -> Result<Self, FeatureError> {
        Self {
            weights: Matrix::zeros(terms, features.dimension()),
            ranges: vec![(0.0, 1.0); terms],
            deviation: 0.0,
            ceiling: 1.0,
            logarithm: 0.0,
            inverse: experience.inverse().clone(),
            bonuses: Vec::new(),
        }
        .with_bonuses(experience, features)
    }

    fn with_bonuses(
        mut self,
        experience: &Experience,
        features: &impl Features,
    ) -> Result<Self, FeatureError> {
        if let Some(table) = experience.table(features) {
            self.inverse.bonuses(table.rows(), &mut self.bonuses)?;
        }
        Ok(self)
    }

    /// Goes `H` steps back, or until the priced values are steady.
    ///
    /// `squares` has each term's sum of squares over the steps so far.
    pub(super) fn update(
        &mut self,
        parameters: &Parameters,
        (experience, squares): (&Experience, &[f64]),
        features: &impl Features,
        multipliers: &[f64],
        values: &mut Values,
    ) -> Result<(), FeatureError> {
        let (states, steps) = (experience.successors(features), experience.steps() as f64);
        if steps == 0.0 || states.len() == 0 {
            return Ok(());
        }
        let prices = Vec::from_iter([1.0].iter().chain(multipliers).copied());
        let best_reward: f64 = prices.iter().sum();
        let frequencies = experience.frequencies(states.len());
        let seen = Vec::from_iter((0..states.len()).filter(|&state| frequencies[state] > 0.0));
        let range = |values: &[f64]| {
            (seen.iter().map(|&state| values[state]))
                .fold((0.0_f64, 0.0_f64), |(low, high), value| (low.min(value), high.max(value)))
        };
        let packed = experience.flow().packed();
        let flow = packed.as_ref().unwrap_or(experience.flow());
        self.inverse.clone_from(experience.inverse());
        self.inverse.bonuses(states.rows, &mut values.bonuses)?;
        if experience.table(features).is_some() {
            self.bonuses.clone_from(&values.bonuses);
        }

        // The last step fits the signals alone.
        let (mut signal_fit, mut signal_variance) = (vec![0.0; features.dimension()], 0.0);
        for (term, price) in prices.iter().enumerate() {
            let (moment, weights) = (experience.moment(term), self.weights.row_mut(term));
            self.inverse.solve(moment, weights);
            Row::Dense(weights).add_to(*price, &mut signal_fit);
            signal_variance +=
                price * price * (squares[term] - dot(moment, weights)).max(0.0) / steps;
        }
        signal_variance += PRIOR_VARIANCE * best_reward * best_reward / steps.sqrt();
        self.ranges.fill((0.0, 1.0));
        self.logarithm = (steps / features.dimension() as f64).ln_1p();
        (self.deviation, self.ceiling) = (signal_variance.sqrt(), best_reward);
        let mean_reward = dot(&signal_fit, experience.feature_sum()) / steps;

        let [mut priced, mut later] = [(); 2].map(|()| vec![0.0; states.len()]);
        let [mut future, mut future_fit] = [(); 2].map(|()| signal_fit.clone());
        for _ in 1..parameters.horizon {
            let pairs = states.rows.len();
            values.action_values.resize(prices.len() * pairs, 0.0);
            for (term, fitted) in values.action_values.chunks_exact_mut(pairs).enumerate() {
                states.rows.multiply(self.weights.row(term), fitted);
            }
            self.choose(parameters, multipliers, states.offsets, values);

            std::mem::swap(&mut priced, &mut later);
            priced.fill(0.0);
            future.fill(0.0);
            future_fit.iter_mut().zip(&signal_fit).for_each(|(fit, own)| *fit = -own);
            let Values { policy, action_values, state_values, target, .. } = values;
            for (term, &price) in prices.iter().enumerate() {
                mean_by_state(policy, &action_values[term * pairs..], states.offsets, state_values);
                let mean = dot(&frequencies, state_values);
                state_values.iter_mut().for_each(|value| *value -= mean);
                let (low, high) = range(state_values);
                self.ranges[term] = (low, high + 1.0);
                Row::Dense(state_values).add_to(price, &mut priced);

                target.clear();
                target.resize(future.len(), 0.0);
                flow.add_weighted(state_values, target);
                Row::Dense(target).add_to(price, &mut future);
                Row::Dense(experience.moment(term)).add_to(1.0, target);
                self.inverse.solve(target, self.weights.row_mut(term));
                Row::Dense(self.weights.row(term)).add_to(price, &mut future_fit);
            }
            let square: f64 = frequencies.iter().zip(&priced).map(|(p, v)| p * v * v).sum();
            let variance = (square - dot(&future, &future_fit) / steps).max(0.0);
            self.deviation = (signal_variance + variance).sqrt();
            self.ceiling = range(&priced).1 + mean_reward;

            Row::Dense(&priced).add_to(-1.0, &mut later);
            let (least, most) = range(&later);
            if most - least < parameters.tolerance * best_reward {
                break;
            }
        }
        Ok(())
    }

    /// Clips the fitted action values, adds the bonuses to the reward's, and takes the soft-max.
    fn choose(
        &self,
        parameters: &Parameters,
        multipliers: &[f64],
        offsets: &[usize],
        Values { bonuses, action_values, policy, .. }: &mut Values,
    ) {
        policy.clear();
        policy.resize(bonuses.len(), 0.0);
        let terms = action_values.chunks_exact_mut(bonuses.len()).zip(&self.ranges);
        for ((values, &(low, high)), price) in terms.zip([1.0].iter().chain(multipliers)) {
            for (value, priced) in values.iter_mut().zip(&mut *policy) {
                *value = value.max(low).min(high);
                *priced += price * *value;
            }
        }
        let first = parameters.beta * self.deviation;
        let second = parameters.ridge * self.ceiling + SECOND_ORDER * self.logarithm * first;
        for ((reward, priced), bonus) in action_values.iter_mut().zip(&mut *policy).zip(&*bonuses) {
            let (bonus, room) = (bonus * (first + second * bonus), self.ceiling - *priced);
            // A value past the ceiling would raise the next ceiling and deviation, at every step back.
            *reward += bonus.min(room.max(0.0));
            *priced = parameters.alpha * (*priced + bonus.min((room + first).max(0.0)));
        }
        softmax_by_state(policy, offsets);
    }

    /// Fills `values` for one state, at the present multipliers.
    pub(super) fn evaluate_state(
        &self,
        parameters: &Parameters,
        multipliers: &[f64],
        state: &Seen<'_>,
        values: &mut Values,
    ) -> Result<(), FeatureError> {
        let weights = (0..self.ranges.len()).map(|term| self.weights.row(term));
        values.fit(state, &self.bonuses, &self.inverse, weights)?;
        self.choose(parameters, multipliers, &[0, state.action_count()], values);
        Ok(())
    }

    pub(super) fn snapshot(&self) -> format_2::RecedingPlan {
        format_2::RecedingPlan {
            weights: matrix_rows(&self.weights),
            ranges: self.ranges.clone(),
            deviation: self.deviation,
            ceiling: self.ceiling,
            logarithm: self.logarithm,
            gram: format_2::Gram::of(&self.inverse),
        }
    }

    pub(super) fn restore(
        saved: format_2::RecedingPlan,
        terms: usize,
        experience: &Experience,
        features: &impl Features,
    ) -> Checked<Self> {
        let plan = Self {
            weights: restore_matrix("weights", saved.weights, (terms, features.dimension()))?,
            ranges: check::pairs("ranges", saved.ranges, terms, (FINITE, FINITE))?,
            deviation: check::value("deviation", saved.deviation, NON_NEGATIVE)?,
            ceiling: check::value("ceiling", saved.ceiling, FINITE)?,
            logarithm: check::value("logarithm", saved.logarithm, NON_NEGATIVE)?,
            inverse: saved.gram.restore(features).within("gram")?,
            bonuses: Vec::new(),
        };
        Ok(plan.with_bonuses(experience, features)?)
    }
}
