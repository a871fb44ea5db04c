//! A criterion as a learner sees it: ratios of averages for each step.

use cmdp_core::{Criterion, FiniteModel, Goal, GoalError, Quantity, Signal};
use cmdp_envs::System;

use crate::{LabError, Model};

impl Model {
    /// Restates a goal for a [`Task`](crate::Task), under `criterion` or else the model's default.
    ///
    /// An average for each unit of a signal is a ratio to that signal, and a total for each episode
    /// is a ratio to the number of endings. The other criteria are refused.
    pub fn goal_to_learn(
        &self,
        goal: &Goal,
        criterion: Option<&Criterion>,
    ) -> Result<Goal, LabError> {
        let finite = self.as_finite();
        let default = finite.map_or(Criterion::AVERAGE, FiniteModel::default_criterion);
        let per = match criterion.unwrap_or(&default) {
            Criterion::Average { per: None } => finite.and_then(FiniteModel::duration_signal),
            Criterion::Average { per: Some(name) } => {
                match Quantity::find(&self.quantities(), name).map_err(GoalError::from)? {
                    Quantity { signal, per: None } => Some(signal),
                    _ => {
                        return Err(LabError::invalid(format!(
                            "`{name}` is a ratio, not a signal"
                        )));
                    }
                }
            }
            Criterion::Total => {
                Some(finite.and_then(FiniteModel::ending_signal).ok_or_else(|| {
                    LabError::invalid(
                        "a learner of totals needs episodes that end, so that it can start again; \
                     give the model a `terminated` column, or name its terminal states",
                    )
                })?)
            }
            other => {
                return Err(LabError::invalid(format!(
                    "no learner seeks the {other}: they are judged on one long run, which never \
                     returns to the start unless an episode ends; use an average or a total"
                )));
            }
        };
        Ok(goal_per(goal, &self.quantities(), per)?)
    }

    fn as_finite(&self) -> Option<&FiniteModel> {
        match &self.system {
            System::Finite(model) => Some(model),
            _ => None,
        }
    }
}

/// The goal for each unit of the signal at position `per`. Its ratios stay as they are.
#[doc(hidden)]
pub fn goal_per(goal: &Goal, signals: &[Signal], per: Option<usize>) -> Result<Goal, GoalError> {
    let mut goal = goal.clone();
    let bounded = goal.constraints.iter_mut().map(|constraint| &mut constraint.signal);
    for name in std::iter::once(&mut goal.objective).chain(bounded) {
        let own = Quantity::find(signals, name)?;
        *name = Quantity { per: own.per.or(per), ..own }.name(signals);
    }
    Ok(goal)
}

/// The criterion that the options of these names ask for. `None` leaves it to the model.
#[doc(hidden)]
pub fn chosen_criterion(
    average: bool,
    per: Option<&str>,
    total: bool,
    discount: Option<f64>,
    horizon: Option<usize>,
) -> Option<Criterion> {
    match (horizon, discount) {
        (Some(steps), _) => Some(Criterion::Horizon { steps, discount: discount.unwrap_or(1.0) }),
        (None, Some(discount)) => Some(Criterion::Discounted(discount)),
        _ if total => Some(Criterion::Total),
        _ => (average || per.is_some()).then(|| Criterion::Average { per: per.map(str::to_owned) }),
    }
}
