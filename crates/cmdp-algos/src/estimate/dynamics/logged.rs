//! Dynamics fitted once to a list of steps, some of which may end an episode.

use cmdp_core::{LearnError, Variable};

use super::{Nodes, Trees, chain::Fit, points::Points, trees::Fitted};
use crate::estimate::{Model, Scale};

/// A state, an action's label, each term, and the next state unless the episode ended.
pub(crate) type Step<'a> = (&'a [f64], usize, &'a [f64], Option<&'a [f64]>);

struct Regressions {
    points: Points,
    trees: Trees,
    fitted: Fitted,
}

pub(crate) struct LoggedDynamics {
    all: Regressions,
    /// Of the steps that went on, if only some did. An ending has no displacement to learn from.
    continuing: Option<Regressions>,
}

/// The fit on one grid.
pub(crate) struct LoggedGrid {
    pub(crate) nodes: Nodes,
    /// Each term's mean over all steps, on the scale that was asked for.
    pub(crate) terms: Model,
    /// The successors of a step that goes on, if not every step does.
    pub(crate) continuing: Option<Model>,
    /// By pair, then by term: the variance of one step, in the term's own units.
    pub(crate) variances: Vec<f64>,
}

impl LoggedDynamics {
    /// There must be a step. Every state offers `actions` actions.
    pub(crate) fn new<'a>(steps: impl Iterator<Item = Step<'a>> + Clone, actions: usize) -> Self {
        let regress = |with_endings: bool| {
            let mut points = None;
            for (state, label, terms, next) in
                steps.clone().filter(|it| with_endings || it.3.is_some())
            {
                let terms = if with_endings { terms } else { &[] };
                points.get_or_insert_with(|| Points::new(state.len(), terms.len())).push(
                    (state, label, actions),
                    std::iter::once((1.0, next.unwrap_or(state))),
                    terms.iter().map(|&value| (value, 0.0)),
                );
            }
            let points = points?;
            let (trees, fitted) = Trees::fit(&points, &mut 0.0);
            Some(Regressions { points, trees, fitted })
        };
        let has_endings = steps.clone().any(|step| step.3.is_none());
        let all = regress(true).expect("there is a step");
        Self { all, continuing: has_endings.then(|| regress(false)).flatten() }
    }

    /// A grid of about `budget` nodes, whose axes share them by their `roughness`.
    pub(crate) fn on_grid(
        &self,
        variables: &[Variable],
        (roughness, budget): (&[f64], f64),
        scale: &Scale,
    ) -> Result<LoggedGrid, LearnError> {
        let (nodes, _) = Nodes::choose(&self.all.points, variables, None, roughness, budget)?;
        let model = |Regressions { points, trees, fitted }: &Regressions| {
            Fit { points, trees, fitted, nodes: &nodes }.model(None, scale, &mut 0.0)
        };
        let (terms, continuing) = (model(&self.all), self.continuing.as_ref().map(model));
        let (mut variances, count) = (Vec::new(), variables.len());
        for node in 0..nodes.len() {
            let mut input = nodes.values(node);
            for evidence in &terms.evidence[terms.pairs(node)] {
                input[count] = evidence.label.into();
                let query = self.all.trees.query(&input[..=count]);
                let variance = |term| self.all.trees.term(term, &query).1.variances[0];
                variances.extend((0..terms.terms).map(variance));
            }
        }
        Ok(LoggedGrid { nodes, terms, continuing, variances })
    }
}
