//! A virtual queue for each constraint, and the price that its backlog sets.
//!
//! All quantities are in the units of `Term::to_unit`, in which more is better.

use cmdp_core::{Problem, Term};

use crate::estimate::{RatioMove, Scale};

/// A backlog of 1 is this many times the debt that chance alone runs up, or else this share of the
/// budget so far if that is less.
const CHANCE_TOLERANCE: f64 = 4.0;
const BUDGET_TOLERANCE: f64 = 0.1;
/// The backlog within which a debt swings in the ordinary course.
pub(super) const USUAL_BACKLOG: f64 = 0.5;
/// Before exploration shrinks, a debt may first exceed that by what chance runs up in this many steps, so that a run can start.
const GRACE: f64 = 250_000.0;
/// The share of the budget so far that may be kept in reserve. It also uses up the grace.
const MOST_RESERVE: f64 = 0.25;
/// The steps whose budget counts in advance. Without them the first errors would set huge prices.
const ADVANCE: f64 = 2000.0;

/// The totals of one term.
#[derive(Clone, Debug)]
pub(super) struct Account {
    pub(super) term: Term,
    /// Over the steps charged, which leaves out logged ones.
    pub(super) total: f64,
    pub(super) logged: f64,
    /// The least and greatest value of any step.
    pub(super) extremes: (f64, f64),
}

impl Account {
    /// The greatest standard deviation that a step can have, given the mean and the extremes.
    #[inline]
    pub(super) fn deviation(&self, steps: u64) -> f64 {
        let mean = self.total / steps.max(1) as f64;
        ((self.extremes.1 - mean) * (mean - self.extremes.0)).max(0.0).sqrt()
    }
}

#[derive(Clone, Debug)]
pub(super) struct Queue {
    pub(super) bound: f64,
    /// For a ratio, the account of its denominator.
    pub(super) per: Option<usize>,
    /// The total that earlier bounds asked for, less what the present one would have.
    pub(super) carried: f64,
    /// The surplus that will not be spent.
    pub(super) forfeited: f64,
    /// The debt that is a backlog of 1, as of the last plan.
    pub(super) tolerance: f64,
    /// The least debt so far, and the most that it has ever risen from its least.
    pub(super) least: f64,
    pub(super) drawdown: f64,
    /// The surplus to keep against another such rise, as of the last plan.
    pub(super) reserve: f64,
    /// The multiplier's mean over time.
    pub(super) usual_price: f64,
}

#[derive(Clone, Debug)]
pub(super) struct VirtualQueues {
    /// The objective's, and then each constraint's.
    pub(super) accounts: Vec<Account>,
    pub(super) queues: Vec<Queue>,
    /// The steps charged.
    pub(super) steps: u64,
    pub(super) margin: f64,
    /// Each constraint's range, in which the margin is measured.
    pub(super) units: Vec<f64>,
    /// How many of the queues are the goal's. The rest only count a denominator, and have no price.
    pub(super) priced: usize,
    /// For a ratio objective, the multiple of the denominator that the last plan added to it.
    pub(super) shift: f64,
}

impl VirtualQueues {
    pub(super) fn new(problem: &Problem, margin: f64) -> Self {
        let account = |position| Account {
            term: problem.present_term(position).0,
            total: 0.0,
            logged: 0.0,
            extremes: (f64::MAX, f64::MIN),
        };
        let queue = |(constraint, &bound)| Queue {
            bound,
            per: problem.denominator(1 + constraint),
            carried: 0.0,
            forfeited: 0.0,
            tolerance: 1.0,
            least: 0.0,
            drawdown: 0.0,
            reserve: 0.0,
            usual_price: 0.0,
        };
        Self {
            accounts: (0..problem.terms().len()).map(account).collect(),
            queues: problem.unit_bounds().iter().enumerate().map(queue).collect(),
            steps: 0,
            margin,
            priced: problem.goal().constraints.len(),
            shift: 0.0,
            units: vec![1.0; problem.unit_bounds().len()],
        }
    }

    /// Notes a step's signals, and charges them if `weight` is 1 and not 0.
    #[inline]
    pub(super) fn add(&mut self, signals: &[f64], weight: u64) {
        self.steps += weight;
        for Account { term, total, logged, extremes } in &mut self.accounts {
            let value = term.of(signals);
            *(if weight == 0 { logged } else { total }) += value;
            if value < extremes.0 || value > extremes.1 {
                std::hint::cold_path();
                *extremes = (extremes.0.min(value), extremes.1.max(value));
            }
        }
    }

    pub(super) fn scale(&self, problem: &Problem) -> Scale {
        let scale = self.plain_scale(problem);
        match problem.denominator(0) {
            Some(term) => scale.shifted(term, self.shift),
            None => scale,
        }
    }

    pub(super) fn plain_scale(&self, problem: &Problem) -> Scale {
        Scale::new(problem, self.accounts.iter().map(|account| account.extremes))
    }

    pub(super) fn set_bounds(&mut self, problem: &Problem) {
        for (constraint, &bound) in problem.unit_bounds().iter().enumerate() {
            let queue = &mut self.queues[constraint];
            queue.carried += self.steps as f64 * (queue.bound - bound);
            queue.bound = bound;
            self.accounts[1 + constraint].term = problem.present_term(1 + constraint).0;
        }
    }

    /// Makes a ratio's total what it would have been under its new bound, and carries the difference.
    pub(super) fn restate(&mut self, change: RatioMove) {
        let added = change.added(self.accounts[change.per].total, self.steps as f64);
        self.accounts[change.term].total += added;
        self.queues[change.term - 1].carried += added;
    }

    /// The total that a constraint's bounds have asked for.
    #[inline]
    pub(super) fn required(&self, constraint: usize) -> f64 {
        self.steps as f64 * self.queues[constraint].bound + self.queues[constraint].carried
    }

    /// How far a constraint's total falls short.
    #[inline]
    pub(super) fn debt(&self, constraint: usize) -> f64 {
        self.required(constraint) - self.accounts[1 + constraint].total
    }

    /// The debt with the margin and the reserve, in units of its tolerance.
    #[inline]
    pub(super) fn backlog(&self, constraint: usize) -> f64 {
        let margin = match self.margin {
            margin if margin == 0.0 || constraint >= self.priced => 0.0,
            margin => margin * (self.steps as f64).sqrt() * self.units[constraint],
        };
        let Queue { forfeited, tolerance, reserve, .. } = self.queues[constraint];
        (self.debt(constraint) + margin + reserve + forfeited) / tolerance
    }

    /// Notes the drawdown, and gives up the surplus beyond what takes the price to 0. Spending it later, once the bound
    /// binds, would break the bound for as long as it had been slack.
    #[inline]
    pub(super) fn reflect(&mut self) {
        for constraint in 0..self.queues.len() {
            let (debt, queue) = (self.debt(constraint), &mut self.queues[constraint]);
            queue.least = queue.least.min(debt);
            queue.drawdown = queue.drawdown.max(debt - queue.least);
            let excess = -1.0 - self.backlog(constraint);
            if excess > 0.0 {
                self.queues[constraint].forfeited += excess * self.queues[constraint].tolerance;
            }
        }
    }

    /// After a change. The debt that it ran up says nothing of the lumps that are to come.
    pub(super) fn forget_drawdowns(&mut self) {
        for constraint in 0..self.queues.len() {
            (self.queues[constraint].least, self.queues[constraint].drawdown) =
                (self.debt(constraint), 0.0);
        }
    }

    /// The share of the steps that a bound applies to. A ratio's applies only as far as its
    /// denominator counts, as at the ends of episodes.
    pub(super) fn exposure(&self, constraint: usize) -> f64 {
        let Some(per) = self.queues[constraint].per else { return 1.0 };
        let Account { term, total, extremes, .. } = self.accounts[per];
        let (zero, steps) = (term.to_unit(0.0), self.steps as f64);
        let counted =
            if extremes.1 > zero { (total - steps * zero) / (extremes.1 - zero) } else { 0.0 };
        ((counted + 1.0) / (steps + 1.0)).clamp(f64::EPSILON, 1.0)
    }

    /// The debt that chance alone runs up in `steps` steps, and the size of the budget for them.
    ///
    /// The first takes the greatest variance that a step can have if the average is at the bound.
    /// The second is measured from the nearer end of the range. Neither is less than one bad step.
    pub(super) fn chance_and_budget(
        &self,
        constraint: usize,
        scale: &Scale,
        steps: f64,
    ) -> (f64, f64) {
        let below = scale.to_scaled(1 + constraint, self.queues[constraint].bound).clamp(0.0, 1.0);
        let steps = steps * self.exposure(constraint);
        let total = |scaled: f64| scaled.max(1.0) * scale.width(1 + constraint);
        (total((steps * below * (1.0 - below)).sqrt()), total(steps * below.min(1.0 - below)))
    }

    /// The least debt over `steps` steps that matters: chance does not explain it, and it is a
    /// twentieth of the budget.
    pub(super) fn noticeable(&self, constraint: usize, scale: &Scale, steps: f64) -> f64 {
        let (chance, budget) = self.chance_and_budget(constraint, scale, steps);
        chance.max(budget / 20.0)
    }

    /// Whether a debt is beyond its usual swing, and a fiftieth of the `budget` so far, which is in the
    /// signal's own units. Users judge by that share, however wide the signal's range.
    pub(super) fn is_plainly_over(&self, constraint: usize, scale: &Scale, budget: f64) -> bool {
        let chance = self.chance_and_budget(constraint, scale, self.steps as f64).0;
        let swing = self.queues[constraint].tolerance.max(CHANCE_TOLERANCE * chance);
        let share = budget.abs() / self.accounts[1 + constraint].term.width() / 50.0;
        self.debt(constraint) > swing.max(share)
    }

    /// Sets the tolerances for a plan that rests on `steps` steps. They leave room for the `bands`
    /// within which debts swing between costly switches.
    pub(super) fn rescale(&mut self, problem: &Problem, scale: &Scale, steps: f64, bands: &[f64]) {
        for (constraint, term) in problem.terms()[1..].iter().enumerate() {
            let chance = self.chance_and_budget(constraint, scale, steps).0;
            let budget = self.chance_and_budget(constraint, scale, steps + ADVANCE).1;
            let width = scale.width(1 + constraint);
            let tolerance = (CHANCE_TOLERANCE * chance)
                .min(BUDGET_TOLERANCE * budget)
                .max(bands[constraint].min(BUDGET_TOLERANCE * budget) / USUAL_BACKLOG)
                .max(width);
            self.queues[constraint].tolerance = tolerance;
            let (budget, queue) =
                (self.chance_and_budget(constraint, scale, steps).1, &mut self.queues[constraint]);
            queue.reserve = (queue.drawdown - USUAL_BACKLOG * BUDGET_TOLERANCE * budget)
                .clamp(0.0, MOST_RESERVE * budget);
            self.units[constraint] = if term.is_bounded() { 1.0 } else { width };
        }
    }

    /// Adds the multipliers of a plan to their means, in which they have this `share`.
    pub(super) fn note_prices(&mut self, prices: &[Price], share: f64) {
        for (queue, price) in self.queues.iter_mut().zip(prices) {
            queue.usual_price += share * (price.base - queue.usual_price);
        }
    }

    /// The greatest debt, as a multiple of that at which exploration begins to shrink.
    #[inline]
    pub(super) fn burden(&self, scale: &Scale) -> f64 {
        // It goes by the budget and not by chance, since exploring may be the only way to repay.
        let limit = |j: usize| {
            let budget = self.chance_and_budget(j, scale, self.steps as f64).1;
            let grace = self.chance_and_budget(j, scale, GRACE).0 - MOST_RESERVE * budget;
            let tolerance = self.queues[j].tolerance;
            (USUAL_BACKLOG * tolerance.max(BUDGET_TOLERANCE * budget) + grace.max(0.0)) / tolerance
        };
        (0..self.priced).map(|j| self.backlog(j) / limit(j)).fold(0.0, f64::max)
    }
}

/// A constraint's price as a function of its backlog.
#[derive(Clone, Copy, Debug)]
pub(super) struct Price {
    /// The plan's multiplier, which is the price without debt.
    pub(super) base: f64,
    /// Its rise for each unit of a small backlog.
    pub(super) slope: f64,
}

impl Price {
    pub(super) fn times(self, factor: f64) -> Self {
        Self { base: factor * self.base, slope: factor * self.slope }
    }

    /// It grows without bound, so no error in the model lets a debt grow in proportion to time. It
    /// grows ever more slowly, since a large debt is cheapest to repay at leisure.
    #[inline]
    pub(super) fn at(self, backlog: f64) -> f64 {
        self.signed_at(backlog).max(0.0)
    }

    /// A surplus that costs something to earn is a reason to stop earning it, even past a price of 0.
    #[inline]
    pub(super) fn signed_at(self, backlog: f64) -> f64 {
        let rise = if backlog > 0.0 { (1.0 + 2.0 * backlog).sqrt() - 1.0 } else { backlog };
        self.base + self.slope * if self.base > 0.0 { rise } else { rise.max(0.0) }
    }
}
