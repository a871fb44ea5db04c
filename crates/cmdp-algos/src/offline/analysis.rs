//! From one estimate to a report: the checks, the search or the given policy, and the intervals.

use cmdp_core::{Criterion, Policy, Sense, log::PolicyTableError};
use cmdp_linalg::dot;
use indexmap::IndexMap;

use super::{
    FitError, Report, Status,
    advice::wanted,
    checks::{dependence, find_change},
    completed::Completed,
    confidence::{Reading, UNNOTICED_STEPS, share_outside, share_unseen},
    nominal, numerical,
    question::quantile,
    recovery::Recovery,
    residuals::weighted_errors,
    response::Oracle,
    search::search,
    source::{Input, Source},
    terms::Term,
    values::Values,
};

/// Without a confidence the leak only keeps a chain in one piece.
const NOMINAL_LEAKAGE: f64 = 1e-9;

pub(super) struct Outcome {
    pub(super) report: Report,
    /// The position in the trace at which the system changed, if it did.
    pub(super) change: Option<usize>,
}

impl Outcome {
    /// The one that vouches for more. A change that either has found counts.
    pub(super) fn or_better(self, other: Self) -> Self {
        let merit = |Report { goal, intervals, status, .. }: &Report| {
            let goal = goal.as_ref().filter(|_| *status == Status::Optimal)?;
            let [low, high] = intervals[&goal.objective];
            Some(if goal.sense == Sense::Maximize { low } else { -high })
        };
        let change = self.change.or(other.change);
        Self { change, ..if merit(&other.report) > merit(&self.report) { other } else { self } }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Analysis<'a> {
    pub(super) input: Input<'a>,
    pub(super) confidence: Option<f64>,
}

/// The policy that a report is on.
struct Choice {
    policy: Policy,
    /// The oracle's candidates that it blends.
    parts: Vec<(usize, f64)>,
    /// The weight of each term, for the advice.
    weights: Vec<f64>,
    /// Each signal's value, if the planner has found it.
    values: Option<Vec<f64>>,
}

/// The values of each term under a policy, which the oracle's chain then follows.
fn term_values(oracle: &mut Oracle<'_>, policy: &Policy) -> Result<Vec<Values>, FitError> {
    oracle.chain.follow(oracle.model, policy)?;
    let read = |term: &Term| Ok(Reading::new(oracle.model, (&oracle.chain, policy), term.ratio)?.1);
    oracle.terms.iter().map(read).collect()
}

/// Tests the steps against each term's values. Returns the latest change, and the most inflation.
fn check(oracle: &mut Oracle<'_>, policy: &Policy) -> Result<(Option<usize>, f64), FitError> {
    let (mut change, mut inflation) = (None, 1.0_f64);
    for values in term_values(oracle, policy)? {
        let errors = weighted_errors(oracle.model, (&oracle.chain, policy), &values);
        // What is left of an exact fit is rounding, in which any pattern may show.
        if dot(&errors, &errors) * errors.len() as f64 > 1e-10 * values.reach().powi(2) {
            change = change.max(find_change(&errors));
            inflation = inflation.max(dependence(&errors).unwrap_or(1.0));
        }
    }
    Ok((change, inflation))
}

/// Each node's own shares of the actions, or the estimate of the logged policy where it has none.
fn empirical_policy(model: &Completed<'_>) -> Result<Policy, FitError> {
    let mut shares = model.data.baseline.shares.clone();
    for pairs in model.pairs().iter() {
        let visits: f64 = model.tries[pairs.clone()].iter().sum();
        pairs.filter(|_| visits > 0.0).for_each(|pair| shares[pair] = model.tries[pair] / visits);
    }
    Ok(Policy::new(model.pairs(), shares).map_err(numerical)?)
}

impl Analysis<'_> {
    fn oracle<'a>(&self, model: &'a Completed<'a>) -> Oracle<'a> {
        let bounds = self.input.question.goal.as_ref().map_or(0, |goal| goal.constraints.len());
        let z = self.confidence.map_or(0.0, |confidence| quantile(confidence, bounds));
        Oracle::new(model, self.input.question.terms(model), z)
    }

    /// An F test for lack of fit, on each term's values under the logged policy.
    pub(super) fn features_fit(&self, source: &Source<'_>) -> Result<bool, FitError> {
        let model = Completed::new(&source.data);
        let (outcomes, mut oracle) = (&source.data.outcomes, self.oracle(&model));
        let tried = || {
            (0..source.data.pairs.offsets()[source.nodes().end]).filter(|&at| model.tries[at] > 0.0)
        };
        let leverage: f64 = tried().map(|pair| model.tries[pair] / model.support[pair]).sum();
        let freedom =
            [tried().count() as f64 - leverage, source.data.steps - tried().count() as f64];
        let fits = |values: &Values| {
            let (mut between, mut within) = (0.0, 0.0);
            for pair in tried() {
                let (shares, residuals) =
                    (&model.shares[outcomes.of(pair)], &values.residuals[outcomes.of(pair)]);
                let misfit = dot(shares, residuals);
                let spread =
                    shares.iter().zip(residuals).map(|(share, x)| share * (x - misfit).powi(2));
                let noise = outcomes.noise_of(pair).map(|at| {
                    super::values::of_signals(&values.reward, outcomes.noise(at)).powi(2)
                });
                between += model.tries[pair] * misfit * misfit;
                within += model.tries[pair] * spread.chain(noise).sum::<f64>();
            }
            let allowed = (4.0 * (2.0 / freedom[0] + 2.0 / freedom[1]).sqrt()).exp();
            let rounding = 1e-8 * source.data.steps * values.reach().powi(2);
            between <= allowed * freedom[0] * within / freedom[1] + rounding
        };
        Ok(freedom[0] < 0.5
            || freedom[1] < 1.0
            || term_values(&mut oracle, &empirical_policy(&model)?)?.iter().all(fits))
    }

    /// For each variable, how much it bends the values that the answer rests on.
    pub(super) fn roughness(&self, source: &Source<'_>) -> Result<Vec<f64>, FitError> {
        let model = Completed::new(&source.data);
        let mut oracle = self.oracle(&model);
        let policy = match self.input.policy {
            Some(table) => source.locate(table)?.0,
            None => oracle.logged_policy()?,
        };
        let mut sums = vec![0.0; self.input.log.columns().len()];
        for values in term_values(&mut oracle, &policy)? {
            let own = source.roughness(&values.bias, &oracle.chain.masses);
            sums.iter_mut().zip(own).for_each(|(sum, own)| *sum += own);
        }
        Ok(sums)
    }

    pub(super) fn run(&self, mut source: Source<'_>) -> Result<Outcome, FitError> {
        source.data.is_for_given_policy = self.input.policy.is_some();
        if self.confidence.is_none() {
            source.data.leakage = NOMINAL_LEAKAGE;
        }
        let model = Completed::new(&source.data);
        let (mut oracle, mut notes, mut change) = (self.oracle(&model), Vec::new(), None);
        let logged = empirical_policy(&model)?;
        if self.confidence.is_some() {
            (change, oracle.inflation) = check(&mut oracle, &logged)?;
        }
        if source.method() == super::Method::Variables {
            // A fit's errors are correlated in any case, and each interval measures how much.
            oracle.inflation = 1.0;
        }
        let choice = self.choose(&source, &mut oracle, &mut notes)?;
        if self.confidence.is_some() && change.is_none() {
            change = check(&mut oracle, &choice.policy)?.0;
        }
        if oracle.inflation > 1.2 {
            notes.push(format!(
                "Steps are correlated in a way that the state does not explain, so the intervals are {:.1} times as \
                 wide. The state may lack a variable, and the confidence then need not hold.",
                oracle.inflation
            ));
        }
        let report = self.report(&source, &mut oracle, (choice, &logged), notes)?;
        Ok(Outcome { report, change })
    }

    fn choose(
        &self,
        source: &Source<'_>,
        oracle: &mut Oracle<'_>,
        notes: &mut Vec<String>,
    ) -> Result<Choice, FitError> {
        let (model, weights) = (oracle.model, vec![1.0; oracle.terms.len()]);
        if let Some(table) = self.input.policy {
            let (policy, uncovered) = source.locate(table)?;
            oracle.chain.follow(model, &policy)?;
            let is_reached = |&&node: &&usize| oracle.chain.masses[node] * model.data.steps > 0.01;
            if let Some(&node) = uncovered.iter().find(is_reached) {
                return Err(PolicyTableError::Uncovered(source.state_name(node)).into());
            }
            return Ok(Choice { policy, parts: Vec::new(), weights, values: None });
        }
        if model.data.is_counted() {
            let (shares, _) = nominal::valued_shares(source);
            let mut lost =
                (0..shares.len()).filter(|&pair| model.tries[pair] > 0.0 && shares[pair] == 0.0);
            if let Some(pair) = lost.next() {
                let (action, state) =
                    (source.action_name(pair), source.state_name(model.pairs().state_of(pair)));
                let more = match lost.count() {
                    0 => String::new(),
                    count => format!(" The same holds for {count} more."),
                };
                notes.push(format!("The action `{action}` in state `{state}` leads out of the data, so it cannot be valued.{more}"));
            }
        }
        if self.confidence.is_none()
            && model.projection.is_none()
            && let Some(nominal::Nominal { policy, values }) =
                nominal::solve(source, self.input.question)?
        {
            return Ok(Choice { policy, parts: Vec::new(), weights, values: Some(values) });
        }
        let found = search(oracle)?;
        Ok(Choice {
            policy: found.table.candidate.policy,
            parts: found.table.parts,
            weights: found.weights,
            values: None,
        })
    }

    /// What the logged policy achieved: the log's own average where it has one, and else the model's.
    fn logged(
        &self,
        oracle: &mut Oracle<'_>,
        policy: &Policy,
    ) -> Result<IndexMap<String, f64>, FitError> {
        let (Input { log, question, .. }, model) = (self.input, oracle.model);
        oracle.chain.follow(model, policy)?;
        let episodes: f64 = log.starts().map(|start| start.1).sum();
        let is_whole = match question.criterion {
            Criterion::Average { .. } => true,
            Criterion::Total => {
                self.input.starts.is_empty() && episodes <= log.endings() as f64 + 1.0
            }
            _ => false,
        };
        let (mut traced, steps) =
            (vec![0.0; question.signals.len()], model.data.located.len() as f64);
        for signals in model.data.located.signals.chunks_exact(traced.len()) {
            traced
                .iter_mut()
                .zip(signals)
                .for_each(|(sum, value)| *sum += value * log.steps() as f64 / steps);
        }
        let total = |column: usize| match question.sources.get(column) {
            _ if !is_whole => oracle.chain.average(model, column),
            Some(&source) => log.totals().get(source).copied().unwrap_or(traced[column]),
            None if column == model.data.step_column() => log.steps() as f64,
            None => log.endings() as f64,
        };
        let value = |quantity| {
            let ratio = question.ratio(model.data, quantity);
            (quantity.name(&question.signals), total(ratio.signal) / total(ratio.per))
        };
        Ok(question.quantities().into_iter().map(value).collect())
    }

    fn report(
        &self,
        source: &Source<'_>,
        oracle: &mut Oracle<'_>,
        (Choice { policy, parts, mut weights, values }, logged): (Choice, &Policy),
        mut notes: Vec<String>,
    ) -> Result<Report, FitError> {
        let (Input { log, question, .. }, model) = (self.input, oracle.model);
        let (mut averages, mut intervals) = (IndexMap::new(), IndexMap::new());
        for quantity in question.quantities() {
            let (estimate, interval) = match &values {
                Some(values) => (quantity.of(values), [quantity.of(values); 2]),
                None => {
                    let ratio = question.ratio(model.data, quantity);
                    let (reading, correction) =
                        oracle.validate((&policy, &parts), ratio, &[0, 1])?;
                    let [low, high] =
                        [0, 1].map(|side| reading.limit(side, oracle.quantile, correction));
                    (reading.corrected(correction).max(low).min(high), [low, high])
                }
            };
            averages.insert(quantity.name(&question.signals), estimate);
            intervals.insert(quantity.name(&question.signals), interval);
        }
        let mut missed = Vec::new();
        let bounds = question.goal.iter().flat_map(|goal| &goal.constraints);
        for ((constraint, term), weight) in bounds.zip(&oracle.terms[1..]).zip(&mut weights[1..]) {
            let excess = term.sign * (term.level - intervals[&constraint.signal][term.side()]);
            if values.is_none() && excess > 1e-7 * term.width.max(term.level.abs()) {
                missed.push(constraint.to_string());
                *weight = weight.max(1.0);
            }
        }
        let logged = self.logged(oracle, logged)?;
        oracle.chain.follow(model, &policy)?;
        let (chain, is_given) = (&oracle.chain, self.input.policy.is_some());
        let outside = if values.is_some() { 0.0 } else { share_outside(model, chain) };
        if outside > 0.01 || (is_given && outside * model.data.steps > UNNOTICED_STEPS) {
            notes.push(format!(
                "The policy leaves the data: {:.2}% of its steps take an action that the log never shows in that state.",
                100.0 * outside
            ));
        }
        if share_unseen(model, chain) > 0.02 {
            let share = 100.0 * share_unseen(model, chain);
            notes.push(format!(
                "About {share:.0}% of the steps to come will be in states that the log never saw."
            ));
        }
        let priced = Values::new(model, chain, &policy, Term::priced(&oracle.terms, &weights))?;
        let more_data = wanted(source, (model, chain), &priced, !is_given);
        let status = match (missed.is_empty(), is_given) {
            (false, _) => Status::Insufficient,
            (true, true) => Status::Evaluated,
            (true, false) => Status::Optimal,
        };
        let name = || source.name(&policy, &Recovery::new(model, &chain.masses).votes);
        Ok(Report {
            objective: question.goal.as_ref().map(|goal| averages[&goal.objective]),
            policy: (status == Status::Optimal).then(name).transpose()?,
            confidence: self.confidence,
            method: source.method(),
            steps: log.steps(),
            changed_at: None,
            goal: question.goal.clone(),
            criterion: question.criterion.clone(),
            status,
            is_given,
            averages,
            intervals,
            logged,
            missed,
            outside,
            more_data,
            notes,
        })
    }
}
