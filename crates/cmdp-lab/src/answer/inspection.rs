//! A model, and a policy on it, described.

use std::path::Path;

use cmdp_core::{
    Criterion, Environment, FeatureTable, Features, FiniteModel, Goal, GoalError, Mixture,
    Quantity, Relation, Rows, StepPolicy, Variable,
    chain::{Chain, EndComponents, MixingTime, excitation, reachable_states},
};
use cmdp_envs::{Benchmark, System};
use cmdp_plan::{Breach, Evaluation, Evidence, PlanError, Solution, Solver, Verdict};
use serde_json::{Map, Value, json};

use super::{
    DIGITS, heading,
    json::{best_alone, by_signal, classes, cycle, under},
    quantities,
};
use crate::{LabError, columns, read_file, significant};

/// The most end components, and the most pairs of the occupancy, that the text lists.
const MOST_LISTED: usize = 10;

/// A policy's tables. Under a horizon, those of the first step and then the whole policy.
pub type GivenPolicy = (Mixture, Option<StepPolicy>);

/// What `inspect` finds.
pub struct Inspection {
    pub text: String,
    pub json: Value,
    pub hints: Vec<String>,
    /// The answer to the goal, if there is one. Its only error is an unbounded objective.
    pub verdict: Option<Result<Verdict, PlanError>>,
}

/// What has been found so far, both for people and for programs.
#[derive(Default)]
struct Report {
    paragraphs: Vec<String>,
    fields: Map<String, Value>,
}

impl Inspection {
    /// Describes the `given` policy, or else the optimal one, under the solver's criterion.
    pub fn new(
        model: &FiniteModel,
        goal: Option<&Goal>,
        features: &FeatureTable,
        given: Option<&GivenPolicy>,
        mut solver: Solver<'_>,
    ) -> Result<Self, PlanError> {
        let criterion = solver.criterion_for(model)?;
        let (mut report, mut hints) = (Report::default(), Vec::new());
        report.add_model(model);
        let verdict = goal.map(|goal| solver.solve(model, goal));
        let optimal = match &verdict {
            Some(Ok(Verdict::Optimal(solution))) => Some(solution),
            _ => None,
        };
        // The talk's constants and assumptions are about averages for each step.
        let is_for_each_step = criterion == Criterion::AVERAGE;
        let slater_gap =
            goal.filter(|_| is_for_each_step).map(|goal| cmdp_plan::slater_gap(model, goal));
        let slater_gap = slater_gap.transpose()?;
        match goal.zip(verdict.as_ref()) {
            Some((goal, verdict)) => {
                report.add_goal(goal, &criterion, verdict, slater_gap)?;
                hints = cmdp_plan::hints(model, goal, &criterion, verdict.as_ref().ok());
            }
            None => report.paragraphs.push(format!("Criterion: {criterion}")),
        }
        let shown = (given.map(|(policy, by_step)| (policy, by_step)))
            .or(optimal.map(|solution| (&solution.policy, &solution.by_step)));
        let policy = shown.map(|(policy, _)| policy);
        if let Some((policy, by_step)) = shown {
            let solver = Solver::new().criterion(criterion.clone());
            let evaluation = match by_step {
                Some(by_step) => solver.evaluate_steps(model, by_step)?,
                None => solver.evaluate(model, policy)?,
            };
            let spans =
                is_for_each_step.then(|| cmdp_plan::bias_spans(model, policy)).transpose()?;
            report.add_guarantee(
                optimal.filter(|_| given.is_none()),
                model,
                &criterion,
                &evaluation,
            );
            report.add_values(model, goal, &criterion, &evaluation, spans.as_deref());
            if let Some(goal) = goal.filter(|goal| !goal.constraints.is_empty()) {
                report.add_bounds(model, goal, &evaluation)?;
            }
            if is_for_each_step {
                report.add_mixing(model, features, policy, &evaluation)?;
            }
            report.add_occupancy(model, &criterion, &evaluation.occupancy);
        }
        if is_for_each_step {
            let optimal_kind = optimal.map(|solution| solution.kind);
            let evidence = Evidence { model, goal, features, slater_gap, optimal_kind, policy };
            report.add_breaches(&evidence.breaches()?);
            report.set("assumption_holds", cmdp_plan::find_trap(model, goal).is_none());
        }

        let (text, json) =
            (report.paragraphs.join("\n\n"), under(&criterion, report.fields.into()));
        Ok(Self { text, json, hints, verdict })
    }
}

/// Reads a policy's file, in the form that the criterion needs.
pub fn read_policy(
    path: &Path,
    model: &FiniteModel,
    criterion: &Criterion,
) -> Result<GivenPolicy, LabError> {
    read_file(path, |file, name| match *criterion {
        Criterion::Horizon { steps, .. } => {
            cmdp_formats::read_step_policy(file, name, model, steps)
                .map(|by_step| (by_step.at(0).into(), Some(by_step)))
        }
        _ => cmdp_formats::read_policy(file, name, model).map(|policy| (policy, None)),
    })
    .or_else(|error| interpolated(path, model, criterion).ok_or(error))
}

/// A policy on a grid of its own over the model's variables, as a fit writes.
fn interpolated(path: &Path, model: &FiniteModel, criterion: &Criterion) -> Option<GivenPolicy> {
    /// A shorter file is more likely a table with a mistake in it.
    const FEWEST_POINTS: usize = 32;
    let is_possible = path.is_file() && !matches!(criterion, Criterion::Horizon { .. });
    model.variable_table().filter(|_| is_possible)?;
    let table = read_file(path, cmdp_formats::read_policy_table).ok()?;
    table.grid().filter(|policy| policy.grid().point_count() >= FEWEST_POINTS)?;
    let policy = table.on_model(model).ok()?;
    tracing::warn!("{}: its rows are not the model's states, and are interpolated", path.display());
    Some((policy.into(), None))
}

/// The features of the system that `model` lists, or else one for each pair.
pub fn default_features(
    system: Option<&System>,
    model: &FiniteModel,
) -> Result<FeatureTable, LabError> {
    match system {
        Some(System::Linear(linear)) => Ok(linear.features()),
        Some(System::ContinuousLinear(linear)) => feature_table(linear, model),
        Some(System::Link(link)) => feature_table(link, model),
        Some(System::Control2(control)) => feature_table(control, model),
        Some(System::Control3(control)) => feature_table(control, model),
        Some(System::Finite(_)) | None => Ok(FeatureTable::one_hot(model.pairs())),
    }
}

/// A built-in's features at the states of its explicit model.
fn feature_table(system: &impl Benchmark, model: &FiniteModel) -> Result<FeatureTable, LabError> {
    let features = system.features();
    let mut rows = Rows::new(features.layout(), features.dimension());
    for state in (0..).map_while(|state| system.representative(state)) {
        features.write(&state, &mut rows)?;
    }
    Ok(FeatureTable::new(model.pairs(), &rows)?)
}

fn cells<const N: usize>(texts: [&str; N]) -> Vec<String> {
    texts.map(String::from).to_vec()
}

fn yes_or_no(answer: bool) -> &'static str {
    if answer { "yes" } else { "no" }
}

impl Report {
    fn set(&mut self, key: &str, value: impl serde::Serialize) {
        self.fields.insert(key.to_owned(), json!(value));
    }

    fn add_model(&mut self, model: &FiniteModel) {
        let (reachable, start) = (reachable_states(model), model.state_name(model.start_state()));
        let reached = reachable.iter().filter(|&&reached| reached).count();
        let (states, pairs, transitions) =
            (model.state_count(), model.pairs().pair_count(), model.outcome_count());
        let counts = [
            ("states", states),
            ("reachable_states", reached),
            ("pairs", pairs),
            ("transitions", transitions),
        ];
        counts.into_iter().for_each(|(key, count)| self.set(key, count));
        self.set("start", &start);
        let starts = model
            .starts()
            .iter()
            .map(|&(state, share)| (model.state_name(state).into_owned(), json!(share)));
        self.set("starts", Map::from_iter(starts));
        let start = match model.starts().len() {
            1 => format!("the start, `{start}`"),
            count => format!("the {count} starts, such as `{start}`"),
        };
        self.set("signals", model.signals());
        let title = model.duration_signal().map_or("signal", |_| "signal, for each event");
        let mut rows = vec![cells([title, "least", "greatest"])];
        for signal in model.signals() {
            rows.push(cells([
                &signal.name,
                &significant(signal.low, DIGITS),
                &significant(signal.high, DIGITS),
            ]));
        }
        self.paragraphs.push(format!(
            "States: {states}, of which {reached} can be reached from {start}\n\
             State-action pairs: {pairs}\nTransitions: {transitions}"
        ));
        self.paragraphs.push(columns(&rows));
        self.add_variables(model.variables());

        // A run that may end cannot stay for ever.
        let goes_on =
            |pair: usize| model.ending_signal().is_none_or(|it| model.means(it)[pair] == 0.0);
        let ends = EndComponents::among(model, (0..pairs).map(goes_on).collect());
        let mut order: Vec<usize> = (0..ends.count()).collect();
        order.sort_by_key(|&end| (std::cmp::Reverse(ends.states(end).len()), ends.states(end)[0]));
        let (mut rows, mut listed) =
            (vec![cells(["states", "first", "reachable", "can be left"])], Vec::new());
        for end in order {
            let (members, closed) = (ends.states(end), ends.is_closed(model, end));
            let (first, reached) =
                (model.state_name(members[0] as usize), reachable[members[0] as usize]);
            if listed.len() < MOST_LISTED {
                rows.push(cells([
                    &members.len().to_string(),
                    &first,
                    yes_or_no(reached),
                    yes_or_no(!closed),
                ]));
            }
            listed.push(json!({ "state_count": members.len(), "first_state": first, "reachable": reached, "closed": closed }));
        }
        rows.extend((listed.len() > MOST_LISTED).then(|| cells(["..."])));
        let table = if listed.is_empty() { String::new() } else { format!("\n{}", columns(&rows)) };
        let count = listed.len();
        self.paragraphs
            .push(format!("End components, where a policy can stay for ever: {count}{table}"));
        self.set("end_components", listed);
    }

    fn add_variables(&mut self, variables: &[Variable]) {
        let (mut rows, mut listed) =
            (vec![cells(["variable", "least", "greatest", "whole"])], Vec::new());
        for Variable { name, low, high, whole } in variables {
            let [least, greatest] = [low, high].map(|end| significant(*end, DIGITS));
            rows.push(cells([name, &least, &greatest, yes_or_no(*whole)]));
            listed.push(json!({ "name": name, "low": low, "high": high, "whole": whole }));
        }
        self.paragraphs.extend((!variables.is_empty()).then(|| columns(&rows)));
        self.set("variables", listed);
    }

    fn add_goal(
        &mut self,
        goal: &Goal,
        criterion: &Criterion,
        verdict: &Result<Verdict, PlanError>,
        slater_gap: Option<f64>,
    ) -> Result<(), PlanError> {
        self.set("goal", goal.to_string());
        let (status, optimum) = match verdict {
            Ok(Verdict::Optimal(solution)) => {
                self.set("optimum", solution.objective);
                ("optimal", significant(solution.objective, DIGITS))
            }
            Ok(Verdict::Infeasible(why)) => {
                self.set("best_alone", best_alone(why));
                ("infeasible", "none, as the goal is infeasible".to_owned())
            }
            Err(PlanError::Unbounded(why)) => {
                self.set("cycle", cycle(why));
                ("unbounded", "none, as the objective is unbounded".to_owned())
            }
            Err(error) => return Err(error.clone()),
        };
        self.set("status", status);
        let mut text = format!("Goal: {goal}\nCriterion: {criterion}\nOptimum: {optimum}");
        slater_gap.into_iter().for_each(|gap| self.set("slater_gap", gap));
        if let Some(gap) = slater_gap.filter(|gap| gap.is_finite()) {
            text += &format!("\nSlater gap: {} of the signals' ranges", significant(gap, 6));
        }
        self.paragraphs.push(text);
        Ok(())
    }

    fn add_guarantee(
        &mut self,
        solution: Option<&Solution>,
        model: &FiniteModel,
        criterion: &Criterion,
        evaluation: &Evaluation,
    ) {
        let (title, explanation) = match (solution, criterion) {
            (Some(solution), _) => {
                self.set("settling_steps", solution.settling_steps);
                ("Optimal policy", solution.explanation.clone())
            }
            (None, Criterion::Average { .. }) => {
                ("Policy from the file", evaluation.explain(model))
            }
            (None, _) => ("Policy from the file", "These sums hold in expectation.".to_owned()),
        };
        self.paragraphs.push(match criterion {
            // The kind tells how tables are mixed, and here the table goes by the step.
            Criterion::Horizon { .. } => format!("{title}. {explanation}"),
            _ => format!("{title}: {}. {explanation}", evaluation.kind),
        });
        self.set("policy_kind", evaluation.kind);
        self.set("classes", classes(model, &evaluation.classes));
    }

    fn add_values(
        &mut self,
        model: &FiniteModel,
        goal: Option<&Goal>,
        criterion: &Criterion,
        evaluation: &Evaluation,
        spans: Option<&[f64]>,
    ) {
        let mut rows = vec![cells(["signal", heading(criterion)])];
        rows[0].extend(spans.map(|_| "span of the bias".to_owned()));
        for (position, quantity) in quantities(model, goal).into_iter().enumerate() {
            let value = significant(quantity.of(&evaluation.averages), DIGITS);
            let span =
                spans.and_then(|spans| spans.get(position)).map(|&span| significant(span, 6));
            rows.push([quantity.name(model.signals()), value].into_iter().chain(span).collect());
        }
        self.paragraphs.push(columns(&rows));
        self.set("averages", by_signal(model, &evaluation.averages));
        spans.into_iter().for_each(|spans| self.set("span", by_signal(model, spans)));
    }

    fn add_mixing(
        &mut self,
        model: &FiniteModel,
        features: &FeatureTable,
        policy: &Mixture,
        evaluation: &Evaluation,
    ) -> Result<(), PlanError> {
        let mixing_time = |table| Chain::new(model, table)?.mixing_time();
        let mixing_times: Vec<_> =
            policy.components().iter().map(mixing_time).collect::<Result<_, _>>()?;
        let sigma = excitation(features, &evaluation.occupancy)?;
        let times: Vec<String> = mixing_times.iter().map(MixingTime::to_string).collect();
        self.paragraphs.push(format!(
            "Mixing time{}: {}\nExcitation: {}",
            if times.len() > 1 { " of each table" } else { "" },
            times.join("; "),
            significant(sigma, 6)
        ));

        let steps = |time: &MixingTime| match *time {
            MixingTime::Exactly(steps) | MixingTime::AtLeast(steps) => steps,
            MixingTime::Never => f64::INFINITY,
        };
        self.set("mixing_time", mixing_times.iter().map(steps).fold(0.0, f64::max));
        self.set(
            "mixing_time_is_exact",
            !mixing_times.iter().any(|time| matches!(time, MixingTime::AtLeast(_))),
        );
        self.set("excitation", sigma);
        Ok(())
    }

    fn add_bounds(
        &mut self,
        model: &FiniteModel,
        goal: &Goal,
        evaluation: &Evaluation,
    ) -> Result<(), PlanError> {
        let (mut rows, mut kept) = (vec![cells(["bound", "kept"])], Map::new());
        for (constraint, key) in goal.constraints.iter().zip(goal.constraint_keys()) {
            let quantity =
                Quantity::find(model.signals(), &constraint.signal).map_err(GoalError::from)?;
            let (signal, means) = (&model.signals()[quantity.signal], model.means(quantity.signal));
            let scale = quantity.per.map_or(1.0, |per| evaluation.averages[per]);
            let excess = evaluation.averages[quantity.signal] - constraint.bound * scale;
            let excess = if constraint.relation == Relation::AtMost { excess } else { -excess };
            let size: f64 =
                evaluation.occupancy.iter().zip(means).map(|(x, mean)| x * mean.abs()).sum();
            let size = size.max((constraint.bound * scale).abs());
            let is_kept = excess <= 1e-9 * size + 3e-24 * (signal.high - signal.low);
            let verdict = if is_kept {
                "yes".to_owned()
            } else {
                format!("no, by {}", significant(excess / scale, 4))
            };
            rows.push(vec![constraint.to_string(), verdict]);
            kept.insert(key, json!(is_kept));
        }
        self.paragraphs.push(columns(&rows));
        self.set("bounds_kept", kept);
        Ok(())
    }

    fn add_occupancy(&mut self, model: &FiniteModel, criterion: &Criterion, occupancy: &[f64]) {
        let mut used: Vec<usize> =
            (0..occupancy.len()).filter(|&pair| occupancy[pair] > 0.0).collect();
        let state = |pair: usize| model.state_name(model.pairs().state_of(pair));
        let mut by_state = Map::new();
        for &pair in &used {
            by_state.entry(state(pair)).or_insert_with(|| json!({}))[model.action_name_at(pair)] =
                json!(occupancy[pair]);
        }
        self.fields.insert("occupancy".to_owned(), Value::Object(by_state));
        used.sort_by(|&a, &b| occupancy[b].total_cmp(&occupancy[a]));
        let is_average = matches!(criterion, Criterion::Average { .. });
        let mut rows =
            vec![cells(["state", "action", if is_average { "share of time" } else { "visits" }])];
        for &pair in used.iter().take(MOST_LISTED) {
            rows.push(cells([
                &state(pair),
                model.action_name_at(pair),
                &significant(occupancy[pair], 6),
            ]));
        }
        rows.extend((used.len() > MOST_LISTED).then(|| cells(["..."])));
        self.paragraphs.push(format!("Occupancy, the busiest pairs first:\n{}", columns(&rows)));
    }

    fn add_breaches(&mut self, breaches: &[Breach]) {
        let mut text =
            "Assumptions of lsvi, fixed-point and exp2 that are seen to fail:".to_owned();
        for breach in breaches {
            let (algorithms, Breach { assumption, evidence, .. }) =
                (breach.algorithms.join(", "), breach);
            text += &format!("\n  {algorithms}: that {assumption}\n    {evidence}");
        }
        self.paragraphs.push(if breaches.is_empty() { text + " none" } else { text });
        self.set("failed_assumptions", breaches);
    }
}
