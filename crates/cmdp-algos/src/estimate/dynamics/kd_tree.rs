//! A k-d tree, which divides weighted points into groups of neighbours.

use std::ops::Range;

use super::points::pooled;

/// How items are divided.
pub(super) struct Metric<'a, T> {
    /// An item's weight and position.
    pub(super) describe: fn(&T) -> (f64, &[f64]),
    /// Each axis's unit of distance.
    pub(super) units: &'a [f64],
    /// The least weight on each side of a split.
    pub(super) least: f64,
}

pub(super) struct KdTree(Vec<Node>);

enum Node {
    /// The lower child follows at once.
    Split {
        axis: usize,
        threshold: f64,
        upper: usize,
    },
    Leaf(Range<usize>),
}

impl KdTree {
    /// Reorders the `items` of `span` so that each leaf is a range of them.
    pub(super) fn new<T>(items: &mut [T], span: Range<usize>, metric: &Metric<'_, T>) -> Self {
        let mut tree = Self(Vec::new());
        tree.grow(items, span, metric);
        tree
    }

    /// Splits at the mean of the widest axis that leaves enough on each side.
    fn grow<T>(&mut self, items: &mut [T], span: Range<usize>, metric: &Metric<'_, T>) {
        let Metric { describe, units, least } = *metric;
        let candidate = |(axis, unit): (usize, &f64)| {
            let values = items[span.clone()]
                .iter()
                .map(describe)
                .map(|(weight, x)| (weight, (x[axis], 0.0)));
            let (mean, variance) = pooled(values.clone());
            let mut sides = [0.0; 2];
            values.for_each(|(weight, (x, _))| sides[usize::from(x > mean)] += weight);
            (sides[0].min(sides[1]) >= least).then(|| (variance.sqrt() / unit, axis, mean))
        };
        let widest =
            units.iter().enumerate().filter_map(candidate).max_by(|a, b| a.0.total_cmp(&b.0));
        let node = self.0.len();
        self.0.push(Node::Leaf(span.clone()));
        let Some((_, axis, threshold)) = widest else { return };
        let mut middle = span.start;
        for item in span.clone() {
            if describe(&items[item]).1[axis] <= threshold {
                items.swap(middle, item);
                middle += 1;
            }
        }
        self.grow(items, span.start..middle, metric);
        self.0[node] = Node::Split { axis, threshold, upper: self.0.len() };
        self.grow(items, middle..span.end, metric);
    }

    /// The items of the leaf that covers `x`.
    pub(super) fn neighbours(&self, x: &[f64]) -> Range<usize> {
        let mut node = 0;
        loop {
            match self.0[node] {
                Node::Leaf(ref items) => return items.clone(),
                Node::Split { axis, threshold, .. } if x[axis] <= threshold => node += 1,
                Node::Split { upper, .. } => node = upper,
            }
        }
    }
}
