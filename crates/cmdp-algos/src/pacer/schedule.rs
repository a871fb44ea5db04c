//! When to plan. Work is counted, never timed, so that a seed always gives the same run.

/// The work that plans may take for each step, and for each e-fold of the time after the first 200 steps.
const WORK_PER_STEP: f64 = 2000.0;
const WORK_PER_E_FOLD: f64 = 1e8;
/// A plan is out of date once the run has grown by this share, even if nothing else has happened.
const GROWTH: f64 = 0.05;
/// To replace a plan that is failing, the work may reach this many times its allowance.
const OVERDRAFT: f64 = 2.0;

#[derive(Clone, Debug)]
pub(super) struct Schedule {
    /// The steps learned from, logged ones included.
    pub(super) steps: u64,
    /// The step at which next to look up from following the plan, and the last at which it did.
    pub(super) review_at: u64,
    pub(super) reviewed_at: u64,
    pub(super) plans: u64,
    pub(super) planned_at: u64,
    /// The step at which the system or the goal last changed.
    pub(super) began_at: u64,
    /// Whether the last plan is out of date.
    pub(super) wanted: bool,
    /// The work of all plans since then. A unit is roughly a nanosecond.
    pub(super) work: f64,
    pub(super) last_work: f64,
    pub(super) effort: f64,
}

/// The most steps between two reviews.
pub(super) const LONGEST_STRETCH: u64 = 64;

impl Schedule {
    pub(super) fn new(effort: f64) -> Self {
        Self {
            steps: 0,
            review_at: 1,
            reviewed_at: 0,
            plans: 0,
            planned_at: 0,
            began_at: 0,
            wanted: false,
            work: 0.0,
            last_work: 0.0,
            effort,
        }
    }

    /// Begins a review, sets the next, and returns the steps since the last.
    pub(super) fn review(&mut self) -> u64 {
        // Reviews come every step at first. Later a little more swing in the debt costs nothing.
        self.review_at = self.steps
            + (self.steps / (LONGEST_STRETCH * LONGEST_STRETCH)).clamp(1, LONGEST_STRETCH);
        self.steps - std::mem::replace(&mut self.reviewed_at, self.steps)
    }

    /// Whether to plan now. To replace a plan that is failing, the work may go past its allowance.
    pub(super) fn is_due(&mut self, is_outdated: bool, is_failing: bool) -> bool {
        let (age, basis) = (
            (self.steps - self.planned_at) as f64,
            self.planned_at.saturating_sub(self.began_at) as f64,
        );
        self.wanted |= is_outdated || is_failing || age >= GROWTH * basis;
        let overdraft = if is_failing { OVERDRAFT } else { 1.0 };
        // However dear plans are, the run never grows by more than half without one.
        self.wanted
            && (2.0 * age >= basis
                || self.work <= overdraft * self.allowance((self.steps - self.began_at) as f64))
    }

    /// The work that plans may take in `steps` steps. Early plans matter the most, so each e-fold
    /// of the time brings work of its own.
    fn allowance(&self, steps: f64) -> f64 {
        self.effort * (WORK_PER_E_FOLD * (steps / 200.0).ln_1p() + WORK_PER_STEP * steps)
    }

    /// Whether one more plan like the last would use up the allowance.
    pub(super) fn is_spent(&self) -> bool {
        self.work + self.last_work > self.allowance((self.steps - self.began_at) as f64)
    }

    /// The work that a plan may take if one is to come each time that the run grows by a quarter.
    pub(super) fn usual_work(&self) -> f64 {
        self.allowance(1.25 * self.steps as f64) - self.allowance(self.steps as f64)
    }

    /// The weight of the steps since the last plan, in a mean that favours the later steps.
    pub(super) fn share_since_plan(&self) -> f64 {
        let [age, all] = [self.planned_at, self.began_at].map(|then| (self.steps - then) as f64);
        (2.0 * age / (1.0 + all)).min(1.0)
    }

    /// Plans as often again as at the start.
    pub(super) fn restart(&mut self) {
        (self.began_at, self.work, self.wanted, self.review_at) = (self.steps, 0.0, true, 0);
    }

    pub(super) fn record_plan(&mut self, work: f64) {
        self.plans += 1;
        (self.work, self.last_work) = (self.work + work, work);
        (self.planned_at, self.wanted) = (self.steps, false);
    }
}
