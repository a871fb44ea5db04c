//! The counts of a log's transitions, over states and actions that are not known in advance.

#![allow(missing_docs, reason = "it serves the other crates, and is hidden from users")]

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Label;

const NONE: u32 = u32::MAX;
/// Steps between the same states are kept apart by which signals are 0, in up to this many ways, so
/// that a rare event stays an outcome of its own.
const MOST_PATTERNS: usize = 4;

#[derive(Clone, Debug)]
struct Entry {
    count: f64,
    pattern: u64,
    pair: u32,
    next: u32,
    /// The next entry of the same transition.
    other: u32,
}

/// Steps that were alike.
#[derive(Clone, Copy, Debug)]
pub struct Transitions<'a> {
    /// A position among the [pairs](Tally::pairs).
    pub pair: usize,
    /// `None` at an ending.
    pub next: Option<usize>,
    pub count: f64,
    /// The first step's signals, and then the sums of the others' differences from them.
    moments: &'a [f64],
}

impl Transitions<'_> {
    pub fn mean(&self, signal: usize) -> f64 {
        self.moments[signal] + self.offset(signal)
    }

    /// The mean less the first step's value.
    pub fn offset(&self, signal: usize) -> f64 {
        self.moments[self.moments.len() / 2 + signal] / self.count
    }
}

#[derive(Clone, Debug)]
pub struct Tally {
    width: usize,
    states: IndexSet<Box<[Label]>, FxBuildHasher>,
    pairs: IndexSet<(u32, u32), FxBuildHasher>,
    entry_of: FxHashMap<(u32, u32, u32), u32>,
    entries: Vec<Entry>,
    moments: Vec<f64>,
    /// By pair, where its products begin, if its signals have ever varied within an entry.
    products_at: Vec<usize>,
    products: Vec<f64>,
    differences: Vec<f64>,
    /// The latest next state, which is mostly the following step's state.
    latest: usize,
    has_words: bool,
    has_fractions: bool,
}

impl Tally {
    pub(super) fn new(width: usize) -> Self {
        Self {
            width,
            states: IndexSet::default(),
            pairs: IndexSet::default(),
            entry_of: FxHashMap::default(),
            entries: Vec::new(),
            moments: Vec::new(),
            products_at: Vec::new(),
            products: Vec::new(),
            differences: vec![0.0; width],
            latest: 0,
            has_words: false,
            has_fractions: false,
        }
    }

    #[inline]
    fn intern(&mut self, state: &[Label]) -> u32 {
        if self.states.get_index(self.latest).is_none_or(|latest| **latest != *state) {
            self.latest = self.states.get_index_of(state).unwrap_or_else(|| {
                self.has_words |= state.iter().any(|label| label.value().is_nan());
                self.has_fractions |= state.iter().any(|label| label.value().fract().abs() > 0.0);
                self.states.insert_full(state.into()).0
            });
        }
        self.latest as u32
    }

    /// Returns whether the step is of a new kind.
    #[inline]
    pub(super) fn add(
        &mut self,
        state: &[Label],
        action: usize,
        signals: &[f64],
        next: Option<&[Label]>,
    ) -> bool {
        let (state, action) = (self.intern(state), action as u32);
        let next = next.map_or(NONE, |next| self.intern(next));
        let pattern =
            signals.iter().fold(0_u64, |bits, &x| bits.rotate_left(1) ^ u64::from(x == 0.0));
        let fresh = self.entries.len();
        let mut place =
            *self.entry_of.entry((state, action, next)).or_insert(fresh as u32) as usize;
        for _ in 1..MOST_PATTERNS {
            match self.entries.get_mut(place) {
                Some(entry) if entry.pattern != pattern => {
                    entry.other = entry.other.min(fresh as u32);
                    place = entry.other as usize;
                }
                _ => break,
            }
        }
        let Some(entry) = self.entries.get_mut(place) else {
            let pair = self.pairs.insert_full((state, action)).0 as u32;
            self.products_at.resize(self.pairs.len(), usize::MAX);
            self.entries.push(Entry { count: 1.0, pattern, pair, next, other: NONE });
            self.moments.extend_from_slice(signals);
            self.moments.resize(self.moments.len() + self.width, 0.0);
            return true;
        };
        entry.count += 1.0;
        let width = self.width;
        let (first, sums) = self.moments[2 * width * place..][..2 * width].split_at_mut(width);
        if first != signals {
            for (signal, difference) in self.differences.iter_mut().enumerate() {
                *difference = signals[signal] - first[signal];
                sums[signal] += *difference;
            }
            let at = &mut self.products_at[entry.pair as usize];
            if *at == usize::MAX {
                *at = self.products.len();
                self.products.resize(*at + width * width, 0.0);
            }
            let rows = self.products[*at..].chunks_exact_mut(width);
            for (row, one) in rows.zip(&self.differences).filter(|(_, one)| **one != 0.0) {
                row.iter_mut().zip(&self.differences).for_each(|(sum, other)| *sum += one * other);
            }
        }
        false
    }

    pub fn state_count(&self) -> usize {
        self.states.len()
    }

    pub fn state(&self, position: usize) -> &[Label] {
        &self.states[position]
    }

    #[inline]
    pub fn position(&self, state: &[Label]) -> Option<usize> {
        self.states.get_index_of(state)
    }

    /// Each pair's state and action.
    pub fn pairs(&self) -> impl ExactSizeIterator<Item = (usize, usize)> {
        self.pairs.iter().map(|&(state, action)| (state as usize, action as usize))
    }

    pub fn transition_count(&self) -> usize {
        self.entries.len()
    }

    pub fn transitions(&self, position: usize) -> Transitions<'_> {
        let Entry { count, pair, next, .. } = self.entries[position];
        let moments = &self.moments[2 * self.width * position..][..2 * self.width];
        let next = (next != NONE).then_some(next as usize);
        Transitions { pair: pair as usize, next, count, moments }
    }

    /// For each two signals, the sum over a pair's steps of the product of their differences from
    /// the first step of the same kind. `None` if all are 0.
    pub fn products(&self, pair: usize) -> Option<&[f64]> {
        Some(&self.products.get(self.products_at[pair]..)?[..self.width * self.width])
    }

    pub fn has_words(&self) -> bool {
        self.has_words
    }

    pub fn has_fractions(&self) -> bool {
        self.has_fractions
    }
}
