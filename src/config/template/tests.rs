use proptest::prelude::*;

use super::fill;
use crate::sys::properties::{seeded, text_of};

const PIECES: &[&str] = &["{", "}", "{a}", "{}", "a", "é", "\n"];

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn placeholders_that_stand_for_themselves_change_nothing(text in text_of(PIECES, 10)) {
        let filled = fill(&text, |name| Ok::<_, ()>(["{", name, "}"].concat()));
        prop_assert_eq!(filled, Ok(text));
    }

    #[test]
    fn each_is_filled_once_in_order_and_the_first_unknown_one_is_the_error(
        parts in prop::collection::vec(("[a}é]{0,3}", text_of(PIECES, 4)), 1..5),
        known in 0..6_usize,
    ) {
        let numbered = parts.iter().enumerate();
        let text: String = numbered.map(|(index, (plain, _))| format!("{plain}{{{index}}}")).collect();
        let filled = fill(&text, |name| {
            let index: usize = name.parse().unwrap();
            if index < known { Ok(parts[index].1.clone()) } else { Err(index) }
        });
        let whole = parts.iter().map(|(plain, value)| format!("{plain}{value}")).collect();
        prop_assert_eq!(filled, if known < parts.len() { Err(known) } else { Ok(whole) });
    }
}
