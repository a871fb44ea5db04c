//! The grid on which fitted dynamics become a finite model.

use cmdp_core::{FeatureTable, LearnError, Variable, continuous::Grid};
use rustc_hash::FxHashMap;

use super::{MOST_VARIABLES, points::Points};

/// The grid reaches past what was seen by this share of its width.
const MARGIN: f64 = 0.1;
/// Bins of the histogram by which an axis's values are spread.
const BINS: usize = 64;

/// Those of a grid's points that are a model's nodes. On a table, they are the ones near a state.
#[derive(Clone, Debug)]
pub(crate) struct Nodes {
    pub(crate) grid: Grid,
    /// Each node's point, rising.
    pub(crate) points: Vec<usize>,
    /// Empty if every point is a node.
    node_of: FxHashMap<usize, u32>,
}

/// The values that one variable may take on the grid.
struct Span {
    low: f64,
    high: f64,
    /// All of them, where the variable takes few enough to list.
    listed: Option<Vec<f64>>,
}

impl Span {
    /// What was seen, and a little further so that a plan can look there.
    fn new(
        points: &Points,
        position: usize,
        variable: &Variable,
        table: Option<&FeatureTable>,
    ) -> Self {
        let (least, most) = points.range(position);
        let margin = (MARGIN * (most - least)).max(variable.whole.into());
        let low = (least - margin).max(variable.low.min(least));
        let high = (most + margin).min(variable.high.max(most));
        let listed = match table.and_then(FeatureTable::variable_table) {
            Some(table) => {
                let values = (0..table.state_count()).map(|state| table.values(state)[position]);
                let mut values: Vec<_> = values.filter(|x| (low..=high).contains(x)).collect();
                values.sort_unstable_by(f64::total_cmp);
                values.dedup();
                Some(values)
            }
            None if low == high => Some(vec![low]),
            None if variable.whole && high - low < 1e5 => {
                let (first, last) = (low.ceil().min(least.round()), high.floor().max(most.round()));
                Some((0..=(last - first) as usize).map(|step| first + step as f64).collect())
            }
            None => None,
        };
        let ends = listed.as_ref().map(|values| (values[0], values[values.len() - 1]));
        let (low, high) = ends.unwrap_or((low, high));
        Self { low, high, listed }
    }

    fn most_values(&self) -> usize {
        self.listed.as_ref().map_or(usize::MAX, Vec::len)
    }

    /// Spaces values by the cube root of the data's density, which minimises the mean squared spacing.
    fn values(self, count: usize, points: &Points, position: usize) -> Vec<f64> {
        let Self { low, high, listed } = self;
        if let Some(values) = listed.as_ref().filter(|values| values.len() <= count) {
            return values.clone();
        }
        let bins = BINS.min(listed.as_ref().map_or(BINS, |values| values.len() / 2)).max(1);
        let width = (high - low) / bins as f64;
        let mut density = vec![1.0; bins];
        for (point, weight) in points.weights.iter().enumerate() {
            density[(((points.input(point)[position] - low) / width) as usize).min(bins - 1)] +=
                weight;
        }
        density.iter_mut().for_each(|mass| *mass = mass.cbrt());
        let share = density.iter().sum::<f64>() / (count - 1) as f64;
        let (mut values, mut next) = (vec![low], share);
        for (bin, mass) in density.iter().enumerate() {
            while next <= *mass && values.len() + 1 < count {
                values.push(low + width * (bin as f64 + next / mass));
                next += share;
            }
            next -= mass;
        }
        values.push(high);
        if let Some(listed) = &listed {
            let at_least =
                |x: f64| listed.partition_point(|&known| known < x).min(listed.len() - 1);
            values.iter_mut().for_each(|value| *value = listed[at_least(*value)]);
        }
        values.dedup();
        values
    }
}

/// How many values each axis gets, so that interpolation errs least on `budget` points.
///
/// With `n` intervals, an axis errs by its roughness over `n^2`.
fn share_out(spans: &[Span], roughness: &[f64], budget: f64) -> Vec<usize> {
    let mut least: Vec<_> = spans.iter().map(|span| span.most_values().min(3)).collect();
    // An axis that has all of its values does not err at all, which is worth a few times the points.
    loop {
        let (counts, size) = (grow(least.clone(), spans, roughness, budget), product(&least));
        let is_near = |&axis: &usize| {
            let most = spans[axis].most_values();
            least[axis] < most
                && counts[axis] as f64 * 3.0 >= most as f64
                && size / least[axis] as f64 * most as f64 <= budget / 2.0
        };
        match (0..spans.len())
            .filter(is_near)
            .max_by(|&a, &b| roughness[a].total_cmp(&roughness[b]))
        {
            Some(axis) => least[axis] = spans[axis].most_values(),
            None => return counts,
        }
    }
}

fn product(counts: &[usize]) -> f64 {
    counts.iter().map(|&count| count as f64).product()
}

fn grow(mut counts: Vec<usize>, spans: &[Span], roughness: &[f64], budget: f64) -> Vec<usize> {
    loop {
        let size = product(&counts);
        let fits = |&axis: &usize| {
            counts[axis] < spans[axis].most_values()
                && size * (1.0 + 1.0 / counts[axis] as f64) <= budget
        };
        let error = |axis: usize| roughness[axis] / ((counts[axis] - 1) as f64).powi(2);
        match (0..spans.len()).filter(fits).max_by(|&a, &b| error(a).total_cmp(&error(b))) {
            Some(axis) => counts[axis] += 1,
            None => return counts,
        }
    }
}

impl Nodes {
    /// Takes each node's point, rising.
    pub(crate) fn new(grid: Grid, points: Vec<usize>) -> Self {
        let listed = points.iter().copied().zip(0..).filter(|_| points.len() < grid.point_count());
        Self { node_of: listed.collect(), grid, points }
    }

    /// About `budget` nodes over what was seen. On a table, each node's nearest state comes too.
    pub(super) fn choose(
        points: &Points,
        variables: &[Variable],
        table: Option<&FeatureTable>,
        roughness: &[f64],
        budget: f64,
    ) -> Result<(Self, Vec<usize>), LearnError> {
        let span = |(position, variable)| Span::new(points, position, variable, table);
        let spans: Vec<_> = variables.iter().enumerate().map(span).collect();
        let table = table.and_then(FeatureTable::variable_table);
        let inside = table.map(|table| {
            let is_inside = |&state: &usize| {
                table.values(state).iter().zip(&spans).all(|(x, s)| (s.low..=s.high).contains(x))
            };
            (0..table.state_count()).filter(is_inside).collect::<Vec<_>>()
        });
        let product: f64 = spans.iter().map(|span| span.most_values() as f64).product();
        let counts = match &inside {
            Some(states) if states.len() as f64 <= budget && product < 1e18 => {
                vec![usize::MAX; spans.len()]
            }
            _ => share_out(&spans, roughness, budget),
        };
        let axes = spans.into_iter().zip(counts).enumerate();
        let axes = axes.map(|(position, (span, count))| span.values(count, points, position));
        let grid =
            Grid::new(axes.collect()).map_err(|fault| LearnError::Numerical(fault.to_string()))?;
        let (Some(table), Some(inside)) = (table, inside) else {
            let all = (0..grid.point_count()).collect();
            return Ok((Self::new(grid, all), Vec::new()));
        };
        let mut nearest = FxHashMap::default();
        for state in inside {
            let (values, point) = (table.values(state), grid.nearest(table.values(state)));
            let distance: f64 = grid.values(point).zip(values).map(|(a, b)| (a - b).abs()).sum();
            let known = nearest.entry(point).or_insert((distance, state));
            if distance < known.0 {
                *known = (distance, state);
            }
        }
        let mut nodes: Vec<_> =
            nearest.into_iter().map(|(point, (_, state))| (point, state)).collect();
        nodes.sort_unstable();
        let (points, states) = nodes.into_iter().unzip();
        Ok((Self::new(grid, points), states))
    }

    pub(crate) fn len(&self) -> usize {
        self.points.len()
    }

    /// The node at one of the grid's points.
    #[inline]
    pub(crate) fn at(&self, point: usize) -> Option<usize> {
        match self.node_of.is_empty() {
            true => Some(point),
            false => self.node_of.get(&point).map(|&node| node as usize),
        }
    }

    /// Visits the nodes around `state`. Their weights sum to less than 1 where a table has a gap.
    #[inline]
    pub(crate) fn interpolate(&self, state: &[f64], mut visit: impl FnMut(usize, f64)) {
        self.grid.interpolate(state, |point, weight| {
            self.at(point).into_iter().for_each(|node| visit(node, weight));
        });
    }

    /// The same nodes with their weights, or the nearest one if there are none.
    pub(crate) fn around(
        &self,
        state: &[f64],
    ) -> impl Iterator<Item = (usize, f64)> + Clone + use<> {
        let (mut corners, mut count) = ([(0, 0.0); MOST_VARIABLES + 1], 0);
        self.interpolate(state, |node, weight| {
            corners[count] = (node, weight);
            count += 1;
        });
        if count == 0 {
            (corners[0], count) = ((self.nearest(state), 1.0), 1);
        }
        corners.into_iter().take(count)
    }

    /// The node nearest to `state`, by a search of all of them if it lies in a gap.
    pub(crate) fn nearest(&self, state: &[f64]) -> usize {
        let point = self.grid.nearest(state);
        let distance = |&node: &usize| -> usize {
            let positions = self.grid.positions(self.points[node]).zip(self.grid.positions(point));
            positions.map(|(a, b)| a.abs_diff(b).pow(2)).sum()
        };
        self.at(point).or_else(|| (0..self.len()).min_by_key(distance)).unwrap_or(0)
    }

    /// The node one position nearer to `goal` along each axis, or `node` itself if that is a gap.
    pub(crate) fn towards(&self, node: usize, goal: usize) -> usize {
        let [from, to] = [node, goal].map(|node| self.grid.positions(self.points[node]));
        let step = |(axis, (from, to)): (usize, (usize, usize))| {
            to.clamp(from.saturating_sub(1), from + 1) * self.grid.stride(axis)
        };
        self.at(from.zip(to).enumerate().map(step).sum()).unwrap_or(node)
    }

    /// The number of a node's region, when each axis is cut into so many `parts`.
    pub(crate) fn region(&self, node: usize, parts: impl Fn(usize) -> usize) -> usize {
        let positions = self.grid.positions(self.points[node]).zip(self.grid.axes()).enumerate();
        positions.fold(0, |region, (axis, (at, values))| {
            region * parts(axis) + at * parts(axis) / values.len()
        })
    }

    /// A node's value of each variable, with room for an action's label after them.
    pub(crate) fn values(&self, node: usize) -> [f64; MOST_VARIABLES + 1] {
        let mut values = [0.0; MOST_VARIABLES + 1];
        values.iter_mut().zip(self.grid.values(self.points[node])).for_each(|(to, x)| *to = x);
        values
    }

    /// The distance between neighbouring values of each variable near `state`.
    pub(super) fn spacings(&self, state: &[f64]) -> Vec<f64> {
        let spacing = |(axis, &value): (&Vec<f64>, &f64)| match axis.len() {
            1 => 1.0,
            count => {
                let above = axis.partition_point(|&known| known <= value).clamp(1, count - 1);
                axis[above] - axis[above - 1]
            }
        };
        self.grid.axes().iter().zip(state).map(spacing).collect()
    }

    /// For each axis, by how much `values` miss the line through their neighbours, times the square
    /// of its intervals.
    pub(crate) fn roughness(&self, values: &[f64], weights: &[f64]) -> Vec<f64> {
        let of_axis = |(variable, axis): (usize, &Vec<f64>)| {
            let (stride, mut sum, mut total) = (self.grid.stride(variable), 0.0, 1e-300);
            for (node, &point) in self.points.iter().enumerate() {
                let position = point / stride % axis.len();
                if (1..axis.len() - 1).contains(&position)
                    && let (Some(below), Some(above)) =
                        (self.at(point - stride), self.at(point + stride))
                {
                    let along = (axis[position] - axis[position - 1])
                        / (axis[position + 1] - axis[position - 1]);
                    let line = values[below] + along * (values[above] - values[below]);
                    sum += weights[node] * (values[node] - line).abs();
                    total += weights[node];
                }
            }
            sum / total * ((axis.len() - 1) as f64).powi(2)
        };
        self.grid.axes().iter().enumerate().map(of_axis).collect()
    }
}
