//! The value of `--since`: a length of time back from now, or a day and a time on the local clock.

use std::str::FromStr;

use gatepost_proto::{Error, Period, Result, text};
use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;

/// A moment that is not in the future.
#[derive(Debug, Clone)]
pub struct Since {
    pub moment: Timestamp,
    /// As the person wrote it.
    pub written: String,
}

impl FromStr for Since {
    type Err = Error;

    fn from_str(written: &str) -> Result<Self> {
        let written = written.trim();
        let moment = moment_of(written, Timestamp::now(), &TimeZone::system())?;
        Ok(Self { moment, written: written.to_owned() })
    }
}

fn moment_of(written: &str, now: Timestamp, zone: &TimeZone) -> Result<Timestamp> {
    let shown = text::excerpt(written, 40);
    let local = || zone.to_timestamp(on_the_clock(written, zone.to_datetime(now))?).ok();
    match written.parse().ok().or_else(local) {
        Some(moment) if moment > now => {
            Err(Error::invalid(format!("\"{shown}\" is in the future"), "give an earlier time"))
        }
        Some(moment) => Ok(moment),
        None => {
            let length = written.strip_suffix(" ago").unwrap_or(written);
            Period::check_is_unambiguous(length)?;
            let period: Period = length.parse().map_err(|_| {
                let message = format!(
                    "\"{shown}\" is not a time such as 12h, yesterday, 22:00 or 2026-03-01 22:00"
                );
                Error::invalid(message, "give a length of time, a day, or a day and a time")
            })?;
            now.checked_sub(period.get()).map_err(Error::internal)
        }
    }
}

/// A day alone stands for its start, and a time alone for when the clock last showed it.
fn on_the_clock(written: &str, now: DateTime) -> Option<DateTime> {
    if let Some(time) = time_of(written) {
        let today = now.date().to_datetime(time);
        return if today <= now { Some(today) } else { today.yesterday().ok() };
    }
    let (day, time) = match written.split_once(' ') {
        Some((day, time)) => (day, time_of(time.trim())?),
        None => (written, Time::midnight()),
    };
    let day: Date = match &*day.to_ascii_lowercase() {
        "today" => now.date(),
        "yesterday" => now.date().yesterday().ok()?,
        // Digits alone could be meant as a number of seconds.
        _ if !day.contains('-') => return None,
        _ if day.contains(['T', 't']) => return written.parse().ok(),
        _ => day.parse().ok()?,
    };
    Some(day.to_datetime(time))
}

fn time_of(written: &str) -> Option<Time> {
    let (hour, rest) = written.split_once(':')?;
    format!("{:02}:{rest}", hour.parse::<u8>().ok()?).parse().ok()
}

#[cfg(test)]
mod tests {
    use jiff::tz::offset;

    use super::*;

    /// The clock shows 01:30 on 2 March, two hours ahead of UTC.
    fn read(written: &str) -> Result<String> {
        let now = "2026-03-01T23:30:00Z".parse().unwrap();
        moment_of(written, now, &TimeZone::fixed(offset(2))).map(|it| it.to_string())
    }

    #[test]
    fn lengths_days_and_times_are_read_by_the_local_clock() {
        for (written, moment) in [
            ("2H", "2026-03-01T21:30:00Z"),
            ("2 hours ago", "2026-03-01T21:30:00Z"),
            ("today", "2026-03-01T22:00:00Z"),
            ("Yesterday", "2026-02-28T22:00:00Z"),
            ("yesterday 18:00", "2026-03-01T16:00:00Z"),
            ("22:00", "2026-03-01T20:00:00Z"),
            ("1:15", "2026-03-01T23:15:00Z"),
            ("2026-02-20", "2026-02-19T22:00:00Z"),
            ("2026-02-20 9:05", "2026-02-20T07:05:00Z"),
            ("2026-02-20T09:05:30", "2026-02-20T07:05:30Z"),
            ("2026-02-20T09:05:00Z", "2026-02-20T09:05:00Z"),
        ] {
            assert_eq!(read(written).unwrap(), moment, "{written}");
        }
    }

    #[test]
    fn what_is_ambiguous_or_yet_to_come_is_refused_with_its_cause() {
        for (written, cause) in [
            ("2M", "minutes or months"),
            ("2026-03-03", "future"),
            ("today 9:00", "future"),
            ("12", "such as 12h"),
            ("20260220", "such as 12h"),
            ("2026-02-30", "such as 12h"),
            ("", "such as 12h"),
        ] {
            assert!(read(written).unwrap_err().message.contains(cause), "{written}");
        }
    }
}
