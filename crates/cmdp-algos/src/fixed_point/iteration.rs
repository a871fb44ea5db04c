//! Fixed-point iteration, which solves a large system that mixes quickly sooner than factoring does.

use std::cell::Cell;

/// Once a system has failed to converge, those that follow it are factored without a try.
pub(super) struct Iteration {
    is_worthwhile: Cell<bool>,
    most_sweeps: usize,
}

impl Iteration {
    pub(super) fn new(is_large: bool, most_sweeps: usize) -> Self {
        Self { is_worthwhile: Cell::new(is_large), most_sweeps }
    }

    pub(super) fn is_worthwhile(&self) -> bool {
        self.is_worthwhile.get()
    }

    /// Applies `step`, which writes over zeros, until `x` changes by under `tolerance` of its size.
    /// Returns whether it got there.
    pub(super) fn run(
        &self,
        x: &mut Vec<f64>,
        tolerance: f64,
        step: impl Fn(&[f64], &mut [f64]),
    ) -> bool {
        let mut next = Vec::new();
        let has_converged = |_| {
            next.clear();
            next.resize(x.len(), 0.0);
            step(x, &mut next);
            std::mem::swap(x, &mut next);
            let (change, size) = (x.iter().zip(&next))
                .fold((0.0, 0.0), |sums, (a, b)| (sums.0 + (a - b).abs(), sums.1 + a.abs()));
            change <= tolerance * size && size < f64::INFINITY
        };
        self.is_worthwhile.set(self.is_worthwhile() && (0..self.most_sweeps).any(has_converged));
        self.is_worthwhile()
    }
}
