//! How thinly a log covers its states, and which actions they seem to offer.

use cmdp_core::log::Tally;

/// An action that a state would have shown this often, and never did, is not offered there.
const EXPECTED_TRIES: f64 = 7.0;
/// The most actions that a state borrows from the others.
const MOST_BORROWED: usize = 16;
/// An action that is rarer than this is not borrowed.
const LEAST_SHARE: f64 = 1e-3;
/// The share of the steps in states never seen that a list of the states may leave out.
const MOST_UNLISTED: f64 = 0.002;

pub(in crate::offline) struct Census {
    /// By the tally's pair: its state, its action, and its tries.
    pub(super) pairs: Vec<(usize, usize, f64)>,
    /// By state.
    pub(super) visits: Vec<f64>,
    steps: f64,
    actions: usize,
}

impl Census {
    pub(in crate::offline) fn new(tally: &Tally) -> Self {
        let mut pairs: Vec<_> = tally.pairs().map(|(state, action)| (state, action, 0.0)).collect();
        let mut visits = vec![0.0; tally.state_count()];
        for transitions in (0..tally.transition_count()).map(|position| tally.transitions(position))
        {
            let (state, _, tries) = &mut pairs[transitions.pair];
            *tries += transitions.count;
            visits[*state] += transitions.count;
        }
        let actions = pairs.iter().map(|pair| pair.1 + 1).max().unwrap_or(0);
        Self { steps: visits.iter().sum(), pairs, visits, actions }
    }

    /// The share of the steps at pairs that were tried only once.
    pub(in crate::offline) fn thinness(&self) -> f64 {
        self.pairs.iter().filter(|pair| pair.2 == 1.0).count() as f64 / self.steps
    }

    /// Whether more steps would hardly find more states.
    pub(super) fn is_complete(&self) -> bool {
        self.visits.iter().filter(|&&visits| visits <= 1.0).count() as f64
            <= MOST_UNLISTED * self.steps
    }

    /// By action, whether every state may offer it.
    fn unrestricted(&self) -> Vec<bool> {
        // Its least share in a state that shows it.
        let mut least = vec![1.0_f64; self.actions];
        for &(state, action, tries) in &self.pairs {
            least[action] = least[action].min((tries + 1.0) / (self.visits[state] + 1.0));
        }
        let is_due = |visits: f64, action: usize| visits * least[action] > EXPECTED_TRIES;
        let (mut shown, mut falling) = (vec![0; self.actions], self.visits.clone());
        for &(state, action, _) in &self.pairs {
            shown[action] += usize::from(is_due(self.visits[state], action));
        }
        falling.sort_by(|a, b| b.total_cmp(a));
        let due = |action: usize| falling.partition_point(|&visits| is_due(visits, action));
        (0..self.actions).map(|action| shown[action] == due(action)).collect()
    }

    /// Whether every state may offer every action.
    pub(in crate::offline) fn is_uniform(&self) -> bool {
        self.unrestricted().into_iter().all(|is_unrestricted| is_unrestricted)
    }

    /// The usual actions that every state may offer. Where there is none, it is all the usual ones.
    pub(super) fn common_actions(&self) -> Vec<u32> {
        let mut shares = vec![0.0; self.actions];
        for &(state, action, tries) in &self.pairs {
            shares[action] += tries / self.visits[state] / self.visits.len() as f64;
        }
        let mut usual: Vec<u32> = (0..self.actions as u32).collect();
        usual.sort_by(|&a, &b| shares[b as usize].total_cmp(&shares[a as usize]));
        usual.truncate(MOST_BORROWED);
        let unrestricted = self.unrestricted();
        let is_common =
            |&action: &u32| unrestricted[action as usize] && shares[action as usize] >= LEAST_SHARE;
        let common: Vec<u32> = usual.iter().copied().filter(is_common).collect();
        if common.is_empty() { usual } else { common }
    }
}
