use base64::prelude::*;
use proptest::prelude::*;
use proptest::sample::Index;

use super::*;
use crate::sys::properties::seeded;

const SECRET: &str = "QRS\"TQ";

fn pattern(text: &str) -> Regex {
    Regex::new(text).unwrap()
}

fn text() -> impl Strategy<Value = String> {
    let pieces = prop::sample::select(&["a", "é", " ", SECRET, "QRS\\\"TQ"][..]);
    prop::collection::vec(pieces, 0..12).prop_map(|pieces| pieces.concat())
}

#[test]
fn a_secret_is_masked_as_a_url_spells_it() {
    let masked = Secrets::of(["a_b/c+d="]).mask("?t=a_b%2Fc%2Bd%3D&/a_b/c%2Bd%3D&a_b");
    assert_eq!(masked, "?t=[secret]&/[secret]&a_b");
}

#[test]
fn a_secret_is_masked_within_base64_wherever_it_starts() {
    let secrets = Secrets::of(["correct-horse?>"]);
    for before in ["", "u", "u:", "me:"] {
        for engine in [BASE64_STANDARD, BASE64_URL_SAFE] {
            let masked = secrets.mask(&engine.encode(format!("{before}correct-horse?>!")));
            assert!(
                masked.contains("[secret]") && masked.len() <= "[secret]".len() + 8,
                "{masked}"
            );
        }
    }
}

#[test]
fn each_long_line_of_a_secret_is_masked_alone() {
    let secrets = Secrets::of(["{\r\n  0123456789abcdefghij\r\n}"]);
    assert_eq!(secrets.mask("key.pem:2:0123456789abcdefghij }"), "key.pem:2:[secret] }");
}

#[test]
fn only_what_is_redacted_is_kept_out_of_a_result() {
    let all = Secrets::of(["bound"]).and(&Secrets::redacting(["key"], [pattern("x+")], []));
    assert_eq!(all.mask("bound key xx"), "[secret] [secret] [secret]");
    assert_eq!(all.redacted().mask("bound key xx"), "bound [secret] [secret]");
}

#[test]
fn overlapping_secrets_leave_nothing_between_them() {
    let mut text = *b"ababab, abcd";
    Secrets::of(["abab", "abc", "bcd"]).blank(&mut text);
    assert_eq!(&text, b"******, ****");
}

#[test]
fn an_endless_match_is_not_held_back_for_ever() {
    let stream = [b'x'; 10 * PATTERN_MARGIN];
    let settled = Secrets::redacting([], [pattern("x+")], []).settled_length(&stream);
    assert_eq!(settled, 9 * PATTERN_MARGIN);
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn no_part_of_a_secret_shows_wherever_a_cut_falls(text in text(), cuts: [Index; 2]) {
        let mut cuts = cuts.map(|cut| cut.index(text.len() + 1));
        cuts.sort();
        let margin = Range { start: cuts[0], end: cuts[1] };
        let masked = Secrets::of([SECRET]).mask_bytes(text.as_bytes(), std::slice::from_ref(&margin));
        prop_assert!(!masked.iter().any(u8::is_ascii_uppercase), "{:?}", masked);
        let plain = Secrets::default().mask_bytes(text.as_bytes(), &[margin]);
        prop_assert_eq!(plain, [&text.as_bytes()[..cuts[0]], &text.as_bytes()[cuts[1]..]].concat());
    }

    #[test]
    fn a_stream_is_masked_as_its_whole_would_be(text in text(), size in 1..9_usize, is_pattern: bool) {
        let secrets = Secrets::redacting([SECRET], is_pattern.then(|| pattern("a ?é")), []);
        let (mut held, mut masked) = (Vec::new(), Vec::new());
        for chunk in text.as_bytes().chunks(size) {
            held.extend(chunk);
            let settled: Vec<_> = held.drain(..secrets.settled_length(&held)).collect();
            masked.extend(secrets.mask_bytes(&settled, &[]));
        }
        masked.extend(secrets.mask_bytes(&held, &[]));
        prop_assert_eq!(masked, secrets.mask(&text).into_bytes());
    }
}
