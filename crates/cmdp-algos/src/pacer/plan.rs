//! Solves the constrained problem on an optimistic model, by column generation.

use cmdp_core::{LearnError, Row};
use cmdp_linalg::dot;
use cmdp_plan::{BestResponse, Column, Mix, Mixer};

use super::queues::{Price, VirtualQueues};
use crate::estimate::Scale;

/// A plan has policies for prices up to this share above and below the present ones.
const COVER: f64 = 0.3;
/// The share by which prices are tilted to [`separate`] regimes.
const TILT: f64 = 0.05;
/// The least worth, as a share of the objective's range, of one standard deviation of a constraint in debt.
const LEAST_SLOPE: f64 = 0.01;
/// In debt, a slope gains this many times what its multiplier lacks of the usual one.
const STIFFNESS: f64 = 3.0;
/// The price of a bound that is missed, at which the objective only breaks ties.
const MISSED_PRICE: f64 = 1e3;

/// An optimistic model, on which policies can be evaluated and improved.
///
/// A column's averages are on the request's scale, and include the exploration bonus.
pub(super) trait Solver: BestResponse<Error = LearnError, Payload: Clone> {
    /// Each term's average under a column's policy, without the bonus.
    fn expected(&self, column: &Column<Self::Payload>) -> Vec<f64>;

    /// Changes those of a column's actions that others beat by `margin` at these weights.
    fn improve(
        &mut self,
        column: Column<Self::Payload>,
        _weights: &[f64],
        _margin: f64,
    ) -> Result<Column<Self::Payload>, LearnError> {
        Ok(column)
    }

    /// For each two columns, what a switch between them loses of the weighted terms.
    fn switching_costs(
        &mut self,
        columns: &[Column<Self::Payload>],
        weights: &[f64],
    ) -> Result<Vec<f64>, LearnError>;
}

/// What a plan is made for.
#[derive(Clone)]
pub(super) struct Request<'a> {
    /// The steps learned from.
    pub(super) steps: f64,
    pub(super) scale: &'a Scale,
    /// On that scale.
    pub(super) bounds: Vec<f64>,
    pub(super) queues: &'a VirtualQueues,
    /// What each term is worth, summing to 1, going by the last plan.
    pub(super) weights: Vec<f64>,
    /// How much of the exploration bonus each term gets.
    pub(super) bonus_shares: Vec<f64>,
    /// The factor on all optimism.
    pub(super) exploration: f64,
    /// The share of it that the debts leave room for.
    pub(super) affordable: f64,
    /// The work at which plans can come often enough.
    pub(super) work: f64,
    /// Whether the allowance is spent, so that the next plan will be long in coming.
    pub(super) must_last: bool,
    /// Whether plans are so dear that this one only improves on the last, and does not converge.
    pub(super) is_brief: bool,
}

/// A few policies with their averages, and the prices by which to choose among them.
///
/// All is in the units of `Term::to_unit`.
#[derive(Clone, Debug)]
pub(super) struct Plan {
    /// For each policy, each term's average, with the exploration bonus and without.
    pub(super) averages: Vec<Vec<f64>>,
    pub(super) expected: Vec<Vec<f64>>,
    /// Each term's average under the best mix, without the bonus.
    pub(super) reached: Vec<f64>,
    /// For each two policies, the priced loss of a switch.
    pub(super) switching_costs: Vec<f64>,
    pub(super) prices: Vec<Price>,
    /// For each constraint, the prices between which the policies are a good enough choice.
    pub(super) covered: Vec<(f64, f64)>,
    /// Whether some mix meets the goal.
    pub(super) feasible: bool,
}

impl Plan {
    /// Before any data: one policy, of which nothing is known.
    pub(super) fn blank(terms: usize) -> Self {
        Self {
            averages: vec![vec![0.0; terms]],
            expected: vec![vec![0.0; terms]],
            reached: vec![0.0; terms],
            switching_costs: vec![0.0],
            prices: vec![Price { base: 0.0, slope: 0.0 }; terms - 1],
            covered: vec![(0.0, 0.0); terms - 1],
            feasible: true,
        }
    }

    /// What each term is worth on `scale` at the plan's multipliers, summing to 1.
    pub(super) fn weights(&self, scale: &Scale) -> Vec<f64> {
        let prices = std::iter::once(1.0).chain(self.prices.iter().map(|price| price.base));
        normalised(prices.enumerate().map(|(term, price)| price * scale.width(term)).collect())
    }
}

pub(super) fn normalised(mut weights: Vec<f64>) -> Vec<f64> {
    let total: f64 = weights.iter().sum();
    weights.iter_mut().for_each(|weight| *weight /= total);
    weights
}

/// A plan, with what each of its policies is to the solver.
pub(super) struct Solved<P> {
    pub(super) plan: Plan,
    pub(super) policies: Vec<P>,
    /// The best response at the plan's multipliers.
    pub(super) central: P,
}

fn with_objective(prices: impl Iterator<Item = f64>) -> Vec<f64> {
    std::iter::once(1.0).chain(prices).collect()
}

/// Finds the best mix, and adds policies for the prices that the debts may set before the next plan.
///
/// `evaluate` gives the column of each of the last plan's `policies`.
pub(super) fn solve<S: Solver, P>(
    solver: &mut S,
    (policies, mut evaluate): (
        &[P],
        impl FnMut(&mut S, &P) -> Result<Column<S::Payload>, LearnError>,
    ),
    request: &Request<'_>,
    tolerance: f64,
) -> Result<Solved<S::Payload>, LearnError> {
    let Request { scale, bounds, queues, .. } = request;
    let columns =
        policies.iter().map(|policy| evaluate(solver, policy)).collect::<Result<_, _>>()?;
    // The columns carry over, so a search that is cut short goes on in the next plan.
    let most_rounds = if request.is_brief { 2 } else { 12 } + 2 * bounds.len();
    let mut mixer = Mixer { columns, tolerance, most_rounds };
    mixer.columns.push(solver.respond(&request.weights)?);
    let mix = mixer.solve(solver, bounds)?;
    let mut prices = prices(&mix, &bounds[..queues.priced], request.steps);
    // An optimistic model may promise states in which the bounds cost nothing. Its multipliers
    // would then leave the way there unpriced.
    for (j, price) in prices.iter_mut().enumerate().filter(|(j, _)| queues.backlog(*j) > 0.0) {
        let usual = queues.queues[j].usual_price * scale.width(1 + j) / scale.width(0);
        price.slope = price.slope.max(usual + STIFFNESS * (usual - price.base));
    }
    prices.resize(bounds.len(), Price { base: 0.0, slope: 0.0 });
    let central = solver.respond(&with_objective(prices.iter().map(|price| price.base)))?.payload;
    let (mut columns, mut reached) = (Vec::new(), vec![0.0; mix.averages.len()]);
    for &(column, share) in &mix.shares {
        Row::Dense(&solver.expected(&mixer.columns[column])).add_to(share, &mut reached);
        let column = separate(
            solver,
            mixer.columns[column].clone(),
            (&mix.averages, &prices),
            request.steps,
        )?;
        let is_same = |known: &Column<_>| {
            known.averages.iter().zip(&column.averages).all(|(a, b)| (a - b).abs() < tolerance)
        };
        if !columns.iter().any(is_same) {
            columns.push(column);
        }
    }

    let cover = |(constraint, price): (usize, &Price)| {
        let now = price.at(queues.backlog(constraint));
        let reach = COVER * now.max(price.slope);
        [(now - reach).max(0.0), now + reach]
    };
    let covered: Vec<_> = prices.iter().enumerate().map(cover).collect();
    // Every price low, and then each in turn high.
    for high in std::iter::once(None).chain((0..queues.priced).map(Some)) {
        let weights = with_objective(
            covered.iter().enumerate().map(|(j, ends)| ends[usize::from(high == Some(j))]),
        );
        let column = solver.respond(&weights)?;
        let worth = dot(&column.averages, &weights) - 1e-12 * weights.iter().sum::<f64>();
        if columns.iter().all(|known| dot(&known.averages, &weights) < worth) {
            columns.push(column);
        }
    }

    let unit = |constraint: usize| scale.width(0) / scale.width(1 + constraint);
    let unscaled = |averages: &[f64]| {
        averages.iter().enumerate().map(|(term, &x)| scale.to_unscaled(term, x)).collect()
    };
    // The run is compared with what is expected, and it counts the plain numerator.
    let plain = |averages: &[f64]| {
        let mut averages: Vec<_> = unscaled(averages);
        averages[0] -= scale.added(&averages);
        averages
    };
    let costs =
        solver.switching_costs(&columns, &with_objective(prices.iter().map(|price| price.base)))?;
    let plan = Plan {
        averages: columns.iter().map(|column| unscaled(&column.averages)).collect(),
        expected: columns.iter().map(|column| plain(&solver.expected(column))).collect(),
        reached: plain(&reached),
        switching_costs: costs.into_iter().map(|cost| cost * scale.width(0)).collect(),
        prices: prices.iter().enumerate().map(|(j, price)| price.times(unit(j))).collect(),
        covered: covered
            .iter()
            .enumerate()
            .map(|(j, ends)| (ends[0] * unit(j), ends[1] * unit(j)))
            .collect(),
        feasible: mix.feasible,
    };
    Ok(Solved {
        plan,
        policies: columns.into_iter().map(|column| column.payload).collect(),
        central,
    })
}

/// The multipliers of a mix, and how fast debts are to move them.
///
/// A multiplier near 0 must still rise, so each slope is at least the mean of all, with each
/// constraint measured in its standard deviations.
fn prices(mix: &Mix, bounds: &[f64], steps: f64) -> Vec<Price> {
    let deviations =
        || bounds.iter().map(|bound| (bound * (1.0 - bound)).max(steps.recip()).sqrt());
    let usual =
        deviations().zip(&mix.prices).map(|(deviation, price)| deviation * price).sum::<f64>()
            / bounds.len() as f64;
    let price = |(((&price, reached), bound), deviation): (((&f64, &f64), &f64), f64)| {
        let base = if *reached < bound - 1e-9 { price.max(MISSED_PRICE) } else { price };
        Price { base, slope: base.max(usual.max(LEAST_SLOPE) / deviation) }
    };
    mix.prices.iter().zip(&mix.averages[1..]).zip(bounds).zip(deviations()).map(price).collect()
}

/// Makes a policy of a mix lead to its own averages soon, from wherever the run is.
///
/// Where regimes tie, the best response stays in whichever it finds itself, and waits for a rare
/// crossing. It crosses at once if the prices are tilted: up for the constraint that it serves most,
/// and down for the others.
fn separate<S: Solver>(
    solver: &mut S,
    column: Column<S::Payload>,
    (centre, prices): (&[f64], &[Price]),
    steps: f64,
) -> Result<Column<S::Payload>, LearnError> {
    let worth = |j: usize| (column.averages[1 + j] - centre[1 + j]) * prices[j].slope;
    let Some(most) = (0..prices.len()).max_by(|&a, &b| worth(a).abs().total_cmp(&worth(b).abs()))
    else {
        return Ok(column);
    };
    let tilt = |j: usize| TILT * if j == most && worth(j) > 0.0 { 1.0 } else { -1.0 };
    let weights = with_objective(
        prices.iter().enumerate().map(|(j, price)| (price.base + tilt(j) * price.slope).max(0.0)),
    );
    // A change must gain what the tilt is worth over a good many steps.
    let margin = tilt(most) * worth(most) * steps.sqrt() / 10.0;
    if margin > 0.0 { solver.improve(column, &weights, margin) } else { Ok(column) }
}

/// Calls `attempt` with the exploration bonus on the objective, which keeps the constraints'
/// averages honest. If the goal then seems out of reach, only exploring can help, so it is called
/// again with the bonus on the bounds that were missed.
pub(super) fn explore(
    request: &Request<'_>,
    mut attempt: impl FnMut(&Request<'_>) -> Result<Plan, LearnError>,
) -> Result<Plan, LearnError> {
    let plan = attempt(request)?;
    if plan.feasible {
        return Ok(plan);
    }
    let weights = plan.weights(request.scale);
    let is_missed = |term: usize| {
        request.scale.to_scaled(term, plan.reached[term]) < request.bounds[term - 1] - 1e-9
    };
    let bonus_shares =
        (0..weights.len()).map(|term| f64::from(term > 0 && is_missed(term))).collect();
    // The longer the run fails, the likelier it is that the model overlooks something.
    let backlogs = (0..request.queues.priced).map(|constraint| request.queues.backlog(constraint));
    let affordable = 1.0 + backlogs.fold(1.0, f64::max).ln();
    match attempt(&Request { weights, bonus_shares, affordable, ..request.clone() }) {
        // The caller still holds the first attempt's policies.
        Err(LearnError::Numerical(_)) => Ok(plan),
        second => second,
    }
}
