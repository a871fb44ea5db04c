//! Tests of what the confidence assumes, on a series of temporal-difference errors.

use cmdp_core::log::Trace;

/// The standard deviations from which a test's statistic is taken to be no chance.
const SIGNIFICANT: f64 = 4.5;
/// A change is looked for in all but this share of the variance at each end.
const TRIMMED: f64 = 0.02;
/// The fewest blocks that a test rests on.
const FEWEST_BLOCKS: usize = 10;

/// The errors, with each held to a few times their size, so that one rare event decides nothing.
fn clipped(errors: &[f64]) -> Vec<f64> {
    let count = errors.len().max(1) as f64;
    let limit = 10.0 * (errors.iter().map(|error| error * error).sum::<f64>() / count).sqrt();
    let mean = errors.iter().map(|error| error.clamp(-limit, limit)).sum::<f64>() / count;
    errors.iter().map(|error| error.clamp(-limit, limit) - mean).collect()
}

/// The position at which the errors' mean most clearly shifts, if it does: a standardised CUSUM test.
pub(super) fn find_change(errors: &[f64]) -> Option<usize> {
    let errors = clipped(errors);
    let sums: Vec<f64> = errors.chunks(Trace::BLOCK).map(|block| block.iter().sum()).collect();
    let squares: f64 = errors.iter().map(|error| error * error).sum();
    if sums.len() < FEWEST_BLOCKS || squares == 0.0 {
        return None;
    }
    // Differences of neighbouring blocks allow for correlation, and hardly notice a shift.
    let by_blocks = sums.windows(2).map(|two| (two[1] - two[0]).powi(2) / 2.0).sum::<f64>();
    let variance = squares.max(by_blocks);
    let (mut sum, mut below, mut best) = (0.0, 0.0, (SIGNIFICANT, None));
    for (position, error) in errors.iter().enumerate() {
        (sum, below) = (sum + error, below + error * error);
        // A part with little spread may be one that was spared the rare events.
        let shares = [below / squares, position as f64 / errors.len() as f64];
        let spread = shares.map(|share| share * (1.0 - share)).into_iter().fold(TRIMMED, f64::max);
        let statistic = sum.abs() / (variance * spread).sqrt();
        if statistic > best.0 {
            best = (statistic, Some(position + 1));
        }
    }
    best.1
}

/// The variance of the errors' sum, from single steps or from batches of them, whichever gives more.
pub(super) fn variance_of_sum(errors: &[f64]) -> f64 {
    let mean = errors.iter().sum::<f64>() / errors.len() as f64;
    let by_batches = |size: usize| {
        let square = |batch: &[f64]| batch.iter().map(|error| error - mean).sum::<f64>().powi(2);
        errors.chunks(size).map(square).sum::<f64>()
    };
    by_batches(1).max(by_batches(Trace::BLOCK))
}

/// The factor by which correlation between steps raises the standard error of the errors' sum, if it
/// clearly does. It compares the variance of batch means with that of single steps.
pub(super) fn dependence(errors: &[f64]) -> Option<f64> {
    let errors = clipped(errors);
    let squares: f64 = errors.iter().map(|error| error * error).sum();
    let inflation = |size: usize| {
        let (mut products, mut spread) = (0.0, 0.0);
        for block in errors.chunks(size) {
            let excess =
                block.iter().sum::<f64>().powi(2) - block.iter().map(|x| x * x).sum::<f64>();
            (products, spread) = (products + excess, spread + excess * excess);
        }
        (products / spread.sqrt(), 1.0 + products / squares)
    };
    // Short batches show correlation soonest, and long ones show all of it.
    let sizes =
        [4, 16, 64, 256, 1024].into_iter().filter(|size| errors.len() >= 3 * FEWEST_BLOCKS * size);
    let found: Vec<(f64, f64)> = sizes.map(inflation).collect();
    let is_clear = found.iter().any(|found| found.0 > SIGNIFICANT - 1.0);
    is_clear.then(|| found.iter().map(|found| found.1).fold(1.0, f64::max).sqrt())
}
