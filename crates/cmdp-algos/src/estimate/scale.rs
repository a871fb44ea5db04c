//! The range of each term that matters, which need not be declared.

use cmdp_core::Problem;

/// Maps each term's worst value to 0 and its best to 1.
#[derive(Clone, Debug)]
pub(crate) struct Scale {
    /// Each term's worst value and the width of its range, in the units of `Term::to_unit`.
    pub(crate) ranges: Vec<(f64, f64)>,
    /// For a ratio objective, the term of its denominator and the multiple of it that is added to
    /// the numerator (Dinkelbach, 1967). The objective's range is that of the sum.
    pub(crate) shift: Option<(usize, f64)>,
    pub(crate) moves: Vec<RatioMove>,
}

/// How a bound on a ratio has moved. Its term is estimated as `a - x b` at the first `x`, so the
/// present one adds a multiple of the denominator.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RatioMove {
    pub(crate) term: usize,
    /// The denominator's term, and that term's value where the denominator is 0.
    pub(crate) per: usize,
    pub(crate) zero: f64,
    pub(crate) multiple: f64,
}

impl RatioMove {
    /// One for each bound on a ratio.
    pub(crate) fn all(problem: &Problem) -> Vec<Self> {
        let of = |term: usize| {
            let per = problem.denominator(term)?;
            let denominator = problem.terms()[per];
            let multiple = problem.present_term(term).1 * denominator.width();
            Some(Self { term, per, zero: denominator.to_unit(0.0), multiple })
        };
        (1..problem.terms().len()).filter_map(of).collect()
    }

    /// What it adds to its term over `steps` steps, given the total of the denominator's.
    #[inline]
    pub(crate) fn added(self, total: f64, steps: f64) -> f64 {
        self.multiple * (total - steps * self.zero)
    }
}

impl Scale {
    /// From the worst value seen to the best that is declared, or else seen. A bound lies within.
    pub(crate) fn new(problem: &Problem, extremes: impl Iterator<Item = (f64, f64)>) -> Self {
        let range = |(position, (term, seen)): (usize, (&cmdp_core::Term, (f64, f64)))| {
            let (mut worst, mut best) = if seen.0 <= seen.1 { seen } else { (0.0, 0.0) };
            if let Some(bound) = position.checked_sub(1).map(|j| problem.unit_bounds()[j]) {
                (worst, best) = (worst.min(bound), best.max(bound));
            }
            if term.is_bounded() {
                best = best.max(1.0);
            }
            (worst, if best > worst { best - worst } else { 1.0 })
        };
        let ranges = problem.terms().iter().zip(extremes).enumerate().map(range).collect();
        Self { moves: RatioMove::all(problem), ..Self::plain(ranges) }
    }

    /// For terms of which none is a ratio.
    pub(crate) fn plain(ranges: Vec<(f64, f64)>) -> Self {
        Self { ranges, shift: None, moves: Vec::new() }
    }

    pub(crate) fn shifted(mut self, term: usize, multiple: f64) -> Self {
        let ((worst, width), (low, spread)) = (self.ranges[0], self.ranges[term]);
        let least = (multiple * low).min(multiple * (low + spread));
        self.ranges[0] = (worst + least, width + multiple.abs() * spread);
        Self { shift: Some((term, multiple)), ..self }
    }

    /// What the shift adds to the objective, given every term's unscaled value.
    #[inline]
    pub(crate) fn added(&self, values: &[f64]) -> f64 {
        self.shift.map_or(0.0, |(term, multiple)| multiple * values[term])
    }

    #[inline]
    pub(crate) fn to_scaled(&self, term: usize, value: f64) -> f64 {
        (value - self.ranges[term].0) / self.width(term)
    }

    pub(crate) fn to_unscaled(&self, term: usize, value: f64) -> f64 {
        self.ranges[term].0 + value * self.width(term)
    }

    #[inline]
    pub(crate) fn width(&self, term: usize) -> f64 {
        self.ranges[term].1
    }

    /// Scales each term's mean and variance.
    #[inline]
    pub(crate) fn apply(&self, means: &mut [f64], variances: &mut [f64]) {
        if let Some((term, multiple)) = self.shift {
            means[0] += self.added(means);
            variances[0] += multiple * multiple * variances[term];
        }
        for own in &self.moves {
            means[own.term] += own.added(means[own.per], 1.0);
            variances[own.term] += own.multiple * own.multiple * variances[own.per];
        }
        for (term, (mean, variance)) in means.iter_mut().zip(variances).enumerate() {
            *mean = self.to_scaled(term, *mean).clamp(0.0, 1.0);
            *variance /= self.width(term) * self.width(term);
        }
    }

    /// The problem's bounds on this scale.
    pub(crate) fn bounds(&self, problem: &Problem) -> Vec<f64> {
        (1..).zip(problem.unit_bounds()).map(|(term, &bound)| self.to_scaled(term, bound)).collect()
    }
}
