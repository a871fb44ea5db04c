//! CSV tables whose rows belong to state-action pairs.

mod fields;
mod header;
mod marks;
mod records;
mod variables;
mod writer;

use std::{borrow::Cow, io::Read};

use cmdp_core::VariableTable;

use fields::Fields;
pub(crate) use header::Schema;
use header::{ABSENT, Header};
use marks::Marks;
pub(crate) use records::Records;
pub(crate) use variables::StateColumns;
pub use writer::TableWriter;

use crate::{
    Fault, FormatError, LONGEST_LINE, error::excerpt, lines::Lines, names::composed, number,
};

pub(crate) const STATE: usize = 0;
pub(crate) const ACTION: usize = 1;
/// Only a model has this key.
pub(crate) const NEXT_STATE: usize = 2;
/// In a policy, the state that stands for all that are not listed.
pub(crate) const ANY_STATE: &str = "*";
const VARIABLE: &str = "a finite number; states that are words need the column `state`";
const NUMBER: &str = "a finite number";

/// Whether a spreadsheet would run this name as a formula, or it looks like one that is guarded.
fn needs_guard(name: &str) -> bool {
    let bare = name.trim_start_matches('\'');
    (bare.trim_start().starts_with(['=', '+', '-', '@']) || bare.starts_with(['\t', '\r']))
        && number::decimal(name).is_none()
}

/// Text for a CSV cell, with an apostrophe in front if a spreadsheet would run it as a formula.
///
/// The readers of this crate take the apostrophe off again.
pub fn guard_cell(text: &str) -> Cow<'_, str> {
    if needs_guard(text) { Cow::Owned(format!("'{text}")) } else { Cow::Borrowed(text) }
}

/// A name without the apostrophe that guards it.
#[inline(always)]
fn read_name(text: &str) -> Cow<'_, str> {
    composed(text.strip_prefix('\'').filter(|name| needs_guard(name)).unwrap_or(text).into())
}

/// Whether a cell begins like `$5` or `5 kg`.
fn is_quantity(text: &str) -> bool {
    text.chars().find(|character| character.is_alphanumeric()).is_some_and(char::is_numeric)
}

/// A column of numbers that is not a key.
struct Column {
    field: usize,
    name: String,
    /// The text from which its latest value was read.
    text: String,
    /// Every value so far, while the column may be one of row numbers.
    row_numbers: Option<Vec<u32>>,
    /// What an empty cell stands for, if it may be empty.
    blank: Option<f64>,
}

impl Column {
    #[inline]
    fn read(&self, text: &str, marks: &mut Marks, line: usize) -> Option<f64> {
        marks.read(text, line).or_else(|| match (self.blank?, text.to_ascii_lowercase().as_str()) {
            (blank, "") => Some(blank),
            (_, "no") => Some(0.0),
            (_, "yes") => Some(1.0),
            _ => None,
        })
    }
}

/// A column whose first cell is not a number.
struct Remarks {
    field: usize,
    name: String,
    first: String,
    /// Whether every cell so far is like `5 kg`, so that the column was meant as numbers.
    only_quantities: bool,
}

/// Reads a table row by row. Each key has a column, and the other columns hold numbers or remarks.
pub(crate) struct Table<'a> {
    lines: Lines<'a>,
    header: Header,
    fields: Fields,
    /// Where the present row begins.
    line: usize,
    first_line: usize,
    marks: Marks,
    numeric: Vec<Column>,
    remarks: Vec<Remarks>,
    values: Vec<f64>,
    /// The joined values of the state's variables, and of the next state's.
    joined: [String; 2],
    admits_any_state: bool,
}

impl<'a> Table<'a> {
    /// Reads up to the first row, which becomes the present one.
    pub(crate) fn open(
        source: &'a mut dyn Read,
        file: &'a str,
        schema: Schema,
        columns: StateColumns<'_>,
    ) -> Result<Self, FormatError> {
        Self::open_any(source, file, &[schema], columns)
    }

    /// The same by the first of `schemas` that the header fits.
    pub(crate) fn open_any(
        source: &'a mut dyn Read,
        file: &'a str,
        schemas: &[Schema],
        columns: StateColumns<'_>,
    ) -> Result<Self, FormatError> {
        let mut lines = Lines::new(source, file);
        let header = Header::find(&mut lines, schemas, columns)?;
        let fields = Fields::new(header.separator);
        let (marks, numeric, remarks, values, joined) = Default::default();
        let mut table = Self {
            lines,
            header,
            fields,
            line: 0,
            first_line: 0,
            marks,
            numeric,
            remarks,
            values,
            joined,
            admits_any_state: matches!(columns, StateColumns::Named(_)),
        };
        if !table.advance()? {
            return Err(FormatError::new(file, Fault::Empty));
        }
        table.first_line = table.line;
        for (field, name) in std::mem::take(&mut table.header.others) {
            let text = table.fields.get(field).to_owned();
            if let Some(value) = table.marks.read(&text, table.line) {
                table.values.push(value);
                let row_numbers = table.header.perhaps_row_numbers.contains(&field).then(Vec::new);
                table.numeric.push(Column { field, name, text, row_numbers, blank: None });
            } else {
                table.remarks.push(Remarks { field, name, first: text, only_quantities: true });
            }
        }
        Ok(table)
    }

    /// Moves to the next row that is not blank, or returns false at the end of a sound file.
    pub(crate) fn advance(&mut self) -> Result<bool, FormatError> {
        while self.lines.advance()? {
            self.line = self.lines.number();
            self.split_row().map_err(|error| match error.fault() {
                Fault::Quote => error.on_line(self.line),
                _ => error,
            })?;
            if self.fields.is_blank() {
                continue;
            }
            if self.has_variables() {
                self.join_variables()?;
            }
            let mut unnamed =
                self.header.unnamed.iter().copied().chain(self.header.width..self.fields.len());
            return match unnamed.find(|&field| !self.fields.get(field).is_empty()) {
                Some(field) => {
                    let value = excerpt(self.fields.get(field));
                    Err(self.fault(Fault::Stray { field: field + 1, value }))
                }
                None => Ok(true),
            };
        }
        if let Some((line, value)) = std::mem::take(&mut self.marks).doubt(self.header.separator) {
            return Err(FormatError::new(self.lines.file(), Fault::Ambiguous(value)).on_line(line));
        }
        Ok(false)
    }

    /// Spells each value in one way, so that equal numbers make the same name.
    fn join_variables(&mut self) -> Result<(), FormatError> {
        self.joined.iter_mut().for_each(String::clear);
        let cells = || self.header.variables[0].iter().map(|(field, _)| self.fields.get(*field));
        if self.admits_any_state && cells().all(|cell| cell == ANY_STATE) {
            self.joined[0].push_str(ANY_STATE);
            return Ok(());
        }
        // An ending needs no next state.
        let is_blank = |(field, _): &(usize, String)| self.fields.get(*field).is_empty();
        let sides = if self.header.variables[1].iter().all(is_blank) { 1 } else { 2 };
        for (columns, joined) in self.header.variables.iter().zip(&mut self.joined).take(sides) {
            for (field, name) in columns {
                let text = self.fields.get(*field);
                let is_spelt = (1..=15).contains(&text.len())
                    && text.bytes().all(|byte| byte.is_ascii_digit())
                    && (text == "0" || !text.starts_with('0'));
                if is_spelt {
                    joined.push_str(text);
                } else if let Some(value) = self.marks.read(text, self.line) {
                    VariableTable::spell(value, joined);
                } else {
                    let fault = Fault::value(name, text, VARIABLE);
                    return Err(FormatError::new(self.lines.file(), fault).on_line(self.line));
                }
                joined.push('_');
            }
            joined.pop();
        }
        Ok(())
    }

    /// Whether variables stand in place of the column `state`.
    #[inline]
    pub(crate) fn has_variables(&self) -> bool {
        !self.header.variables[0].is_empty()
    }

    pub(crate) fn variable_names(&self) -> Vec<String> {
        self.header.variables[0].iter().map(|(_, name)| name.clone()).collect()
    }

    fn split_row(&mut self) -> Result<(), FormatError> {
        self.fields.clear();
        loop {
            let (text, ending) = (self.lines.text(), self.lines.ending());
            let complete = self.fields.add_line(text, ending);
            if complete.map_err(|fault| self.lines.fault(fault))? {
                return Ok(());
            }
            if self.fields.bytes() > LONGEST_LINE || !self.lines.advance()? {
                return Err(self.lines.fault(Fault::Quote));
            }
        }
    }

    pub(crate) fn line(&self) -> usize {
        self.line
    }

    /// A fault in the present row.
    #[cold]
    pub(crate) fn fault(&self, fault: impl Into<Fault>) -> FormatError {
        let error = FormatError::new(self.lines.file(), fault).on_line(self.line);
        if self.header.keys.len() <= ACTION {
            return error;
        }
        match (self.text(STATE), self.text(ACTION)) {
            ("", _) => error,
            (state, "") => error.in_state(state),
            (state, action) => error.in_pair(state, action),
        }
    }

    /// Whether the file has the keys that may be left out.
    pub(crate) fn has_every_key(&self) -> bool {
        self.header.keys.len() == self.header.schema.keys.len()
    }

    pub(crate) fn key_name(&self, key: usize) -> &'static str {
        self.header.schema.keys[key]
    }

    #[inline(always)]
    fn text(&self, key: usize) -> &str {
        match self.header.keys[key] {
            ABSENT => &self.joined[usize::from(key == NEXT_STATE)],
            field => self.fields.get(field),
        }
    }

    #[inline(always)]
    pub(crate) fn name(&self, key: usize) -> Result<Cow<'_, str>, FormatError> {
        match self.text(key) {
            "" => Err(self.fault(Fault::Blank(self.key_name(key).to_owned()))),
            text => Ok(read_name(text)),
        }
    }

    /// A number of 0 or more. Its sum with others shows whether it is too large.
    #[inline]
    pub(crate) fn probability(&mut self, key: usize) -> Result<f64, FormatError> {
        let text = self.fields.get(self.header.keys[key]);
        (self.marks.read(text, self.line).filter(|&value| value >= 0.0)).ok_or_else(|| {
            let column = self.key_name(key);
            let expected =
                if column == "rate" { "a number of 0 or more" } else { "a number from 0 to 1" };
            self.fault(Fault::value(column, text, expected))
        })
    }

    /// The field and name of each column that is no key and no variable.
    pub(crate) fn other_columns(&self) -> impl Iterator<Item = (usize, &str)> {
        let numeric = self.numeric.iter().map(|column| (column.field, column.name.as_str()));
        numeric.chain(self.remarks.iter().map(|column| (column.field, column.name.as_str())))
    }

    /// The number in one of the [other columns](Self::other_columns).
    pub(crate) fn number(&mut self, field: usize, name: &str) -> Result<f64, FormatError> {
        let text = self.fields.get(field);
        self.marks.read(text, self.line).ok_or_else(|| self.fault(Fault::value(name, text, NUMBER)))
    }

    /// Makes the column that `is_wanted` one of numbers, in which an empty cell stands for `blank`.
    ///
    /// Returns its position among the [`values`](Self::values), if there is such a column.
    pub(crate) fn allow_blanks(
        &mut self,
        is_wanted: impl Fn(&str) -> bool,
        blank: f64,
    ) -> Result<Option<usize>, FormatError> {
        if let Some((_, name)) = self.other_columns().filter(|it| is_wanted(it.1)).nth(1) {
            return Err(FormatError::new(self.lines.file(), Fault::RepeatedColumn(excerpt(name))));
        }
        if let Some(position) = self.remarks.iter().position(|column| is_wanted(&column.name)) {
            let Remarks { field, name, .. } = self.remarks.remove(position);
            let text = String::new();
            self.numeric.push(Column { field, name, text, row_numbers: None, blank: None });
            self.values.push(blank);
        }
        let position = self.numeric.iter().position(|column| is_wanted(&column.name));
        position.into_iter().for_each(|position| self.numeric[position].blank = Some(blank));
        Ok(position)
    }

    /// The names of the columns of numbers.
    pub(crate) fn value_names(&self) -> Vec<String> {
        self.numeric.iter().map(|column| column.name.clone()).collect()
    }

    /// Reads the present row's [`values`](Self::values), and returns whether any has changed.
    pub(crate) fn read_values(&mut self) -> Result<bool, FormatError> {
        let mut changed = false;
        for (column, value) in self.numeric.iter_mut().zip(&mut self.values) {
            let text = self.fields.get(column.field);
            if text != column.text {
                let Some(number) = column.read(text, &mut self.marks, self.line) else {
                    let fault = Fault::value(&column.name, text, NUMBER);
                    return Err(self.fault(fault));
                };
                (*value, changed) = (number, true);
                text.clone_into(&mut column.text);
            }
            if let Some(numbers) = &mut column.row_numbers {
                let number = *value as u32;
                match f64::from(number) == *value && numbers.last() != Some(&number) {
                    true => numbers.push(number),
                    false => column.row_numbers = None,
                }
            }
        }
        for column in &mut self.remarks {
            column.only_quantities &= is_quantity(self.fields.get(column.field));
        }
        // One number shows that a column is not remarks, and so that its first value was a mistake.
        let holds_number =
            |column: &&Remarks| Marks::default().read(self.fields.get(column.field), 0).is_some();
        match self.remarks.iter().find(holds_number) {
            Some(column) => Err(self.not_numbers(column)),
            None => Ok(changed),
        }
    }

    #[inline]
    pub(crate) fn values(&self) -> &[f64] {
        &self.values
    }

    /// Deals with the columns that are not data, once every row's values have been read.
    ///
    /// Returns the positions among the [`values`](Self::values) of those that are.
    pub(crate) fn finish(mut self) -> Result<Vec<usize>, FormatError> {
        if let Some(column) = self.remarks.iter().find(|column| column.only_quantities) {
            return Err(self.not_numbers(column));
        }
        let file = self.lines.file();
        let leave_out = |name: &str, holds: &str| {
            tracing::warn!("{file}: column `{}` holds {holds} and is left out", excerpt(name));
        };
        self.remarks.iter().for_each(|column| leave_out(&column.name, "no numbers"));
        let mut kept = Vec::new();
        for (position, column) in self.numeric.iter_mut().enumerate() {
            let mut numbers = column.row_numbers.take().unwrap_or_default();
            let counts_rows = numbers.is_sorted_by(|a, b| a.checked_add(1) == Some(*b));
            numbers.sort_unstable();
            if numbers.is_empty() || !numbers.is_sorted_by(|a, b| a < b) {
                kept.push(position);
            } else if !counts_rows || numbers[0] > 1 {
                leave_out(&column.name, "whole numbers that all differ, as row numbers do,");
            }
        }
        Ok(kept)
    }

    fn not_numbers(&self, Remarks { name, first, .. }: &Remarks) -> FormatError {
        let fault = Fault::value(name, first, NUMBER);
        FormatError::new(self.lines.file(), fault).on_line(self.first_line)
    }
}
