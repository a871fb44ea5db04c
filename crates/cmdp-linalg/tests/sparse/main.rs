//! Every method of the sparse solver, against residuals and closed forms.

use std::ops::ControlFlow;

use cmdp_linalg::{
    LinearProgramme,
    sparse::{Components, Flows, Laplacian, SolveError},
};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// A walk on a box of `sides`, which steps up with rate `up` and down with rate 1.
fn lattice(sides: &[usize], up: f64, leak: f64) -> Flows {
    let mut flows = Flows::default();
    for node in 0..sides.iter().product() {
        let mut step = 1;
        for side in sides {
            let place = node / step % side;
            flows.push(if place + 1 < *side { node + step } else { node }, up);
            flows.push(if place > 0 { node - step } else { node }, 1.0);
            step *= side;
        }
        flows.end_node(leak);
    }
    flows
}

fn random_graph(nodes: usize, degree: usize, leak: f64, seed: u64) -> Flows {
    let (mut stream, mut flows) = (ChaCha8Rng::seed_from_u64(seed), Flows::default());
    for _ in 0..nodes {
        (0..degree).for_each(|_| flows.push(stream.random_range(0..nodes), stream.random()));
        flows.end_node(leak);
    }
    flows
}

fn graphs(leak: f64) -> Vec<Flows> {
    let lattices = [&[500][..], &[7, 40], &[50, 60], &[10, 10, 10, 10]];
    let random = [(9, 2), (140, 3), (3000, 2), (3000, 5)];
    (lattices.iter().map(|sides| lattice(sides, 0.9, leak)))
        .chain(random.iter().map(|&(nodes, degree)| random_graph(nodes, degree, leak, 1)))
        .collect()
}

/// `L x` and `L' x`.
fn products(flows: &Flows, x: &[f64]) -> (Vec<f64>, Vec<f64>) {
    let mut plain: Vec<f64> = (0..x.len()).map(|node| flows.outflow(node) * x[node]).collect();
    let mut transposed = plain.clone();
    for node in 0..x.len() {
        for (target, rate) in flows.edges(node) {
            plain[node] -= rate * x[target];
            transposed[target] -= rate * x[node];
        }
    }
    (plain, transposed)
}

fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    let error = found.iter().zip(expected).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp);
    assert!(error.unwrap() <= tolerance, "{error:?} on {} nodes", found.len());
}

#[test]
fn leaky_systems_are_solved_on_both_sides() {
    for flows in graphs(0.01).into_iter().chain(graphs(1.0)) {
        let truth: Vec<f64> = (0..flows.node_count()).map(|node| (node as f64).sin()).collect();
        let (plain, transposed) = products(&flows, &truth);
        let (laplacian, mut x) = (Laplacian::new(flows).unwrap(), vec![0.0; truth.len()]);
        laplacian.solve(&plain, &mut x).unwrap();
        assert_close(&x, &truth, 1e-10);
        laplacian.solve_transposed(&transposed, &mut x).unwrap();
        assert_close(&x, &truth, 1e-10);
    }
}

#[test]
fn closed_systems_balance_and_solve() {
    let mut laplacian = Laplacian::default();
    for flows in graphs(0.0) {
        laplacian.refactor(flows.clone()).unwrap();
        let (balance, nodes) = (laplacian.stationary(), flows.node_count());
        assert_close(&products(&flows, balance).1, &vec![0.0; nodes], 1e-14);
        assert_close(&[balance.iter().sum()], &[laplacian.sinks().len() as f64], 1e-12);
        assert!(laplacian.verify().unwrap());
        let b = products(&flows, &(0..nodes).map(|node| (node as f64).cos()).collect::<Vec<_>>()).0;
        let mut x = vec![0.0; nodes];
        laplacian.solve(&b, &mut x).unwrap();
        assert_close(&products(&flows, &x).0, &b, 1e-9);
    }
}

#[test]
fn an_order_of_elimination_serves_other_edges_or_is_replaced() {
    let (whole, mut laplacian) = (lattice(&[20, 20], 0.9, 0.01), Laplacian::default());
    // Edges are dropped and repeated, and at last some are added that fill-in does not cover.
    for (dropped, shortcut) in [(0, false), (7, false), (11, false), (7, true)] {
        let mut flows = Flows::default();
        for node in 0..400 {
            for (to, rate) in
                whole.edges(node).filter(|it| dropped == 0 || (node + 2 * it.0) % dropped > 0)
            {
                (0..1 + (node + dropped) % 2).for_each(|_| flows.push(to, rate));
            }
            flows.push((node + 210) % 400, f64::from(shortcut && node % 40 == 0));
            flows.end_node(0.01);
        }
        let truth = Vec::from_iter((0..400).map(|node| f64::from(node).sin()));
        let ((plain, transposed), mut x) = (products(&flows, &truth), vec![0.0; 400]);
        laplacian.refactor(flows).unwrap();
        assert_eq!(laplacian.iteration_error(), 0.0);
        laplacian.solve(&plain, &mut x).unwrap();
        assert_close(&x, &truth, 1e-11);
        laplacian.solve_transposed(&transposed, &mut x).unwrap();
        assert_close(&x, &truth, 1e-11);
    }
}

#[test]
fn elimination_keeps_every_digit_of_tiny_masses() {
    for (sides, up) in [(&[200][..], 0.1), (&[200], 10.0), (&[40, 40], 0.01), (&[40, 40], 100.0)] {
        let laplacian = Laplacian::new(lattice(sides, up, 0.0)).unwrap();
        for row in laplacian.stationary().chunks(sides[0]) {
            row.windows(2).for_each(|pair| assert_close(&[pair[1] / pair[0] / up], &[1.0], 1e-13));
        }
    }
}

#[test]
fn expanders_joined_by_rare_flows_balance_and_solve_without_elimination() {
    // Three copies of one graph. Each node also leads to its twin in the next, ever more rarely.
    let (graph, rarities) = (random_graph(4000, 5, 0.0, 2), [1e-9, 1e-10, 1e-13]);
    let mut flows = Flows::default();
    for (copy, rarity) in rarities.into_iter().enumerate() {
        for node in 0..4000 {
            graph.edges(node).for_each(|(to, rate)| flows.push(4000 * copy + to, rate));
            flows.push(4000 * ((copy + 1) % 3) + node, rarity);
            flows.end_node(0.0);
        }
    }
    let mut laplacian = Laplacian::new(flows.clone()).unwrap();
    assert!(laplacian.verify().unwrap() && laplacian.iteration_error() > 0.0);
    let total: f64 = rarities.iter().map(|rarity| 1.0 / rarity).sum();
    for (copy, rarity) in laplacian.stationary().chunks(4000).zip(rarities) {
        assert_close(&[copy.iter().sum::<f64>() * rarity * total], &[1.0], 1e-12);
    }
    // Values that are level on each copy cause only the rare flows.
    let b: Vec<f64> =
        (0..12_000).map(|node| rarities[node / 4000] * [-1.0, -1.0, 2.0][node / 4000]).collect();
    let mut x = vec![0.0; 12_000];
    laplacian.solve(&b, &mut x).unwrap();
    assert_close(
        &x,
        &(0..12_000).map(|node| (node / 4000) as f64 - 2.0).collect::<Vec<_>>(),
        1e-10,
    );
    let on_sink = |(node, mass): (usize, &f64)| (node as f64).sin() * f64::from(*mass > 0.0);
    let b = products(
        &flows,
        &laplacian.stationary().iter().enumerate().map(on_sink).collect::<Vec<_>>(),
    )
    .1;
    assert_close(&products(&flows, &laplacian.solve_transposed_on_sinks(&b).unwrap()).1, &b, 1e-9);
}

#[test]
fn components_agree_with_transitive_closure() {
    for seed in 0..200 {
        let flows = random_graph(12, 1 + seed as usize % 2, 0.0, seed);
        let (mut starts, mut targets, mut reach) = (vec![0], Vec::new(), [0_u32; 12]);
        for node in 0..12 {
            targets.extend(flows.edges(node).map(|(target, _)| target as u32));
            starts.push(targets.len() as u32);
        }
        for node in (0..12).cycle().take(144) {
            reach[node] = flows.edges(node).fold(1 << node, |set, (target, _)| set | reach[target]);
        }
        let components = Components::new(&starts, &targets);
        for (a, b) in (0..144).map(|index| (index / 12, index % 12)) {
            assert_eq!(components.of(a) == components.of(b), reach[a] == reach[b]);
            assert!(reach[a] >> b & 1 == 0 || components.of(a) >= components.of(b));
        }
    }
}

#[test]
fn bad_flows_are_refused() {
    for (target, rate) in [(7, 1.0), (0, f64::NAN), (0, -1.0)] {
        let mut flows = Flows::default();
        flows.end_node(1.0);
        flows.push(target, rate);
        flows.end_node(0.0);
        assert_eq!(Laplacian::new(flows).unwrap_err(), SolveError::Flow { node: 1 });
    }
}

#[test]
fn a_wide_stencil_is_iterated_on_to_full_accuracy() {
    // Each node of a ring leads to the next 150, so its mass is in proportion to its stay.
    let (nodes, mut flows) = (1200, Flows::default());
    for node in 0..nodes {
        (1..=150).for_each(|step| flows.push((node + step) % nodes, 1.0 / (1 + node % 3) as f64));
        flows.end_node(0.0);
    }
    let mut laplacian = Laplacian::new(flows.clone()).unwrap();
    assert!(laplacian.verify().unwrap() && laplacian.iteration_error() > 0.0);
    let stays = Vec::from_iter((0..nodes).map(|node| (1 + node % 3) as f64 / 2400.0));
    assert_close(laplacian.stationary(), &stays, 1e-15);
    let b = products(&flows, &Vec::from_iter((0..nodes).map(|node| (node as f64 / 99.0).cos()))).0;
    let mut x = vec![0.0; nodes];
    laplacian.solve(&b, &mut x).unwrap();
    assert_close(&products(&flows, &x).0, &b, 1e-9);
}

#[test]
fn an_interior_point_finds_a_planted_optimum() {
    let mut stream = ChaCha8Rng::seed_from_u64(3);
    let (rows, dense_rows) = (60, 5);
    let y = Vec::from_iter((0..rows).map(|_| stream.random_range(-1.0..1.0)));
    let (mut b, mut columns) = (vec![0.0; rows], Vec::new());
    for column in 0..4 * rows {
        let at = [column % rows, stream.random_range(0..rows)].into_iter().chain(0..dense_rows);
        let entries = Vec::from_iter(at.map(|row| (row, stream.random_range(0.1..1.0))));
        // Each column has a positive value or a positive reduced cost.
        let (x, z) = if column < rows { (1.0, 0.0) } else { (0.0, stream.random_range(0.1..1.0)) };
        entries.iter().for_each(|&(row, value)| b[row] += value * x);
        columns.push((
            entries.iter().fold(z, |cost, &(row, value)| cost + value * y[row]),
            entries,
            x,
        ));
    }
    let mut programme = LinearProgramme::new(b);
    columns.iter().for_each(|(cost, entries, _)| programme.push_column(*cost, entries.clone()));
    let point = programme.solve(f64::INFINITY, || ControlFlow::Continue(())).unwrap();
    assert_close(&point.primal, &Vec::from_iter(columns.iter().map(|column| column.2)), 1e-6);
    assert_close(&point.dual, &y, 1e-6);
    assert!(programme.solve(10.0, || ControlFlow::Continue(())).is_none());
    assert!(programme.solve(f64::INFINITY, || ControlFlow::Break(())).is_none());
}
