//! Tells the columns that count time from those that are signals.

use super::columns::may_name_clock;

/// The fewest rows whose steady rise shows a column of any name to be a clock.
const FEWEST_RISES: u64 = 20;

/// Whether text begins as ISO 8601 does, so that its order is that of time.
pub(super) fn is_date(text: &str) -> bool {
    matches!(text.as_bytes(), [b'1' | b'2', _, _, _, b'-', _, _, b'-', ..])
}

/// A date's digits down to the second, as a number that rises with time. `None` for other text.
pub(super) fn date_value(text: &str) -> Option<f64> {
    let digits = text.bytes().filter(u8::is_ascii_digit).chain(std::iter::repeat(b'0')).take(14);
    is_date(text).then(|| digits.fold(0, |sum, digit| 10 * sum + i64::from(digit - b'0')) as f64)
}

/// How a column has moved from row to row.
#[derive(Clone, Copy, Default)]
pub(super) struct Course {
    latest: f64,
    rises: u64,
    falls: u64,
    falls_within_episodes: u64,
}

impl Course {
    /// `follows` is whether the row above is of the same episode, and `None` if there is no such row.
    #[inline]
    pub(super) fn add(&mut self, value: f64, follows: Option<bool>) {
        if let Some(follows) = follows {
            self.rises += u64::from(value > self.latest);
            self.falls += u64::from(value < self.latest);
            self.falls_within_episodes += u64::from(follows & (value < self.latest));
        }
        self.latest = value;
    }

    pub(super) fn is_clock(&self, name: &str, rows: u64) -> bool {
        let is_steady = self.falls == 0 && self.rises >= FEWEST_RISES.max(rows / 10 * 9);
        is_steady || (may_name_clock(name) && self.falls_within_episodes == 0 && self.rises > 0)
    }

    /// Whether it is a clock in rows that have the latest first.
    pub(super) fn runs_backwards(&self, name: &str, rows: u64) -> bool {
        may_name_clock(name) && self.falls >= FEWEST_RISES.max(rows / 10 * 9)
    }
}
