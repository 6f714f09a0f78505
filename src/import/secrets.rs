//! Tells what may be a secret, by its name and by its look. In doubt, it is one.

use std::sync::LazyLock;

use regex::Regex;

/// A query may hold a URL that has one too.
const MAX_QUERIES: usize = 8;

static NAME: LazyLock<Regex> = LazyLock::new(|| {
    let anywhere = "secret|token|passw|phrase|mnemonic|credential|cookie|bearer|signature|apikey|authoriz|connection.?str";
    let as_a_word = "keys?|pass|pwd?|pat|pin|auth|dsn|sig|jwt|salt|session|license|webhook|code";
    pattern(&format!("(?i){anywhere}|(key|pass|pwd)$|(^|[^a-z])({as_a_word})([^a-z]|$)"))
});
/// A name that ends so says where a secret is, or how it is used.
static ABOUT_ONE: LazyLock<Regex> = LazyLock::new(|| {
    let ends = "[_-](file|path|dir|root|type|mode|method|enabled|limit|count)|(max|min)\\w*.?tokens|auth.?url";
    pattern(&format!("(?i)({ends}|(project|space).?key)$|^-*no-"))
});
/// Of a file that holds a key, or of a version of something.
static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^[/~.][\w/. -]*\.(json|pem|crt)$|^(python|llama|qwen|gemma|utf|sqlite|oauth|sha)\d[\w.:-]{0,6}$",
    )
});
static LOOK: LazyLock<Regex> = LazyLock::new(|| {
    let known =
        r"\b(sk|pk|rk|gh[opsur]|github_pat|glpat|xox[a-z]|sbp|ntn|hf|npm|pypi|tvly)[_-][\w-]{6,}";
    let uuid = r"\b[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}\b";
    let with_user =
        r"://[^/\s]*@|://[^/\s]*:[^\d/][^\s]*@|^[^\s/@:]+:[^\s/@]+@|\w/[^\s/@]+@[\w.-]+:\d";
    let password = r"^-p[^\s=]*[A-Za-z][^\s=]*[^a-z\s=]|^\w+:[^\s/]*[!#%^*]";
    pattern(&format!(
        r"{known}|{uuid}|{with_user}|{password}|(?i:\b(bearer|basic)\s+\S)|-----BEGIN"
    ))
});
/// As in `password=...`, `"token": ...` and `--key ...`.
static NAMED_VALUE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"([\w-]+)\\*["']?\s*[=:]\s*[^\s&;]|(--[\w-]+)\s+[^\s-]"#));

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

pub(super) fn may_be_one(name: &str, text: &str, doubt: Doubt) -> bool {
    let is_switch = matches!(&*text.to_lowercase(), "" | "true" | "false" | "0" | "1");
    let is_login = matches!(name, "-u" | "--user") && text.contains(':');
    let is_named = is_named_so(name) && !(text.contains('/') && HARMLESS.is_match(text));
    !is_switch && (is_named || is_login || !HARMLESS.is_match(text) && looks_so(text, doubt))
}

pub(super) fn is_named_so(name: &str) -> bool {
    NAME.is_match(name) && !ABOUT_ONE.is_match(name)
}

pub(super) fn looks_so(text: &str, doubt: Doubt) -> bool {
    let queries = std::iter::successors(Some((text, doubt)), |&(text, _)| {
        Some((text.split_once('?').filter(|_| is_place(text))?.1, Doubt::Some))
    });
    queries.take(1 + MAX_QUERIES).any(|(text, doubt)| shows_one(text, doubt))
}

fn is_place(text: &str) -> bool {
    text.contains("://") || text.starts_with(['/', '.', '~', '@', '{']) && !text.contains('"')
}

fn shows_one(text: &str, doubt: Doubt) -> bool {
    let length = if is_place(text) { Doubt::Little } else { doubt } as usize;
    let is_token = |word: &str| {
        let has = |kind: fn(&u8) -> bool| word.as_bytes().iter().any(kind);
        let capitals = word.bytes().filter(u8::is_ascii_uppercase).count();
        let is_mixed = has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic);
        is_mixed && word.len() >= length
            || word.len() >= Doubt::Little as usize && 4 * capitals >= word.len()
    };
    let mut names = NAMED_VALUE.captures_iter(text).filter_map(|it| it.get(1).or(it.get(2)));
    LOOK.is_match(&text.replace("://git@", "://"))
        || names.any(|name| is_named_so(name.as_str()))
        || text.split(|it: char| !it.is_ascii_alphanumeric()).any(is_token)
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("it is a valid pattern")
}
