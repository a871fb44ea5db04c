//! A problem whose bounds may move while a learner runs.

use std::ops::Deref;

use cmdp_core::{Constraint, Goal, LearnError, Problem};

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

    /// Sets one bound, and returns whether that changed it.
    pub(crate) fn set_bound(&mut self, constraint: &Constraint) -> Result<bool, LearnError> {
        let problem = self.current.with_bound(constraint)?;
        // What was learned of `a - x b` does not tell what it is at another `x`.
        if problem.terms() != self.current.terms() {
            return Err(LearnError::FixedRatio(constraint.clone()));
        }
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
}

impl Deref for AdjustableProblem {
    type Target = Problem;

    #[inline]
    fn deref(&self) -> &Problem {
        &self.current
    }
}
