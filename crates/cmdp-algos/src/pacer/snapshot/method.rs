//! Saving and restoring each [`Method`], with its policies.

use cmdp_core::{Features, Problem, continuous::Grid};

use crate::{
    estimate::{
        Dynamics, Regression,
        dynamics::{Layout, Nodes},
    },
    pacer::{
        fitted::{Fitted, Policies},
        linear::{Greedy, Linear},
        method::Method,
        tabular::Tabular,
    },
    saved::{
        check::{self, Checked, NON_NEGATIVE, UNIT, Within},
        format_2::pacer as format_2,
    },
};

impl Policies {
    fn snapshot(&self) -> format_2::GridPolicies {
        let Self { layout: Layout { nodes, first_pair, labels }, advantages } = self;
        let labels = first_pair.windows(2).map(|ends| labels[ends[0]..ends[1]].to_vec());
        format_2::GridPolicies {
            axes: nodes.grid.axes().to_vec(),
            nodes: nodes.points.iter().copied().zip(labels).collect(),
            advantages: advantages.clone(),
        }
    }

    fn restore(saved: format_2::GridPolicies, variables: usize) -> Checked<Self> {
        let grid = Grid::new(check::length("axes", saved.axes, variables)?).blame("axes")?;
        check::that("nodes", !saved.nodes.is_empty(), "it is empty")?;
        let (mut first_pair, mut labels, mut least) = (vec![0], Vec::new(), 0);
        let points = check::each("nodes", saved.nodes, |(point, offered)| {
            least = 1 + check::value("[0]", point, least..grid.point_count())?;
            check::that("[1]", !offered.is_empty(), "it is empty")?;
            labels.extend(offered);
            first_pair.push(labels.len());
            Ok(point)
        })?;
        let advantages = |own| check::finite("", own, labels.len());
        Ok(Self {
            advantages: check::each("advantages", saved.advantages, advantages)?,
            layout: Layout { nodes: Nodes::new(grid, points), first_pair, labels },
        })
    }
}

impl Linear {
    fn snapshot(&self, features: &impl Features) -> format_2::Linear {
        let Self { regression, policies, variance, backlogs } = self;
        let policy = |Greedy { weights, value }| (weights, value);
        format_2::Linear {
            regression: regression.snapshot(features),
            policies: policies.iter().cloned().map(policy).collect(),
            variance: *variance,
            backlogs: backlogs.clone(),
        }
    }

    fn restore(
        saved: format_2::Linear,
        features: &impl Features,
        problem: &Problem,
        steps: u64,
    ) -> Checked<Self> {
        let terms = problem.terms().len();
        let policy = |(weights, value)| {
            Ok(Greedy {
                weights: check::values("[0]", weights, terms, UNIT)?,
                value: check::finite("[1]", value, features.dimension())?,
            })
        };
        let regression = Regression::restore(saved.regression, features, problem, steps);
        // There are none before the first plan.
        let backlogs = if saved.backlogs.is_empty() { 0 } else { terms - 1 };
        Ok(Self {
            regression: regression.within("regression")?,
            policies: check::each("policies", saved.policies, policy)?,
            variance: check::value("variance", saved.variance, NON_NEGATIVE)?,
            backlogs: check::finite("backlogs", saved.backlogs, backlogs)?,
        })
    }
}

impl Method {
    pub(super) fn snapshot(&self, features: &impl Features) -> format_2::Method {
        match self {
            Self::Tabular(tabular) => {
                let table = features.table().expect("counts are made from a table");
                format_2::Method::Counts(tabular.snapshot(table).into())
            }
            Self::Fitted(Fitted { dynamics, policies }) => {
                let policies = policies.as_ref().map(Policies::snapshot);
                let fitted = format_2::Fitted { dynamics: dynamics.snapshot(features), policies };
                format_2::Method::Variables(fitted.into())
            }
            Self::Linear(linear) => format_2::Method::Features(linear.snapshot(features).into()),
        }
    }

    /// The snapshot decides the method, whatever else the features now offer.
    pub(super) fn restore(
        saved: format_2::Method,
        features: &impl Features,
        problem: &Problem,
        (steps, successors): (u64, usize),
    ) -> Checked<Self> {
        Ok(match saved {
            format_2::Method::Counts(saved) => {
                let tabular = Tabular::restore(*saved, check::table(features)?, problem, steps);
                Self::Tabular(tabular.within("counts")?)
            }
            format_2::Method::Variables(saved) => {
                let dynamics =
                    Dynamics::restore(saved.dynamics, features, problem, (steps, successors));
                let policies = |saved| Policies::restore(saved, features.variables().len());
                Self::Fitted(Fitted {
                    dynamics: dynamics.within("variables.dynamics")?,
                    policies: saved
                        .policies
                        .map(policies)
                        .transpose()
                        .within("variables.policies")?,
                })
            }
            format_2::Method::Features(saved) => {
                Self::Linear(Linear::restore(*saved, features, problem, steps).within("features")?)
            }
        })
    }

    /// How many policies it can follow.
    pub(super) fn policy_count(&self) -> usize {
        match self {
            Self::Tabular(tabular) => tabular.policies.len(),
            Self::Fitted(fitted) => fitted.policies.as_ref().map_or(1, |own| own.advantages.len()),
            Self::Linear(linear) => linear.policies.len(),
        }
    }
}
