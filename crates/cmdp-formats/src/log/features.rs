//! Features as CSV, for the system behind a log.

use std::io::Read;

use cmdp_core::{
    Layout, Rows,
    log::{Log, LogFeatures, STATE},
};
use rustc_hash::FxHashMap;

use crate::{Fault, FormatError, features::push_sparse, table::Records};

/// Reads the log's state columns or `state`, then `action`, and a column for each feature.
///
/// The log gains labels for the states and actions that it has not seen, and no steps.
pub fn read_log_features(
    mut reader: impl Read,
    name: &str,
    log: &mut Log,
) -> Result<LogFeatures, FormatError> {
    read(&mut reader, name, log)
}

fn read(source: &mut dyn Read, file: &str, log: &mut Log) -> Result<LogFeatures, FormatError> {
    let mut records = Records::open(source, file)?;
    let width = log.columns().len();
    let own: Option<Vec<usize>> = log.columns().iter().map(|name| records.find(&[name])).collect();
    let state = own.or_else(|| Some(vec![records.find(&[STATE])?])).ok_or_else(|| {
        let reason = format!("the header lacks the log's columns {}", log.columns().join(", "));
        FormatError::new(file, Fault::Log(reason))
    })?;
    let all = records.columns.iter().map(|column| column.0);
    let features: Vec<usize> = all.filter(|field| !state.contains(field)).collect();
    let (mut pairs, mut rows) = (Vec::new(), Rows::new(Layout::Sparse, features.len()));
    let mut lines = FxHashMap::default();
    loop {
        let mut labels = Vec::new();
        for &field in &state {
            let text = records.cell(field)?.to_string();
            labels.extend(text.splitn(width / state.len(), '_').map(|it| log.label(it.into())));
        }
        if labels.len() != width {
            return Err(
                records.refuse(state[0], "the values of the log's variables, joined by `_`")
            );
        }
        let pair = (labels, log.label(records.cell(records.action())?));
        if let Some(line) = lines.insert(pair.clone(), records.line()) {
            return Err(records.fault(Fault::RepeatedPair(line)));
        }
        pairs.push(pair);
        let values = features.iter().map(|&field| records.number(field));
        let values: Vec<f64> = values.collect::<Result<_, _>>()?;
        push_sparse(&mut rows, values.into_iter()).map_err(|fault| records.fault(fault))?;
        if !records.advance()? {
            return Ok(LogFeatures { pairs, rows });
        }
    }
}
