//! Saving and restoring [`Tabular`].

use cmdp_core::{FeatureTable, Problem};

use super::{Greedy, Optimism, Tabular};
use crate::{
    estimate::{Counts, RatioMove, Scale},
    saved::{
        check::{self, Checked, FINITE, NON_NEGATIVE, POSITIVE, UNIT, Within},
        format_2::pacer as format_2,
        join, split,
    },
};

impl Optimism {
    fn snapshot(&self) -> format_2::Optimism {
        let Self {
            weights,
            gain,
            values,
            scale,
            is_conservative,
            must_last,
            randomness,
            variance,
            reach,
            least_visits,
            spare_tries,
            advantages,
        } = self.clone();
        format_2::Optimism {
            weights,
            gain,
            values,
            scale,
            is_conservative,
            must_last,
            randomness,
            variance,
            reach,
            least_visits,
            spare_tries,
            advantages,
        }
    }

    /// It covers some of the `seen` states.
    fn restore(saved: format_2::Optimism, terms: usize, seen: usize) -> Checked<Self> {
        let nodes = saved.values.len().min(seen);
        Ok(Self {
            weights: check::values("weights", saved.weights, terms, UNIT)?,
            gain: check::value("gain", saved.gain, FINITE)?,
            values: check::finite("values", saved.values, nodes)?,
            scale: check::value("scale", saved.scale, NON_NEGATIVE)?,
            is_conservative: saved.is_conservative,
            must_last: saved.must_last,
            randomness: check::value("randomness", saved.randomness, NON_NEGATIVE)?,
            variance: check::value("variance", saved.variance, NON_NEGATIVE)?,
            reach: check::finite("reach", saved.reach, terms)?,
            least_visits: check::value("least_visits", saved.least_visits, NON_NEGATIVE)?,
            spare_tries: check::value("spare_tries", saved.spare_tries, NON_NEGATIVE)?,
            advantages: check::each("advantages", saved.advantages, |own| {
                check::value("", own, FINITE)
            })?,
        })
    }
}

impl Tabular {
    pub(crate) fn snapshot(&self, table: &FeatureTable) -> format_2::Tabular {
        let Self { counts, optimism, policies, salt, scale, horizon, node: _, scratch: _ } = self;
        let policy = |Greedy { actions, weights, gain, values }| format_2::TabularPolicy {
            actions,
            weights,
            gain,
            values,
        };
        format_2::Tabular {
            counts: counts.snapshot(table),
            optimism: optimism.snapshot(),
            policies: policies.iter().cloned().map(policy).collect(),
            salt: split((*salt).into()),
            scale: scale.ranges.clone(),
            shift: scale.shift.map_or(0.0, |(_, multiple)| multiple),
            horizon: *horizon,
        }
    }

    pub(crate) fn restore(
        saved: format_2::Tabular,
        table: &FeatureTable,
        problem: &Problem,
        steps: u64,
    ) -> Checked<Self> {
        let terms = problem.terms().len();
        let counts = Counts::restore(saved.counts, table, problem, steps).within("counts")?;
        let optimism = Optimism::restore(saved.optimism, terms, counts.seen.len());
        let optimism = optimism.within("optimism")?;
        let nodes = optimism.values.len();
        let policies = check::each("policies", saved.policies, |saved| {
            let actions = check::length("actions", saved.actions, nodes)?;
            let actions = actions.into_iter().zip(counts.states()).collect();
            Ok(Greedy {
                actions: check::each("actions", actions, |(action, state)| {
                    check::value("", action, 0..table.pairs().of(state).len() as u32)
                })?,
                weights: check::values("weights", saved.weights, terms, UNIT)?,
                gain: check::value("gain", saved.gain, FINITE)?,
                values: check::finite("values", saved.values, nodes)?,
            })
        })?;
        let ranges = check::pairs("scale", saved.scale, terms, (FINITE, POSITIVE))?;
        let multiple = check::value("shift", saved.shift, FINITE)?;
        let mut tabular = Self {
            optimism,
            policies,
            scale: Scale {
                ranges,
                shift: problem.denominator(0).map(|term| (term, multiple)),
                moves: RatioMove::all(problem),
            },
            horizon: check::value("horizon", saved.horizon, 1.0..=f64::MAX)?,
            ..Self::new(counts, table, problem, join(&saved.salt) as u64)
        };
        tabular.reserve(table);
        Ok(tabular)
    }
}
