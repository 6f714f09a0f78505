use super::{PlainUri, expand, is_from_template};

fn is_readable(uri: &str, allowed: &str, denied: &str) -> bool {
    PlainUri::of(uri).is_some_and(|it| it.is_surely_in(allowed) && !it.may_be_in(denied))
}

#[test]
fn no_spelling_leaves_an_allowed_folder() {
    let is_readable = |uri| is_readable(uri, "file:///docs/*.md", "none");
    for uri in ["file:///docs/a.md", "file:///docs/a..b/c%20d.md", "file:///docs/.hidden.md"] {
        assert!(is_readable(uri), "{uri}");
    }
    let climbs = ["..", "%2e%2E", ".%2e", "%252e%252e", ".\t.", "..;x", ".. ", "\u{ff0e}\u{ff0e}"];
    for climb in climbs.into_iter().chain(["%c0%ae%c0%ae", "%252525252e."]) {
        for slash in ["/", "\\", "%2f", "%5C"] {
            let uri = format!("file:///docs/x{slash}{climb}{slash}key.md");
            assert!(!self::is_readable(&uri, "file:///docs/*.md", "none"), "{uri}");
        }
    }
    for end in ["#.md", "?.md", "%00.md", "%3F.md"] {
        let uri = format!("file:///docs/key.pem{end}");
        assert!(!self::is_readable(&uri, "file:///docs/*.md", "none"), "{uri}");
    }
}

#[test]
fn no_spelling_gets_round_a_denial() {
    #[rustfmt::skip]
    let cases: [(&str, &str, &[&str]); 5] = [
        ("docs://secret", "docs://secrets", &[
            "docs://secret", "DOCS://Secret", "docs://%73ecret", "docs://secret/", "docs://secret#x",
            "docs://secret?x", "docs://me@secret:80", "docs:secret", "docs://secret.", " docs://secret",
        ]),
        ("file:///srv/keys/*", "file:///srv/keystone", &[
            "file://localhost/srv/keys/a", "file:///srv//keys/a", "file:/srv/keys/a", "file:///srv/keys",
            "file:///srv/./keys/a", "file:///srv\\keys\\a", "file:///srv/keys;v=1/a", "file:///srv%2Fkeys/a",
        ]),
        ("https://hr.example/*", "https://hr.example.org/a", &[
            "https:///hr.example:443/a", "https://hr%E3%80%82example/a", "https://h%C2%ADr.example/a",
        ]),
        ("https://k\u{f6}ln.example/*", "https://koln.example/a", &["https://xn--kln-sna.example/a"]),
        ("*/caf\u{e9}.txt", "docs://a/cafe.txt", &["docs://a/cafe\u{301}.txt", "docs://a/caf%C3%A9.txt"]),
    ];
    for (denied, other, spellings) in cases {
        assert!(is_readable(other, "*", denied), "{other}");
        for uri in spellings {
            assert!(!is_readable(uri, "*", denied), "{uri}");
        }
    }
}

#[test]
fn a_pattern_may_hold_a_query_and_matches_a_template() {
    assert!(is_readable("find://items?q=a", "find://items?q=*", "none"));
    assert!(!is_readable("find://itemsXq=a", "find://items?q=*", "none"));
    assert!(is_readable("docs://pages/{name}{?lang}", "docs://pages/*", "none"));
    for (uri, pattern) in [
        ("https://a.example", "https://a.example"),
        ("https://k\u{f6}ln.example/a", "https://k\u{f6}ln.example/*"),
    ] {
        assert!(is_readable(uri, pattern, "none"), "{uri}");
    }
    assert!(!is_readable("https://hr.example\\.pub.example/a", "https://*.pub.example/*", "none"));
    assert!(is_from_template("docs://pages/a?lang=de", "docs://pages/{name}{?lang}"));
    assert!(!is_from_template("docs://other/a", "docs://pages/{name}"));
    assert_eq!(expand("a://b{/c}/{d}", |name| (name == "c").then_some("x")), "a://b/x/{d}");
}
