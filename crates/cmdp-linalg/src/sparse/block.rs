//! One strongly connected block, and the choice of a method for it.

use super::{
    Flows, LEAST_LEAK, Laplacian, Side, SolveError, Stalled,
    aggregation::Aggregation,
    band::Band,
    frontal::Frontal,
    krylov::Krylov,
    largest_magnitude,
    ordering::Ordering,
    sweeps::{Sweeps, pseudorandom},
};
use crate::check_memory;
use crate::kernels::{add_scaled, dot};

/// Elimination is chosen when it takes fewer multiplications than this for each edge.
const WORK_PER_EDGE: f64 = 2e4;

#[derive(Clone, Debug)]
enum Method {
    Band(Band),
    Frontal(Box<Frontal>),
    Sweeps(Sweeps),
    Aggregation(Box<Aggregation>),
    Krylov(Box<Krylov>),
}

#[derive(Clone, Debug)]
pub(super) struct Block {
    /// Numbered within the block. Edges that leave it count as leaks.
    flows: Flows,
    method: Method,
    /// Where nothing leaks, a node that holds much of the stationary distribution. Solutions are 0 there.
    pin: Option<usize>,
    /// Where nothing leaks, the distribution that the flows leave unchanged.
    pub(super) stationary: Vec<f64>,
}

/// What a block is asked to do.
#[derive(Clone, Copy, Debug)]
pub(super) struct Demands {
    pub(super) tolerance: f64,
    /// Whether iteration is ruled out.
    pub(super) eliminate: bool,
}

impl Block {
    /// `guess` is a first guess at the stationary distribution, and empty if the block leaks. `earlier` is a
    /// similar block, whose ordering or verdict may spare an analysis.
    pub(super) fn new(
        flows: Flows,
        guess: Vec<f64>,
        earlier: Option<Self>,
        demands: Demands,
    ) -> Result<Self, SolveError> {
        let closed = !guess.is_empty();
        // A rough answer need not be proof against a slow part, which spares the trial of the sweeps.
        let was_swept =
            earlier.as_ref().is_some_and(|block| matches!(block.method, Method::Sweeps(_)));
        let on_trust =
            was_swept && closed && demands.tolerance > Laplacian::TOLERANCE && !demands.eliminate;
        let method = match on_trust {
            true => Method::Sweeps(Sweeps::new(&flows, closed)),
            false => choose(&flows, closed, earlier, demands.eliminate)?,
        };
        let mut block = Self { flows, method, pin: heaviest(&guess), stationary: guess };
        if block.is_eliminated() {
            block.eliminate();
        } else if block.pin.is_some() && !block.iterate_to_stationary(demands.tolerance) {
            let demands = Demands { eliminate: !on_trust, ..demands };
            return Self::new(block.flows, block.stationary, None, demands);
        }
        Ok(block)
    }

    pub(super) fn node_count(&self) -> usize {
        self.flows.node_count()
    }

    pub(super) fn is_eliminated(&self) -> bool {
        matches!(self.method, Method::Band(_) | Method::Frontal(_))
    }

    pub(super) fn cost(&self) -> f64 {
        let edges = self.flows.targets.len() as f64;
        match &self.method {
            Method::Band(band) => band.value_count() as f64,
            Method::Frontal(frontal) => 2.0 * frontal.value_count() as f64,
            Method::Sweeps(_) if self.flows.is_wide() => 80.0 * edges,
            Method::Sweeps(_) | Method::Aggregation(_) => 10.0 * edges,
            Method::Krylov(_) => 100.0 * edges,
        }
    }

    fn eliminate(&mut self) {
        for attempts_left in (0..4).rev() {
            match &mut self.method {
                Method::Band(band) => band.factor(&self.flows, self.pin),
                Method::Frontal(frontal) => frontal.factor(&self.flows, self.pin),
                _ => return,
            }
            let Some(pin) = self.pin else { return };
            // The stationary distribution is in proportion to the visits between two stays at the pin.
            let mut visits = std::mem::take(&mut self.stationary);
            visits.fill(0.0);
            self.flows.edges(pin).for_each(|(target, rate)| visits[target] += rate);
            self.substitute(Side::Transposed, &mut visits);
            visits[pin] = 1.0;
            // Any pin gives an accurate balance, but the long waits for a light one spoil solutions.
            let light = largest_magnitude(&visits) > 100.0;
            self.stationary = visits;
            normalise(&mut self.stationary);
            if !light || attempts_left == 0 {
                return;
            }
            self.pin = heaviest(&self.stationary);
        }
    }

    fn substitute(&self, side: Side, x: &mut [f64]) {
        self.pin.inspect(|&pin| x[pin] = 0.0);
        match &self.method {
            Method::Band(band) => band.solve(side, x),
            Method::Frontal(frontal) => frontal.solve(side, x),
            _ => {}
        }
        self.pin.inspect(|&pin| x[pin] = 0.0);
    }

    fn iterate_to_stationary(&mut self, tolerance: f64) -> bool {
        let mut stationary = self.stationary.clone();
        let mut converged = false;
        if let Method::Aggregation(groups) = &mut self.method {
            converged = groups.stationary(&self.flows, &mut stationary, tolerance);
            if !converged {
                self.method = Method::Krylov(Box::new(Krylov::new(&self.flows, true)));
                stationary.clone_from(&self.stationary);
            }
        }
        converged = converged
            || self.iterate(
                Side::Transposed,
                &vec![0.0; stationary.len()],
                &mut stationary,
                tolerance,
            );
        normalise(&mut stationary);
        stationary.iter_mut().for_each(|mass| *mass = mass.max(0.0));
        let found =
            converged && (stationary.iter().sum::<f64>() - 1.0).abs() < 1e-6 + 1e3 * tolerance;
        if found {
            (self.pin, self.stationary) = (heaviest(&stationary), stationary);
        }
        found
    }

    fn iterate(&self, side: Side, b: &[f64], x: &mut [f64], tolerance: f64) -> bool {
        let project = |residual: &mut [f64]| {
            if side == Side::Plain && self.pin.is_some() {
                let mean = dot(&self.stationary, residual);
                residual.iter_mut().for_each(|entry| *entry -= mean);
            }
        };
        match &self.method {
            Method::Sweeps(sweeps) => {
                let mut b = b.to_vec();
                project(&mut b);
                sweeps.solve(&self.flows, side, &b, x, tolerance)
            }
            Method::Aggregation(groups) => {
                groups.solve(&self.flows, side, (b, x), tolerance, project)
            }
            Method::Krylov(krylov) => krylov.solve(&self.flows, side, (b, x), tolerance, project),
            _ => false,
        }
    }

    /// Solves for `x`, which holds a first guess.
    pub(super) fn solve(
        &self,
        side: Side,
        b: &[f64],
        x: &mut [f64],
        tolerance: f64,
    ) -> Result<(), Stalled> {
        if self.is_eliminated() || b.iter().all(|&entry| entry == 0.0) {
            x.copy_from_slice(b);
            self.substitute(side, x);
            return Ok(());
        }
        // A guess that is far too large would take long to forget.
        if largest_magnitude(x) > 1e9 * largest_magnitude(b) {
            x.fill(0.0);
        }
        let level = |x: &mut [f64]| {
            if let (Side::Plain, Some(pin)) = (side, self.pin) {
                let at_pin = x[pin];
                x.iter_mut().for_each(|value| *value -= at_pin);
            }
        };
        level(x);
        if !self.iterate(side, b, x, tolerance) {
            return Err(Stalled { nodes: x.len() });
        }
        level(x);
        Ok(())
    }

    /// Makes even the small entries of the stationary distribution accurate, and says whether that succeeded. It
    /// fails where a part of the block is too hard to leave for its method to see the rest.
    pub(super) fn verify(&mut self) -> bool {
        let nodes = self.node_count();
        match self.method {
            Method::Band(_) | Method::Frontal(_) => {
                let mut waits = vec![1.0; nodes];
                self.substitute(Side::Plain, &mut waits);
                largest_magnitude(&waits) * LEAST_LEAK < 1e-15
            }
            Method::Sweeps(_) => true,
            Method::Aggregation(ref mut groups) => groups.verify(),
            Method::Krylov(_) => {
                self.iterate(Side::Plain, &pseudorandom(nodes), &mut vec![0.0; nodes], 1e-4)
                    && self.refine_stationary()
            }
        }
    }

    /// A small residual can hide a large error where the block mixes slowly, and solving for it cannot.
    fn refine_stationary(&mut self) -> bool {
        let zeros = vec![0.0; self.node_count()];
        for _ in 0..4 {
            let (residual, mut correction) =
                (self.flows.residual(Side::Transposed, &zeros, &self.stationary), zeros.clone());
            if !self.iterate(Side::Transposed, &residual, &mut correction, 1e-7) {
                return false;
            }
            let total: f64 = correction.iter().sum();
            add_scaled(-total, &self.stationary, &mut correction);
            add_scaled(1.0, &correction, &mut self.stationary);
            if correction.iter().map(|change| change.abs()).sum::<f64>() < 1e-10 {
                self.stationary.iter_mut().for_each(|mass| *mass = mass.max(0.0));
                return true;
            }
        }
        false
    }
}

fn choose(
    flows: &Flows,
    closed: bool,
    mut earlier: Option<Block>,
    eliminate: bool,
) -> Result<Method, SolveError> {
    let (nodes, edges) = (flows.node_count(), flows.targets.len());
    let (mut was_thick, mut was_swept) = (false, false);
    if let Some(same) = earlier.take_if(|it| it.is_eliminated() && it.flows.has_edges_of(flows)) {
        return Ok(same.method);
    }
    let band = flows.narrow_band();
    if let Some(earlier) = earlier {
        was_thick = matches!(earlier.method, Method::Aggregation(_) | Method::Krylov(_));
        was_swept = matches!(earlier.method, Method::Sweeps(_));
        if let Method::Frontal(mut frontal) = earlier.method
            && band.is_none()
            && frontal.adapt(flows)
        {
            return Ok(Method::Frontal(frontal));
        }
    }
    if let Some(width) = band {
        return Ok(Method::Band(Band::new(width)));
    }
    let frontal = |ordering| Method::Frontal(Box::new(Frontal::new(ordering)));
    let order = |most_work| {
        let bytes = |ordering: &Ordering| (ordering.value_count * size_of::<f64>()) as u128;
        Ordering::new(flows, most_work).filter(|it| check_memory("the factor", bytes(it)).is_ok())
    };
    if eliminate {
        return order(1e13).map(frontal).ok_or(SolveError::TooLarge { nodes });
    }
    let breadth = if was_swept { nodes } else { flows.breadth() };
    if nodes > 150 && breadth.pow(2) > 8 * nodes {
        let sweeps = Sweeps::new(flows, closed);
        if sweeps.suit(flows) {
            return Ok(Method::Sweeps(sweeps));
        }
    }
    // On a large expander even the ordering would take longer than the iteration.
    let fills_in = was_thick || (breadth > 20_000 && edges > 3 * nodes);
    let ordering = if fills_in { None } else { order(WORK_PER_EDGE * edges as f64) };
    let iterative = || match closed.then(|| Aggregation::new(flows)).flatten() {
        Some(groups) => Method::Aggregation(Box::new(groups)),
        None => Method::Krylov(Box::new(Krylov::new(flows, closed))),
    };
    Ok(ordering.map_or_else(iterative, frontal))
}

fn heaviest(masses: &[f64]) -> Option<usize> {
    (0..masses.len()).reduce(|best, node| if masses[node] > masses[best] { node } else { best })
}

fn normalise(masses: &mut [f64]) {
    let scale = 1.0 / masses.chunks(256).map(|chunk| chunk.iter().sum::<f64>()).sum::<f64>();
    masses.iter_mut().for_each(|mass| *mass *= scale);
}
