//! The search for the table whose confidence limits are best.
//!
//! Column generation mixes responses by their limits, and the mix is made one table. That is then
//! validated, and the next mix allows for whatever its limits fell short of the mix's.

use cmdp_core::LearnError;
use cmdp_plan::{Mix, Mixer};

use super::{
    blend::blend,
    confidence::Correction,
    response::{Candidate, Oracle},
};

/// It limits the work of a search that gains little with each response.
const RESPONSES_PER_TERM: usize = 12;
/// The mean lengths of a turn that are tried. Shorter ones force more flow between the policies'
/// regimes, which costs objective and makes the table less sensitive to errors in the model.
const TURNS: [f64; 5] = [f64::INFINITY, 1e4, 1e3, 1e2, 1e1];
/// They are tried only for a table whose margins are this many times its parts'.
const FRAGILE: f64 = 1.2;
/// How often the mix is adjusted by what its table misses, for each length of turn.
const ADJUSTMENTS: usize = 5;
/// How often a mix is found anew because its parts' corrections have only just been measured.
const MEASUREMENTS: usize = 3;
/// On the objective's scale, a loss that ends the search even without any margin.
const LEAST_LOSS: f64 = 1e-4;
/// Each mix aims this share of a margin inside its bound, since the adjustments only approach it.
const AIM: f64 = 0.03;
/// A table that loses no more than this share of the priced margins ends the search.
const NEGLIGIBLE_LOSS: f64 = 0.1;
/// On a term's scale, a difference that is only rounding.
const ROUNDING: f64 = 1e-9;

/// A table whose limits have been validated.
#[derive(Clone, Debug)]
pub(super) struct Table {
    pub(super) candidate: Candidate,
    /// The oracle's candidates that it blends, each with its share.
    pub(super) parts: Vec<(usize, f64)>,
    corrections: Vec<Correction>,
    /// By term, how far the limit is on the good side of the level, and from the estimate.
    slacks: Vec<f64>,
    margins: Vec<f64>,
    /// The total by which its limits miss the bounds.
    shortfall: f64,
    /// The objective's limit, where more is better.
    objective: f64,
}

impl Table {
    fn new(oracle: &mut Oracle<'_>, parts: &[(usize, f64)], turn: f64) -> Result<Self, LearnError> {
        oracle.measure(parts)?;
        let (candidate, corrections) = match parts {
            [(only, _)] => (oracle.candidates[*only].clone(), oracle.corrections(*only)),
            _ => {
                let members = parts.iter().map(|&(part, share)| (share, &oracle.candidates[part]));
                let policy = blend(oracle.model, &Vec::from_iter(members), turn)?;
                let candidate = oracle.assess(policy, &[])?;
                let corrections = oracle.validate_terms(&candidate.policy, parts)?;
                (candidate, corrections)
            }
        };
        let [slacks, hoped] =
            [oracle.quantile, 0.0].map(|z| oracle.slacks(&candidate.readings, &corrections, z));
        let margins = hoped.iter().zip(&slacks).map(|(hoped, slack)| hoped - slack).collect();
        let (term, denominator) = (oracle.terms[0], candidate.readings[0].denominator);
        let shortfall =
            slacks[1..].iter().map(|slack| (-slack).max(0.0)).sum::<f64>() / denominator;
        let shortfall = if shortfall > ROUNDING { shortfall } else { 0.0 };
        let objective = term.sign * term.level / term.width + slacks[0] / denominator;
        Ok(Self {
            candidate,
            parts: parts.to_vec(),
            corrections,
            slacks,
            margins,
            shortfall,
            objective,
        })
    }

    pub(super) fn keeps_bounds(&self) -> bool {
        self.shortfall == 0.0
    }

    fn beats(&self, other: &Self) -> bool {
        (-self.shortfall, self.objective) > (-other.shortfall, other.objective)
    }

    /// Whether its margins are clearly wider than its parts' own, as when it joins distinct regimes.
    fn is_fragile(&self, oracle: &Oracle<'_>) -> bool {
        let mut mixed = vec![0.0; self.slacks.len()];
        for &(part, share) in &self.parts {
            let hoped =
                oracle.slacks(&oracle.candidates[part].readings, &oracle.corrections(part), 0.0);
            for ((sum, hoped), limit) in
                mixed.iter_mut().zip(hoped).zip(oracle.column(part).averages)
            {
                *sum += share * (hoped - limit);
            }
        }
        self.margins.iter().zip(mixed).any(|(own, mixed)| *own > FRAGILE * mixed + ROUNDING)
    }

    /// By bound, the slack at which a mix must aim so that its table has just enough.
    fn targets(&self, oracle: &Oracle<'_>) -> Vec<f64> {
        let target = |term: usize| {
            let part = |&(part, share): &(usize, f64)| share * oracle.column(part).averages[term];
            self.parts.iter().map(part).sum::<f64>() - self.slacks[term] + AIM * self.margins[term]
        };
        (1..self.slacks.len()).map(target).collect()
    }
}

/// The targets of a mix, and the slacks of its table by bound.
pub(crate) type Trial = (Vec<f64>, Vec<f64>);

/// The targets between those of a table that keeps the bounds and one that does not, by the secant.
pub(crate) fn between((kept, spare): &Trial, (missed, short): &Trial) -> Vec<f64> {
    let crossings = spare.iter().zip(short).filter(|(_, short)| **short < 0.0);
    let share = crossings.map(|(spare, short)| spare / (spare - short)).fold(1.0, f64::min);
    let share = (0.95 * share).max(0.2);
    kept.iter().zip(missed).map(|(kept, missed)| kept + share * (missed - kept)).collect()
}

pub(super) struct Found {
    pub(super) table: Table,
    /// The best mix of the oracle's candidates, if taking turns by it is clearly better than the table.
    pub(super) turns: Option<Vec<(usize, f64)>>,
    /// The weight of each term at the end.
    pub(super) weights: Vec<f64>,
}

/// The best mix whose limits pass the bounds by `targets`, from up to `responses` further ones.
fn best_mix(oracle: &mut Oracle<'_>, targets: &[f64], responses: usize) -> Mix {
    let last = oracle.candidates.len() + responses;
    loop {
        let known = oracle.candidates.len();
        let most_rounds = last.saturating_sub(known);
        let mut mixer = Mixer { columns: oracle.columns(), tolerance: 1e-9, most_rounds };
        let Ok(mut mix) = mixer.solve(oracle, targets);
        mix.shares.iter_mut().for_each(|share| share.0 = mixer.columns[share.0].payload);
        // Dinkelbach's step. It changes nothing if every policy has the same denominator.
        let denominator =
            |&(part, _): &(usize, f64)| oracle.candidates[part].readings[0].denominator;
        let mixed: f64 = mix.shares.iter().map(|share| share.1 * denominator(share)).sum();
        let objective = &mut oracle.terms[0];
        let step = objective.sign * mix.averages[0] * objective.width / mixed;
        let is_ratio = oracle.model.data.start.is_some()
            || objective.ratio.per != oracle.model.data.step_column();
        let has_moved =
            is_ratio && step.abs() > 1e-3 * objective.level.abs() + ROUNDING * objective.width;
        // The mixer never asks twice at the same prices, but a second response can go further.
        let latest = mixer.columns[known..].last().map(|column| column.payload + 1);
        let is_improving = latest == Some(oracle.candidates.len());
        if !(has_moved || is_improving)
            || oracle.candidates.len() >= last
            || oracle.candidates.len() == known
        {
            if has_moved && mix.averages[0] > -1e6 {
                objective.level += step;
            }
            return mix;
        }
        objective.level += if has_moved { step } else { 0.0 };
    }
}

/// The table with the best limit on the objective among those whose limits keep the bounds, or else
/// the one that comes closest.
pub(super) fn search(oracle: &mut Oracle<'_>) -> Result<Found, LearnError> {
    if oracle.candidates.is_empty() {
        let logged = oracle.assess(oracle.logged_policy()?, &[])?;
        oracle.terms[0].level = logged.readings[0].estimate;
        oracle.candidates.push(logged);
    }
    let mut best = Table::new(oracle, &[(0, 1.0)], f64::INFINITY)?;
    let (count, mut weights) = (oracle.terms.len(), Vec::new());
    // The best that the responses so far could do, if they took turns.
    let ideal = |oracle: &mut Oracle<'_>, best: &Table| {
        let mix = best_mix(oracle, &vec![0.0; count - 1], 0);
        let own = oracle.slacks(&best.candidate.readings, &best.corrections, oracle.quantile)[0];
        let margins = best.margins[0] + cmdp_linalg::dot(&mix.prices, &best.margins[1..]);
        let loss = if best.keeps_bounds() { mix.averages[0] - own } else { f64::INFINITY };
        let is_near =
            loss <= NEGLIGIBLE_LOSS * margins + LEAST_LOSS * best.candidate.readings[0].denominator;
        (mix, is_near)
    };
    let (mut responses, mut tried) = (RESPONSES_PER_TERM * count, Vec::new());
    'turns: for turn in
        TURNS.into_iter().take(if oracle.model.projection.is_some() { 1 } else { TURNS.len() })
    {
        let (mut targets, mut kept, mut missed) =
            (vec![0.0; count - 1], None::<Trial>, None::<Trial>);
        let mut is_fragile = false;
        for adjustment in 0..ADJUSTMENTS {
            let mut mix = best_mix(oracle, &targets, responses);
            for _ in 0..if adjustment == 0 { MEASUREMENTS } else { 1 } {
                // A fault will show again in the table.
                if !oracle.measure(&mix.shares).unwrap_or(false) {
                    break;
                }
                responses = responses.min(count + 1).saturating_sub(1);
                mix = best_mix(oracle, &targets, responses);
            }
            responses = 0;
            weights = std::iter::once(f64::from(mix.feasible)).chain(mix.prices).collect();
            // A lone part's table is the same for any turn.
            let trial = (mix.shares.clone(), if mix.shares.len() > 1 { turn } else { 0.0 });
            if tried.contains(&trial) && adjustment > 0 {
                break;
            }
            tried.push(trial);
            let table = match Table::new(oracle, &mix.shares, turn) {
                Ok(table) => table,
                Err(fault) => {
                    tracing::debug!(%fault, turn, "a blend could not be evaluated");
                    break;
                }
            };
            tracing::debug!(turn, ?mix.shares, ?weights, ?table.slacks, ?table.margins, "offline table");
            let trial = (targets, table.slacks[1..].to_vec());
            *if table.keeps_bounds() { &mut kept } else { &mut missed } = Some(trial);
            targets = kept
                .as_ref()
                .zip(missed.as_ref())
                .map_or_else(|| table.targets(oracle), |(a, b)| between(a, b));
            let is_tight = table.slacks[1..]
                .iter()
                .zip(&table.margins[1..])
                .any(|(slack, margin)| *slack <= NEGLIGIBLE_LOSS * margin);
            let is_settled = table.keeps_bounds() && (is_tight || table.parts.len() == 1);
            is_fragile |= table.is_fragile(oracle);
            if table.beats(&best) {
                best = table;
            }
            let (mix_now, is_near) = ideal(oracle, &best);
            if is_near || !(mix_now.feasible || mix.feasible) {
                break 'turns;
            } else if is_settled {
                break;
            }
        }
        if !is_fragile && best.keeps_bounds() {
            break;
        }
    }
    // A response by itself may beat every blend.
    let columns = oracle
        .columns()
        .into_iter()
        .skip(1)
        .filter(|it| it.averages[1..].iter().all(|&slack| slack >= 0.0));
    let own = oracle.slacks(&best.candidate.readings, &best.corrections, oracle.quantile)[0];
    let lone = columns.max_by(|a, b| a.averages[0].total_cmp(&b.averages[0]));
    if let Some(lone) = lone.filter(|lone| lone.averages[0] > own || !best.keeps_bounds())
        && let Ok(table) = Table::new(oracle, &[(lone.payload, 1.0)], f64::INFINITY)
        && table.beats(&best)
    {
        best = table;
    }
    let (mix, is_near) = ideal(oracle, &best);
    let turns = (mix.feasible && !is_near && mix.shares.len() > 1).then_some(mix.shares);
    Ok(Found { table: best, turns, weights })
}
