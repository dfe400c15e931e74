//! Cutting a period into the bars of a chart, by the clock of the person who reads it.

use jiff::{SignedDuration, Timestamp, civil::Time, tz::TimeZone};

/// In microseconds, as the ids of entries are.
pub const MINUTE: i64 = 60_000_000;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

const WIDTHS: [i64; 6] = [2 * MINUTE, 15 * MINUTE, HOUR, 6 * HOUR, DAY, 3 * DAY];
const MAX_BARS: i64 = 36;

/// When each bar starts, in rising order. The first starts at `since`, and the others on whole minutes.
pub fn starts(since: i64, now: i64, zone: &TimeZone) -> Vec<i64> {
    let length = now.saturating_sub(since).max(0);
    let fitting = WIDTHS.into_iter().find(|width| length / width < MAX_BARS);
    let width = fitting.unwrap_or((length / MAX_BARS / DAY + 1) * DAY);
    let first_day = zone.to_datetime(Timestamp::from_microsecond(since).unwrap_or_default()).date();
    let midnight = first_day.to_datetime(Time::midnight());
    let start_of = |bar: i64| {
        let distance = SignedDuration::from_micros(bar.checked_mul(width)?);
        // Wide bars follow the clock when it changes for the summer. Narrow ones keep their length.
        let start = match width > HOUR {
            true => zone.to_timestamp(midnight.checked_add(distance).ok()?),
            false => zone.to_timestamp(midnight).ok()?.checked_add(distance),
        };
        Some(start.ok()?.as_microsecond().div_euclid(MINUTE) * MINUTE)
    };
    let later = (1..).map_while(start_of).take_while(|&start| start <= now);
    let mut starts = vec![since];
    starts.extend(later.filter(|&start| start > since));
    starts.dedup();
    starts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn days_start_at_midnight_on_both_sides_of_a_change_of_the_clocks() {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let since = "2026-03-15T10:20:30Z".parse::<Timestamp>().unwrap().as_microsecond();
        let starts = starts(since, since + 30 * DAY, &zone);
        assert_eq!((starts[0], starts.len()), (since, 31));
        for start in &starts[1..] {
            let local = zone.to_datetime(Timestamp::from_microsecond(*start).unwrap());
            assert_eq!(local.time(), Time::midnight());
        }
    }

    #[test]
    fn a_period_that_has_not_begun_has_one_bar() {
        let last = Timestamp::MAX.as_microsecond();
        assert_eq!(starts(last, 20_000 * DAY, &TimeZone::UTC), [last]);
    }
}
