//! Dynamics fitted to a log's state variables, as an estimate on a grid.

use cmdp_core::{
    Variable,
    log::{Cell, Label},
};

use super::{Input, Places, Source};
use crate::{
    estimate::{
        Scale,
        dynamics::{
            MOST_VARIABLES, Nodes,
            logged::{LoggedDynamics, LoggedGrid},
        },
    },
    offline::{
        FitError,
        empirical::{Empirical, Estimator, Evidence, Outcomes},
        residuals::Located,
    },
};

/// A variable that is at its extreme in this many steps is taken to be unable to pass it.
const STEPS_AT_A_WALL: usize = 10;
/// A node without steps gets this share of the tries of the nearest that has some.
const TRACE_OF_TRIES: f64 = 1e-3;

/// The regressions, which can be laid on any grid.
pub(in crate::offline) struct Gridded<'a> {
    input: Input<'a>,
    variables: Vec<Variable>,
    /// By label. Numbers are in rising order, since the regressions take a label for a quantity.
    actions: Vec<String>,
    /// The label of each of the log's actions.
    labels: Vec<usize>,
    /// By step: the state, the next state, the signals, and whether it ended an episode.
    rows: Vec<f64>,
    dynamics: LoggedDynamics,
}

fn describe(name: &str, values: impl Iterator<Item = f64> + Clone) -> Variable {
    let wall = |extreme: f64, open: f64| match values.clone().filter(|&x| x == extreme).count() {
        count if count >= 2 * STEPS_AT_A_WALL => extreme,
        _ => open,
    };
    Variable {
        name: name.to_owned(),
        low: wall(values.clone().fold(f64::MAX, f64::min), f64::NEG_INFINITY),
        high: wall(values.clone().fold(f64::MIN, f64::max), f64::INFINITY),
        whole: values.clone().all(|value| value.fract() == 0.0),
    }
}

impl<'a> Gridded<'a> {
    pub(in crate::offline) fn new(input: Input<'a>) -> Result<Self, FitError> {
        let (trace, count) = (input.log.trace(), input.log.columns().len());
        let mut rows = Vec::new();
        for step in trace.steps() {
            rows.extend(
                step.state.iter().chain(step.next.unwrap_or(step.state)).map(|it| it.value()),
            );
            input.question.push_signals(step.signals, step.state, &mut rows);
            rows.push(step.next.is_none().into());
        }
        if count > MOST_VARIABLES || rows.iter().any(|value| value.is_nan()) {
            return Err(FitError::Unsuitable(format!(
                "the states hardly repeat, so they cannot be counted, and dynamics can be fitted only \
                 over at most {MOST_VARIABLES} variables that are numbers"
            )));
        }
        let by_step = || rows.chunks_exact(rows.len() / trace.len());
        let variable = |(at, name): (usize, &String)| {
            describe(name, by_step().flat_map(move |row| [row[at], row[count + at]]))
        };
        let variables = input.log.columns().iter().enumerate().map(variable).collect();
        let names = input.actions();
        let mut actions = names.clone();
        if names.iter().all(|name| Cell::Text(name).number().is_some()) {
            let number = |name: &String| Cell::Text(name).number().unwrap_or(0.0);
            actions.sort_by(|a, b| number(a).total_cmp(&number(b)));
        }
        let labels: Vec<usize> =
            names.iter().filter_map(|name| actions.iter().position(|it| it == name)).collect();
        let steps = by_step().zip(trace.steps()).map(|(row, step)| {
            (
                &row[..count],
                labels[step.action],
                &row[2 * count..],
                step.next.map(|_| &row[count..2 * count]),
            )
        });
        let dynamics = LoggedDynamics::new(steps, actions.len());
        Ok(Self { input, variables, actions, labels, rows, dynamics })
    }

    /// The estimate on about `budget` nodes, which the variables share by their `roughness`.
    pub(in crate::offline) fn source(
        &self,
        roughness: &[f64],
        budget: f64,
    ) -> Result<Source<'a>, FitError> {
        let Input { log, question, .. } = self.input;
        let ranges = question.ranges().into_iter().chain([(0.0, 1.0)]);
        let ranges = ranges.map(|(low, high)| (low, (high - low).max(f64::MIN_POSITIVE))).collect();
        let scale = Scale::plain(ranges);
        let LoggedGrid { nodes, terms, continuing, variances } =
            self.dynamics.on_grid(&self.variables, (roughness, budget), &scale)?;
        let (located, width) = (self.locate(&nodes), question.signals.len());
        let mut tries = vec![0.0; terms.pair_count()];
        located.from.iter().for_each(|&(_, pair, share)| tries[pair as usize] += share);
        let nearby = spread(&nodes, &tries);

        let mut outcomes = Outcomes::new(Estimator::Dynamics, question.ranges());
        for node in 0..nodes.len() {
            outcomes.begin_node();
            for pair in terms.pairs(node) {
                let means = terms.means(pair).iter().enumerate();
                let means: Vec<f64> =
                    means.map(|(term, &mean)| scale.to_unscaled(term, mean)).collect();
                let (signals, ending) =
                    (&means[..width], if log.endings() > 0 { means[width] } else { 0.0 });
                let moves = continuing.as_ref().unwrap_or(&terms);
                for &(next, share) in moves.successors(pair).iter().filter(|_| ending < 1.0) {
                    outcomes.push_outcome(next as usize, (1.0 - ending) * share, signals);
                }
                if ending > 0.0 {
                    outcomes.push_outcome(nodes.len(), ending, signals);
                }
                outcomes.push_variances(&variances[pair * (width + 1)..][..width]);
                let (label, support) =
                    (terms.evidence[pair].label, moves.evidence[pair].support.max(nearby[pair]));
                outcomes.end_pair(Evidence {
                    label,
                    tries: tries[pair],
                    support: support.max(1e-3),
                    nearby: nearby[pair],
                });
            }
        }
        let (starts, discount) = (self.starts(&nodes)?, question.discount(log));
        if discount.is_some() {
            outcomes.push_start(&starts, self.input.episodes()?);
        }
        let (data, actions) = (Empirical::new(outcomes, discount, located), self.actions.clone());
        Ok(Source { data, log, places: Places::Grid(nodes), actions, starts })
    }

    fn starts(&self, nodes: &Nodes) -> Result<Vec<(usize, f64)>, FitError> {
        let mut masses = vec![0.0; nodes.len()];
        for name in self.input.starts {
            let values =
                cmdp_core::VariableTable::split(name).filter(|it| it.len() == self.variables.len());
            let reason =
                || format!("the start `{name}` needs a value for each variable, joined by `_`");
            let values = values.ok_or_else(|| FitError::Unsuitable(reason()))?;
            nodes.interpolate(&values, |node, share| masses[node] += share);
        }
        for (state, count) in self.input.log.starts().filter(|_| self.input.starts.is_empty()) {
            let values: Vec<f64> = state.iter().copied().map(Label::value).collect();
            nodes.interpolate(&values, |node, share| masses[node] += count * share);
        }
        Ok(masses.into_iter().enumerate().filter(|start| start.1 > 0.0).collect())
    }

    fn locate(&self, nodes: &Nodes) -> Located {
        let (trace, count) = (self.input.log.trace(), self.variables.len());
        let mut located = Located { corners: count + 1, ..Located::default() };
        for (row, step) in self.rows.chunks_exact(self.rows.len() / trace.len()).zip(trace.steps())
        {
            let (end, label) = (located.from.len() + located.corners, self.labels[step.action]);
            let pair = |node: usize| (node * self.actions.len() + label) as u32;
            nodes.interpolate(&row[..count], |node, share| {
                located.from.push((node as u32, pair(node), share))
            });
            match step.next {
                Some(_) => nodes.interpolate(&row[count..2 * count], |node, share| {
                    located.to.push((node as u32, share))
                }),
                None => located.to.push((nodes.len() as u32, 1.0)),
            }
            located.from.resize(end, (0, 0, 0.0));
            located.to.resize(end, (0, 0.0));
            located.signals.extend_from_slice(&row[2 * count..row.len() - 1]);
        }
        located
    }
}

impl Source<'_> {
    /// For each variable, how much it bends these values by node, where the masses are.
    pub(in crate::offline) fn roughness(&self, values: &[f64], masses: &[f64]) -> Vec<f64> {
        let Places::Grid(nodes) = &self.places else { return Vec::new() };
        let roughness = nodes.roughness(values, masses);
        let most = roughness.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        roughness.iter().map(|own| own / most + f64::EPSILON).collect()
    }
}

/// By pair, its tries plus those of the same action at the neighbouring nodes. A node that is left
/// without any gets a trace of its neighbours', and so on outwards.
fn spread(nodes: &Nodes, tries: &[f64]) -> Vec<f64> {
    let (grid, actions) = (&nodes.grid, tries.len() / nodes.len());
    let neighbours = |node: usize| {
        grid.positions(node).enumerate().flat_map(move |(axis, position)| {
            let below = (position > 0).then(|| node - grid.stride(axis));
            below
                .into_iter()
                .chain((position + 1 < grid.axes()[axis].len()).then(|| node + grid.stride(axis)))
        })
    };
    let mut nearby = tries.to_vec();
    for (pair, sum) in nearby.iter_mut().enumerate() {
        *sum += neighbours(pair / actions)
            .map(|node| tries[node * actions + pair % actions])
            .sum::<f64>()
            / 2.0;
    }
    let visits =
        |nearby: &[f64], node: usize| nearby[node * actions..][..actions].iter().sum::<f64>();
    let mut queue: Vec<usize> =
        (0..nodes.len()).filter(|&node| visits(&nearby, node) > 0.0).collect();
    let mut done = 0;
    while let Some(&known) = queue.get(done) {
        let share = TRACE_OF_TRIES / visits(&nearby, known);
        for node in neighbours(known) {
            if visits(&nearby, node) == 0.0 {
                (0..actions).for_each(|at| {
                    nearby[node * actions + at] = share * nearby[known * actions + at]
                });
                queue.push(node);
            }
        }
        done += 1;
    }
    nearby
}
