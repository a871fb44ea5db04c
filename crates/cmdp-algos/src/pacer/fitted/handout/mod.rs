//! The policy that is handed out on states that no table lists.
//!
//! A run keeps its budgets by reacting to its debts, which hides the errors of its plans. A policy
//! has no debt to react to. So here the grid only proposes policies, and a simulator judges each one
//! just as it would be deployed.

mod search;
mod tables;

use cmdp_core::{Features, LearnError, continuous::GridPolicy};
use search::Search;
use tables::Tables;

use super::{Fitted, Optimism};
use crate::{
    estimate::{Estimator, dynamics::GridModel},
    pacer::{mdp::tolerance, plan::Request},
};

impl Fitted {
    /// The best policy whose confidence limits keep the bounds, or else the closest. `None` on a table.
    pub(in crate::pacer) fn hand_out(
        &self,
        features: &impl Features,
        request: &Request<'_>,
    ) -> Result<Option<GridPolicy>, LearnError> {
        let Some(simulator) = self.dynamics.simulator(features, request.scale) else {
            return Ok(None);
        };
        let GridModel { model, layout, coverage, .. } =
            self.dynamics.estimate(features, request.scale)?;
        let tables = Tables::new((&model, &layout), &coverage, features.variables(), request)?;
        let tolerance = tolerance(&model, request.steps);
        let mut mdp = Optimism::new(&model, &layout, coverage).mdp(request, tolerance);
        mdp.evaluate(&self.carried(&layout)[0], &request.weights)?;

        let mut search = Search::new(request, simulator, tables);
        if let Some(followed) = &self.policies {
            (0..followed.advantages.len()).try_for_each(|policy| search.add(followed, policy))?;
        }
        search.add_responses(&mut mdp, &layout)?;
        search.best_blend().map(Some)
    }
}
