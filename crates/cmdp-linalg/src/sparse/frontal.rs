//! Multifrontal elimination, with the subtraction-free pivots of the band method.

use faer::{Accum, MatMut, MatRef, Par, linalg::matmul::matmul};

use super::{
    Flows, LEAST_LEAK, Side,
    ordering::{Front, Ordering},
};
use crate::quad::{Quad, with_lanes};

/// Pivots between two matrix products.
const BATCH: usize = 16;

#[derive(Clone, Debug)]
pub(super) struct Frontal {
    ordering: Ordering,
    /// For each front, each pivot's row (the probabilities of later nodes, with the pivot's
    /// reciprocal on the diagonal), then each pivot's column (the rates from later nodes).
    values: Vec<f64>,
}

impl Frontal {
    pub(super) fn new(ordering: Ordering) -> Self {
        Self { ordering, values: Vec::new() }
    }

    /// Says whether its order serves other flows too, and if so prepares for them.
    pub(super) fn adapt(&mut self, flows: &Flows) -> bool {
        self.ordering.adapt(flows)
    }

    pub(super) fn value_count(&self) -> usize {
        self.values.len()
    }

    /// Factors `flows`, in which all that reaches `pin` leaks away.
    pub(super) fn factor(&mut self, flows: &Flows, pin: Option<usize>) {
        let Ordering { nodes, fronts, in_parent, slots, value_count, .. } = &self.ordering;
        if self.values.is_empty() {
            self.values = vec![0.0; *value_count];
        }
        let pinned =
            pin.map_or(0..0, |pin| flows.starts[pin] as usize..flows.starts[pin + 1] as usize);
        let mut slots = slots.iter().map(|&(slot, edge)| (slot as usize, edge as usize)).peekable();
        // What each front leaves for its parent: the flows among its border nodes, and their leaks.
        let mut handed_up: Vec<Vec<(usize, Vec<f64>)>> = vec![Vec::new(); fronts.len()];
        let mut spare: Vec<Vec<f64>> = Vec::new();
        for (index, front) in fronts.iter().enumerate() {
            let (stride, border) = (front.stride(), front.border.len());
            let panels = &mut self.values[front.offset..][..2 * front.panel()];
            panels.fill(0.0);
            while let Some((slot, edge)) =
                slots.next_if(|(slot, _)| slot - front.offset < panels.len())
            {
                panels[slot - front.offset] +=
                    if pinned.contains(&edge) { 0.0 } else { flows.rates[edge] };
            }
            let (rows, columns) = panels.split_at_mut(front.panel());
            for (row, &node) in rows.chunks_exact_mut(stride).zip(&nodes[front.pivots.clone()]) {
                let is_pin = Some(node as usize) == pin;
                row[stride - 1] =
                    if is_pin { 1.0 } else { flows.leaks[node as usize] + LEAST_LEAK };
            }
            let mut rest = spare.pop().unwrap_or_default();
            rest.clear();
            rest.resize(border * (border + 1), 0.0);
            let mut dense =
                Dense { pivots: front.pivots.len(), stride, rows, columns, rest: &mut rest };
            for (child, flows) in std::mem::take(&mut handed_up[index]) {
                dense.absorb(&in_parent[fronts[child].border.clone()], &flows);
                spare.push(flows);
            }
            with_lanes!(_lanes => dense.eliminate());
            handed_up[front.parent].push((index, rest));
        }
    }

    pub(super) fn solve(&self, side: Side, x: &mut [f64]) {
        let Ordering { nodes, fronts, borders, .. } = &self.ordering;
        let mut ordered: Vec<f64> = nodes.iter().map(|&node| x[node as usize]).collect();
        let mut local = Vec::new();
        let plain = side == Side::Plain;
        let lines = |front: &Front| {
            let (rows, columns) = self.values[front.offset..].split_at(front.panel());
            rows.chunks_exact(front.stride()).zip(columns.chunks_exact(front.stride())).enumerate()
        };
        with_lanes!(_lanes => for front in fronts {
            let pivots = front.pivots.len();
            // A stationary distribution is solved for from a source at a few nodes.
            if ordered[front.pivots.clone()].iter().all(|&value| value == 0.0) {
                continue;
            }
            local.clear();
            local.extend_from_slice(&ordered[front.pivots.clone()]);
            local.resize(front.stride() - 1, 0.0);
            for (pivot, (row, column)) in lines(front) {
                let (scale, line) = if plain { (row[pivot], column) } else { (1.0, row) };
                local[pivot] *= scale;
                let amount = local[pivot];
                let later = local[pivot + 1..].iter_mut().zip(&line[pivot + 1..]);
                later.for_each(|(sum, entry)| *sum += amount * entry);
            }
            ordered[front.pivots.clone()].copy_from_slice(&local[..pivots]);
            let border = borders[front.border.clone()].iter().zip(&local[pivots..]);
            border.for_each(|(&position, amount)| ordered[position as usize] += amount);
        });
        with_lanes!(_lanes => for front in fronts.iter().rev() {
            local.clear();
            local.extend_from_slice(&ordered[front.pivots.clone()]);
            local.extend(borders[front.border.clone()].iter().map(|&at| ordered[at as usize]));
            for (pivot, (row, column)) in lines(front).rev() {
                let (scale, line) = if plain { (1.0, row) } else { (row[pivot], column) };
                let later = dot(&local[pivot + 1..], &line[pivot + 1..local.len()]);
                local[pivot] = (local[pivot] + later) * scale;
            }
            ordered[front.pivots.clone()].copy_from_slice(&local[..front.pivots.len()]);
        });
        nodes.iter().zip(ordered).for_each(|(&node, value)| x[node as usize] = value);
    }
}

/// One front's numbers.
struct Dense<'a> {
    pivots: usize,
    stride: usize,
    rows: &'a mut [f64],
    columns: &'a mut [f64],
    /// The rows of the border nodes, without the pivots' columns.
    rest: &'a mut [f64],
}

impl Dense<'_> {
    /// Adds the flows that a child left among the nodes at `places`.
    fn absorb(&mut self, places: &[u32], flows: &[f64]) {
        let (pivots, stride) = (self.pivots, self.stride);
        let among_pivots = places.partition_point(|&place| (place as usize) < pivots);
        for (index, row) in flows.chunks_exact(places.len() + 1).enumerate() {
            let (from, split) = (places[index] as usize, index.min(among_pivots));
            for (&to, rate) in places[..split].iter().zip(row) {
                self.columns[to as usize * stride + from] += rate;
            }
            let (line, first) = match from < pivots {
                true => (&mut self.rows[from * stride..][..stride], 0),
                false => (&mut self.rest[(from - pivots) * (stride - pivots)..], pivots),
            };
            for (&to, rate) in places[split..].iter().zip(&row[split..]) {
                line[to as usize - first] += rate;
            }
            line[stride - 1 - first] += row[places.len()];
        }
    }

    #[inline(always)]
    fn eliminate(&mut self) {
        let (pivots, stride) = (self.pivots, self.stride);
        for first in (0..pivots).step_by(BATCH) {
            let count = BATCH.min(pivots - first);
            let (rows_done, rows) = self.rows.split_at_mut(first * stride);
            let (columns_done, columns) = self.columns.split_at_mut(first * stride);
            if first > 0 {
                let shape = Product { terms: first, height: count, width: stride - first, stride };
                shape.add(&columns_done[first..], &rows_done[first..], &mut rows[first..], stride);
                shape.add(
                    &rows_done[first..],
                    &columns_done[first..],
                    &mut columns[first..],
                    stride,
                );
            }
            for step in 0..count {
                let pivot = first + step;
                let (rows_done, row) = rows.split_at_mut(step * stride);
                let (columns_done, column) = columns.split_at_mut(step * stride);
                let (diagonal, onward) = row[pivot..stride].split_at_mut(1);
                if step > 0 {
                    let (rows_done, columns_done) = (&rows_done[pivot..], &columns_done[pivot..]);
                    let inward = &mut column[pivot + 1..stride];
                    add_lines(step, stride, columns_done, &rows_done[1..], onward);
                    add_lines(step, stride, rows_done, &columns_done[1..], inward);
                }
                diagonal[0] = 1.0 / sum(onward);
                onward.iter_mut().for_each(|rate| *rate *= diagonal[0]);
            }
        }
        let width = stride - pivots;
        let shape = Product { terms: pivots, height: width - 1, width, stride };
        shape.add(&self.columns[pivots..], &self.rows[pivots..], self.rest, width);
    }
}

/// The shape of `left' right`, where each factor has `terms` lines that lie `stride` apart.
struct Product {
    terms: usize,
    height: usize,
    width: usize,
    stride: usize,
}

impl Product {
    #[inline(always)]
    fn add(&self, left: &[f64], right: &[f64], sum: &mut [f64], sum_stride: usize) {
        let &Self { terms, height, width, stride } = self;
        if terms * height * width < 500 {
            for (index, line) in sum.chunks_mut(sum_stride).take(height).enumerate() {
                add_lines(terms, stride, &left[index..], right, &mut line[..width]);
            }
            return;
        }
        let left = MatRef::from_column_major_slice_with_stride(left, height, terms, stride);
        let right = MatRef::from_column_major_slice_with_stride(right, width, terms, stride);
        let sum = MatMut::from_column_major_slice_with_stride_mut(sum, width, height, sum_stride);
        matmul(sum, Accum::Add, right, left.transpose(), 1.0, Par::Seq);
    }
}

/// Adds `count` lines to `sum`, each times its scale. Lines and scales both lie `stride` apart.
#[inline(always)]
fn add_lines(count: usize, stride: usize, scales: &[f64], lines: &[f64], sum: &mut [f64]) {
    let width = sum.len();
    let term = |index: usize| (scales[index * stride], &lines[index * stride..][..width]);
    for first in (0..count - count % 4).step_by(4) {
        let (a, b, c, d) = (term(first), term(first + 1), term(first + 2), term(first + 3));
        for (at, sum) in sum.iter_mut().enumerate() {
            *sum += (a.0 * a.1[at] + b.0 * b.1[at]) + (c.0 * c.1[at] + d.0 * d.1[at]);
        }
    }
    for (scale, line) in (count - count % 4..count).map(term) {
        sum.iter_mut().zip(line).for_each(|(sum, value)| *sum += scale * value);
    }
}

#[inline(always)]
fn sum(values: &[f64]) -> f64 {
    let (quads, tail) = values.as_chunks::<4>();
    let add = |sums: [f64; 4], quad: &[f64; 4]| std::array::from_fn(|lane| sums[lane] + quad[lane]);
    tail.iter().fold(Quad(quads.iter().fold([0.0; 4], add)).sum(), |sum, value| sum + value)
}

/// Inlined, unlike the general kernel, because most lines are too short to repay a call.
#[inline(always)]
fn dot(left: &[f64], right: &[f64]) -> f64 {
    let ((left, left_tail), (right, right_tail)) = (left.as_chunks::<4>(), right.as_chunks::<4>());
    let add = |sums: [f64; 4], (a, b): (&[f64; 4], &[f64; 4])| {
        std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane])
    };
    let tail = left_tail.iter().zip(right_tail).fold(0.0, |sum, (a, b)| sum + a * b);
    Quad(left.iter().zip(right).fold([0.0; 4], add)).sum() + tail
}
