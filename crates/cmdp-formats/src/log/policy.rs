//! Policies as CSV, with no model beside them.

use std::io::{self, Read, Write};

use cmdp_core::log::{Cell, PolicyTable, PolicyTableError, STATE};
use indexmap::IndexSet;

use crate::{
    Fault, FormatError,
    table::{Records, TableWriter},
};

/// Reads `state` or a column for each state variable, `action`, and `probability`.
///
/// Without that last column, each state has one row. The state `*` stands for all that are not listed.
pub fn read_policy_table(mut reader: impl Read, name: &str) -> Result<PolicyTable, FormatError> {
    read(&mut reader, name)
}

fn read(source: &mut dyn Read, file: &str) -> Result<PolicyTable, FormatError> {
    let mut records = Records::open(source, file)?;
    let refuse = |reason: &str| Err(FormatError::new(file, Fault::Log(reason.to_owned())));
    if records.find(&["mixing"]).and(records.find(&["component"])).is_some() {
        return refuse("this policy mixes several tables, and only one table can be used here");
    }
    let (probability, named) = (records.find(&["probability"]), records.find(&[STATE]));
    let all = records.columns.iter().map(|column| column.0);
    let fields: Vec<usize> = match named {
        Some(field) => vec![field],
        None => all.filter(|&field| Some(field) != probability).collect(),
    };
    if fields.is_empty() {
        return refuse("there is no column `state`, and none for a state variable");
    }
    let name =
        |&field: &usize| if named.is_some() { STATE } else { records.name(field) }.to_owned();
    let columns = fields.iter().map(name).collect();
    let (mut actions, mut rows) = (IndexSet::new(), Vec::new());
    loop {
        let state = fields.iter().map(|&field| Ok(records.cell(field)?.to_string()));
        let state: Vec<String> = state.collect::<Result<_, FormatError>>()?;
        let action = actions.insert_full(records.cell(records.action())?.to_string()).0;
        let share = match probability {
            Some(field) => (records.try_number(field).filter(|share| *share >= 0.0))
                .ok_or_else(|| records.refuse(field, "a number from 0 to 1"))?,
            None => 1.0,
        };
        rows.push((state, action, share, records.line()));
        if !records.advance()? {
            break;
        }
    }
    let cells = rows.iter().map(|(state, action, share, _)| {
        (state.iter().map(|text| Cell::Text(text)).collect(), *action, *share)
    });
    PolicyTable::new(columns, actions.into_iter().collect(), cells).map_err(|fault| {
        let is_at_fault = |state: &[String]| {
            matches!(&fault, PolicyTableError::Sum { state: name, .. } if *name == state.join("_"))
        };
        let line = rows.iter().find(|row| is_at_fault(&row.0)).map(|row| row.3);
        line.into_iter().fold(FormatError::new(file, fault), FormatError::on_line)
    })
}

/// Writes what [`read_policy_table`] reads, as does [`read_policy`](crate::read_policy) with a model.
pub fn write_policy_table(mut writer: impl Write, policy: &PolicyTable) -> io::Result<()> {
    let mut table = TableWriter::new(&mut writer);
    let names = policy.columns().iter().map(String::as_str).chain(["action", "probability"]);
    names.fold(&mut table, TableWriter::name).end_row()?;
    for (state, choices) in policy.rows() {
        for &(action, probability) in choices {
            let row = state.iter().copied().fold(&mut table, TableWriter::name);
            row.name(&policy.actions()[action]).number(probability).end_row()?;
        }
    }
    table.finish()
}
