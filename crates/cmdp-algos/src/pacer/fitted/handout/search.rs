//! Column generation on simulated policies, and the search for a blend of them that keeps the bounds.

use cmdp_core::{LearnError, continuous::GridPolicy};
use cmdp_plan::{BestResponse, Column, Mix, Mixer};

use super::tables::Tables;
use crate::{
    estimate::dynamics::{Layout, Simulator},
    offline::{Trial, between},
    pacer::{fitted::Policies, mdp::Mdp, plan::Request},
};

/// The standard errors by which a policy must keep each bound.
const QUANTILE: f64 = 1.28;
/// The simulator knows little of where the run has seldom been. So a policy that rests on this many
/// groups of real steps, or fewer, must leave `MOST_DOUBT` of each budget unspent.
const FEW_GROUPS: f64 = 4.0;
const MOST_DOUBT: f64 = 0.25;
/// The most responses for each constraint, and the most blends.
const MOST_TRIALS: usize = 8;
/// The factor by which a price, or a correction, grows while a bound is missed.
const GROWTH: f64 = 1.5;
/// A blend aims this share of a budget inside the bound, since the corrections only approach it.
const AIM: f64 = 0.015;

/// A simulated blend of tables.
///
/// Its figures are the objective, and then each constraint's slack as a share of its budget.
#[derive(Clone)]
struct Candidate {
    shares: Vec<(usize, f64)>,
    means: Vec<f64>,
    limits: Vec<f64>,
}

impl Candidate {
    /// Keeping the bounds comes first.
    fn merit(&self) -> (f64, f64) {
        (self.limits[1..].iter().map(|slack| slack.min(0.0)).sum(), self.limits[0])
    }

    fn keeps_bounds(&self) -> bool {
        self.merit().0 == 0.0
    }
}

pub(super) struct Search<'a> {
    request: &'a Request<'a>,
    simulator: Simulator<'a>,
    tables: Tables,
    /// Each table by itself, and then the blends.
    candidates: Vec<Candidate>,
}

/// Offers a mixer nothing new.
struct Closed(Column<usize>);

impl BestResponse for Closed {
    type Payload = usize;
    type Error = std::convert::Infallible;

    fn respond(&mut self, _: &[f64]) -> Result<Column<usize>, Self::Error> {
        Ok(self.0.clone())
    }
}

/// The best mix of these averages whose slacks reach `targets`, or else the closest.
fn best_mix<'a>(averages: impl Iterator<Item = &'a Vec<f64>>, targets: &[f64]) -> Mix {
    let column =
        |(payload, averages): (usize, &Vec<f64>)| Column { averages: averages.clone(), payload };
    let columns = Vec::from_iter(averages.enumerate().map(column));
    let mut closed = Closed(columns[0].clone());
    let Ok(mix) = Mixer { columns, most_rounds: 0, ..Mixer::default() }.solve(&mut closed, targets);
    mix
}

impl<'a> Search<'a> {
    pub(super) fn new(request: &'a Request<'a>, simulator: Simulator<'a>, tables: Tables) -> Self {
        Self { request, simulator, tables, candidates: Vec::new() }
    }

    /// On the request's scale, the distance from a constraint's bound to the nearer end of its range.
    fn budget(&self, constraint: usize) -> f64 {
        let bound = self.request.bounds[constraint];
        bound.min(1.0 - bound).max(self.request.steps.recip())
    }

    /// Simulates a blend, unless that was done before.
    fn simulate(&mut self, shares: &[(usize, f64)]) -> Result<&Candidate, LearnError> {
        if let Some(known) = self.candidates.iter().position(|known| known.shares == shares) {
            return Ok(&self.candidates[known]);
        }
        let simulated = self.simulator.evaluate(&self.tables.blend(shares)?, self.request.scale)?;
        let doubt = MOST_DOUBT * (FEW_GROUPS / simulated.groups).min(1.0).powi(2);
        let figures = |term: usize| {
            let (mean, margin) =
                (simulated.means[term], QUANTILE * simulated.variances[term].sqrt());
            let Some(constraint) = term.checked_sub(1) else {
                return (mean, mean - margin - doubt * mean.min(1.0 - mean));
            };
            let budget = self.budget(constraint);
            let slack = (mean - self.request.bounds[constraint]) / budget;
            (slack, slack - margin / budget - doubt)
        };
        let (means, limits): (Vec<_>, Vec<_>) =
            (0..=self.request.queues.priced).map(figures).unzip();
        self.candidates.push(Candidate { shares: shares.to_vec(), means, limits });
        Ok(&self.candidates[self.candidates.len() - 1])
    }

    pub(super) fn add(&mut self, policies: &Policies, policy: usize) -> Result<(), LearnError> {
        let table = self.tables.add(policies, policy);
        self.simulate(&[(table, 1.0)]).map(drop)
    }

    /// Adds best responses to the multipliers of the best mix, for as long as they improve on it.
    ///
    /// While no mix keeps the bounds, the prices move by steps. Those of phase one of the simplex
    /// method would lead far from the data.
    pub(super) fn add_responses(
        &mut self,
        mdp: &mut Mdp,
        layout: &Layout,
    ) -> Result<(), LearnError> {
        let (constraints, mut weights) = (self.request.queues.priced, self.request.weights.clone());
        let mut reached = f64::MIN;
        for _ in 0..=MOST_TRIALS * constraints {
            let response = mdp.respond(&weights)?.payload;
            self.add(
                &Policies { layout: layout.clone(), advantages: vec![mdp.advantages(&response)] },
                0,
            )?;
            let mix =
                best_mix(self.candidates.iter().map(|own| &own.limits), &vec![0.0; constraints]);
            if mix.feasible {
                let gain = mix.averages[0] - std::mem::replace(&mut reached, mix.averages[0]);
                if gain <= AIM * mix.prices.iter().sum::<f64>() {
                    break;
                }
                weights[0] = 1.0;
                (0..constraints).for_each(|j| weights[1 + j] = mix.prices[j] / self.budget(j));
            } else {
                let last = &self.candidates[self.candidates.len() - 1].limits;
                for j in (0..constraints).filter(|&j| last[1 + j] < 0.0) {
                    weights[1 + j] = GROWTH * weights[1 + j].max(AIM * weights[0] / self.budget(j));
                }
            }
        }
        Ok(())
    }

    /// Blends the tables from the number `first` on, which are taken to have the averages `parts`.
    /// Returns whether one just keeps the bounds.
    ///
    /// A blend has not quite the averages of its parts, so each next one aims off by what the last missed.
    fn add_blends(&mut self, first: usize, parts: &[Vec<f64>]) -> Result<bool, LearnError> {
        let (mut targets, mut growth) = (vec![0.0; self.request.queues.priced], 1.0);
        let (mut kept, mut missed) = (None::<Trial>, None::<Trial>);
        for _ in 0..MOST_TRIALS {
            let mut mix = best_mix(parts.iter(), &targets);
            mix.shares.iter_mut().for_each(|share| share.0 += first);
            let blend = self.simulate(&mix.shares)?;
            let slacks = &blend.limits[1..];
            let is_settled = |(slack, price): (&f64, &f64)| *slack <= 2.0 * AIM || *price == 0.0;
            if blend.keeps_bounds()
                && mix.feasible
                && slacks.iter().zip(&mix.prices).all(is_settled)
            {
                return Ok(true);
            }
            let trial = (mix.averages[1..].to_vec(), slacks.to_vec());
            let correct = |(aimed, slack): (&f64, &f64)| {
                aimed + (AIM - slack) * if *slack < 0.0 { growth } else { 1.0 }
            };
            targets = trial.0.iter().zip(slacks).map(correct).collect();
            growth *= GROWTH;
            *if blend.keeps_bounds() { &mut kept } else { &mut missed } = Some(trial);
            if let Some((kept, missed)) = kept.as_ref().zip(missed.as_ref()) {
                targets = between(kept, missed);
            }
        }
        Ok(false)
    }

    pub(super) fn best_blend(mut self) -> Result<GridPolicy, LearnError> {
        let parts = self.candidates.iter().map(|own| (own.limits.clone(), own.means.clone()));
        let (limits, means): (Vec<_>, Vec<_>) = parts.unzip();
        // Tables that leave the data by themselves may stay within it together.
        if !self.add_blends(0, &limits)? && !self.add_blends(0, &means)? {
            // Tables that each hold the system in a regime of their own make a blend that seldom
            // crosses. One of constant actions holds it in between.
            let constants = self.tables.add_constants(MOST_TRIALS);
            let mean = |table| Ok(self.simulate(&[(table, 1.0)])?.means.clone());
            let means = constants.clone().map(mean).collect::<Result<Vec<_>, LearnError>>()?;
            self.add_blends(constants.start, &means)?;
        }
        let best = self.candidates.iter().reduce(|a, b| if b.merit() > a.merit() { b } else { a });
        self.tables.blend(best.map_or(&[], |best| &best.shares))
    }
}
