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

    /// A unit may be in any case, but a capital `M` alone is minutes to some and months to others.
    pub fn check_is_unambiguous(period: &str) -> Result<(), Error> {
        if period.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
            let message = format!(
                "\"{}\" could mean minutes or months; write m or months",
                text::excerpt(period, 32)
            );
            return Err(Error::invalid(message, "write it as 2m, 2min or 2months"));
        }
        Ok(())
    }
}

impl FromStr for Period {
    type Err = Error;

    fn from_str(period: &str) -> Result<Self, Error> {
        Self::check_is_unambiguous(period)?;
        match humantime::parse_duration(&period.trim().to_ascii_lowercase()) {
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

    /// A config that has `2M` must go on loading, and has always meant months by it.
    fn try_from(period: String) -> Result<Self, Error> {
        period.parse().or_else(|error| {
            let length = humantime::parse_duration(period.trim()).ok();
            length.filter(|it| !it.is_zero() && *it <= LONGEST).map(Self).ok_or(error)
        })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unit_is_read_in_any_case_unless_that_leaves_a_doubt() {
        for (written, seconds) in [("2H", 7200), ("2MIN", 120), ("1D 1m", 86_460)] {
            assert_eq!(written.parse::<Period>().unwrap(), Period::seconds(seconds));
        }
        for written in ["2M", "1H30M", "2 M"] {
            assert!(written.parse::<Period>().unwrap_err().message.contains("minutes or months"));
        }
        let months: Period = "2months".parse().unwrap();
        assert_eq!(Period::try_from("2M".to_owned()).unwrap(), months);
        assert_eq!(months.to_string().parse::<Period>().unwrap(), months);
    }
}
