//! Splits CSV lines into fields.

use std::ops::Range;

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use crate::Fault;

/// The fields of one row. Spaces around a field are dropped, and those inside quotes are kept.
///
/// That needs to know where each field's text begins, so this uses the `csv` crate's parser
/// directly, and not through its `Reader`.
pub(super) struct Fields {
    /// Built when it is needed, as the search for a header tries several separators.
    parser: Option<Reader>,
    separator: u8,
    text: String,
    spans: Vec<Range<usize>>,
    /// The parser's output for the present field.
    unquoted: Vec<u8>,
    /// The bytes on earlier lines of a quoted field that is still open.
    open: usize,
}

impl Fields {
    pub(super) fn new(separator: u8) -> Self {
        let (parser, text, spans, unquoted) = Default::default();
        Self { parser, separator, text, spans, unquoted, open: 0 }
    }

    pub(super) fn separator(&self) -> u8 {
        self.separator
    }

    pub(super) fn clear(&mut self) {
        self.parser.iter_mut().for_each(Reader::reset);
        self.text.clear();
        self.spans.clear();
        self.unquoted.clear();
        self.open = 0;
    }

    pub(super) fn len(&self) -> usize {
        self.spans.len()
    }

    pub(super) fn bytes(&self) -> usize {
        self.text.len() + self.open
    }

    /// Whether the row goes on in the next line.
    pub(super) fn is_open(&self) -> bool {
        self.open > 0
    }

    /// A field's text. Spreadsheets leave out empty fields at a row's end.
    #[inline]
    pub(super) fn get(&self, field: usize) -> &str {
        self.spans.get(field).map_or("", |span| &self.text[span.clone()])
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|field| self.get(field))
    }

    pub(super) fn is_blank(&self) -> bool {
        self.spans.iter().all(Range::is_empty)
    }

    /// Adds a line's fields, and returns whether that completes the row.
    pub(super) fn add_line(&mut self, mut line: &str, ending: &str) -> Result<bool, Fault> {
        if !self.is_open() {
            // The parser would drop a byte-order mark, as joined files have, without counting it.
            line = line.trim_start_matches('\u{feff}');
        }
        if self.is_open() || memchr::memchr(b'"', line.as_bytes()).is_some() {
            return self.add_by_field(line, ending);
        }
        self.add_plain(line);
        Ok(true)
    }

    /// Without quotes, each field is a piece of the line.
    fn add_plain(&mut self, line: &str) {
        self.text.push_str(line);
        let mut start = 0;
        for end in memchr::memchr_iter(self.separator, line.as_bytes()) {
            self.spans.push(trimmed(line, start..end));
            start = end + 1;
        }
        self.spans.push(trimmed(line, start..line.len()));
    }

    fn add_by_field(&mut self, mut rest: &str, ending: &str) -> Result<bool, Fault> {
        let separator = char::from(self.separator);
        loop {
            if !self.is_open() {
                rest = rest.trim_start_matches(|c: char| c.is_whitespace() && c != separator);
            }
            if let Some(length) = self.feed(rest) {
                self.close_field(&rest[..length - 1])?;
                rest = &rest[length..];
            } else if self.feed(if ending.is_empty() { "\n" } else { ending }).is_some() {
                return self.close_field(rest).map(|()| true);
            } else {
                self.open += rest.len() + ending.len();
                return Ok(false);
            }
        }
    }

    /// Gives text to the parser, and returns how much it took if that ended a field.
    fn feed(&mut self, text: &str) -> Option<usize> {
        let parser = self.parser.get_or_insert_with(|| parser(self.separator));
        let (mut buffer, mut taken) = ([0; 64], 0);
        // The parser would take empty input for the end of the file.
        while taken < text.len() {
            let (result, read, written) = parser.read_field(&text.as_bytes()[taken..], &mut buffer);
            self.unquoted.extend_from_slice(&buffer[..written]);
            taken += read;
            if matches!(result, ReadFieldResult::Field { .. }) {
                return Some(taken);
            }
        }
        None
    }

    /// Keeps the parser's output for a field that has `source` on the present line.
    fn close_field(&mut self, source: &str) -> Result<(), Fault> {
        let bare = source.trim_end();
        let length = self.unquoted.len().saturating_sub(source.len() - bare.len());
        let field = str::from_utf8(&self.unquoted[..length]).map_err(|_| Fault::Quote)?;
        // The parser allows text after a closing quote, which would hide a quote that is missing.
        let is_whole = || {
            let quoted_length = field.len() + field.matches('"').count() + 2;
            bare.ends_with('"') && self.open + bare.len() == quoted_length
        };
        if (self.is_open() || bare.starts_with('"')) && !is_whole() {
            return Err(Fault::Quote);
        }
        self.spans.push(self.text.len()..self.text.len() + length);
        self.text.push_str(field);
        self.unquoted.clear();
        self.open = 0;
        Ok(())
    }
}

fn parser(separator: u8) -> Reader {
    ReaderBuilder::new().delimiter(separator).build()
}

#[inline(always)]
fn trimmed(line: &str, span: Range<usize>) -> Range<usize> {
    match &line.as_bytes()[span.clone()] {
        [] | [b'!'..=b'~'] | [b'!'..=b'~', .., b'!'..=b'~'] => span,
        _ => without_padding(line, span),
    }
}

fn without_padding(line: &str, span: Range<usize>) -> Range<usize> {
    let rest = line[span.clone()].trim_start();
    let start = span.end - rest.len();
    start..start + rest.trim_end().len()
}
