//! A frame's columns as CSV, so that frames and files have one reader.

use cmdp_formats::TableWriter;
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::error::{Error, Result};

/// The rows between two looks for Ctrl-C.
const STRETCH: usize = 1 << 18;

/// A name and the cells. Where there are texts, each cell is a position among them. NaN is empty.
pub(crate) type Column<'py> = (String, PyReadonlyArray1<'py, f64>, Option<Vec<String>>);

pub(crate) fn to_csv(py: Python<'_>, columns: &[Column<'_>]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut header = TableWriter::new(&mut bytes);
    columns.iter().fold(&mut header, |header, (name, ..)| header.name(name)).end_row()?;
    header.finish()?;

    let columns = columns.iter().map(|(_, cells, texts)| Ok((cells.as_slice()?, texts.as_deref())));
    let columns = columns.collect::<Result<Vec<_>>>()?;
    let rows = columns.first().map_or(0, |(cells, _)| cells.len());
    if columns.iter().any(|(cells, _)| cells.len() != rows) {
        return Err(Error::value("the columns differ in length"));
    }
    for first in (0..rows).step_by(STRETCH) {
        py.detach(|| {
            let mut table = TableWriter::new(&mut bytes);
            for row in first..rows.min(first + STRETCH) {
                for &(cells, texts) in &columns {
                    match (cells[row], texts) {
                        (cell, _) if cell.is_nan() => table.digits(""),
                        (cell, Some(texts)) => table.name(&texts[cell as usize]),
                        (cell, None) if cell.is_infinite() => table.digits(cell),
                        (cell, None) => table.number(cell),
                    };
                }
                table.end_row()?;
            }
            table.finish()
        })?;
        py.check_signals()?;
    }
    Ok(bytes)
}
