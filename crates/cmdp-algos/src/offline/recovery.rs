//! The way back to where a policy spends its time.
//!
//! The objective hardly depends on what a policy does where it almost never is, so the data cannot
//! vouch for it. Yet a drift away from there makes a trap that can hold most of the true long run.

use cmdp_core::{LearnError, Policy};

use super::{THIN_SUPPORT, completed::Completed, numerical};

/// The votes that all labels of a state share, so that none is ruled out.
const PRIOR_VOTES: f64 = 0.01;
/// In a thin log every node is rare, so only the rarest count as such, up to this many steps in all.
const MOST_RARE_STEPS: f64 = 10.0;

/// The rule for a state that was never seen: each action is taken as often as its label was the
/// best way back in the states that were, and the logged policy has one vote more. Where labels
/// disagree it randomises, and so avoids loops.
#[derive(Clone, Debug)]
pub(crate) struct LabelVotes(Vec<f64>);

impl LabelVotes {
    /// The probability of each action of a state that has these labels.
    pub(crate) fn probabilities(&self, labels: impl IntoIterator<Item = u32>) -> Vec<f64> {
        let votes = |label: u32| self.0.get(label as usize).copied().unwrap_or(0.0);
        let mut shares: Vec<f64> = labels.into_iter().map(votes).collect();
        let floor = PRIOR_VOTES / shares.len() as f64;
        let total = shares.iter().map(|votes| votes + floor).sum::<f64>();
        shares.iter_mut().for_each(|share| *share = (*share + floor) / total);
        shares
    }
}

/// How each action leads back to the core: the nodes that have at least the typical mass.
pub(super) struct Recovery<'a> {
    model: &'a Completed<'a>,
    /// By node, the pair that is expected to shorten the way to the core most.
    best: Vec<usize>,
    pub(super) votes: LabelVotes,
}

impl<'a> Recovery<'a> {
    /// `masses` is a policy's stationary distribution.
    pub(super) fn new(model: &'a Completed<'a>, masses: &[f64]) -> Self {
        let heaviest = masses.iter().copied().fold(0.0, f64::max);
        let typical = masses.iter().map(|mass| mass * mass).sum::<f64>().min(heaviest);
        let core = (0..masses.len()).filter(|&node| masses[node] >= typical);
        let found = model.data.predecessors.search(core);
        let closeness: Vec<f64> = found.iter().map(|found| -f64::from(found.distance)).collect();
        let progress = model.rises(&closeness);

        // Each label starts with one move away, so that a few lucky steps do not put it first.
        let label = |pair: usize| model.data.outcomes.evidence[pair].label as usize;
        let mut votes = model.data.baseline.pooled.clone();
        let mut sums = vec![(-1.0, 1.0); votes.len()];
        let nodes =
            || model.pairs().iter().enumerate().take(model.data.start.unwrap_or(usize::MAX));
        for pair in nodes().filter(|(node, _)| masses[*node] < typical).flat_map(|node| node.1) {
            let (sum, count) = &mut sums[label(pair)];
            *sum += own_weight(model, pair) * progress[pair];
            *count += own_weight(model, pair);
        }
        let shrunk = |&pair: &usize| {
            let (sum, count) = sums[label(pair)];
            sum / count + own_weight(model, pair) * (progress[pair] - sum / count)
        };
        let best_of = |pairs: std::ops::Range<usize>| {
            pairs.max_by(|a, b| shrunk(a).total_cmp(&shrunk(b))).unwrap_or(0)
        };
        let best: Vec<usize> = model.pairs().iter().map(best_of).collect();
        for (node, _) in nodes().filter(|(node, _)| masses[*node] < typical) {
            let support = model.node_support[node];
            votes[label(best[node])] += support / (support + THIN_SUPPORT);
        }
        Self { model, best, votes: LabelVotes(votes) }
    }

    /// `policy`, except that it heads back from nodes at which it would spend under about one step
    /// of a run as long as the log.
    pub(super) fn added_to(
        model: &Completed<'_>,
        masses: &[f64],
        policy: Policy,
    ) -> Result<Policy, LearnError> {
        let steps = model.data.steps;
        let mut rare: Vec<usize> =
            (0..masses.len()).filter(|&node| masses[node] * steps < 10.0).collect();
        if rare.is_empty() || model.projection.is_some() {
            return Ok(policy);
        }
        rare.sort_by(|&a, &b| masses[a].total_cmp(&masses[b]));
        let (mut chances, mut below) = (vec![0.0; masses.len()], 0.0);
        for node in rare {
            below += masses[node] * steps;
            let visits = (masses[node] * steps).max(below / MOST_RARE_STEPS);
            chances[node] = if visits < 10.0 { 1.0 / (1.0 + visits * visits) } else { 0.0 };
        }
        Recovery::new(model, masses).overriding(&policy, |node| chances[node])
    }

    /// `policy`, except that it follows the votes at nodes of which nothing is known.
    pub(super) fn where_unknown(&self, policy: &Policy) -> Result<Policy, LearnError> {
        self.overriding(policy, |node| f64::from(self.model.node_support[node] == 0.0))
    }

    fn overriding(
        &self,
        policy: &Policy,
        chance: impl Fn(usize) -> f64,
    ) -> Result<Policy, LearnError> {
        let mut shares = policy.probabilities().to_vec();
        for (node, pairs) in self.model.pairs().iter().enumerate() {
            let chance = chance(node);
            if chance > 0.0 {
                let evidence = &self.model.data.outcomes.evidence[pairs.clone()];
                // The votes decide on each action as far as it is unknown here.
                let mut back = self.votes.probabilities(evidence.iter().map(|pair| pair.label));
                back.iter_mut()
                    .zip(pairs.clone())
                    .for_each(|(share, pair)| *share *= 1.0 - own_weight(self.model, pair));
                back[self.best[node] - pairs.start] += (1.0 - back.iter().sum::<f64>()).max(0.0);
                for (share, back) in shares[pairs].iter_mut().zip(&back) {
                    *share = (1.0 - chance) * *share + chance * back;
                }
            }
        }
        Policy::new(self.model.pairs(), shares).map_err(numerical)
    }
}

fn own_weight(model: &Completed<'_>, pair: usize) -> f64 {
    model.support[pair] / (model.support[pair] + THIN_SUPPORT)
}
