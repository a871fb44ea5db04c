//! The planner's answers as text, JSON and figures, for the command line and Python alike.

mod curve;
mod fit;
mod inspection;
pub mod json;

use cmdp_core::{Criterion, FiniteModel, Goal, Quantity};
pub use curve::Curve;
pub use fit::{fit_answer, fit_map, fit_summary, table_map};
pub use inspection::{GivenPolicy, Inspection, default_features, read_policy};

/// Digits in the numbers that people read. JSON has them all.
pub const DIGITS: usize = 10;

/// What a signal's value is called under a criterion.
pub fn heading(criterion: &Criterion) -> &'static str {
    match criterion {
        Criterion::Average { .. } => "average",
        Criterion::Total | Criterion::Horizon { discount: 1.0, .. } => "total",
        Criterion::Discounted(_) | Criterion::Horizon { .. } => "discounted sum",
    }
}

/// Every signal, and then each ratio that the goal names.
pub fn quantities<'a>(model: &FiniteModel, goal: impl Into<Option<&'a Goal>>) -> Vec<Quantity> {
    let mut all =
        Vec::from_iter((0..model.signals().len()).map(|signal| Quantity { signal, per: None }));
    for name in goal.into().into_iter().flat_map(Goal::signals) {
        let named = Quantity::find(model.signals(), name).ok();
        all.extend(named.filter(|quantity| !all.contains(quantity)));
    }
    all
}
