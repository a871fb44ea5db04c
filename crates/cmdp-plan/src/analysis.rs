//! The constants that learners' guarantees are stated in. All are about averages for each step.

use cmdp_core::{
    Criterion, FiniteModel, Goal, Mixture, Problem,
    chain::{Chain, EndComponents, per_state, reachable_states, span},
};

use crate::{
    average,
    criteria::{Request, Terms, optimise},
    error::{PlanError, optional},
    master::{BestResponse, Column, Mixer},
    planner::{Planner, Settings},
    programme::{Programme, origin},
    solution::Verdict,
    submodel::Submodel,
};

/// A Slater gap is reported up to this size.
const WIDEST_MARGIN: f64 = 3.0;

/// What each pair loses against the best policy for the objective plus the priced constraints, in
/// the objective's units, which for a ratio are its numerator's.
///
/// Summed along a run, less each price times its violation, the gaps give the regret up to a
/// bounded term and without most of its noise. On a model with one end component they are never
/// negative. With several, each step spent in a worse one than the start deserves has a positive
/// gap, and each step in a luckier one a negative gap.
pub fn action_gaps(
    model: &FiniteModel,
    goal: &Goal,
    prices: &[f64],
) -> Result<Vec<f64>, PlanError> {
    Ok(ActionGaps::new(model, goal, prices)?.gaps)
}

/// The [`action_gaps`], and how long a run must be for their sum to say anything of its regret.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct ActionGaps {
    pub gaps: Vec<f64>,
    /// The span of the optimal bias over the states that can be reached, divided by the range of
    /// the priced reward.
    pub span_in_steps: f64,
}

impl ActionGaps {
    pub fn new(model: &FiniteModel, goal: &Goal, prices: &[f64]) -> Result<Self, PlanError> {
        let (expected, found) = (goal.constraints.len(), prices.len());
        if expected != found {
            return Err(PlanError::PriceCount { expected, found });
        }
        let (mut found, scale) = at_optimum(model, goal, |model, goal| {
            let weights = Programme::new(model, goal)?.priced(prices);
            let mut pricing = Planner::new(model)?.pricing;
            let (gaps, sizes) = pricing.gaps(&weights)?;
            let rounded =
                |(gap, size): (f64, f64)| if gap.abs() <= 1e-12 * size { 0.0 } else { gap };
            let gaps = gaps.into_iter().zip(sizes).map(rounded).collect();
            let ranges = model.signals().iter().zip(&weights);
            let range: f64 = ranges.map(|(it, weight)| weight.abs() * (it.high - it.low)).sum();
            let span = reachable_span(pricing.relative_values(), &reachable_states(model));
            Ok(Self { gaps, span_in_steps: if range > 0.0 { span / range } else { 0.0 } })
        })?;
        found.gaps.iter_mut().for_each(|gap| *gap *= scale);
        Ok(found)
    }
}

fn reachable_span(values: Vec<f64>, reachable: &[bool]) -> f64 {
    let met = values.into_iter().zip(reachable).filter(|(_, reachable)| **reachable);
    span(&met.map(|(value, _)| value).collect::<Vec<_>>())
}

/// Does `work` with each ratio as its tangent at the optimum of the averages for each step. Also
/// gives the average of the objective's denominator there.
fn at_optimum<T>(
    model: &FiniteModel,
    goal: &Goal,
    work: impl FnOnce(&FiniteModel, &Goal) -> Result<T, PlanError>,
) -> Result<(T, f64), PlanError> {
    let (model, terms) = (&*model.with_restarts_listed()?, Terms::new(model, goal)?);
    let request = Request::auxiliary(Settings::default());
    if terms.has_ratio()
        && let Verdict::Optimal(mut best) = optimise(model, &terms, &Criterion::AVERAGE, request)?
    {
        let found = terms.on_tangent(model, &mut best, |model, goal, _| work(model, goal))?;
        return Ok((found, terms.objective.per.map_or(1.0, |per| best.averages[per])));
    }
    let (model, goal) = terms.linear(model, 0.0)?;
    Ok((work(&model, &goal)?, 1.0))
}

/// The most by which one policy can beat all bounds at once, on the [0, 1] scale of each signal.
///
/// It is negative if the goal is infeasible, and infinite if there are no constraints.
pub fn slater_gap(model: &FiniteModel, goal: &Goal) -> Result<f64, PlanError> {
    let listed = model.with_restarts_listed()?;
    let (model, goal) = Terms::new(model, goal)?.linear(&listed, 0.0)?;
    let (model, goal) = (&*model, &goal);
    let (programme, problem) = (Programme::new(model, goal)?, Problem::new(model.signals(), goal)?);
    if goal.constraints.is_empty() {
        return Ok(f64::INFINITY);
    }
    let gap = match (&goal.constraints[..], problem.terms(), problem.unit_bounds()) {
        // A plain solve has the warm starts, which spare it the far states of a large model.
        ([only], [_, term], [bound]) => {
            let alone = if term.sign() > 0.0 {
                Goal::maximize(&only.signal)
            } else {
                Goal::minimize(&only.signal)
            };
            let best = average::optimise(model, &alone, None, Settings::default())?.optimal();
            let best = best.map_err(|why| PlanError::Numerical(why.to_string()))?;
            (term.to_unit(best.objective) - bound).clamp(-WIDEST_MARGIN, WIDEST_MARGIN)
        }
        _ => common_margin(model, programme, &problem)?,
    };
    Ok(if gap.abs() < 1e-11 { 0.0 } else { gap })
}

fn common_margin(
    model: &FiniteModel,
    programme: Programme,
    problem: &Problem,
) -> Result<f64, PlanError> {
    let bounds = vec![0.0; programme.bounds.len()];
    let mut oracle = Margins { planner: Planner::new(model)?, programme, problem };
    let mut master = Mixer { tolerance: 1e-10, ..Mixer::default() };
    let mix = master.solve(&mut oracle, &bounds)?;
    if !mix.converged {
        return Err(PlanError::Numerical("the Slater gap did not settle".to_owned()));
    }
    Ok(mix.averages[0])
}

/// Maximises a margin that is subtracted from each bound's slack. Each column claims the least or
/// the greatest margin that there can be, so their mixes cover all those between.
struct Margins<'a> {
    planner: Planner<'a>,
    programme: Programme,
    problem: &'a Problem,
}

impl BestResponse for Margins<'_> {
    type Payload = ();
    type Error = PlanError;

    fn respond(&mut self, weights: &[f64]) -> Result<Column<()>, PlanError> {
        let (terms, prices) = (&self.problem.terms()[1..], &weights[1..]);
        let margin = if weights[0] > prices.iter().sum() { WIDEST_MARGIN } else { -WIDEST_MARGIN };
        let mut scaled = vec![0.0];
        scaled.extend(prices.iter().zip(terms).map(|(price, term)| price / term.width()));
        let best = self.planner.pricing.respond(&self.programme.combine(&scaled))?.column;
        let mut averages = vec![margin];
        for (term, bound) in terms.iter().zip(self.problem.unit_bounds()) {
            let average =
                best.averages[term.signal()] + origin(&self.problem.signals()[term.signal()]);
            averages.push(term.to_unit(average) - bound - margin);
        }
        Ok(Column { averages, payload: () })
    }
}

/// For each signal, the greatest bias less the least over the states that can be reached. A mixture
/// has the largest of its components' spans.
pub fn bias_spans(model: &FiniteModel, policy: &Mixture) -> Result<Vec<f64>, PlanError> {
    let (mut chain, reachable) = (Chain::default(), reachable_states(model));
    let mut spans = vec![0.0_f64; model.signals().len()];
    for table in policy.components() {
        chain.follow(model, table)?;
        for (signal, largest) in spans.iter_mut().enumerate() {
            let means = per_state(table, model.means(signal));
            *largest = largest.max(reachable_span(chain.bias(&means)?, &reachable));
        }
    }
    Ok(spans)
}

/// The largest of those spans over a goal's signals, on the [0, 1] scale of each.
pub fn unit_span(model: &FiniteModel, goal: &Goal, policy: &Mixture) -> Result<f64, PlanError> {
    let (model, goal) = Terms::new(model, goal)?.linear(model, 0.0)?;
    let (problem, spans) = (Problem::new(model.signals(), &goal)?, bias_spans(&model, policy)?);
    Ok(problem.terms().iter().map(|term| spans[term.signal()] / term.width()).fold(0.0, f64::max))
}

/// A state in which a learner can end up for good, and then never reach the start's optimum.
///
/// It breaks the talk's basic assumption, that the optimal averages are the same from every state.
/// Unless the goal is solved and met, any state counts that is cut off from where a run could have stayed.
pub fn find_trap(model: &FiniteModel, goal: Option<&Goal>) -> Option<usize> {
    let listed = model.with_restarts_listed();
    let model = listed.as_deref().unwrap_or(model);
    let (ends, reachable) = (EndComponents::new(model), reachable_states(model));
    let reached: Vec<usize> =
        (0..ends.count()).filter(|&end| reachable[ends.states(end)[0] as usize]).collect();
    if reached.len() == 1 {
        return None;
    }
    let mut closed = reached.into_iter().filter(|&end| ends.is_closed(model, end));
    let first_trap = |model: &FiniteModel, goal: &Goal| {
        let (programme, mut whole) = (Programme::new(model, goal)?, Planner::new(model)?);
        let best = whole.optimise(&programme)?.mix;
        for end in closed.clone() {
            let part = Submodel::part(model, &ends, end)?;
            let mix = whole.within(&part)?.optimise(&programme)?.mix;
            let loss = best.averages[0] - mix.averages[0];
            if !best.feasible || !mix.feasible || loss > 1e-9 * best.averages[0].abs() {
                return Ok(Some(end));
            }
        }
        Ok(None)
    };
    let solved =
        goal.and_then(|goal| optional("the optimum", at_optimum(model, goal, first_trap)).ok()?);
    solved.map_or_else(|| closed.next(), |(trap, _)| trap).map(|trap| ends.states(trap)[0] as usize)
}
