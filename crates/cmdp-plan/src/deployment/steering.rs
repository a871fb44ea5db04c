//! Feedback on a run's totals, which decides when each regime's table takes its turn.
//!
//! The bounded signals `c` of a step are written as a mix of the regimes' averages, `sum theta_k c_k`
//! with `sum theta_k = 1`, so the step is worth `theta_k` steps of regime k. A journey that spends
//! three times a regime's rate counts as three of its steps. Regime k's claim is the sum of
//! `share_k - theta_k`: the time that it is owed. While every claim is small, so is every total's
//! distance from its target, whatever the journeys cost.
//!
//! An optimal table may pass between several regimes by itself, only too slowly. It then claims the
//! time that they are owed together. Each of them gets a table of weight 0, which claims what the
//! regime is owed beyond its share of that. Rounds outgrow any crossing in the end, so the share of
//! those tables vanishes, and the limit is exactly the optimum.
//!
//! Rounds last about `length sqrt(T)` steps by step T. A greater `length` makes fewer journeys,
//! which cost objective, and wider swings in the totals. It is chosen to balance the two.

use cmdp_core::{FiniteModel, Mixing, Mixture, Row, chain::per_state};
use cmdp_linalg::{GramInverse, Layout};

use super::{
    induced::mean,
    regimes::{Regime, SLOW},
    settling::{Deviation, PRECISION, longest},
    targets::Target,
};
use crate::{error::PlanError, solution::Solution, vector::dot};

/// The ridge of the regression for `theta`, in squared tolerances, over the least share. Regimes
/// whose averages differ by less are told apart by the clock.
const RIDGE: f64 = 0.1;
/// A journey counts as losing at least this share of how far it moves a total, so that rounds are
/// long enough to finish it even where it is free.
const LEAST_LOSS: f64 = 0.01;
/// The weights to try for the objective's total, and the share of the settling time that they must beat.
const OBJECTIVE_WEIGHTS: [f64; 3] = [0.5, 0.7, 1.0];
const WORTH_SHARING: f64 = 0.8;
/// A bound should be kept this many times as soon as the objective is reached.
const BOUND_URGENCY: f64 = 1.5;

/// A choice of feedback, and the steps that each target needs under it.
struct Design {
    slopes: Vec<Vec<f64>>,
    length: f64,
    steps: Vec<f64>,
    /// The most steps, with those of a bounded signal counted extra.
    score: f64,
}

/// The regimes of a policy, taking turns.
pub(super) struct Turns<'a, 'm> {
    model: &'a FiniteModel,
    targets: &'a [Target],
    /// The optimal tables and their weights.
    optimal: &'a Mixture,
    regimes: &'a mut [Regime<'m>],
    /// For each optimal table, each target's average under it less the target.
    table_drifts: Vec<Vec<f64>>,
    /// The same for each regime. Those of a table's regimes are shifted to have the table's as their mean.
    drifts: Vec<Vec<f64>>,
    /// For each regime, the derivative of its `theta` by each target's signal.
    slopes: Vec<Vec<f64>>,
    /// For each regime, by pair, what those slopes make of the signals' excess over the targets.
    thetas: Vec<Vec<f64>>,
}

/// The parts of one total's deviation, in units of its tolerance.
#[derive(Default)]
struct Errors {
    deviation: Deviation,
    /// What every step adds.
    drift: f64,
    /// The widest swing, for each step of a round.
    swing: f64,
    /// What the journeys of one round add.
    loss: f64,
    /// What the start, the round's journeys and the shortest possible round can add.
    transient: f64,
    /// What turns that end before their journeys do can add, if the rounds' length is 1.
    unfinished: f64,
    /// What the journey into each regime adds beyond the regime's own average, in the signal's units.
    journeys: Vec<f64>,
}

impl Errors {
    /// How far the journeys of one round move the total.
    fn moved(&self, target: &Target) -> f64 {
        self.journeys.iter().map(|journey| journey.abs()).sum::<f64>() / target.tolerance
    }

    /// The steps until the total has settled. Step T lies in about round `2 sqrt(T) / length`.
    fn steps(&self, length: f64) -> f64 {
        let constant = self.transient + self.unfinished / (length * length);
        self.deviation.steps([constant, self.swing * length + 2.0 * self.loss / length, self.drift])
    }
}

/// The time that must be owed at step 1 for a turn, if the rounds' length is 1: half the swing of
/// something with this `share` of all time, and the share `within` the time that it competes for.
fn dead_band(share: f64, within: f64) -> f64 {
    0.5 * share * (1.0 - within).max(f64::EPSILON)
}

/// The least `score` of any length of the rounds, and that length.
fn best_length(score: impl Fn(f64) -> f64) -> (f64, f64) {
    let scored = |power: f64| (score(power.exp2()), power);
    let better = |a: (f64, f64), b: (f64, f64)| if b.0 < a.0 { b } else { a };
    let rough = (1..30).map(|half| scored(2.0 * f64::from(half))).fold(scored(0.0), better);
    let near = (-7..=7).map(|quarters| scored(rough.1 + f64::from(quarters) / 4.0));
    let (score, power) = near.fold(rough, better);
    (score, power.exp2())
}

impl<'a, 'm> Turns<'a, 'm> {
    pub(super) fn new(
        model: &'a FiniteModel,
        targets: &'a [Target],
        solution: &'a Solution,
        regimes: &'a mut [Regime<'m>],
    ) -> Self {
        let weights = solution.policy.weights();
        let mut table_drifts = vec![vec![0.0; targets.len()]; weights.len()];
        for class in &solution.classes {
            let share = class.share / weights[class.component];
            let drifts = table_drifts[class.component].iter_mut().zip(targets);
            drifts.for_each(|(sum, it)| *sum += share * (class.averages[it.signal] - it.average));
        }
        let drift = |regime: &Regime<'_>, target: &Target| {
            let means = per_state(&regime.induced.table, model.means(target.signal));
            mean(&regime.masses, &means) - target.average
        };
        let mut drifts: Vec<Vec<f64>> =
            regimes.iter().map(|it| targets.iter().map(|t| drift(it, t)).collect()).collect();
        let mut shifts = table_drifts.clone();
        for (regime, drifts) in regimes.iter().zip(&drifts) {
            let share = regime.share / weights[regime.component];
            Row::Dense(drifts).add_to(-share, &mut shifts[regime.component]);
        }
        for (regime, drifts) in regimes.iter().zip(&mut drifts) {
            Row::Dense(&shifts[regime.component]).add_to(1.0, drifts);
        }
        let slopes = vec![vec![0.0; targets.len()]; regimes.len()];
        let (optimal, thetas) = (&solution.policy, Vec::new());
        let mut turns = Self {
            model,
            targets,
            optimal,
            regimes,
            table_drifts,
            drifts,
            slopes: Vec::new(),
            thetas,
        };
        turns.set_slopes(slopes);
        turns
    }

    fn set_slopes(&mut self, slopes: Vec<Vec<f64>>) {
        let theta = |slopes: &Vec<f64>| {
            let mut theta = vec![0.0; self.model.pairs().pair_count()];
            for (target, slope) in self.targets.iter().zip(slopes).filter(|it| *it.1 != 0.0) {
                let means = theta.iter_mut().zip(self.model.means(target.signal));
                means.for_each(|(sum, mean)| *sum += slope * (mean - target.average));
            }
            theta
        };
        self.thetas = slopes.iter().map(theta).collect();
        self.slopes = slopes;
    }

    /// The steps that each target needs under the fixed schedule of a policy that is not steered.
    pub(super) fn scheduled(mut self) -> Result<Vec<f64>, PlanError> {
        let length = (2.0 * self.model.state_count().max(16) as f64).sqrt();
        // These swings are all to one side.
        let steps = |errors: Errors| Errors { swing: 2.0 * errors.swing, ..errors }.steps(length);
        Ok(self.errors(f64::INFINITY)?.into_iter().flatten().map(steps).collect())
    }

    /// The steered policy, and the steps that each target needs under it. There is none if it has too
    /// many tables, if one would never pay off its own claim, or if a bound is seen to need more steps
    /// than the `deadline`.
    ///
    /// Holding the bounded totals leaves all the noise to the objective. Where that is too much, the
    /// claims follow the objective's total too, so that they share it.
    pub(super) fn steered(
        &mut self,
        deadline: f64,
    ) -> Result<Option<(Mixture, Vec<f64>)>, PlanError> {
        let weights = self.optimal.weights();
        let parts: Vec<usize> =
            (0..self.regimes.len()).filter(|&at| self.regimes[at].is_part()).collect();
        if weights.len() + parts.len() > Mixture::MOST_STEERED || weights.contains(&0.0) {
            return Ok(None);
        }
        let Some(mut best) = self.design(0.0, deadline)? else { return Ok(None) };
        let (slowest, steps) = longest(&best.steps);
        if steps > SLOW && self.targets[slowest].slack.is_none() {
            let enough = WORTH_SHARING * best.score;
            for weight in OBJECTIVE_WEIGHTS {
                let to_beat = best.score.min(enough);
                best =
                    self.design(weight, deadline)?.filter(|it| it.score < to_beat).unwrap_or(best);
            }
        }
        let Design { slopes, length, steps, .. } = best;
        self.set_slopes(slopes);

        let tables = weights.iter().copied().zip(self.optimal.components().iter().cloned());
        let helpers = parts.iter().map(|&part| (0.0, self.regimes[part].induced.table.clone()));
        let policy = Mixture::new(Mixing::Turns, tables.chain(helpers).collect())?;
        let usual =
            Vec::from_iter((0..weights.len()).map(|component| self.usually_owed(component)));
        let mut owed = Vec::new();
        let policy = policy.steered(|acting, pair, claims| {
            let part = acting.checked_sub(weights.len());
            let usual = &usual[part.map_or(acting, |part| self.regimes[parts[part]].component)];
            owed.clear();
            owed.extend(usual.iter().zip(&self.thetas).map(|(usual, theta)| usual - theta[pair]));
            let (of_tables, of_parts) = claims.split_at_mut(weights.len());
            self.regimes.iter().zip(&owed).for_each(|(it, owed)| of_tables[it.component] += owed);
            for (claim, &part) in of_parts.iter_mut().zip(&parts) {
                let together = of_tables[self.regimes[part].component];
                *claim =
                    (owed[part] - self.within(part) * together) / (length * self.dead_band(part));
            }
            for (claim, &weight) in of_tables.iter_mut().zip(weights) {
                let band = length * dead_band(weight, weight);
                *claim = if weights.len() > 1 { *claim / band } else { 0.0 };
            }
        })?;
        Ok(Some((policy, steps)))
    }

    /// The best length of the rounds, when the objective has this weight beside a binding bound's 1.
    fn design(
        &mut self,
        objective_weight: f64,
        deadline: f64,
    ) -> Result<Option<Design>, PlanError> {
        self.regress(objective_weight)?;
        let pays_off = |own: usize| {
            let component = self.regimes[own].component;
            let worth = |at: usize| {
                dot(&self.slopes[at], &self.drifts[own])
                    - dot(&self.slopes[at], &self.table_drifts[component])
            };
            let siblings = self.regimes_of(component);
            !self.regimes[own].is_part()
                || worth(own) > self.within(own) * siblings.map(worth).sum::<f64>()
        };
        if !(0..self.regimes.len()).all(pays_off) {
            return Ok(None);
        }
        let Some(errors) = self.errors(deadline)? else { return Ok(None) };
        let urgency = |target: &Target| if target.slack.is_some() { BOUND_URGENCY } else { 1.0 };
        let (score, length) = best_length(|length| {
            let scores =
                self.targets.iter().zip(&errors).map(|(t, it)| urgency(t) * it.steps(length));
            scores.fold(0.0, f64::max)
        });
        let steps: Vec<f64> = errors.iter().map(|errors| errors.steps(length)).collect();
        let regimes = self.regimes.len();
        tracing::debug!(regimes, objective_weight, length, ?steps, "designed the turns");
        Ok(Some(Design { slopes: self.slopes.clone(), length, steps, score }))
    }

    fn regimes_of(&self, component: usize) -> impl Iterator<Item = usize> {
        (0..self.regimes.len()).filter(move |&at| self.regimes[at].component == component)
    }

    /// A regime's share of its own table's time.
    fn within(&self, regime: usize) -> f64 {
        self.regimes[regime].share / self.optimal.weights()[self.regimes[regime].component]
    }

    fn dead_band(&self, at: usize) -> f64 {
        let regime = &self.regimes[at];
        dead_band(regime.share, if regime.is_part() { self.within(at) } else { regime.share })
    }

    /// Fits `theta` by weighted ridge regression on the regimes' averages. It gives the barycentric
    /// coordinates where those are affinely independent.
    fn regress(&mut self, objective_weight: f64) -> Result<(), PlanError> {
        let failed = |error: cmdp_linalg::GramError| PlanError::Numerical(error.to_string());
        let scale = |it: &Target| {
            it.slack.map_or(objective_weight / it.tolerance, |slack| (it.tolerance + slack).recip())
        };
        let scales: Vec<f64> = self.targets.iter().map(scale).collect();
        let scaled = |by: &[f64]| by.iter().zip(&scales).map(|(x, s)| x * s).collect::<Vec<_>>();
        let least = self.regimes.iter().map(|regime| regime.share).fold(1.0, f64::min);
        let ridge = (RIDGE * least).max(1e-12);
        let mut gram = GramInverse::new(Layout::Dense, scales.len(), ridge).map_err(failed)?;
        for (regime, drift) in self.regimes.iter().zip(&self.drifts) {
            gram.update_weighted(Row::Dense(&scaled(drift)), regime.share).map_err(failed)?;
        }
        let mut all_slopes = std::mem::take(&mut self.slopes);
        for ((regime, drift), slopes) in self.regimes.iter().zip(&self.drifts).zip(&mut all_slopes)
        {
            gram.solve(&scaled(drift), slopes);
            slopes
                .iter_mut()
                .zip(&scales)
                .for_each(|(slope, scale)| *slope *= regime.share * scale);
        }
        self.set_slopes(all_slopes);
        Ok(())
    }

    /// What a step adds to the time that each regime is owed, in the turn of a `component` or of one
    /// of its regimes, before the pair's entry in `thetas` is taken off.
    ///
    /// `theta` is measured from that component's averages. So its mean under the component is exact
    /// whatever the ridge, and the weights are met even where the signals cannot tell tables apart.
    fn usually_owed(&self, component: usize) -> Vec<f64> {
        let owed = |(at, regime): (usize, &Regime<'_>)| {
            let own = if regime.component == component { self.within(at) } else { 0.0 };
            regime.share - own + dot(&self.slopes[at], &self.table_drifts[component])
        };
        self.regimes.iter().enumerate().map(owed).collect()
    }

    /// At each pair, the part of a target's excess that no claim accounts for in a `component`'s turn.
    fn residuals(&self, component: usize, at: usize) -> Vec<f64> {
        let Target { signal, average, .. } = self.targets[at];
        let mut residuals =
            Vec::from_iter(self.model.means(signal).iter().map(|mean| mean - average));
        let claims = self.usually_owed(component).into_iter().zip(&self.thetas);
        for ((usual, theta), drifts) in claims.zip(&self.drifts) {
            let drift = drifts[at];
            residuals
                .iter_mut()
                .zip(theta)
                .for_each(|(sum, theta)| *sum += (usual - theta) * drift);
        }
        residuals
    }

    /// Each target's errors, unless some bounds are seen to need more steps than the `deadline`.
    fn errors(&mut self, deadline: f64) -> Result<Option<Vec<Errors>>, PlanError> {
        let (count, mut errors) = (self.regimes.len(), Vec::new());
        for at in 0..self.targets.len() {
            // Further targets can only add steps. Looking at each doubling keeps this cheap.
            let bounded = || errors.iter().zip(self.targets).filter(|(_, it)| it.slack.is_some());
            let slowest =
                |length| bounded().map(|(it, _)| Errors::steps(it, length)).fold(0.0, f64::max);
            if at.is_power_of_two() && deadline.is_finite() && best_length(slowest).0 > deadline {
                tracing::debug!(regimes = count, targets = at, "gave up on the turns");
                return Ok(None);
            }
            errors.push(self.own_errors(at)?);
        }
        let journey = |acting: usize| Vec::from_iter(errors.iter().map(|it| it.journeys[acting]));
        let journeys = Vec::from_iter((0..count).map(journey));
        // How many steps of a regime a journey is worth.
        let worth = |regime: usize, journey: &[f64]| dot(&self.slopes[regime], journey);
        // A round gives each regime at least the time that the round's journeys count as.
        let shortest = |regime: usize| {
            journeys.iter().map(|it| worth(regime, it)).sum::<f64>() / self.regimes[regime].share
        };
        let shortest = (0..count).map(shortest).fold(0.0, f64::max);
        // Until the dead band outgrows what a journey pays off, turns can end on the way.
        let outgrown = |own: usize| {
            let (component, journey) = (self.regimes[own].component, &journeys[own]);
            let (weight, alone) = (self.optimal.weights()[component], worth(own, journey));
            let together: f64 = self.regimes_of(component).map(|at| worth(at, journey)).sum();
            let of_table = if weight < 1.0 { together / dead_band(weight, weight) } else { 0.0 };
            of_table.max(alone / self.dead_band(own)).max(0.0).powi(2)
        };
        let outgrown = (0..count).map(outgrown).fold(0.0, f64::max);
        for (at, (errors, target)) in errors.iter_mut().zip(self.targets).enumerate() {
            let drifts = self.drifts.iter().map(|drifts| drifts[at].abs() / target.tolerance);
            errors.transient = errors.transient.max(2.0 * errors.swing * shortest);
            // Two regimes have one claim between them, which holds whatever part of a total it counts.
            let uncounted =
                if count == 2 { (errors.loss / errors.moved(target)).min(1.0) } else { 1.0 };
            errors.unfinished = uncounted * outgrown * drifts.fold(0.0, f64::max);
        }
        Ok(Some(errors))
    }

    /// The errors of one target that do not depend on the journeys' effects on the others.
    fn own_errors(&mut self, at: usize) -> Result<Errors, PlanError> {
        let (target, count, mut errors) =
            (&self.targets[at], self.regimes.len(), Errors::default());
        for component in 0..self.table_drifts.len() {
            let residuals = self.residuals(component, at);
            for acting in Vec::from_iter(self.regimes_of(component)) {
                self.add_turn(acting, target, &residuals, &mut errors)?;
            }
        }
        // A table with several regimes may lead into the wrong one, which doubles its part of a round.
        let is_nested =
            self.optimal.weights().len() > 1 && self.regimes.iter().any(Regime::is_part);
        let repeats = if is_nested { 2.0 } else { 1.0 };
        let drifts = self.drifts.iter().map(|drifts| drifts[at].abs() / target.tolerance);
        let spread: f64 = drifts.zip(&*self.regimes).map(|(x, it)| it.share * x).sum();
        errors.swing = repeats * 0.5 * (1.0 - 1.0 / count as f64) * spread;
        errors.loss = repeats * errors.loss.abs().max(LEAST_LOSS * errors.moved(target));
        errors.transient = errors.transient.max(errors.moved(target));
        Ok(errors)
    }

    /// Adds what one regime's turns, and the journeys into it, do to a target's errors.
    fn add_turn(
        &mut self,
        acting: usize,
        target: &Target,
        residuals: &[f64],
        errors: &mut Errors,
    ) -> Result<(), PlanError> {
        let (model, precision) = (self.model, PRECISION * target.tolerance);
        let induced = &mut self.regimes[acting].induced;
        let values = induced.values(residuals, precision)?;
        let bias = induced.values(model.means(target.signal), precision)?.bias;
        let (regime, count) = (&self.regimes[acting], self.regimes.len());
        // A turn begins where one of the others ends.
        let on_entry = |bias: &[f64]| {
            let others = self.regimes.iter().enumerate().filter(|&(other, _)| other != acting);
            others.map(|(_, it)| mean(&it.masses, bias) / (count - 1) as f64).sum::<f64>()
        };
        let stay = (regime.share, &regime.masses[..]);
        errors.deviation.add_noise(&regime.induced, stay, target, (residuals, &values));
        errors.loss +=
            (on_entry(&values.bias) - mean(&regime.masses, &values.bias)) / target.tolerance;
        if regime.is_part() {
            let drift = mean(&regime.masses, &values.gains).abs() / target.tolerance;
            errors.drift = errors.drift.max(drift);
        }
        let within = mean(&regime.masses, &bias);
        let from_start = (bias[model.start_state()] - within).abs() / target.tolerance;
        errors.transient = errors.transient.max(from_start);
        errors.journeys.resize(count, 0.0);
        errors.journeys[acting] = on_entry(&bias) - within;
        Ok(())
    }
}
