//! The logged policy, estimated without propensities.
//!
//! Each node's shares of the actions are drawn towards those of all nodes, by a Dirichlet prior whose
//! weight best predicts each step from the others. One step's random action must not pass for a rule.

use cmdp_core::Pairs;

use super::{
    THIN_SUPPORT,
    empirical::{Estimator, Evidence, Outcomes},
};

#[derive(Clone, Debug)]
pub(super) struct Baseline {
    /// By pair.
    pub(super) shares: Vec<f64>,
    /// By label: its share of the actions, with most weight on the nodes that are nearly thin.
    pub(super) pooled: Vec<f64>,
}

impl Baseline {
    pub(super) fn new(outcomes: &Outcomes, pairs: &Pairs, start: Option<usize>) -> Self {
        let evidence = &outcomes.evidence;
        let is_fitted = matches!(outcomes.estimator, Estimator::Dynamics);
        let nodes = || pairs.iter().take(start.unwrap_or(usize::MAX)).map(|span| &evidence[span]);
        let visits = |node: &[Evidence]| -> f64 { node.iter().map(|own| own.nearby).sum() };
        let mut pooled =
            vec![0.0; evidence.iter().map(|own| own.label as usize + 1).max().unwrap_or(0)];
        for node in nodes() {
            let weight = (visits(node) + THIN_SUPPORT).powi(-2);
            node.iter().for_each(|own| pooled[own.label as usize] += weight * own.nearby);
        }
        let total = pooled.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        pooled.iter_mut().for_each(|share| *share /= total);
        let prior = |own: &Evidence| pooled[own.label as usize] + 1e-12;

        let likelihood = |weight: &f64| -> f64 {
            let of_node = |node: &[Evidence]| -> f64 {
                let (count, offered) = (visits(node), node.iter().map(prior).sum::<f64>());
                let others = |own| weight * prior(own) / offered;
                let tried = node.iter().filter(|own| own.nearby >= 1.0);
                tried
                    .map(|own| {
                        own.nearby
                            * ((own.nearby - 1.0 + others(own)) / (count - 1.0 + weight)).ln()
                    })
                    .sum()
            };
            nodes().map(of_node).sum()
        };
        let weights =
            [0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0].map(|weight| (likelihood(&weight), weight));
        let best = weights.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).map_or(1.0, |it| it.1);
        // On a grid, a node without steps has been given a little of its neighbours'.
        let weight = if is_fitted { best.min(0.1) } else { best };

        let mut shares = Vec::with_capacity(evidence.len());
        for node in pairs.iter().map(|span| &evidence[span]) {
            let (count, offered) = (visits(node), node.iter().map(prior).sum::<f64>());
            let weight = if is_fitted { weight * count.clamp(1e-100, 1.0) } else { weight };
            let share = |own: &Evidence| own.nearby + weight * prior(own) / offered;
            shares.extend(node.iter().map(|own| share(own) / (count + weight)));
        }
        Self { shares, pooled }
    }
}
