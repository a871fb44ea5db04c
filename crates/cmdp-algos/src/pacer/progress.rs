//! How the run is going: the budgets in the signals' own units, and what they and the plans show.

use cmdp_core::{Constraint, Finding, Problem, Relation, Term};

use super::{
    plan::Plan,
    queues::{Account, VirtualQueues},
};
use crate::estimate::RatioMove;

/// A plan is failing once its objective has fallen short by this many standard deviations of a step,
/// beyond one in every so many steps.
const SHORTFALL: f64 = 20.0;

/// How much of one constraint's budget a run has used, in its signal's units.
#[derive(Clone, Debug, PartialEq)]
pub struct Budget {
    /// The present bound.
    pub constraint: Constraint,
    /// The signal's total over the steps observed. For a ratio it is the numerator's.
    pub used: f64,
    /// The sum, over those steps, of the bound that held at each, times any denominator.
    pub allowed: f64,
}

impl Budget {
    /// How far the total lies on the wrong side of the bound. It is negative within the budget.
    pub fn violation(&self) -> f64 {
        match self.constraint.relation {
            Relation::AtMost => self.used - self.allowed,
            Relation::AtLeast => self.allowed - self.used,
        }
    }
}

/// Converts a total over `steps` steps from a term's units to its signal's.
fn from_unit(term: &Term, total: f64, steps: f64) -> f64 {
    (total - steps * term.to_unit(0.0)) * term.sign() * term.width()
}

pub(super) fn budgets(problem: &Problem, queues: &VirtualQueues) -> Vec<Budget> {
    let steps = queues.steps as f64;
    let budget = |(position, constraint): (usize, &Constraint)| {
        let account = &queues.accounts[1 + position];
        let total = |account: &Account| from_unit(&account.term, account.total, steps);
        let (used, at_present) = match problem.denominator(1 + position) {
            Some(per) => {
                let at_present = constraint.bound * total(&queues.accounts[per]);
                (total(account) + at_present, at_present)
            }
            None => (total(account), steps * constraint.bound),
        };
        let allowed = at_present + from_unit(&account.term, queues.queues[position].carried, 0.0);
        Budget { constraint: constraint.clone(), used, allowed }
    };
    problem.goal().constraints.iter().enumerate().map(budget).collect()
}

/// Each term's total, and what the plans had predicted of it, at some step.
#[derive(Clone, Debug)]
pub(super) struct Mark {
    pub(super) steps: u64,
    pub(super) totals: Vec<f64>,
    pub(super) predicted: Vec<f64>,
}

#[derive(Clone, Debug)]
pub(super) struct Progress {
    /// The start of the latest part of the run, the next such start, and the last review.
    pub(super) marks: [Mark; 3],
    /// The most by which the objective has fallen short over a stretch that ends now, since the last plan.
    pub(super) shortfall: f64,
    /// How many changes of the system were noticed, and the step of the last.
    pub(super) changes: (u64, u64),
    /// What counts have taken the place of, if anything.
    pub(super) set_aside: Option<Finding>,
}

impl Progress {
    pub(super) fn new(terms: usize) -> Self {
        let mark = || Mark { steps: 0, totals: vec![0.0; terms], predicted: vec![0.0; terms] };
        Self { marks: [mark(), mark(), mark()], shortfall: 0.0, changes: (0, 0), set_aside: None }
    }

    /// Takes the steps since the last call to have followed a policy with these `expected` averages.
    #[inline]
    pub(super) fn advance(&mut self, queues: &VirtualQueues, expected: &[f64], began_at: u64) {
        let now = &mut self.marks[2];
        let elapsed = (queues.steps - std::mem::replace(&mut now.steps, queues.steps)) as f64;
        // An optimistic plan is held only to what the run has really earned.
        let (earned, objective) = (queues.accounts[0].total - now.totals[0], &queues.accounts[0]);
        let usual = expected[0].min(objective.total / now.steps.max(1) as f64);
        let drift = objective.deviation(now.steps) / SHORTFALL;
        self.shortfall = (self.shortfall + elapsed * (usual - drift) - earned).max(0.0);
        for (term, (account, expected)) in queues.accounts.iter().zip(expected).enumerate() {
            now.totals[term] = account.total;
            now.predicted[term] += elapsed * expected;
        }
        // The latest part is a third to a half of the steps since the system or the goal changed.
        let since = |mark: &Mark| mark.steps.saturating_sub(began_at);
        if 2 * since(&self.marks[2]) > 3 * since(&self.marks[1]) {
            self.marks.swap(0, 1);
            let [_, next, now] = &mut self.marks;
            next.steps = now.steps;
            next.totals.copy_from_slice(&now.totals);
            next.predicted.copy_from_slice(&now.predicted);
        }
    }

    /// Makes a ratio's totals what they would have been under its new bound.
    pub(super) fn restate(&mut self, change: RatioMove) {
        for Mark { steps, totals, predicted } in &mut self.marks {
            for sums in [totals, predicted] {
                sums[change.term] += change.added(sums[change.per], *steps as f64);
            }
        }
    }

    /// Whether the objective has been falling short of the plan by more than chance explains.
    #[inline]
    pub(super) fn falls_short(&self, queues: &VirtualQueues) -> bool {
        // With a fixed threshold, false alarms would make plans the main cost of a long run.
        let threshold = SHORTFALL.max((queues.steps as f64).sqrt() / 10.0);
        self.shortfall > threshold * queues.accounts[0].deviation(queues.steps)
    }

    /// By how much the plans have lately overrated a term's average.
    pub(super) fn bias(&self, term: usize) -> f64 {
        let [then, _, now] = &self.marks;
        let error = |mark: &Mark| mark.predicted[term] - mark.totals[term];
        (error(now) - error(then)) / ((now.steps - then.steps) as f64).max(1.0)
    }

    /// For a ratio objective `a/b`, the shift that makes it `a - r b`. Here `r` is the ratio of late,
    /// less about its standard error, so that making progress always beats waiting for ever.
    pub(super) fn shift(&self, problem: &Problem, queues: &VirtualQueues, evidence: f64) -> f64 {
        let Some(per) = problem.denominator(0) else { return 0.0 };
        let ([then, ..], scale) = (&self.marks, queues.plain_scale(problem));
        let is_own = 2.0 * queues.steps as f64 >= evidence;
        let steps = if is_own { (queues.steps - then.steps) as f64 } else { evidence };
        let total = |term: usize| {
            let Account { term: own, total, logged, .. } = &queues.accounts[term];
            total + if is_own { -then.totals[term] } else { *logged } - steps * own.to_unit(0.0)
        };
        // Before the first ending, it is as if one came now.
        let events = (total(per) / scale.width(per)).max(1.0);
        let ratio = total(0) / (events * scale.width(per));
        // Bernstein's bound on the numerator. A wider margin would favour short episodes over good ones.
        let error = queues.accounts[0].deviation(queues.steps) * steps.sqrt() / events
            + scale.width(0) / (1.0 + events);
        error / scale.width(per) + ratio.abs() / (1.0 + events).sqrt() - ratio
    }

    /// `evidence` is the number of steps learned from.
    pub(super) fn findings(
        &self,
        problem: &Problem,
        queues: &VirtualQueues,
        plan: &Plan,
        evidence: f64,
    ) -> Vec<Finding> {
        let (scale, [then, _, now]) = (queues.scale(problem), &self.marks);
        let (steps, lately) = (queues.steps as f64, (now.steps - then.steps) as f64);
        let in_units = |term: usize, average: f64| from_unit(&problem.terms()[term], average, 1.0);
        let recent = |term: usize| (now.totals[term] - then.totals[term]) / lately.max(1.0);
        // A term's value in the goal's units, given every term's average.
        let value = |term: usize, average: &dyn Fn(usize) -> f64| {
            let own = in_units(term, average(term));
            let Some(per) = problem.denominator(term) else { return own };
            let level = term.checked_sub(1).map_or(0.0, |j| problem.goal().constraints[j].bound);
            (level + own / in_units(per, average(per)).max(f64::MIN_POSITIVE))
                .clamp(f64::MIN, f64::MAX)
        };
        let matters = |constraint, shortfall: f64, steps| {
            shortfall > queues.noticeable(constraint, &scale, steps)
        };
        let (mut findings, mut debts) = (Vec::new(), Vec::new());
        for (position, budget) in budgets(problem, queues).into_iter().enumerate() {
            let Budget { constraint, allowed, .. } = budget;
            let (term, bound) = (1 + position, queues.queues[position].bound);
            let is_missed =
                |average: f64, steps: f64| matters(position, (bound - average) * steps, steps);
            let is_failing = lately > 0.0 && is_missed(recent(term), lately);
            if !plan.feasible
                && is_missed(plan.reached[term], evidence)
                && (is_failing || 2.0 * steps < evidence)
            {
                findings.push(Finding::OutOfReach {
                    constraint,
                    closest: value(term, &|term| plan.reached[term]),
                });
            } else if matters(position, queues.debt(position), steps)
                || queues.is_plainly_over(position, &scale, allowed)
            {
                // A ratio has no value over steps whose denominator is 0, up to rounding.
                let has_value = problem.denominator(term).is_none_or(|per| {
                    in_units(per, recent(per))
                        > 1e-9 * scale.width(per) * problem.terms()[per].width()
                });
                debts.push(match has_value && recent(term) < bound {
                    true => Finding::DebtGrowing { constraint, recent: value(term, &recent) },
                    false => Finding::OverBudget {
                        constraint,
                        average: value(term, &|term| queues.accounts[term].total / steps),
                    },
                });
            }
        }
        findings.append(&mut debts);

        let error = |term: usize| self.bias(term) / scale.width(term);
        let is_contradicted = |&term: &usize| match term.checked_sub(1) {
            None => error(0) > 0.1 + 2.0 / lately.sqrt(),
            Some(constraint) => {
                let shortfall = (queues.queues[constraint].bound - recent(term)) * lately;
                matters(constraint, shortfall.min(self.bias(term) * lately / 10.0), lately)
            }
        };
        let worst = (0..=queues.priced)
            .filter(is_contradicted)
            .max_by(|&a, &b| error(a).total_cmp(&error(b)));
        findings.extend(worst.map(|term| Finding::ModelMismatch {
            signal: problem.goal().signals().nth(term).unwrap_or_default().to_owned(),
            predicted: value(term, &|term| recent(term) + self.bias(term)),
            observed: value(term, &recent),
        }));
        let (count, step) = self.changes;
        findings.extend((count > 0).then_some(Finding::SystemChanged { step, count }));
        findings.extend(self.set_aside.clone());
        findings
    }
}
