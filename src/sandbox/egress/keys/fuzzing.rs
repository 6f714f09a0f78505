//! A request that an `allow` lets through stays within it, however a server reads its path.

use std::sync::LazyLock;

use hyper::Request;
use icu_normalizer::ComposingNormalizerBorrowed;
use percent_encoding::percent_decode_str;

use super::{MAX_QUOTED_BYTES, check};
use crate::model::network::{RequestRule, SecretRule};
use crate::sys::fuzzing::Check;

static BENEATH: LazyLock<SecretRule> = LazyLock::new(|| allowing("GET /a/**".parse().unwrap()));
static BETWEEN: LazyLock<SecretRule> = LazyLock::new(|| allowing("* /b/*/c".parse().unwrap()));

impl Check {
    /// A request's target, and perhaps on a second line a rule.
    pub(crate) fn request_path(bytes: &[u8]) {
        let Ok(text) = str::from_utf8(bytes) else { return };
        let (target, rule) = text.split_once('\n').unzip();
        let Ok(request) = Request::get(target.unwrap_or(text)).body(()) else { return };
        let path = request.uri().path();
        stays_within(&request, &BENEATH, |steps| steps.first().is_some_and(|it| it == "a"));
        stays_within(
            &request,
            &BETWEEN,
            |steps| matches!(steps, [b, _, c] if b == "b" && c == "c"),
        );
        let Some(Ok(rule)) = rule.map(str::parse::<RequestRule>) else { return };
        let written = rule.to_string();
        let own_path = written.split_once(' ').unwrap().1;
        if rule.matches("GET", path) && !own_path.contains(['*', '[', '{']) {
            assert_eq!(decoded(path, 8), decoded(own_path, 8), "a rule with no wildcard has one");
        }
        if let Err(refusal) = check(&request, &allowing(rule))
            && let Some((_, advice)) = refusal.split_once("To allow it, add ")
            && path.is_ascii()
            && path.len() <= MAX_QUOTED_BYTES
        {
            let entry = advice.strip_suffix(" to its `allow`").unwrap();
            let entry: RequestRule = serde_json::from_str(entry).expect("the advice is no rule");
            assert!(entry.matches("GET", path), "{entry} does not allow it");
            assert!(!entry.matches("GET", &format!("{path}x")), "{entry} allows more");
        }
    }
}

fn allowing(rule: RequestRule) -> SecretRule {
    let (name, stand_in, hosts) = Default::default();
    SecretRule { name, stand_in, hosts, allow: Some(vec![rule]) }
}

fn stays_within(request: &Request<()>, rule: &SecretRule, is_within: fn(&[String]) -> bool) {
    if check(request, rule).is_err() {
        return;
    }
    let path = request.uri().path();
    let url = url::Url::parse(&format!("http://host.example{path}")).unwrap();
    assert!(rule.allows("GET", url.path()), "{path} is refused as {}", url.path());
    for (decodings, folds) in [(1, false), (1, true), (2, false), (8, true)] {
        let steps = resolved(&decoded(path, decodings), folds);
        assert!(is_within(&steps), "a server may read {path} as {steps:?}");
    }
}

fn decoded(path: &str, times: usize) -> String {
    (0..times).fold(path.to_owned(), |it, _| percent_decode_str(&it).decode_utf8_lossy().into())
}

/// As a server does that has the habits of C, Tomcat and Windows at once.
fn resolved(path: &str, folds: bool) -> Vec<String> {
    let path = path.split(['\0', '?', '#']).next().unwrap();
    let path = Vec::from_iter(path.split('/').filter_map(|it| it.split(';').next())).join("/");
    let folded = ComposingNormalizerBorrowed::new_nfkc().normalize(&path);
    let mut steps = Vec::new();
    for step in if folds { folded.as_ref() } else { path.as_str() }.split(['/', '\\']) {
        match step.trim_end_matches(' ') {
            ".." => drop(steps.pop()),
            dot if dot == "." || step.is_empty() => {}
            _ => steps.push(step.to_owned()),
        }
    }
    steps
}
