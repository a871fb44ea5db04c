//! A systematic sample of a log's steps: every k-th block, where k doubles as the log grows.

#![allow(missing_docs, reason = "it serves the other crates, and is hidden from users")]

use super::Label;

#[derive(Clone, Copy, Debug)]
pub struct TracedStep<'a> {
    pub state: &'a [Label],
    /// A position among the log's actions.
    pub action: usize,
    pub signals: &'a [f64],
    /// `None` at an ending.
    pub next: Option<&'a [Label]>,
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    number: u64,
    action: u32,
    has_ended: bool,
}

#[derive(Clone, Debug)]
pub struct Trace {
    columns: usize,
    width: usize,
    entries: Vec<Entry>,
    /// By step: the state, and then the next one.
    states: Vec<Label>,
    signals: Vec<f64>,
    offered: u64,
    /// A power of 2.
    stride: u64,
}

impl Trace {
    /// The most steps that are kept.
    pub const CAPACITY: usize = 1 << 17;
    /// The steps in a block, which were consecutive.
    pub const BLOCK: usize = 64;

    pub(super) fn new(columns: usize, width: usize) -> Self {
        let (entries, states, signals) = Default::default();
        Self { columns, width, entries, states, signals, offered: 0, stride: 1 }
    }

    #[inline]
    pub(super) fn offer(&mut self, number: u64, step: TracedStep<'_>) {
        let block = self.offered / Self::BLOCK as u64;
        self.offered += 1;
        if block & (self.stride - 1) != 0 {
            return;
        }
        if self.len() == Self::CAPACITY {
            keep_even_blocks(&mut self.entries, 1);
            keep_even_blocks(&mut self.states, 2 * self.columns);
            keep_even_blocks(&mut self.signals, self.width);
            self.stride *= 2;
        }
        let (action, has_ended) = (step.action as u32, step.next.is_none());
        self.entries.push(Entry { number, action, has_ended });
        self.states.extend(step.state.iter().chain(step.next.unwrap_or(step.state)));
        self.signals.extend_from_slice(step.signals);
    }

    /// Takes the steps' numbers from the trace that they were copied from.
    pub(super) fn renumber_from(&mut self, source: &Self, position: usize) {
        let sources = &source.entries[position..];
        self.entries.iter_mut().zip(sources).for_each(|(to, from)| to.number = from.number);
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Whether it has every step.
    pub fn is_whole(&self) -> bool {
        self.stride == 1
    }

    /// A step's number in the whole log, from 1.
    pub fn number(&self, position: usize) -> u64 {
        self.entries[position].number
    }

    #[inline]
    pub fn step(&self, position: usize) -> TracedStep<'_> {
        let Entry { action, has_ended, .. } = self.entries[position];
        let both = &self.states[2 * self.columns * position..][..2 * self.columns];
        let (state, next) = both.split_at(self.columns);
        let signals = &self.signals[self.width * position..][..self.width];
        TracedStep { state, action: action as usize, signals, next: (!has_ended).then_some(next) }
    }

    pub fn steps(&self) -> impl ExactSizeIterator<Item = TracedStep<'_>> + Clone {
        (0..self.len()).map(|position| self.step(position))
    }
}

#[cold]
fn keep_even_blocks<T: Copy>(values: &mut Vec<T>, per_step: usize) {
    let (size, kept) = (Trace::BLOCK * per_step, Trace::CAPACITY / Trace::BLOCK / 2);
    for block in 0..kept {
        values.copy_within(2 * block * size..(2 * block + 1) * size, block * size);
    }
    values.truncate(kept * size);
}
