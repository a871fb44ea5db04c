//! The entry point of a fit, and the caller's choices for it.

use cmdp_core::{
    Criterion, Goal,
    log::{Log, LogFeatures, PolicyTable, STATE},
};

use super::{
    FitError, Report, Status,
    analysis::{Analysis, Outcome},
    question::Question,
    source::{Census, Gridded, Input, count},
};
use crate::estimate::dynamics::MOST_VARIABLES;

/// Counts are too thin once this share of the steps is at pairs that were tried only once.
const THIN_SHARE: f64 = 0.1;
/// From this share on, fitted dynamics are tried beside them.
const DOUBTFUL_SHARE: f64 = 0.002;
/// A grid has about this many pairs for each root of the steps.
const PAIRS_PER_ROOT: f64 = 40.0;
/// A system that has changed this often is taken never to rest.
const MOST_CHANGES: usize = 3;

/// Finds what a [`Log`] can vouch for.
#[derive(Clone, Debug)]
#[must_use]
pub struct Fitter<'a> {
    criterion: Option<Criterion>,
    confidence: Option<f64>,
    features: Option<&'a LogFeatures>,
    starts: Vec<String>,
}

impl Default for Fitter<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a> Fitter<'a> {
    /// With a confidence of 0.95, and the total if an episode ends in the log, or else the average.
    pub fn new() -> Self {
        Self { criterion: None, confidence: Some(0.95), features: None, starts: Vec::new() }
    }

    /// Sets how a signal's steps add up to its value. A horizon is refused.
    pub fn criterion(self, criterion: Criterion) -> Self {
        Self { criterion: Some(criterion), ..self }
    }

    /// Sets the chance that all bounds are kept. `None` takes the estimate for the truth, and a policy
    /// that is found so breaks its bounds on most logs.
    pub fn confidence(self, confidence: Option<f64>) -> Self {
        Self { confidence, ..self }
    }

    /// Takes the signals and the transitions to be linear in these features, unless the log refutes that.
    pub fn features(self, features: &'a LogFeatures) -> Self {
        Self { features: Some(features), ..self }
    }

    /// Makes episodes begin in each of these states with the same chance, and not where the log's did.
    pub fn start(self, states: &[impl AsRef<str>]) -> Self {
        Self { starts: states.iter().map(|name| name.as_ref().to_owned()).collect(), ..self }
    }

    /// The best policy that keeps all of the goal's bounds with the confidence.
    pub fn fit(&self, log: &Log, goal: &Goal) -> Result<Report, FitError> {
        self.answer(log, Some(goal), None)
    }

    /// Intervals for a policy that was chosen without this log. With a goal, its bounds are checked.
    pub fn evaluate(
        &self,
        log: &Log,
        goal: Option<&Goal>,
        policy: &PolicyTable,
    ) -> Result<Report, FitError> {
        self.answer(log, goal, Some(policy))
    }

    /// Goes on with the later steps for as long as it finds that the system has changed.
    fn answer(
        &self,
        log: &Log,
        goal: Option<&Goal>,
        policy: Option<&PolicyTable>,
    ) -> Result<Report, FitError> {
        if let Some(confidence) = self.confidence.filter(|it| !(0.5..1.0).contains(it)) {
            return Err(FitError::Confidence(confidence));
        }
        let question = Question::new(log, goal, self.criterion.as_ref())?;
        let (mut later, mut changes) = (None::<Log>, 0);
        let mut report = loop {
            let log = later.as_ref().unwrap_or(log);
            let input = Input { log, question: &question, starts: &self.starts, policy };
            let (mut report, position) = match self.by_best_estimator(input)? {
                Outcome { report, change: None } => break report,
                Outcome { report, change: Some(position) } => (report, position),
            };
            // The place of a change is itself uncertain.
            let rest = log.since(position + (log.trace().len() - position) / 20)?;
            changes += 1;
            if changes > MOST_CHANGES
                || rest.trace().is_empty()
                || (rest.endings() == 0 && log.endings() > 0)
            {
                let step = log.trace().number(position - 1);
                report.notes.push(format!(
                    "The system changed near step {step}, and too few steps follow that are alike."
                ));
                (report.status, report.policy) = (Status::Insufficient, None);
                break report;
            }
            later = Some(rest);
        };
        if let Some(later) = later {
            let step = later.trace().number(0);
            let note = format!(
                "The system changed during the log, so all figures rest on the steps from {step} on."
            );
            report.notes.insert(0, note);
            report.changed_at = Some(step);
        }
        report.steps = log.steps();
        Ok(report)
    }

    fn by_best_estimator(&self, input: Input<'_>) -> Result<Outcome, FitError> {
        let (log, analysis) = (input.log, Analysis { input, confidence: self.confidence });
        let Some(tally) = log.tally() else {
            return match self.features {
                None => self.by_dynamics(analysis),
                Some(_) => Err(FitError::Unsuitable(
                    "features need states that can be listed, and this log's are too many"
                        .to_owned(),
                )),
            };
        };
        let mut notes = Vec::new();
        if self.features.is_some() {
            let source = count(input, tally, self.features)?;
            if analysis.features_fit(&source)? {
                return analysis.run(source);
            }
            notes.push(
                "The log does not bear out the features, so its transitions were counted instead."
                    .to_owned(),
            );
        }
        let census = Census::new(tally);
        let thin = census.thinness();
        // Fitted dynamics take every state to offer every action.
        let has_variables = !tally.has_words()
            && (tally.has_fractions() || (log.columns() != [STATE] && census.is_uniform()));
        let by_counts = || analysis.run(count(input, tally, None)?);
        let mut outcome = match has_variables && log.columns().len() <= MOST_VARIABLES {
            true if thin >= THIN_SHARE && (tally.has_fractions() || self.confidence.is_some()) => {
                self.by_dynamics(analysis)?
            }
            true if thin >= DOUBTFUL_SHARE
                && self.confidence.is_some()
                && input.policy.is_none() =>
            {
                by_counts()?.or_better(self.by_dynamics(analysis)?)
            }
            _ => by_counts()?,
        };
        outcome.report.notes.extend(notes);
        Ok(outcome)
    }

    /// A coarse grid shows which variables the fine one should divide most.
    fn by_dynamics(&self, analysis: Analysis<'_>) -> Result<Outcome, FitError> {
        let (log, gridded) = (analysis.input.log, Gridded::new(analysis.input)?);
        let pairs = PAIRS_PER_ROOT * (log.trace().len() as f64).sqrt();
        let budget = (pairs / log.actions().len().max(3) as f64).max(64.0);
        let mut roughness = vec![1.0; log.columns().len()];
        if roughness.len() > 1 {
            roughness = analysis.roughness(&gridded.source(&roughness, budget / 2.0)?)?;
        }
        analysis.run(gridded.source(&roughness, budget)?)
    }
}
