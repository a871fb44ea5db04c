use serde::{Deserialize, Serialize};

use crate::{Constraint, Goal, GoalError, LearnError, Quantity, Relation, Sense, Signal};

/// The objective or one constraint, as a quantity of which more is better.
///
/// The bound `x` on a ratio `a/b` is the bound 0 on `a - x b`. A ratio objective is its numerator.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Term {
    signal: usize,
    sign: f64,
    worst: f64,
    scale: f64,
    /// The denominator, and the multiple of it that is taken off.
    #[serde(default)]
    per: Option<(usize, f64)>,
    #[serde(default)]
    is_unbounded: bool,
}

impl Term {
    fn new(
        signals: &[Signal],
        Quantity { signal, per }: Quantity,
        more_is_better: bool,
        level: f64,
    ) -> Result<Self, GoalError> {
        let mut range = signals[signal].clone();
        if let Some(denominator) = per.map(|per| &signals[per]) {
            if denominator.is_bounded() && denominator.low < 0.0 {
                let Signal { name, low, .. } = denominator.clone();
                return Err(GoalError::Denominator { name, value: low });
            }
            let ends = [denominator.low, denominator.high].map(|end| level * end);
            range.low -= ends[0].max(ends[1]);
            range.high -= ends[0].min(ends[1]);
            if level != 0.0 && !denominator.is_bounded() {
                range = Signal::unbounded("");
            }
        }
        let (sign, worst) = if more_is_better { (1.0, range.low) } else { (-1.0, range.high) };
        let (per, is_unbounded) = (per.map(|per| (per, level)), !range.is_bounded());
        if is_unbounded {
            return Ok(Self { signal, sign, worst: 0.0, scale: sign, per, is_unbounded });
        }
        let width = if range.high > range.low { range.high - range.low } else { 1.0 };
        Ok(Self { signal, sign, worst, scale: sign / width, per, is_unbounded })
    }

    /// The position of its signal, which for a ratio is the numerator.
    #[inline]
    pub fn signal(&self) -> usize {
        self.signal
    }

    /// The position of a ratio's denominator.
    #[inline]
    pub fn per(&self) -> Option<usize> {
        self.per.map(|(per, _)| per)
    }

    /// Its value [on the unit scale](Self::to_unit), given every signal of a step.
    #[inline]
    pub fn of(&self, signals: &[f64]) -> f64 {
        self.to_unit(match self.per {
            None => signals[self.signal],
            Some((per, level)) => signals[self.signal] - level * signals[per],
        })
    }

    /// Whether its range is known, so that the unit scale is [0, 1].
    pub fn is_bounded(&self) -> bool {
        !self.is_unbounded
    }

    /// 1 if more of the signal is better, and -1 if less is.
    #[inline]
    pub fn sign(&self) -> f64 {
        self.sign
    }

    /// Maps the signal's worst value to 0 and its best to 1. A constant signal maps to 0, and one
    /// without a range keeps its own units.
    #[inline]
    pub fn to_unit(&self, value: f64) -> f64 {
        (value - self.worst) * self.scale
    }

    /// A bound far outside the range means the same as one just outside it.
    fn unit_bound(&self, bound: f64) -> f64 {
        if self.is_unbounded { self.to_unit(bound) } else { self.to_unit(bound).clamp(-1.0, 2.0) }
    }

    /// How many of the signal's own units make one unit of the [0, 1] scale.
    pub fn width(&self) -> f64 {
        self.sign / self.scale
    }
}

/// A goal matched to a system's signals, with the papers' form of both.
///
/// In that form the objective is a reward and each constraint a utility. All lie in [0, 1], and
/// each utility's average must be at least its bound.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    signals: Vec<Signal>,
    goal: Goal,
    terms: Vec<Term>,
    unit_bounds: Vec<f64>,
}

impl Problem {
    /// Checks the goal against the signals.
    pub fn new(signals: &[Signal], goal: &Goal) -> Result<Self, GoalError> {
        for Signal { name, low, high } in signals {
            if !(low <= high && low.is_finite() && high.is_finite()) {
                return Err(GoalError::Range { name: name.clone(), low: *low, high: *high });
            }
        }
        let (mut goal, mut unit_bounds) = (goal.clone(), Vec::new());
        let objective = Quantity::find(signals, &goal.objective)?;
        let mut terms = vec![Term::new(signals, objective, goal.sense == Sense::Maximize, 0.0)?];
        goal.objective = objective.name(signals);
        for constraint in &mut goal.constraints {
            if !constraint.bound.is_finite() {
                return Err(GoalError::Bound(constraint.clone()));
            }
            let quantity = Quantity::find(signals, &constraint.signal)?;
            let more_is_better = constraint.relation == Relation::AtLeast;
            let term = Term::new(signals, quantity, more_is_better, constraint.bound)?;
            unit_bounds.push(term.unit_bound(if term.per.is_some() {
                0.0
            } else {
                constraint.bound
            }));
            terms.push(term);
            constraint.signal = quantity.name(signals);
        }
        Ok(Self { signals: signals.to_vec(), goal, terms, unit_bounds })
    }

    /// The same problem with another bound on the same side of the same signal.
    pub fn with_bound(&self, constraint: &Constraint) -> Result<Self, GoalError> {
        let name = Quantity::find(&self.signals, &constraint.signal)?.name(&self.signals);
        let mut goal = self.goal.clone();
        let is_same =
            |known: &&mut Constraint| known.signal == name && known.relation == constraint.relation;
        let known = goal.constraints.iter_mut().find(is_same);
        known.ok_or_else(|| GoalError::NoSuchBound(constraint.clone()))?.bound = constraint.bound;
        Self::new(&self.signals, &goal)
    }

    /// The same problem with one more term for each denominator, after those of the goal. Its bound
    /// is 0, which always holds.
    #[doc(hidden)]
    pub fn with_denominators(&self) -> Result<Self, GoalError> {
        let mut problem = self.clone();
        for (term, signal) in
            self.terms.iter().enumerate().filter_map(|(j, own)| Some((j, own.per()?)))
        {
            if problem.denominator(term).is_none() {
                let term = Term::new(&self.signals, Quantity { signal, per: None }, true, 0.0)?;
                problem.terms.push(term);
                problem.unit_bounds.push(term.unit_bound(0.0));
            }
        }
        Ok(problem)
    }

    /// The same terms under the bounds of `moved`, a [`with_bound`](Self::with_bound) of this problem.
    /// A ratio's term stays `a - x b` at its first `x`, so that what was learned of it still holds.
    #[doc(hidden)]
    pub fn with_bounds_of(mut self, moved: &Self) -> Self {
        let bounds = self.unit_bounds.iter_mut().zip(&moved.unit_bounds).zip(&self.terms[1..]);
        bounds.filter(|(_, term)| term.per.is_none()).for_each(|((own, new), _)| *own = *new);
        Self { goal: moved.goal.clone(), ..self }
    }

    /// A term with the goal's present bound as the `x` of `a - x b`, and the multiple of `b` that
    /// this adds to it on its unit scale.
    #[doc(hidden)]
    pub fn present_term(&self, position: usize) -> (Term, f64) {
        let term = self.terms[position];
        let constraint = position.checked_sub(1).and_then(|j| self.goal.constraints.get(j));
        match term.per.zip(constraint) {
            Some(((per, level), &Constraint { bound, .. })) => {
                (Term { per: Some((per, bound)), ..term }, (level - bound) * term.scale)
            }
            None => (term, 0.0),
        }
    }

    /// The position among the terms that [`with_denominators`](Self::with_denominators) gave to a
    /// term's denominator.
    #[doc(hidden)]
    pub fn denominator(&self, term: usize) -> Option<usize> {
        let per = self.terms[term].per()?;
        (1 + self.goal.constraints.len()..self.terms.len()).find(|&j| self.terms[j].signal == per)
    }

    /// Refuses what an algorithm cannot take if it needs every term in [0, 1]: a signal without a
    /// range, and a ratio objective.
    pub fn require_ranges(&self, algorithm: &'static str) -> Result<(), LearnError> {
        let refuse = |need| Err(LearnError::Unsupported { algorithm, need });
        if self.terms[0].per.is_some() {
            return refuse(format!(
                "an objective that is an average for each step, and `{}` is a ratio, which only \
                 `pacer` takes",
                self.goal.objective
            ));
        }
        let named = self.terms.iter().flat_map(|term| [Some(term.signal), term.per()]).flatten();
        match named.map(|signal| &self.signals[signal]).find(|signal| !signal.is_bounded()) {
            Some(signal) => refuse(format!("a range for the signal `{}`", signal.name)),
            None => Ok(()),
        }
    }

    /// Whether the objective or any bound is on a ratio.
    pub fn has_ratio(&self) -> bool {
        self.terms.iter().any(|term| term.per.is_some())
    }

    /// The system's signals.
    pub fn signals(&self) -> &[Signal] {
        &self.signals
    }

    /// The goal, with each signal's name in the letter case that the system gives it.
    pub fn goal(&self) -> &Goal {
        &self.goal
    }

    /// The objective, then each constraint.
    #[inline]
    pub fn terms(&self) -> &[Term] {
        &self.terms
    }

    /// The least average allowed for each constraint's utility, on the [0, 1] scale.
    #[inline]
    pub fn unit_bounds(&self) -> &[f64] {
        &self.unit_bounds
    }

    /// Converts multipliers on the [0, 1] scale to objective per unit of each bound. For a ratio
    /// those are the units of its numerator.
    pub fn prices_from_unit(&self, multipliers: &[f64]) -> Vec<f64> {
        (multipliers.iter().zip(&self.terms[1..]))
            .map(|(multiplier, term)| multiplier * self.terms[0].width() / term.width())
            .collect()
    }

    /// Checks that a step's signals are complete and within their ranges.
    #[inline]
    pub fn check(&self, values: &[f64]) -> Result<(), LearnError> {
        let in_range =
            (self.signals.iter().zip(values)).all(|(signal, &value)| signal.contains(value));
        if in_range && values.len() == self.signals.len() {
            Ok(())
        } else {
            Err(self.fault(values))
        }
    }

    #[cold]
    fn fault(&self, values: &[f64]) -> LearnError {
        match self.signals.iter().zip(values).find(|(signal, value)| !signal.contains(**value)) {
            Some((Signal { name, low, high }, &value)) if values.len() == self.signals.len() => {
                LearnError::SignalRange { name: name.clone(), value, low: *low, high: *high }
            }
            _ => LearnError::SignalCount { expected: self.signals.len(), found: values.len() },
        }
    }
}
