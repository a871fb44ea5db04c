//! A leaf's residuals, reduced to a few weighted vectors by tree-structured vector quantisation.

use super::{MOST_VARIABLES, points::pooled};

/// The most vectors that stand for a leaf's noise.
const MOST_ATOMS: usize = 16;

/// A vector with its weight.
pub(super) type Atom = ([f64; MOST_VARIABLES], f64);

struct Cluster {
    start: usize,
    end: usize,
    centre: Atom,
    /// The variable along which it is widest, and its sum of squares there over that variable's
    /// variance. That is 0 once it is small.
    widest: (usize, f64),
}

impl Cluster {
    fn new(
        residuals: &[Atom],
        start: usize,
        end: usize,
        spacings: &[f64],
        variances: &[f64],
    ) -> Self {
        let members = &residuals[start..end];
        let weight: f64 = members.iter().map(|member| member.1).sum();
        let (mut centre, mut widest) = ([0.0; MOST_VARIABLES], (0, 0.0));
        for (variable, spacing) in spacings.iter().enumerate() {
            let mean = members.iter().map(|(x, w)| w * x[variable]).sum::<f64>() / weight;
            let (mut squares, mut furthest) = (0.0, 0.0_f64);
            for (x, w) in members {
                let distance = (x[variable] - mean) / spacing;
                (squares, furthest) =
                    (squares + w * distance * distance, furthest.max(distance.abs()));
            }
            // As a share, or a rare jump of one variable would be lost in the noise of another.
            let squares = squares * spacing * spacing / variances[variable];
            // A grid cannot tell apart what lies within half of its spacing.
            if furthest > 0.45 && squares > widest.1 {
                widest = (variable, squares);
            }
            centre[variable] = mean;
        }
        Self { start, end, centre: (centre, weight), widest }
    }
}

/// Returns vectors with a mean of 0 and weights that sum to 1. `spacings` are the grid's.
pub(super) fn quantise(residuals: &mut [Atom], spacings: &[f64]) -> Vec<Atom> {
    let variance =
        |variable: usize| pooled(residuals.iter().map(|(x, w)| (*w, (x[variable], 0.0)))).1;
    let variances = &Vec::from_iter((0..spacings.len()).map(variance));
    let mut clusters = vec![Cluster::new(residuals, 0, residuals.len(), spacings, variances)];
    let (mean, total) = clusters[0].centre;
    while clusters.len() < MOST_ATOMS {
        let widest =
            clusters.iter().enumerate().max_by(|a, b| a.1.widest.1.total_cmp(&b.1.widest.1));
        let Some((position, &Cluster { start, end, centre, widest: (variable, _) })) =
            widest.filter(|(_, cluster)| cluster.widest.1 > 0.0)
        else {
            break;
        };
        let mut middle = start;
        for member in start..end {
            if residuals[member].0[variable] < centre.0[variable] {
                residuals.swap(middle, member);
                middle += 1;
            }
        }
        if middle == start || middle == end {
            clusters[position].widest.1 = 0.0;
            continue;
        }
        clusters[position] = Cluster::new(residuals, start, middle, spacings, variances);
        clusters.push(Cluster::new(residuals, middle, end, spacings, variances));
    }
    let centred = |Cluster { centre: (x, weight), .. }| {
        (std::array::from_fn(|variable| x[variable] - mean[variable]), weight / total)
    };
    clusters.into_iter().map(centred).collect()
}
