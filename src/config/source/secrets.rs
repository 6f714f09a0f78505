//! Finds the parts of a config that may be secret: every value but those known to be harmless.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::config::spans::Span;
use crate::model::names::is_name_character;

/// Settings that hold names, paths and limits, or tables of further settings.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "add_workspace", "allow", "approve", "arguments", "audit", "auth", "background", "cluster",
    "commands", "concurrency", "cwd", "data_dir", "default_role", "delegates", "deny", "drain",
    "elicitation", "env_file", "expect", "extends", "folders", "hide", "hosts", "http", "idle_timeout", "issuers",
    "instructions", "key_file", "level", "locked", "max_output", "memory", "metrics", "namespace", "network",
    "path", "pool_memory", "prefix", "preload", "private_network", "processes", "programs", "public_key_file",
    "prompts", "python", "rate", "read", "read_only", "read_only_tools", "resources", "recursive", "require_pinned_kernel", "reuse", "roles", "rules",
    "sandbox", "servers", "sessions", "start_timeout", "state", "state_per_subject", "stdin",
    "strict", "tenant", "tenants", "timeout", "timeouts", "tool", "tools", "total_memory",
    "validate", "version", "workspace", "worktrees", "write",
];
/// Other settings whose name is worth showing on a line that does not parse.
#[rustfmt::skip]
const SENSITIVE: &[&str] = &[
    "bind", "command", "env", "file", "from", "headers", "oauth", "override", "pass_env", "redact", "require", "secrets",
    "url",
];
/// Their keys are names that the author chose, each for a table of settings.
const NAMED_TABLES: &[&str] = &["override", "programs", "roles", "secrets", "servers", "tenants"];
/// A word this long with a digit in it is more likely a token than a name.
const TOKEN_LENGTH: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Holds {
    Settings,
    NamedTables,
    Durations,
    Secrets,
}

pub(super) fn in_document(text: &str, document: &DeTable<'_>) -> Vec<Span> {
    let mut search = Search { text, found: Vec::new() };
    search.table(document, Holds::Settings);
    search.found.sort_by_key(|span| span.start);
    search.found
}

/// All of `line` but a known key or header at its start, since nothing says where a value ends.
pub(super) fn in_unparsed(line: &str) -> Option<Span> {
    let name = line.trim_start().trim_start_matches('[');
    let rest = name.trim_start_matches(|it| is_name_character(it) || it == '.');
    let name = &name[..name.len() - rest.len()];
    let first = name.split('.').next().unwrap_or_default();
    let is_known = (HARMLESS.contains(&first) || SENSITIVE.contains(&first)) && !is_suspect(name);
    let after = rest
        .trim_start()
        .strip_prefix(['=', ':'])
        .or_else(|| rest.starts_with(']').then(|| rest.trim_start_matches(']')));
    let secret = after.filter(|_| is_known).unwrap_or(line).trim_start();
    (!secret.is_empty()).then(|| line.len() - secret.len()..line.len())
}

struct Search<'a> {
    text: &'a str,
    found: Vec<Span>,
}

impl Search<'_> {
    fn table(&mut self, table: &DeTable<'_>, holds: Holds) {
        for (key, value) in table {
            self.add_if_suspect(key.span());
            let (name, is_table) = (key.get_ref().as_ref(), value.get_ref().is_table());
            let inner = match holds {
                Holds::Settings if is_table && NAMED_TABLES.contains(&name) => Holds::NamedTables,
                Holds::Settings if name == "timeouts" => Holds::Durations,
                Holds::Settings if HARMLESS.contains(&name) => Holds::Settings,
                Holds::NamedTables if is_table => Holds::Settings,
                Holds::Durations if !is_table => Holds::Durations,
                _ => Holds::Secrets,
            };
            self.value(value, inner);
        }
    }

    fn value(&mut self, value: &Spanned<DeValue<'_>>, holds: Holds) {
        match value.get_ref() {
            DeValue::Table(table) => self.table(table, holds),
            DeValue::Array(items) => items.iter().for_each(|item| self.value(item, holds)),
            _ if holds == Holds::Secrets => self.found.push(value.span()),
            _ => self.add_if_suspect(value.span()),
        }
    }

    fn add_if_suspect(&mut self, span: Span) {
        if self.text.get(span.clone()).is_none_or(is_suspect) {
            self.found.push(span);
        }
    }
}

/// Whether a URL, an assignment, a key or a token may have been pasted where none belongs.
///
/// With `#` among these, any that is left in sight starts a comment.
fn is_suspect(text: &str) -> bool {
    let is_token =
        |word: &str| word.len() >= TOKEN_LENGTH && word.contains(|it: char| it.is_ascii_digit());
    text.contains("://")
        || text.contains(['=', '@', '#', '\n'])
        || text.split(|it| !is_name_character(it)).any(is_token)
}
