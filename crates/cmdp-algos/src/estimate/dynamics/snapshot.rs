//! Saving and restoring [`Dynamics`].

use cmdp_core::{Features, Problem};

use super::{Dynamics, MOST_VARIABLES, Sample, Steps, Trees, endings::Marker, tree::Tree};
use crate::{
    RestoreError,
    estimate::{Counts, change::Cusum, snapshot::describe_variables},
    saved::{
        check::{self, Checked, FINITE, NON_NEGATIVE, POSITIVE, STEPS, Within},
        format_2::pacer as format_2,
    },
};

/// Every action gets a pair at every node, so far more than this could never have been planned for.
const MOST_ACTIONS: u32 = 1 << 20;

impl Trees {
    fn snapshot(&self) -> format_2::Trees {
        let Self { displacements, terms, variances, were_suspect, endings } = self;
        format_2::Trees {
            displacements: displacements.snapshot(),
            terms: terms.iter().map(Tree::snapshot).collect(),
            variances: variances.clone(),
            were_suspect: *were_suspect,
            endings: endings.map(|Marker { term, threshold }| (term, threshold)),
        }
    }

    fn restore(saved: format_2::Trees, variables: usize, terms: usize) -> Checked<Self> {
        let displacements = Tree::restore(saved.displacements, variables + 1, variables);
        let trees = check::length("terms", saved.terms, terms)?;
        let outputs = variables + terms;
        let endings = saved.endings.map(|(term, threshold)| {
            let term = check::value("endings[0]", term, 0..terms)?;
            check::value("endings[1]", threshold, FINITE)
                .map(|threshold| Marker { term, threshold })
        });
        Ok(Self {
            displacements: displacements.within("displacements")?,
            terms: check::each("terms", trees, |tree| Tree::restore(tree, 2 * variables + 1, 1))?,
            variances: check::values("variances", saved.variances, outputs, NON_NEGATIVE)?,
            were_suspect: saved.were_suspect,
            endings: endings.transpose()?,
        })
    }
}

impl Sample {
    fn snapshot(&self, trees: Option<&Trees>, test: &Cusum) -> format_2::Sample {
        let row = |row: &[f64]| {
            let (state, row) = row.split_at(self.variables);
            let (next, rest) = row[1..].split_at(self.variables);
            let moments = rest[2..].chunks_exact(2).map(|term| (term[0], term[1])).collect();
            (state.to_vec(), row[0] as u32, next.to_vec(), rest[0] as u32, rest[1], moments)
        };
        format_2::Sample {
            capacity: self.capacity,
            rows: self.rows.chunks_exact(self.width()).map(row).collect(),
            thinnings: self.thinnings,
            trees: trees.map(Trees::snapshot),
            test: test.sums.clone(),
        }
    }

    /// Checks a row and appends it. Returns its weight.
    fn restore_row(&mut self, row: format_2::SampleRow) -> Checked<f64> {
        let (state, action, next, offered, weight, moments) = row;
        let offered = check::value("[3]", offered, 1..=MOST_ACTIONS)?;
        self.rows.extend(check::finite("[0]", state, self.variables)?);
        self.rows.push(check::value("[1]", action, 0..offered)?.into());
        self.rows.extend(check::finite("[2]", next, self.variables)?);
        self.rows.extend([offered.into(), check::value("[4]", weight, POSITIVE)?]);
        check::each("[5]", check::length("[5]", moments, self.terms)?, |(mean, variance)| {
            self.rows.push(check::value("[0]", mean, FINITE)?);
            self.rows.push(check::value("[1]", variance, NON_NEGATIVE)?);
            Ok(())
        })?;
        Ok(weight)
    }

    fn restore(
        saved: format_2::Sample,
        (variables, terms): (usize, usize),
        (steps, successors): (u64, usize),
    ) -> Checked<Steps> {
        let format_2::Sample { capacity, rows, thinnings, trees, test } = saved;
        // This much memory is about to be taken, so it must be in proportion to what was set.
        let allowed = rows.len().max(successors)..=256 * successors;
        let mut sample = Self::new(variables, terms, check::value("capacity", capacity, allowed)?);
        let weights = check::each("rows", rows, |row| sample.restore_row(row))?;
        check::weight("rows", weights.iter().sum(), steps)?;
        sample.thinnings = check::value("thinnings", thinnings, STEPS)?;
        sample.index();
        let trees = trees.map(|trees| Trees::restore(trees, variables, terms)).transpose();
        Ok(Steps::Sample(sample, trees.within("trees")?, Cusum::restore(test, variables + terms)?))
    }
}

impl Dynamics {
    pub(crate) fn snapshot(&self, features: &impl Features) -> format_2::Dynamics {
        let Self { steps, roughness, validated_at, was_refuted, most_nodes } = self;
        format_2::Dynamics {
            variables: describe_variables(features),
            steps: match steps {
                Steps::Table(counts) => format_2::Steps::Table(
                    counts.snapshot(features.table().expect("counts are made from a table")),
                ),
                Steps::Sample(sample, trees, test) => {
                    format_2::Steps::Sample(sample.snapshot(trees.as_ref(), test))
                }
            },
            roughness: roughness.clone(),
            validated_at: *validated_at,
            was_refuted: *was_refuted,
            most_nodes: Some(*most_nodes).filter(|&most| most < f64::MAX),
        }
    }

    /// `successors` is the learner's parameter, and `steps` are all that it has learned from.
    pub(crate) fn restore(
        saved: format_2::Dynamics,
        features: &impl Features,
        problem: &Problem,
        (steps, successors): (u64, usize),
    ) -> Checked<Self> {
        let given = describe_variables(features);
        if saved.variables != given {
            return Err(RestoreError::Features { saved: saved.variables, given });
        }
        let variables = check::value("variables", features.variables().len(), 1..=MOST_VARIABLES)?;
        let most_nodes = saved.most_nodes.unwrap_or(f64::MAX);
        Ok(Self {
            steps: match saved.steps {
                format_2::Steps::Table(counts) => {
                    let table = features.table().filter(|table| table.variable_table().is_some());
                    let table = table.ok_or("the features have no table of variables");
                    let counts = Counts::restore(counts, table.blame("steps")?, problem, steps);
                    Steps::Table(counts.within("steps.table")?)
                }
                format_2::Steps::Sample(sample) => {
                    let shape = (variables, problem.terms().len());
                    Sample::restore(sample, shape, (steps, successors)).within("steps.sample")?
                }
            },
            roughness: check::values("roughness", saved.roughness, variables, NON_NEGATIVE)?,
            validated_at: check::value("validated_at", saved.validated_at, 0.0..=steps as f64)?,
            was_refuted: saved.was_refuted,
            most_nodes: check::value("most_nodes", most_nodes, NON_NEGATIVE)?,
        })
    }
}
