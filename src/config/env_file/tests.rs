use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::select;

use super::parse;
use crate::sys::properties::{seeded, text_of};

#[test]
fn a_value_is_its_own_text() {
    let cases = [
        ("A=pa$word ${HOME}", "pa$word ${HOME}"),
        ("export A = it's here # why\r\n", "it's here"),
        ("# note\n\nA=C:\\Users\\me#1", "C:\\Users\\me#1"),
        ("A='one\n\\n # two' # why", "one\n\\n # two"),
        (r#"A="a\"b\nc\\d\e""#, "a\"b\nc\\d\\e"),
        ("A=\nB=é", ""),
        ("B=1\rA=é", "é"),
    ];
    for (text, value) in cases {
        assert_eq!(parse(text).unwrap().get("A").unwrap(), value, "{text:?}");
    }
}

#[test]
fn an_error_gives_its_line() {
    for (text, line) in [("A=1\nsecret\nB=2", 2), ("\n\nA='open", 3), ("A='x'y", 1), ("=1", 1)] {
        assert_eq!(parse(text).unwrap_err().0, line, "{text:?}");
    }
}

const PIECES: &[&str] =
    &["A", "b_1", "=", "\nA=", "export ", "\n", " ", "\t", "#", "'", "\"", "\\", "n", "$A", "é"];

fn variables(text: &str) -> Result<BTreeMap<String, String>, usize> {
    let parsed = parse(text).map_err(|(line, _)| line)?;
    let text = |it: &std::ffi::OsString| it.to_str().unwrap().to_owned();
    Ok(parsed.iter().map(|(name, value)| (text(name), text(value))).collect())
}

/// The text of a good file, and what it sets.
fn good_file() -> impl Strategy<Value = (String, BTreeMap<String, String>)> {
    let before = select(&["", "export ", "  ", "\n# A='\n"][..]);
    let after = select(&["", " ", " # it's \"why\""][..]);
    let line = (before, "[A-C]{1,2}", text_of(PIECES, 8), any::<bool>(), after);
    prop::collection::vec(line, 0..6).prop_map(|lines| {
        let (mut text, mut set) = (String::new(), BTreeMap::new());
        for (before, name, value, is_single, after) in lines {
            let value = value.replace(['\0', '\r'], "");
            let written = match is_single && !value.contains('\'') {
                true => format!("'{value}'"),
                false => format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"")),
            };
            text += &format!("{before}{name}={written}{after}\n");
            set.insert(name, value);
        }
        (text, set)
    })
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn quoted_values_come_back_whole_with_any_line_ending(
        (text, set) in good_file(),
        ending in select(&["\n", "\r\n", "\r"][..]),
    ) {
        prop_assert_eq!(variables(&text.replace('\n', ending)), Ok(set));
    }

    #[test]
    fn a_bad_line_is_named_whatever_precedes_it(
        (text, _) in good_file(),
        bad in select(&["word\nA=1", "=1", "A B=1", "A='x' y", "A=\"x\n", "A=\0"][..]),
    ) {
        prop_assert_eq!(variables(&format!("{text}{bad}")), Err(text.lines().count() + 1));
    }

    #[test]
    fn any_text_gives_variables_that_a_process_can_take_or_one_of_its_lines(
        text in text_of(PIECES, 12),
    ) {
        let text = format!("A={text}");
        match variables(&text) {
            Ok(set) => for (name, value) in set {
                prop_assert!(!name.is_empty() && !name.contains(['=', '\0']));
                prop_assert!(!value.contains('\0'));
            },
            Err(line) => prop_assert!((1..=text.split(['\n', '\r']).count()).contains(&line)),
        }
    }
}
