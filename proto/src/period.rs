use std::{fmt, str::FromStr, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{Error, text};

/// Far beyond any real setting, and small enough to add to any clock.
const LONGEST: Duration = Duration::from_secs(10 * 366 * 24 * 60 * 60);

/// A length of time as people write it: `500ms`, `30s`, `2h`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Period(Duration);

impl Period {
    /// So many seconds.
    pub const fn seconds(seconds: u32) -> Self {
        Self(Duration::from_secs(seconds as u64))
    }

    /// The length.
    pub const fn get(self) -> Duration {
        self.0
    }
}

impl FromStr for Period {
    type Err = Error;

    fn from_str(period: &str) -> Result<Self, Error> {
        match humantime::parse_duration(period.trim()) {
            Ok(length) if !length.is_zero() && length <= LONGEST => Ok(Self(length)),
            _ => Err(Error::invalid(
                format!(
                    "\"{}\" is not a length of time such as 30s, 10m or 2h",
                    text::excerpt(period, 32)
                ),
                "give a number with its unit, above zero and at most ten years",
            )),
        }
    }
}

impl TryFrom<String> for Period {
    type Error = Error;

    fn try_from(period: String) -> Result<Self, Error> {
        period.parse()
    }
}

impl From<Period> for String {
    fn from(period: Period) -> Self {
        period.to_string()
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}
