//! Anderson acceleration of a linear fixed-point iteration.

use std::collections::VecDeque;

use crate::{
    Matrix,
    kernels::{add_scaled, dot},
};

const MEMORY: usize = 8;
/// A step below this share of the iterate is rounding, which extrapolation would only magnify.
const ROUNDING: f64 = 1e-14;

#[derive(Default)]
pub(super) struct Anderson {
    /// The last result and its step.
    last: Option<(Vec<f64>, Vec<f64>)>,
    /// The latest differences between results, and between steps.
    differences: VecDeque<(Vec<f64>, Vec<f64>)>,
    /// The inner product of each difference between steps with itself and with those before it.
    products: VecDeque<Vec<f64>>,
}

impl Anderson {
    /// Replaces the `result` of a step from `start` by the mix of recent ones with the least step.
    pub(super) fn extrapolate(&mut self, start: &[f64], result: &mut [f64]) {
        let difference = |a: &[f64], b: &[f64]| Vec::from_iter(a.iter().zip(b).map(|(a, b)| a - b));
        let step = difference(result, start);
        if dot(&step, &step) <= ROUNDING.powi(2) * dot(result, result) {
            return;
        }
        if let Some((earlier, its_step)) = self.last.replace((result.to_vec(), step.clone())) {
            self.differences.truncate(MEMORY - 1);
            self.differences
                .push_front((difference(result, &earlier), difference(&step, &its_step)));
            let latest = &self.differences[0].1;
            self.products.truncate(MEMORY - 1);
            self.products
                .push_front(self.differences.iter().map(|it| dot(latest, &it.1)).collect());
        }
        let steps = || self.differences.iter().map(|pair| &pair.1);
        let mut gram = Matrix::zeros(steps().len(), steps().len());
        for at in 0..steps().len() {
            for (other, entry) in gram.row_mut(at).iter_mut().enumerate() {
                *entry = self.products[at.min(other)][at.abs_diff(other)];
            }
            gram.row_mut(at)[at] *= 1.0 + 1e-10;
        }
        let weights = gram.lu().solve(&Vec::from_iter(steps().map(|one| dot(one, &step))));
        for (weight, (change, _)) in weights.into_iter().flatten().zip(&self.differences) {
            add_scaled(-weight, change, result);
        }
    }
}
