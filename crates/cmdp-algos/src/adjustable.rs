//! A problem whose bounds may move while a learner runs.

use std::ops::Deref;

use cmdp_core::{Constraint, Goal, GoalError, LearnError, Problem};

use crate::{empirical_policy::EmpiricalPolicy, preset::Bounds};

/// The present problem. It remembers the goal that it began with, as either restores a learner.
#[derive(Clone, Debug)]
pub(crate) struct AdjustableProblem {
    current: Problem,
    original: Goal,
}

impl AdjustableProblem {
    pub(crate) fn new(problem: &Problem) -> Self {
        Self::resume(problem.clone(), problem.goal().clone())
    }

    pub(crate) fn resume(current: Problem, original: Goal) -> Self {
        Self { current, original }
    }

    pub(crate) fn original_goal(&self) -> &Goal {
        &self.original
    }

    /// Sets one bound, and returns whether that changed it. It refuses one on a ratio, since what was
    /// learned of `a - x b` alone does not tell what that is at another `x`.
    pub(crate) fn set_bound(&mut self, constraint: &Constraint) -> Result<bool, LearnError> {
        if self.current.with_bound(constraint)?.terms() != self.current.terms() {
            return Err(LearnError::FixedRatio(constraint.clone()));
        }
        self.set_any_bound(constraint)
    }

    /// The same for a learner that estimates the [denominators](Self::with_original_terms) too.
    pub(crate) fn set_any_bound(&mut self, constraint: &Constraint) -> Result<bool, LearnError> {
        let problem = self.current.with_bound(constraint)?;
        Ok(std::mem::replace(&mut self.current, problem) != self.current)
    }

    /// Does the same for a primal-dual learner: its `bounds` follow, and the action frequencies
    /// that met the old bound are dropped.
    pub(crate) fn retarget(
        &mut self,
        constraint: &Constraint,
        bounds: &mut Bounds,
        empirical: &mut EmpiricalPolicy,
    ) -> Result<bool, LearnError> {
        let has_moved = self.set_bound(constraint)?;
        if has_moved {
            bounds.update(&self.current);
            empirical.clear();
        }
        Ok(has_moved)
    }

    /// The present bounds on the terms that it began with, and a term for each denominator.
    pub(crate) fn with_original_terms(&self) -> Result<Problem, GoalError> {
        let original = Problem::new(self.current.signals(), &self.original)?;
        Ok(original.with_denominators()?.with_bounds_of(&self.current))
    }
}

impl Deref for AdjustableProblem {
    type Target = Problem;

    #[inline]
    fn deref(&self) -> &Problem {
        &self.current
    }
}
