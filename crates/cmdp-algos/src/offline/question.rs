//! What is asked of a log: a goal and a criterion, matched to its columns.

use cmdp_core::{
    Criterion, Goal, GoalError, Quantity, Relation, Sense, Signal,
    log::{Label, Log},
};
use statrs::distribution::{ContinuousCDF, Normal};

use super::{
    FitError,
    completed::Completed,
    empirical::Empirical,
    terms::{Ratio, Term},
};

/// The normal quantile of limits that make two-sided intervals, and that hold on all bounds at once.
pub(super) fn quantile(confidence: f64, bounds: usize) -> f64 {
    Normal::standard().inverse_cdf(1.0 - (1.0 - confidence) / bounds.max(2) as f64)
}

pub(super) struct Question {
    /// The log's signals that are no clocks, and the clocks and variables that the goal names.
    pub(super) signals: Vec<Signal>,
    /// For each, its position among the log's signals and then its columns.
    pub(super) sources: Vec<usize>,
    pub(super) criterion: Criterion,
    pub(super) goal: Option<Goal>,
    /// The signal for each unit of which an average is taken.
    per: Option<usize>,
    /// The objective, and then each bound.
    named: Vec<Quantity>,
}

impl Question {
    pub(super) fn new(
        log: &Log,
        goal: Option<&Goal>,
        criterion: Option<&Criterion>,
    ) -> Result<Self, FitError> {
        let refuse = |reason: &str| Err(FitError::Unsuitable(reason.to_owned()));
        if log.trace().is_empty() {
            return refuse("the log has no step whose next state is known");
        }
        let default = if log.endings() > 0 { Criterion::Total } else { Criterion::AVERAGE };
        let criterion = criterion.cloned().unwrap_or(default);
        let per = match &criterion {
            Criterion::Average { per } => per.as_deref(),
            Criterion::Total if log.endings() == 0 => {
                return refuse(
                    "no episode ends in this log, so it has no totals; mark the endings in a column \
                     `terminated`, name the terminal states, or ask for an average or a discount",
                );
            }
            Criterion::Discounted(discount) if !(0.0..1.0).contains(discount) => {
                return refuse(&format!(
                    "the discount must be at least 0 and under 1, and not {discount}"
                ));
            }
            Criterion::Horizon { .. } => {
                return refuse(
                    "a fit gives one table, and a horizon needs one for each step; make the step a \
                     state variable and ask for the total, or use a discount",
                );
            }
            _ => None,
        };
        let all = offered(log);
        let (known, places): (Vec<Signal>, Vec<usize>) = all.iter().cloned().unzip();
        let names = goal.into_iter().flat_map(Goal::signals).chain(per);
        let named = names.map(|name| Quantity::find(&known, name).map_err(GoalError::from));
        let named: Vec<Quantity> = named.collect::<Result<_, _>>()?;
        let is_wanted = |at: &usize| {
            named.iter().any(|it| it.signal == *at || it.per == Some(*at))
                || (places[*at] < log.signals().len() && !log.is_clock(places[*at]))
        };
        let kept: Vec<usize> = (0..all.len()).filter(is_wanted).collect();
        if kept.is_empty() {
            return refuse("the log has no signals");
        }
        let place = |at: usize| kept.partition_point(|&other| other < at);
        let mut named: Vec<Quantity> = named
            .iter()
            .map(|it| Quantity { signal: place(it.signal), per: it.per.map(place) })
            .collect();
        let (signals, sources): (Vec<Signal>, _) = kept.iter().map(|&at| all[at].clone()).unzip();
        let per = per.and_then(|_| named.pop()).map(|quantity| quantity.signal);
        for Signal { name, low, high } in
            named.iter().filter_map(|it| it.per).chain(per).map(|at| &signals[at])
        {
            if *low < 0.0 {
                return Err(GoalError::Denominator { name: name.clone(), value: *low }.into());
            } else if *high == 0.0 {
                return refuse(&format!("`{name}` cannot be a denominator, as it is always 0"));
            }
        }
        let mut goal = goal.cloned();
        if let Some(Goal { objective, constraints, .. }) = &mut goal {
            if let Some(constraint) = constraints.iter().find(|it| !it.bound.is_finite()) {
                return Err(GoalError::Bound(constraint.clone()).into());
            }
            let names =
                std::iter::once(objective).chain(constraints.iter_mut().map(|it| &mut it.signal));
            names.zip(&named).for_each(|(name, quantity)| *name = quantity.name(&signals));
        }
        Ok(Self { signals, sources, criterion, goal, per, named })
    }

    /// Appends a step's signals, given the log's own and the state.
    #[inline]
    pub(super) fn push_signals(&self, own: &[f64], state: &[Label], signals: &mut Vec<f64>) {
        let value =
            |&at: &usize| own.get(at).copied().unwrap_or_else(|| state[at - own.len()].value());
        signals.extend(self.sources.iter().map(value));
    }

    pub(super) fn ranges(&self) -> Vec<(f64, f64)> {
        self.signals.iter().map(|signal| (signal.low, signal.high)).collect()
    }

    /// The discount, if the model needs a start node.
    pub(super) fn discount(&self, log: &Log) -> Option<f64> {
        match self.criterion {
            Criterion::Discounted(discount) => Some(discount),
            _ => (log.endings() > 0).then_some(1.0),
        }
    }

    /// Every signal, and then each ratio that the goal names.
    pub(super) fn quantities(&self) -> Vec<Quantity> {
        let mut all =
            Vec::from_iter((0..self.signals.len()).map(|signal| Quantity { signal, per: None }));
        for quantity in &self.named {
            all.extend((!all.contains(quantity)).then_some(quantity));
        }
        all
    }

    pub(super) fn ratio(&self, data: &Empirical, Quantity { signal, per }: Quantity) -> Ratio {
        let unit = match self.criterion {
            Criterion::Average { .. } => self.per.unwrap_or(data.step_column()),
            _ => data.start_column(),
        };
        Ratio { signal, per: per.unwrap_or(unit) }
    }

    /// The objective and then each bound. Without a goal, every signal stands as an objective.
    pub(super) fn terms(&self, model: &Completed<'_>) -> Vec<Term> {
        let term = |quantity: Quantity, more_is_better: bool, level: f64| {
            Term::new(
                model,
                self.ratio(model.data, quantity),
                if more_is_better { 1.0 } else { -1.0 },
                level,
            )
        };
        let Some(goal) = &self.goal else {
            return self
                .quantities()
                .into_iter()
                .map(|quantity| term(quantity, true, 0.0))
                .collect();
        };
        let bounds = (goal.constraints.iter().zip(&self.named[1..]))
            .map(|(it, &quantity)| term(quantity, it.relation == Relation::AtLeast, it.bound));
        std::iter::once(term(self.named[0], goal.sense == Sense::Maximize, 0.0))
            .chain(bounds)
            .collect()
    }
}

/// All that a goal may name, each with its position among the log's signals and then its columns.
fn offered(log: &Log) -> Vec<(Signal, usize)> {
    let signals = log.signals().iter().zip(log.ranges());
    let mut all: Vec<_> =
        signals.map(|(name, &(low, high))| Signal::new(name, low, high)).zip(0..).collect();
    for (column, name) in
        log.columns().iter().enumerate().filter(|it| !log.signals().contains(it.1))
    {
        let widen = |(low, high): (f64, f64), state: &[Label]| {
            let value = state[column].value();
            value.is_finite().then(|| (low.min(value), high.max(value)))
        };
        let range = match log.tally() {
            Some(tally) => (0..tally.state_count())
                .map(|at| tally.state(at))
                .try_fold((f64::MAX, f64::MIN), widen),
            None => {
                log.trace().steps().map(|step| step.state).try_fold((f64::MAX, f64::MIN), widen)
            }
        };
        all.extend(
            range.map(|(low, high)| (Signal::new(name, low, high), log.signals().len() + column)),
        );
    }
    all
}
