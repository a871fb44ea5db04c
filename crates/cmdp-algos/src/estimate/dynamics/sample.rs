//! A sample of the steps on states that no table lists, in bounded memory.

use std::hash::{BuildHasher, Hasher};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{MOST_VARIABLES, points::Points};
use crate::estimate::change::discount;

/// The most rows that outlast a change, each with less than a step's weight.
const KEPT_ROWS: usize = 512;
/// They are dropped once the sample has this many, unless their steps have recurred.
const FRESH_ROWS: usize = 8 * KEPT_ROWS;

/// Steps with the same state, action and next state share a row.
#[derive(Clone, Debug)]
pub(crate) struct Sample {
    pub(crate) variables: usize,
    pub(crate) terms: usize,
    pub(crate) capacity: usize,
    /// For each row: the state, the action, the next state, the actions offered, the weight, and
    /// each term's mean and variance.
    pub(crate) rows: Vec<f64>,
    /// How often it has been thinned, which makes each thinning's draws new ones.
    pub(crate) thinnings: u64,
    row_of: FxHashMap<u64, u32>,
}

fn digest(salt: u64, values: &[f64]) -> u64 {
    let mut hasher = FxBuildHasher.build_hasher();
    hasher.write_u64(salt);
    // Whole numbers differ only in their high bits, which a multiplicative hash would lose.
    values.iter().for_each(|value| hasher.write_u64(value.to_bits() ^ (value.to_bits() >> 32)));
    crate::experience::split_mix(hasher.finish())
}

/// Keeps the rows of which `keeps` approves, given each one's position.
fn retain(rows: &mut Vec<f64>, width: usize, keeps: impl Fn(usize, &[f64]) -> bool) {
    let mut kept = 0;
    for row in 0..rows.len() / width {
        let span = row * width..(row + 1) * width;
        if keeps(row, &rows[span.clone()]) {
            rows.copy_within(span, kept * width);
            kept += 1;
        }
    }
    rows.truncate(kept * width);
}

impl Sample {
    pub(crate) fn new(variables: usize, terms: usize, capacity: usize) -> Self {
        let (rows, row_of) = (Vec::new(), FxHashMap::default());
        let mut sample = Self { variables, terms, capacity, rows, thinnings: 0, row_of };
        sample.index();
        sample
    }

    /// The numbers that tell rows apart.
    fn key_width(&self) -> usize {
        2 * self.variables + 1
    }

    pub(crate) fn width(&self) -> usize {
        self.key_width() + 2 + 2 * self.terms
    }

    pub(crate) fn len(&self) -> usize {
        self.rows.len() / self.width()
    }

    /// Builds the look-up table, and makes room for every row.
    pub(crate) fn index(&mut self) {
        let (width, key) = (self.width(), self.key_width());
        self.rows.reserve_exact((self.capacity * width).saturating_sub(self.rows.len()));
        self.row_of.clear();
        self.row_of.reserve(self.capacity);
        self.row_of
            .extend(self.rows.chunks_exact(width).map(|row| digest(0, &row[..key])).zip(0..));
    }

    /// Adds a step, given as its state, action and next state.
    pub(crate) fn add(&mut self, key: &[f64], offered: usize, terms: impl Iterator<Item = f64>) {
        let hash = digest(0, key);
        if self.len() == self.capacity.min(FRESH_ROWS) && !self.row_of.contains_key(&hash) {
            // Where the run now seldom goes, the steps from before a change would mislead for good.
            let (width, weight) = (self.width(), self.key_width() + 1);
            retain(&mut self.rows, width, |_, row| row[weight] >= 1.0);
            self.index();
        }
        if self.len() >= self.capacity {
            self.thin(self.capacity / 2);
        }
        let (width, count) = (self.width(), self.len() as u32);
        let row = *self.row_of.entry(hash).or_insert(count) as usize;
        if row == count as usize {
            self.rows.extend_from_slice(key);
            self.rows.push(offered as f64);
            self.rows.resize((row + 1) * width, 0.0);
        }
        let (weight, moments) = self.rows[row * width..][key.len() + 1..width].split_at_mut(1);
        weight[0] += 1.0;
        for (moments, value) in moments.chunks_exact_mut(2).zip(terms) {
            let (share, deviation) = (weight[0].recip(), value - moments[0]);
            moments[0] += share * deviation;
            moments[1] = (1.0 - share) * (moments[1] + share * deviation * deviation);
        }
    }

    /// Keeps about `target` rows, dropping them where they are densest. It allocates nothing.
    ///
    /// The draw depends on the state and the action alone, so it biases no outcome.
    fn thin(&mut self, target: usize) {
        let (width, inputs, count) = (self.width(), self.variables + 1, self.len());
        let mut ranges = [(f64::MAX, f64::MIN); MOST_VARIABLES + 1];
        for row in self.rows.chunks_exact(width) {
            for ((low, high), x) in ranges.iter_mut().zip(&row[..inputs]) {
                (*low, *high) = (low.min(*x), high.max(*x));
            }
        }
        let bins = (target as f64 / 8.0).powf(1.0 / inputs as f64).ceil();
        let cell = |row: &[f64]| {
            let bin = |(x, (low, high)): (&f64, &(f64, f64))| {
                ((x - low) / (high - low) * bins).min(bins - 1.0) as u64
            };
            row[..inputs].iter().zip(&ranges).map(bin).fold(0, |cell, bin| cell * bins as u64 + bin)
        };
        // The look-up table is built anew below, and until then it lends its memory.
        let sizes = &mut self.row_of;
        sizes.clear();
        self.rows.chunks_exact(width).for_each(|row| *sizes.entry(cell(row)).or_default() += 1);
        // The cells share the target equally, apart from those that need less.
        let kept_with =
            |cap: u32| sizes.values().map(|&size| size.min(cap) as usize).sum::<usize>();
        let (mut low, mut high) = (0, count as u32);
        while high - low > 1 {
            let middle = low.midpoint(high);
            *(if kept_with(middle) < target { &mut low } else { &mut high }) = middle;
        }
        let [below, above] = [low, high].map(|cap| kept_with(cap) as f64);
        let cap = f64::from(low) + (target as f64 - below) / (above - below).max(1.0);

        self.thinnings += 1;
        let is_kept = |row: &[f64]| {
            let draw = digest(self.thinnings, &row[..inputs]) as f64 / u64::MAX as f64;
            draw * f64::from(sizes[&cell(row)]) < cap
        };
        // A few states with very many outcomes may all be kept, or all dropped.
        let drawn = self.rows.chunks_exact(width).filter(|row| is_kept(row)).count();
        let is_fair = (1..=target.midpoint(self.capacity)).contains(&drawn);
        retain(&mut self.rows, width, |position, row| {
            if is_fair { is_kept(row) } else { position + target >= count }
        });
        self.index();
    }

    /// Keeps only enough of the steps so far to say roughly what the system does.
    pub(crate) fn forget(&mut self) {
        self.thin((self.len() / 2).clamp(1, KEPT_ROWS));
        let (width, inputs, weight) = (self.width(), self.variables + 1, self.key_width() + 1);
        let mut tries = FxHashMap::<u64, f64>::default();
        for row in self.rows.chunks_exact(width) {
            *tries.entry(digest(0, &row[..inputs])).or_default() += row[weight];
        }
        for row in self.rows.chunks_exact_mut(width) {
            row[weight] *= discount(tries[&digest(0, &row[..inputs])]).min(0.5);
        }
    }

    pub(super) fn points(&self) -> Points {
        let (variables, mut points) = (self.variables, Points::new(self.variables, self.terms));
        for row in self.rows.chunks_exact(self.width()) {
            let (key, rest) = row.split_at(self.key_width());
            let terms = rest[2..].chunks_exact(2).map(|moments| (moments[0], moments[1]));
            points.add_outcome(rest[1], &key[variables + 1..], terms);
            points.end_point(key, key[variables] as usize, rest[0] as usize);
        }
        points
    }
}
