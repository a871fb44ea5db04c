//! Splits a slowly mixing table into its metastable sets, each with a table that leads into it.
//!
//! A signal's bias is nearly constant on a metastable set, and differs between two such sets by
//! about the time that a crossing takes. So the sets are the clusters of the bias.

use cmdp_core::{FiniteModel, chain::per_state};

use super::{
    greedy::IDLE,
    improvement::Improver,
    induced::Induced,
    settling::{Settling, settle},
    targets::{SETTLED, Target},
};
use crate::{error::PlanError, progress::Monitor, solution::Solution, vector::greatest};

/// A table that settles within this many steps is left as it is.
pub(super) const SLOW: f64 = 1e7;
/// Two sets are metastable if a run takes more steps than this to forget which it began in.
const METASTABLE: f64 = 100.0;
/// Two clusters are apart if the middle fifth between their means has under this share of the
/// lighter one's mass.
const APART: f64 = 0.1;
/// The share of a regime's mass, in its rarest states, where its table may differ from the original.
const FRINGE: f64 = 1e-3;
/// The charge for a step outside the regime, as a share of the priced terms.
const CHARGE: f64 = 0.25;
/// The way in is good enough when it is within this share of its charge of the best.
const MARGIN: f64 = 0.1;
const MOST_IMPROVEMENTS: usize = 50;

/// Some of the states in which one of the policy's tables spends its time, with a table that keeps
/// the system there.
pub(super) struct Regime<'m> {
    /// The position of that table in the policy.
    pub(super) component: usize,
    /// The regime's share of all time.
    pub(super) share: f64,
    pub(super) induced: Induced<'m>,
    /// The long-run distribution under the regime's own table.
    pub(super) masses: Vec<f64>,
    /// The distribution within the regime under the policy's table, unless the regime is all of it.
    /// Metastable sets within it are weighed by this, as a new table upsets their balance.
    part: Option<Vec<f64>>,
}

impl<'m> Regime<'m> {
    /// All that a component of a solution's policy visits.
    pub(super) fn whole(
        model: &'m FiniteModel,
        solution: &Solution,
        component: usize,
    ) -> Result<Self, PlanError> {
        let mut induced = Induced::new(model, solution.policy.components()[component].clone());
        let masses = induced.masses(solution, component)?;
        let share = solution.policy.weights()[component];
        Ok(Self { component, share, induced, masses, part: None })
    }

    pub(super) fn is_part(&self) -> bool {
        self.part.is_some()
    }

    pub(super) fn likeliest(&self) -> usize {
        greatest(&self.masses)
    }

    /// Its likeliest state under the policy's table, which no other part of that table shares.
    pub(super) fn centre(&self) -> usize {
        greatest(self.part.as_ref().unwrap_or(&self.masses))
    }

    /// Its two slowest sets of states, if a bounded signal is slow to settle because of them.
    pub(super) fn split(
        &mut self,
        targets: &[Target],
        monitor: Monitor<'_>,
    ) -> Result<Option<[Self; 2]>, PlanError> {
        let masses = self.part.as_ref().unwrap_or(&self.masses);
        let start =
            if self.is_part() { self.likeliest() } else { self.induced.model.start_state() };
        for target in targets.iter().filter(|target| target.slack.is_some()) {
            let Settling { steps, values } = settle(&mut self.induced, (start, masses), target)?;
            let Some([low, high]) = clusters(&values.bias, masses) else { continue };
            let difference = |by_state: &[f64]| {
                let sum = |states: &[usize], of: &dyn Fn(usize) -> f64| {
                    states.iter().map(|&s| masses[s] * of(s)).sum::<f64>()
                };
                let mean = |states| sum(states, &|state| by_state[state]) / sum(states, &|_| 1.0);
                (mean(&high) - mean(&low)).abs()
            };
            let means = per_state(&self.induced.table, self.induced.model.means(target.signal));
            let is_metastable = difference(&values.bias) > METASTABLE * difference(&means);
            // A part's table upsets the balance of any sets within it, however soon it settles.
            if is_metastable && (steps > SLOW || self.is_part()) {
                let narrowed = |states| self.narrowed(states, masses, targets, monitor);
                return Ok(Some([narrowed(low)?, narrowed(high)?]));
            }
        }
        Ok(None)
    }

    /// The part of the regime that lies in `states`.
    fn narrowed(
        &self,
        mut states: Vec<usize>,
        masses: &[f64],
        targets: &[Target],
        monitor: Monitor<'_>,
    ) -> Result<Self, PlanError> {
        let total: f64 = states.iter().map(|&state| masses[state]).sum();
        states.sort_by(|&a, &b| masses[a].total_cmp(&masses[b]));
        let (mut part, mut lighter) = (vec![0.0; masses.len()], 0.0);
        for state in states {
            lighter += masses[state];
            part[state] = if lighter > FRINGE * total { masses[state] / total } else { 0.0 };
        }
        let led = self.led_from(|state| part[state] == 0.0, targets, monitor)?;
        Ok(Self { share: self.share * total, part: Some(part), ..led })
    }

    /// The same regime, with a cheaper way in from the states where it spends no time.
    pub(super) fn rerouted(
        &self,
        targets: &[Target],
        monitor: Monitor<'_>,
    ) -> Result<Self, PlanError> {
        self.led_from(|state| self.masses[state] <= IDLE[0], targets, monitor)
    }

    /// From the states outside, takes the way in that is best for the prices when time is charged for.
    fn led_from(
        &self,
        is_outside: impl Fn(usize) -> bool,
        targets: &[Target],
        monitor: Monitor<'_>,
    ) -> Result<Self, PlanError> {
        // The objective's tolerance is never 0, unlike its average and the prices.
        let sizes = targets.iter().map(|target| target.weight.abs() * target.tolerance);
        let charge = CHARGE * sizes.fold(targets[0].tolerance, f64::max) / SETTLED;
        let model = self.induced.model;
        let improver =
            Improver::new(model, targets, is_outside, |_| charge, 1e-6).within(MARGIN * charge);
        let mut induced = improver.run(self.induced.clone(), MOST_IMPROVEMENTS, monitor)?.0.induced;
        let masses = induced.chain()?.occupancy(self.likeliest())?;
        Ok(Self { component: self.component, share: self.share, induced, masses, part: None })
    }
}

/// The two groups of states with the least variance of the bias within them, if they are apart.
fn clusters(bias: &[f64], masses: &[f64]) -> Option<[Vec<usize>; 2]> {
    let mut states: Vec<usize> = (0..masses.len()).filter(|&state| masses[state] > 0.0).collect();
    states.sort_by(|&a, &b| bias[a].total_cmp(&bias[b]));
    // The mass and the mean bias of every prefix. Sums from each end keep a light group's digits.
    let accumulate = |sums: &mut (f64, f64), &state: &usize| {
        *sums = (sums.0 + masses[state], sums.1 + masses[state] * bias[state]);
        Some((sums.0, sums.1 / sums.0))
    };
    let below: Vec<_> = states.iter().scan((0.0, 0.0), accumulate).collect();
    let above: Vec<_> = states.iter().rev().scan((0.0, 0.0), accumulate).collect();
    let sides = |cut: usize| (below[cut - 1], above[states.len() - cut - 1]);
    let separation = |&cut: &usize| {
        let ((low_mass, low), (high_mass, high)) = sides(cut);
        (low_mass * high_mass).sqrt() * (high - low)
    };
    let cut = (1..states.len()).max_by(|a, b| separation(a).total_cmp(&separation(b)))?;
    let ((low_mass, low), (high_mass, high)) = sides(cut);
    let is_between = |&&state: &&usize| ((bias[state] - low) / (high - low) - 0.5).abs() < 0.1;
    let between: f64 = states.iter().filter(is_between).map(|&state| masses[state]).sum();
    let upper = states.split_off(cut);
    (high > low && between < APART * low_mass.min(high_mass)).then_some([states, upper])
}
