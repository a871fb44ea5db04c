//! The values that name actions and states.

use std::{
    fmt,
    hash::{Hash, Hasher},
};

/// An action, or one column of a state. Text that spells a number is that number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    /// A number.
    Number(f64),
    /// A word.
    Text(&'a str),
}

impl Cell<'_> {
    /// The one form of all the ways to write it. A code with a leading zero, as `007`, stays text.
    #[inline]
    #[must_use]
    pub fn canonical(self) -> Self {
        match self {
            Self::Text(text) => match text.as_bytes() {
                [b'0', b'0'..=b'9', ..] => self,
                [b'0'..=b'9' | b'-' | b'.', ..] => match text.parse::<f64>() {
                    // Longer whole numbers would lose digits, and so become one another.
                    Ok(value) if value.abs() < 1e15 => Self::Number(value),
                    _ => self,
                },
                _ => self,
            },
            number => number,
        }
    }

    /// Its value, if it is a number.
    pub fn number(self) -> Option<f64> {
        if let Self::Number(value) = self.canonical() { Some(value) } else { None }
    }
}

impl<'a> From<&'a str> for Cell<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl From<f64> for Cell<'_> {
    fn from(value: f64) -> Self {
        Self::Number(value)
    }
}

impl fmt::Display for Cell<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.canonical() {
            // Adding zero turns -0 into 0.
            Self::Number(value) => write!(f, "{}", value + 0.0),
            Self::Text(text) => f.write_str(text),
        }
    }
}

/// A [`Cell`] as one [`Log`](super::Log) keeps it: a number's bits, or a word's position in a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(u64);

const WORD: u64 = 0xffff << 48;

impl Label {
    #[doc(hidden)]
    #[inline]
    pub fn of_number(value: f64) -> Self {
        Self(if value.is_nan() { f64::INFINITY } else { value + 0.0 }.to_bits())
    }

    pub(super) fn of_word(position: usize) -> Self {
        Self(WORD | position as u64)
    }

    #[inline]
    pub(super) fn word(self) -> Option<usize> {
        (self.0 >= WORD).then_some((self.0 & !WORD) as usize)
    }

    /// Its number, or NaN for a word.
    #[inline]
    pub fn value(self) -> f64 {
        f64::from_bits(self.0)
    }

    #[inline]
    pub(super) fn is_sound(self) -> bool {
        !self.value().is_infinite()
    }
}

impl Hash for Label {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        // Whole numbers differ only in their high bits, which a multiplicative hash would lose.
        hasher.write_u64(self.0 ^ (self.0 >> 32));
    }
}
