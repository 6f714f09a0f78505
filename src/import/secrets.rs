//! Tells what may be a secret, by its name and by its look. In doubt, it is one.

use std::sync::LazyLock;

use regex::Regex;

static NAME: LazyLock<Regex> = LazyLock::new(|| {
    let anywhere = "secret|token|passw|passphrase|credential|cookie|bearer|signature|apikey|authoriz|connection.?str";
    let as_a_word = "keys?|pass|pwd?|pat|pin|auth|dsn|sig|jwt|salt|session|license|webhook|code";
    pattern(&format!("(?i){anywhere}|(key|pass|pwd)$|(^|[^a-z])({as_a_word})([^a-z]|$)"))
});
/// A name that ends so says where a secret is, or how it is used.
static ABOUT_ONE: LazyLock<Regex> =
    LazyLock::new(|| pattern("(?i)[_-](file|path|dir|type|mode|method|enabled)$|max.?tokens$"));
static LOOK: LazyLock<Regex> = LazyLock::new(|| {
    let known =
        r"\b(sk|pk|rk|gh[opsur]|github_pat|glpat|xox[a-z]|sbp|ntn|hf|npm|pypi|tvly)[_-][\w-]{6,}";
    let uuid = r"\b[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}\b";
    pattern(&format!(
        r"{known}|{uuid}|://[^/\s]*@|://[^/\s]*:[^\d/][^\s]*@|^[^\s/@:]+:[^\s/@]+@|(?i:\b(bearer|basic)\s+\S)|-----BEGIN"
    ))
});
/// As in `password=...`, `"token": ...` and `--key ...`.
static NAMED_VALUE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"([\w-]+)["']?\s*[=:]\s*[^\s&;]|(--[\w-]+)\s+[^\s-]"#));

/// A word of letters and digits this long is taken for a token.
#[derive(Clone, Copy)]
pub(super) enum Doubt {
    /// For the value of a variable or a header.
    Much = 6,
    /// For an argument.
    Some = 12,
    /// For a path, a URL or a package's name.
    Little = 20,
}

pub(super) fn is_named_so(name: &str) -> bool {
    NAME.is_match(name) && !ABOUT_ONE.is_match(name)
}

pub(super) fn looks_so(text: &str, doubt: Doubt) -> bool {
    let is_place =
        text.contains("://") || text.starts_with(['/', '.', '~', '@', '{']) && !text.contains('"');
    let length = if is_place { Doubt::Little } else { doubt } as usize;
    let is_token = |word: &str| {
        let has = |kind: fn(&u8) -> bool| word.as_bytes().iter().any(kind);
        let is_mixed = has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic);
        is_mixed && word.len() >= length
            || word.len() >= Doubt::Little as usize && has(u8::is_ascii_uppercase)
    };
    let mut names = NAMED_VALUE.captures_iter(text).filter_map(|it| it.get(1).or(it.get(2)));
    LOOK.is_match(text)
        || names.any(|name| is_named_so(name.as_str()))
        || text.split(|it: char| !it.is_ascii_alphanumeric()).any(is_token)
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("it is a valid pattern")
}
