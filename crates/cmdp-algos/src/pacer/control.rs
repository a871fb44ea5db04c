//! The main loop: review, plan, steer.

use cmdp_core::{Features, Finding, LearnError, Problem, Settings, Stream};
use rand::RngExt;

use super::{
    actions::ActionCache,
    fitted::Fitted,
    method::Method,
    plan::{Plan, Request},
    progress::Progress,
    queues::VirtualQueues,
    schedule::Schedule,
    steering::Steering,
    tabular::Tabular,
};
use crate::estimate::{Dynamics, RatioMove, Scale, unindexed};

/// The steps, of random actions, before dynamics are first fitted.
const FIRST_FIT: u64 = 10;

/// All of a learner but its features and its problem.
#[derive(Clone, Debug)]
pub(super) struct Control {
    pub(super) settings: Settings,
    pub(super) exploration: f64,
    pub(super) stream: Stream,
    pub(super) schedule: Schedule,
    pub(super) queues: VirtualQueues,
    pub(super) plan: Plan,
    pub(super) steering: Steering,
    pub(super) progress: Progress,
    pub(super) method: Method,
    pub(super) cache: ActionCache,
}

/// The factor on a plan's allowance. More constraints make plans dearer, and must not make them rarer.
fn constraints(problem: &Problem) -> f64 {
    (problem.unit_bounds().len().max(1) as f64).sqrt()
}

impl Control {
    /// Looks for a change, chooses the policy to follow, and says whether it is time to plan.
    pub(super) fn review(&mut self, features: &impl Features) -> Result<bool, LearnError> {
        let elapsed = self.schedule.review();
        self.queues.reflect();
        self.note_progress();
        if self.method.detect_change(features, self.schedule.steps, elapsed) {
            tracing::debug!(steps = self.schedule.steps, "the system has changed");
            self.progress.changes = (self.progress.changes.0 + 1, self.queues.steps);
            self.queues.forget_drawdowns();
            self.schedule.restart();
        }
        let is_failing = self.steering.steer(&self.plan, &self.queues)
            || self.progress.falls_short(&self.queues);
        // The model has led the run where it was wrong, and the steps there will correct it.
        let is_behind = self.steering.is_falling_behind(&self.queues);
        let mut is_outdated = false;
        let mut is_urgent = self.method.needs_plan();
        match &mut self.method {
            Method::Tabular(tabular) => {
                let table = features.table().ok_or_else(unindexed)?;
                is_urgent |= is_behind;
                if let Some((state, wants_plan)) = tabular.back_up(table, self.steering.following) {
                    self.cache.forget(state);
                    is_outdated |= wants_plan;
                }
            }
            Method::Fitted(fitted) if fitted.policies.is_none() => {
                if self.schedule.steps < FIRST_FIT {
                    return Ok(false);
                }
            }
            Method::Linear(linear) => is_urgent |= linear.is_urgent(&self.queues),
            method => {
                is_outdated |=
                    method.counts().is_some_and(|counts| counts.outdated.take().is_some());
                is_urgent |= is_behind;
            }
        }
        Ok(self.schedule.is_due(is_outdated, is_failing) || is_urgent)
    }

    /// Takes up the bounds of the problem `to`. The debts stay as they are.
    pub(super) fn move_bounds(&mut self, from: &Problem, to: &Problem) {
        self.queues.set_bounds(to);
        let moves = RatioMove::all(to);
        for (before, now) in RatioMove::all(from).iter().zip(&moves) {
            let change = RatioMove { multiple: now.multiple - before.multiple, ..*now };
            self.queues.restate(change);
            self.progress.restate(change);
        }
        if let Method::Tabular(tabular) = &mut self.method {
            tabular.scale.moves = moves;
        }
        self.schedule.restart();
    }

    pub(super) fn note_progress(&mut self) {
        let preloaded = self.schedule.steps - self.queues.steps;
        let began_at = self.schedule.began_at.saturating_sub(preloaded);
        self.progress.advance(&self.queues, &self.plan.expected[self.steering.following], began_at);
    }

    pub(super) fn request<'a>(
        (plan, queues, schedule): (&Plan, &'a VirtualQueues, &Schedule),
        exploration: f64,
        problem: &Problem,
        scale: &'a Scale,
    ) -> Request<'a> {
        let bounds = scale.bounds(problem);
        // The bonus goes to every term, or the prices would rise to match it. But it must not pass for
        // the whole of a budget on rare events.
        let share = |(constraint, bound): (usize, &f64)| {
            (4.0 * bound.min(1.0 - bound)).min(1.0) * queues.exposure(constraint)
        };
        Request {
            steps: schedule.steps as f64,
            weights: plan.weights(scale),
            bonus_shares: std::iter::once(1.0)
                .chain(bounds.iter().enumerate().map(share))
                .collect(),
            affordable: queues.burden(scale).max(1.0).recip(),
            work: schedule.usual_work() * constraints(problem),
            must_last: schedule.is_spent(),
            is_brief: schedule.is_spent() && schedule.last_work > schedule.usual_work() / 2.0,
            bounds,
            scale,
            queues,
            exploration,
        }
    }

    pub(super) fn replan(
        &mut self,
        features: &impl Features,
        problem: &Problem,
    ) -> Result<(), LearnError> {
        let steps = self.schedule.steps as f64;
        if steps == 0.0 {
            return Ok(());
        }
        self.note_progress();
        self.progress.shortfall = 0.0;
        self.queues.shift = self.progress.shift(problem, &self.queues, steps);
        let scale = self.queues.scale(problem);
        self.queues.rescale(problem, &scale, steps, &self.steering.bands);
        if self.plan.feasible {
            self.queues.note_prices(&self.plan.prices, self.schedule.share_since_plan());
        }
        let request = Self::request(
            (&self.plan, &self.queues, &self.schedule),
            self.exploration,
            problem,
            &scale,
        );
        let (mut work, planned_at) = (0.0, self.schedule.planned_at as f64);
        let planned = self.method.plan(features, &request, &mut self.stream, &mut work);
        self.schedule.record_plan(work / constraints(problem));
        let plan = match planned {
            // A system under control needs an action more than it needs a newer plan.
            Err(LearnError::Numerical(cause)) => {
                tracing::warn!(steps, cause, "a plan failed, so the last one stays");
                return Ok(());
            }
            other => other?,
        };
        tracing::trace!(steps, prices = ?plan.prices, feasible = plan.feasible, work, "planned");
        self.steering =
            Steering::new(&plan, &self.queues, &self.plan.averages[self.steering.following]);
        self.steering.steer(&plan, &self.queues);
        self.cache.reset(plan.averages.len());
        self.plan = plan;

        if let Some((method, set_aside)) =
            self.better_method(features, problem, [planned_at, steps])
        {
            (self.method, self.progress.set_aside) = (method, set_aside);
            self.schedule.work = 0.0;
            // Should the next plan fail, this one must not name policies that are gone.
            self.plan =
                Plan { prices: self.plan.prices.clone(), ..Plan::blank(problem.terms().len()) };
            self.steering = Steering::new(&self.plan, &self.queues, &self.plan.averages[0]);
            self.cache.reset(1);
            return self.replan(features, problem);
        }
        Ok(())
    }

    /// The method that should take over, if any, and what it sets aside. `steps` are those at the
    /// last plan and now.
    fn better_method(
        &mut self,
        features: &impl Features,
        problem: &Problem,
        steps: [f64; 2],
    ) -> Option<(Method, Option<Finding>)> {
        let table = features.table()?;
        let (counts, finding) = match &mut self.method {
            Method::Tabular(tabular)
                if self.progress.set_aside == Some(Finding::VariablesSetAside) =>
            {
                let dynamics = Dynamics::resumed(&tabular.counts, table, steps)?;
                return Some((Method::Fitted(Fitted { dynamics, policies: None }), None));
            }
            Method::Fitted(fitted)
                if super::key::estimate.is(&self.settings, super::Estimate::Auto) =>
            {
                (fitted.dynamics.refuting_counts(features, steps[1])?, Finding::VariablesSetAside)
            }
            Method::Linear(linear) => {
                (linear.regression.take_refuting_counts()?, Finding::FeaturesSetAside)
            }
            _ => return None,
        };
        let tabular = Tabular::new(counts, table, problem, self.stream.random());
        Some((Method::Tabular(tabular), Some(finding)))
    }
}
