use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::select;

use super::{MAX_NAME_LENGTH, MAX_NAMES, of};
use crate::sys::properties::{seeded, text_of};

const PIECES: &[&str] = &[
    "\nimport ",
    "\nfrom ",
    " import ",
    " as ",
    "a",
    "B",
    ".",
    ",",
    " ",
    "(",
    ";",
    "#",
    "é",
    "\0",
];

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn what_is_imported_is_found_however_the_file_is_saved(
        imports in prop::collection::vec((0..4, "[a-z]{1,3}", "[a-z]{1,3}"), 0..8),
        indent in select(&["", "    ", "\t"][..]),
        (start, ending) in select(&[("", "\n"), ("\u{feff}", "\r\n")][..]),
    ) {
        let (mut source, mut expected) = (start.to_owned(), BTreeSet::new());
        for (form, a, b) in imports {
            let (line, modules) = match form {
                0 => (format!("import {a} as x, {b}  # why"), vec![a, b]),
                1 => (format!("import {a}.{b}"), vec![format!("{a}.{b}")]),
                2 => (format!("from {a} import Class, {b}"), vec![format!("{a}.{b}"), a]),
                _ => (format!("# import {a}"), vec![]),
            };
            source += &format!("{indent}{line}{ending}");
            expected.extend(modules);
        }
        prop_assert_eq!(of(&source), Vec::from_iter(expected));
    }

    #[test]
    fn any_text_gives_a_bounded_list_of_plain_names(text in text_of(PIECES, 30), more in 0..400_usize) {
        let many: String = (0..more).map(|n| format!("\nimport m{n}, {}", "n".repeat(n))).collect();
        let names = of(&(text + &many));
        prop_assert!((more.min(MAX_NAMES)..=MAX_NAMES).contains(&names.len()));
        for name in names {
            prop_assert!(name.len() <= MAX_NAME_LENGTH);
            prop_assert!(name.chars().all(|c| c.is_ascii_alphanumeric() || "._".contains(c)));
        }
    }
}
