//! Dantzig-Wolfe column generation over a model's policies.

use std::{marker::PhantomData, rc::Rc};

use cmdp_core::{FiniteModel, Signal};

use crate::{
    dual::{Dual, Duals},
    error::PlanError,
    master::{Column, Mix, RestrictedMaster, mixed_averages, tidy_shares},
    pricing::{Candidate, Pricing, Response},
    programme::Programme,
    progress::Monitor,
    stabilisation::TrustRegion,
    submodel::Submodel,
    vector::{dot, dot_size},
    warm_start::{self, Hint, WarmStart},
};

/// A column whose reduced cost is below this share of its terms does not improve the master.
const REDUCED_COST: f64 = 1e-13;
const MOST_ROUNDS: usize = 100_000;
/// After this many rounds for each row, pricing runs to its end in one round out of four.
const PATIENCE: usize = 10;

/// The caller's choices for a solve.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings<'a> {
    pub(crate) monitor: Monitor<'a>,
    pub(crate) warm_starts: bool,
}

impl Settings<'_> {
    /// For an auxiliary solve, whose progress is not the goal's.
    pub(crate) fn nested(self) -> Self {
        Self { monitor: self.monitor.nested(), ..self }
    }
}

impl Default for Settings<'_> {
    fn default() -> Self {
        Self { monitor: Monitor::default(), warm_starts: true }
    }
}

/// The best mix of policies. If that misses a bound, its prices prove that every mix does.
#[derive(Clone, Debug)]
pub(crate) struct Optimum {
    pub(crate) mix: Mix,
    /// The heaviest first.
    pub(crate) parts: Vec<(f64, Rc<Candidate>)>,
    /// The best policy in every state at the mix's prices.
    pub(crate) greedy: Rc<Candidate>,
}

/// Solves the problem without bounds, under some criterion.
pub(crate) trait Oracle<'m> {
    /// The signals. Columns give their values from each one's origin.
    fn signals(&self) -> &[Signal];

    fn monitor(&mut self) -> &mut Monitor<'m>;

    /// The best policy for a weighted sum of the signals.
    fn respond(&mut self, weights: &[f64]) -> Result<Response, PlanError>;

    /// The same, or any policy that beats the target. The incumbents are the best mix's policies.
    fn respond_to_master(
        &mut self,
        weights: &[f64],
        _target: Option<f64>,
        _incumbents: &[Rc<Candidate>],
    ) -> Result<Response, PlanError> {
        self.respond(weights)
    }

    fn warm_start(
        &mut self,
        programme: &Programme,
        hint: Option<Hint>,
    ) -> Result<WarmStart, PlanError>;
}

impl<'m> Oracle<'m> for Pricing<'m> {
    fn signals(&self) -> &[Signal] {
        self.model.signals()
    }

    fn monitor(&mut self) -> &mut Monitor<'m> {
        &mut self.monitor
    }

    fn respond(&mut self, weights: &[f64]) -> Result<Response, PlanError> {
        Pricing::respond(self, weights)
    }

    fn respond_to_master(
        &mut self,
        weights: &[f64],
        target: Option<f64>,
        incumbents: &[Rc<Candidate>],
    ) -> Result<Response, PlanError> {
        Pricing::respond_to_master(self, weights, target, incumbents)
    }

    fn warm_start(
        &mut self,
        programme: &Programme,
        hint: Option<Hint>,
    ) -> Result<WarmStart, PlanError> {
        warm_start::find(self, programme, hint)
    }
}

/// Solves any number of programmes on one model, each with the policies found for those before.
#[derive(Debug)]
pub(crate) struct Planner<'m, O = Pricing<'m>> {
    pub(crate) pricing: O,
    pub(crate) pool: Vec<Rc<Candidate>>,
    warm_starts: bool,
    model: PhantomData<&'m FiniteModel>,
}

impl<'m> Planner<'m> {
    pub(crate) fn new(model: &'m FiniteModel) -> Result<Self, PlanError> {
        Self::with_settings(model, Settings::default())
    }

    pub(crate) fn with_settings(
        model: &'m FiniteModel,
        Settings { monitor, warm_starts }: Settings<'m>,
    ) -> Result<Self, PlanError> {
        Ok(Self::around(Pricing::new(model, monitor)?, warm_starts))
    }

    /// A planner for the same signals on a part of the model.
    pub(crate) fn within<'r>(&'r self, part: &'r Submodel<'_>) -> Result<Planner<'r>, PlanError> {
        Ok(Planner::around(self.pricing.within(part)?, self.warm_starts))
    }
}

impl<'m, O: Oracle<'m>> Planner<'m, O> {
    pub(crate) fn around(pricing: O, warm_starts: bool) -> Self {
        Self { pricing, pool: Vec::new(), warm_starts, model: PhantomData }
    }

    pub(crate) fn optimise(&mut self, programme: &Programme) -> Result<Optimum, PlanError> {
        self.optimise_from(programme, None)
    }

    pub(crate) fn optimise_from(
        &mut self,
        programme: &Programme,
        hint: Option<Hint>,
    ) -> Result<Optimum, PlanError> {
        let mut start = WarmStart::default();
        if self.warm_starts && (self.pool.is_empty() || warm_start::has_many_bounds(programme)) {
            start = self.pricing.warm_start(programme, hint)?;
        }
        self.generate_columns(programme, start)
    }

    /// Goes on from a warm start, or from the pool if that has no columns.
    pub(crate) fn generate_columns(
        &mut self,
        programme: &Programme,
        start: WarmStart,
    ) -> Result<Optimum, PlanError> {
        let (mut region, mut duals) = self.start(programme, start)?;
        let column = |candidate: &Rc<Candidate>| Column {
            averages: programme.averages(&candidate.averages),
            payload: Rc::clone(candidate),
        };
        let mut columns: Vec<_> = self.pool.iter().map(column).collect();
        let mut master = RestrictedMaster::new(&programme.bounds, &columns, columns.len() - 1);
        let mut asked = Vec::new();
        for round in 0..MOST_ROUNDS {
            // The restricted master gives a lower bound on the optimum, and prices.
            master.optimise(&columns);
            let lower_bound = master.objective(&columns);
            let wanted: Vec<f64> = master.weights().iter().map(|w| w.max(0.0)).collect();
            self.pricing.monitor().round(round, lower_bound, duals.upper_bound())?;
            if let Some(dual) = duals.final_dual(&wanted, lower_bound) {
                return Optimum::new(&master, &columns, dual);
            }
            let nearer = region.as_mut().and_then(|region| region.step_towards(&wanted));
            let weights = nearer.unwrap_or_else(|| wanted.clone());

            // Pricing gives an upper bound, and a column. Stopping early must not become a crawl.
            let must_finish =
                weights == asked || (round > PATIENCE * wanted.len() && round % 4 == 0);
            let target = self.target(programme, &weights).filter(|_| !must_finish);
            let basis = master.basic_columns().into_iter();
            let incumbents = Vec::from_iter(basis.map(|at| Rc::clone(&columns[at].payload)));
            let signal_weights = programme.combine(&weights);
            let response = self.pricing.respond_to_master(&signal_weights, target, &incumbents)?;
            let found = column(&response.column);
            let may_be_early =
                target.is_some_and(|it| dot(&signal_weights, &found.payload.averages) > it);
            asked.clone_from(&weights);
            duals.record(Dual::new(programme, weights, response), asked == wanted && !may_be_early);

            // The column enters if its reduced cost is positive.
            self.pool.push(Rc::clone(&found.payload));
            let (reduced_cost, size) = master.advantage(&found.averages);
            if master.shortfall() > 0.0 || reduced_cost > REDUCED_COST * size {
                columns.push(found);
            }
        }
        Err(PlanError::Numerical("the prices did not settle".to_owned()))
    }

    /// Finds the first columns, and returns what that shows about the prices.
    fn start(
        &mut self,
        programme: &Programme,
        mut start: WarmStart,
    ) -> Result<(Option<TrustRegion>, Duals), PlanError> {
        let mut duals = Duals::default();
        if !start.columns.is_empty() {
            self.pool = start.columns;
        }
        if self.pool.is_empty() {
            let mut weights = vec![0.0; programme.terms.len()];
            weights[0] = 1.0;
            let response = self.pricing.respond(&programme.terms[0])?;
            self.pool.push(Rc::clone(&response.column));
            start.response = Some((weights, response));
        }
        if let Some((weights, response)) = start.response {
            duals.record(Dual::new(programme, weights, response), true);
        }
        Ok((start.region, duals))
    }

    /// The weighted sum above which a policy is sure to move the master on, so need not be the best.
    fn target(&self, programme: &Programme, weights: &[f64]) -> Option<f64> {
        let clear_sum = |weights: &[f64], averages: &[f64]| {
            dot(weights, averages) + 1e-10 * dot_size(weights, averages)
        };
        if weights[0] == 0.0 {
            let bounds: Vec<f64> = programme.bounds.iter().map(|bound| bound.least).collect();
            return Some(clear_sum(&weights[1..], &bounds));
        }
        // Without prices, the master would only ask the same again.
        weights[1..].iter().find(|&&price| price > 0.0)?;
        let signal_weights = programme.combine(weights);
        self.pool.iter().map(|known| clear_sum(&signal_weights, &known.averages)).reduce(f64::max)
    }
}

impl Optimum {
    fn new(
        master: &RestrictedMaster<'_>,
        columns: &[Column<Rc<Candidate>>],
        dual: &Dual,
    ) -> Result<Self, PlanError> {
        if master.shortfall() > 0.0 && dual.leaves_gap(f64::NEG_INFINITY) {
            let why = "no policy was found to keep the bounds, and no proof that none does";
            return Err(PlanError::Numerical(why.to_owned()));
        }
        let shares = tidy_shares(master, columns);
        let part = |&(column, share): &(usize, f64)| (share, Rc::clone(&columns[column].payload));
        let mut parts: Vec<_> = shares.iter().map(part).collect();
        parts.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mix = Mix {
            feasible: master.shortfall() == 0.0,
            averages: mixed_averages(columns, &shares),
            shares,
            prices: dual.weights[1..].to_vec(),
            gap: (dual.value - master.objective(columns)).max(0.0),
            converged: true,
        };
        Ok(Self { mix, parts, greedy: Rc::clone(&dual.greedy) })
    }
}
