use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::select;

use super::{LONGEST, MAX_GLOB_BYTES, Pattern, Rate, Seconds, Size};
use crate::sys::properties::{seeded, text_of};

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "0", "1", "9", "18446744073709551615", "999999999", ".", "-", "e", " ", "/", "s", "ns", "ms", "m", "h", "y",
    "B", "KiB", "EB", "inf", "nan",
];
const GLOB_PIECES: &[&str] =
    &["a", "*", "**", "?", "/", "[", "]", "[!a-z]", "-", "{", "}", ",", "{a,*}", "\\", "é"];
const TIME_UNITS: &[(&str, u64)] = &[("s", 1), ("m", 60), ("h", 3600), ("d", 86_400)];
const SIZE_UNITS: &[(&str, u64)] =
    &[("", 1), ("B", 1), ("kB", 1000), ("KiB", 1 << 10), ("MiB", 1 << 20), (" gib", 1 << 30)];

fn matches_by_definition(glob: &[u8], name: &[u8]) -> bool {
    match (glob, name) {
        ([], _) => name.is_empty(),
        ([b'*', rest @ ..], _) => (0..=name.len()).any(|n| matches_by_definition(rest, &name[n..])),
        ([wanted, rest @ ..], [found, others @ ..]) => {
            (*wanted == b'?' || wanted == found) && matches_by_definition(rest, others)
        }
        _ => false,
    }
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn a_number_and_a_unit_mean_their_product(
        count in 1..3000_u64,
        (time_unit, seconds) in select(TIME_UNITS),
        (size_unit, bytes) in select(SIZE_UNITS),
    ) {
        let duration = Duration::from_secs(count * seconds);
        for text in [format!("{count}{time_unit}"), duration.as_secs().to_string()] {
            prop_assert_eq!(text.parse::<Seconds>().unwrap().0, duration);
            prop_assert_eq!(format!("7/{text}").parse::<Rate>().unwrap().period, duration);
        }
        let rate: Rate = format!("{count} / {time_unit}").parse().unwrap();
        prop_assert_eq!((u64::from(rate.calls.get()), rate.period.as_secs()), (count, seconds));
        prop_assert_eq!(format!("{count}{size_unit}").parse::<Size>().unwrap().0, count * bytes);
    }

    #[test]
    fn any_text_is_a_value_in_range_or_an_error_that_quotes_it(text in text_of(PIECES, 6)) {
        let in_range = |duration: Duration| !duration.is_zero() && duration <= LONGEST;
        for outcome in [
            text.parse().map(|Seconds(duration)| in_range(duration)),
            text.parse().map(|Size(bytes)| bytes > 0),
            text.parse().map(|rate: Rate| in_range(rate.period)),
        ] {
            let quoted = format!("{text:?}");
            prop_assert!(outcome.unwrap_or_else(|error| error.starts_with(&quoted)));
        }
    }

    #[test]
    fn a_rates_period_is_a_bare_unit_or_reads_as_a_duration(period in text_of(PIECES, 4)) {
        let rate = format!("5/{period}").parse::<Rate>().ok();
        if !period.trim().starts_with(char::is_alphabetic) {
            let duration = period.trim().parse::<Seconds>().ok();
            prop_assert_eq!(rate.map(|rate| rate.period), duration.map(|it| it.0));
        }
    }

    #[test]
    fn stars_and_question_marks_match_as_in_a_shell(glob in "[abA_*?]{0,5}", name in "[abA_]{1,4}") {
        let expected = matches_by_definition(glob.as_bytes(), name.as_bytes());
        prop_assert_eq!(glob.parse::<Pattern>().unwrap().matches(&name), expected);
    }
}

proptest! {
    #![proptest_config(seeded(15))]

    #[test]
    fn a_pattern_of_any_length_is_refused_or_survives_a_token(piece in text_of(GLOB_PIECES, 5)) {
        let longest = piece.repeat(MAX_GLOB_BYTES / piece.len().max(1));
        for pattern in [&piece, &longest].into_iter().flat_map(|text| text.parse::<Pattern>()) {
            prop_assert_eq!(serde_json::to_value(&pattern).unwrap(), pattern.as_str());
        }
        let error = format!("{piece}{}", "?*".repeat(200_000)).parse::<Pattern>().unwrap_err();
        prop_assert!(error.contains("4096 bytes"));
    }
}
