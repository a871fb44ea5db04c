//! Curves that Python has measured, drawn as the lab draws its own.

use cmdp_lab::plot::{Axis, Figure, Panel, Series};
use pyo3::prelude::*;

/// A title, what is plotted, its points, and the label and level of each bound.
type Curve = (String, String, Vec<(f64, f64)>, Vec<(String, f64)>);

/// An SVG with a panel for each curve, against the step.
#[pyfunction]
pub(crate) fn plot(title: String, caption: String, curves: Vec<Curve>) -> String {
    let panel = |(title, label, points, bounds): Curve| {
        let panel = Panel::new(title, Axis::linear("step"), Axis::linear(label));
        let panel = panel.series(Series::line("", points));
        bounds.into_iter().fold(panel, |panel, (label, level)| panel.horizontal(label, level))
    };
    curves.into_iter().map(panel).fold(Figure::new(title).caption(caption), Figure::panel).svg()
}
