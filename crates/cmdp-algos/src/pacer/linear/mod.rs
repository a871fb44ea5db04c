//! `pacer` on features that pairs share: a regression, explored by a bonus and by random errors.

mod solver;

use cmdp_core::{Features, LearnError, Problem, Row, Stream};
use cmdp_linalg::dot;
use cmdp_plan::{BestResponse, Column, Mixer};
use rand::RngExt;
use rand_distr::StandardNormal;
use solver::ValueIteration;

use super::{
    plan::{self, Plan, Request, normalised},
    queues::VirtualQueues,
};
use crate::{
    estimate::{Estimator, Regression, regression::Fit},
    observer::Seen,
};

/// The random error, as a share of a posterior draw.
const PERTURBATION: f64 = 0.8;
/// The factor on the bonus for pairs that were seldom tried.
const OPTIMISM: f64 = 0.016;
/// Exploration is at half its strength after this many steps for each feature. Until then the
/// estimates vary enough by themselves, and there are too many directions to try them all.
const STEPS_PER_FEATURE: f64 = 100.0;
/// Debt leaves at least this share of the exploration, which may be all that finds a way to repay it.
const LEAST_EXPLORATION: f64 = 0.3;
/// The look-ahead is the first number, plus the second times the root of the steps.
const HORIZON: (f64, f64) = (10.0, 0.4);
/// A plan is exact to this, over the root of the steps.
const TOLERANCE: f64 = 0.03;
/// A backlog that has moved by this much, or this share of itself, calls for a plan at once.
const URGENT_BACKLOG: f64 = 0.5;
/// The share of a plan's work that counts against the allowance. Only a new plan corrects a greedy policy.
const WORK_CHARGED: f64 = 0.5;

/// A policy that is greedy for a linear action value.
#[derive(Clone, Debug)]
pub(super) struct Greedy {
    /// What each term is worth to it, summing to 1.
    pub(super) weights: Vec<f64>,
    /// The action value's weight on each feature.
    pub(super) value: Vec<f64>,
}

impl Greedy {
    /// The best action; the first, among equals.
    #[inline]
    pub(super) fn action(&self, state: &Seen<'_>) -> usize {
        let better = |best: (usize, f64), (action, value)| {
            if value > best.1 { (action, value) } else { best }
        };
        state.iter().map(|row| row.dot(&self.value)).enumerate().fold((0, f64::MIN), better).0
    }
}

#[derive(Clone, Debug)]
pub(super) struct Linear {
    pub(super) regression: Regression,
    /// The plan's policies.
    pub(super) policies: Vec<Greedy>,
    /// The variance of the next state's value that the features cannot predict.
    pub(super) variance: f64,
    /// Each constraint's backlog at the last plan.
    pub(super) backlogs: Vec<f64>,
}

impl Linear {
    pub(super) fn new(
        features: &impl Features,
        problem: &Problem,
        successors: usize,
        stream: &mut Stream,
    ) -> Result<Self, LearnError> {
        let regression = Regression::new(features, problem, successors)?;
        // Small, so that it breaks ties without biasing the first plan.
        let value = (0..features.dimension())
            .map(|_| 1e-6 * stream.sample::<f64, _>(StandardNormal))
            .collect();
        let policy = Greedy { weights: normalised(vec![1.0; problem.terms().len()]), value };
        Ok(Self { regression, policies: vec![policy], variance: 0.0, backlogs: Vec::new() })
    }

    #[inline]
    pub(super) fn action(&self, policy: usize, state: &Seen<'_>) -> usize {
        self.policies[policy].action(state)
    }

    /// Whether a backlog has moved so far that the next plan cannot wait for its turn.
    ///
    /// A greedy policy can get stuck where the fit is wrong, and this is the first sign of it.
    pub(super) fn is_urgent(&self, queues: &VirtualQueues) -> bool {
        let has_moved = |(constraint, then): (usize, &f64)| {
            (queues.backlog(constraint) - then).abs() > URGENT_BACKLOG * then.max(1.0)
        };
        self.backlogs.iter().enumerate().take(queues.priced).any(has_moved)
    }

    /// The weights of the exploration bonus: a draw of the fit's error, plus optimism where steps are few.
    fn bonus(&self, fit: &Fit, request: &Request<'_>, stream: &mut Stream) -> Vec<f64> {
        let (steps, weights) = (self.regression.steps, &request.weights);
        let scale = request.exploration * request.affordable.max(LEAST_EXPLORATION);
        let per_feature = steps / fit.features().max(1) as f64;
        let maturity = per_feature / (per_feature + STEPS_PER_FEATURE);
        let shortfall = (1.0 - dot(&fit.means, weights)).max(steps.sqrt().recip());
        let terms: f64 = fit
            .variances
            .iter()
            .zip(weights)
            .map(|(variance, weight)| variance * weight * weight)
            .sum();
        // One more step, which errs by the whole shortfall, keeps the variance above 0.
        let variance = terms + self.variance + shortfall * shortfall / steps;
        let deviation = scale * PERTURBATION * (maturity * variance).sqrt();
        let mut bonus = fit.draw_error(|| deviation * stream.sample::<f64, _>(StandardNormal));
        // It grows with time, and so overturns any early bad luck.
        let optimism = OPTIMISM * maturity * per_feature.sqrt();
        Row::Dense(&fit.novelty).add_to(scale * optimism, &mut bonus);
        bonus
    }

    fn tolerance(&self) -> f64 {
        TOLERANCE / self.regression.steps.sqrt()
    }

    /// A solver that starts from the last plan's policies.
    fn solver<'a>(
        &self,
        fit: &'a Fit,
        bonus: &'a [f64],
        request: &'a Request<'_>,
    ) -> ValueIteration<'a> {
        let horizon = HORIZON.0 + HORIZON.1 * self.regression.steps.sqrt();
        ValueIteration::new(
            fit,
            (bonus, &request.bonus_shares),
            (horizon, self.tolerance()),
            &self.policies,
        )
    }

    /// The best mix of greedy policies on the fit, without exploration: each one with its share.
    ///
    /// The fit's averages are biased, so the request's bounds should allow for what the run has shown of that.
    pub(super) fn exploit(
        &self,
        features: &impl Features,
        request: &Request<'_>,
    ) -> Result<Vec<(f64, Greedy)>, LearnError> {
        if self.regression.steps == 0.0 {
            return Ok(vec![(1.0, self.policies[0].clone())]);
        }
        let fit = self.regression.estimate(features, request.scale)?;
        let fit = fit.shifted(request.scale);
        let no_bonus = vec![0.0; features.dimension()];
        let mut solver = self.solver(&fit, &no_bonus, request);
        // The plan's own policies were chosen for their bonus, so they only start the iteration.
        let columns = vec![solver.respond(&request.weights)?];
        let mut mixer =
            Mixer { columns, tolerance: self.tolerance(), most_rounds: 16 * request.weights.len() };
        let mix = mixer.solve(&mut solver, &request.bounds)?;
        Ok(mix
            .shares
            .iter()
            .map(|&(column, share)| (share, mixer.columns[column].payload.policy.clone()))
            .collect())
    }

    /// Makes the next plan, and adds what it took to `work`.
    pub(super) fn plan(
        &mut self,
        features: &impl Features,
        request: &Request<'_>,
        stream: &mut Stream,
        work: &mut f64,
    ) -> Result<Plan, LearnError> {
        self.backlogs = (0..request.bounds.len())
            .map(|constraint| request.queues.backlog(constraint))
            .collect();
        self.regression.sums.settle(features);
        let fit = self.regression.estimate(features, request.scale)?;
        *work += WORK_CHARGED * fit.work.fitting;
        let (shifted, mut chosen) = (fit.shifted(request.scale), None);
        let plan = plan::explore(request, |request| {
            let bonus = self.bonus(&shifted, request, stream);
            let mut solver = self.solver(&shifted, &bonus, request);
            let columns = solver.columns();
            let solved = plan::solve(
                &mut solver,
                (&columns, |_, column: &Column<_>| Ok(column.clone())),
                request,
                self.tolerance(),
            );
            *work += WORK_CHARGED * solver.work;
            let solved = solved?;
            chosen = Some((solved.policies, solved.central));
            Ok(solved.plan)
        })?;
        if let Some((policies, central)) = chosen {
            self.policies = policies.into_iter().map(|evaluated| evaluated.policy).collect();
            self.variance = fit.unexplained(&central.values);
            self.regression.mark(
                features,
                (&fit, request.scale),
                &central.policy.weights,
                &central.policy.value,
            );
        }
        Ok(plan)
    }
}
