//! Writes steps as a log.

use std::io::{self, Write};

use cmdp_core::log::Cell;

use crate::table::TableWriter;

/// Writes what [`LogReader`](crate::LogReader) reads, with a `next_` twin for each column of the state.
pub struct LogWriter<'a> {
    table: TableWriter<'a>,
    has_endings: bool,
}

impl<'a> LogWriter<'a> {
    /// Writes the header. With `has_endings` there is a column `terminated`.
    pub fn new(
        sink: &'a mut dyn Write,
        columns: &[impl AsRef<str>],
        signals: &[impl AsRef<str>],
        has_endings: bool,
    ) -> io::Result<Self> {
        let state = || columns.iter().map(|name| name.as_ref().to_owned());
        let names = (state().chain(["action".to_owned()]))
            .chain(signals.iter().map(|name| name.as_ref().to_owned()))
            .chain(state().map(|name| format!("next_{name}")))
            .chain(has_endings.then(|| "terminated".to_owned()));
        let mut table = TableWriter::new(sink);
        names.fold(&mut table, |table, name| table.name(&name)).end_row()?;
        Ok(Self { table, has_endings })
    }

    /// Writes a step. Without a next state it is an ending.
    pub fn step(
        &mut self,
        state: &[Cell<'_>],
        action: Cell<'_>,
        signals: &[f64],
        next: Option<&[Cell<'_>]>,
    ) -> io::Result<()> {
        self.cells(state).cells(&[action]).table.numbers(signals);
        match next {
            Some(next) => _ = self.cells(next),
            None => state.iter().for_each(|_| _ = self.table.name("")),
        }
        if self.has_endings {
            self.table.number(next.is_none().into());
        }
        self.table.end_row()
    }

    fn cells(&mut self, cells: &[Cell<'_>]) -> &mut Self {
        for cell in cells {
            match *cell {
                Cell::Number(value) => self.table.number(value),
                Cell::Text(text) => self.table.name(text),
            };
        }
        self
    }

    /// Writes the rows that are still held back.
    pub fn finish(self) -> io::Result<()> {
        self.table.finish()
    }
}
