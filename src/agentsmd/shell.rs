//! The little shell syntax that needs no shell: quotes, comments, `&&`, `cd` and variables.

use super::extraction::{Reason, Step};
use super::paths::{descend, is_script};
use super::words;

/// Every step copies what `cd` and `export` have set, so that must stay small.
const MAX_CARRIED_BYTES: usize = 512;
const MAX_CARRIED_VARIABLES: usize = 16;

/// What the unquoted signs of a line mean.
#[derive(Default)]
pub(super) struct Scan {
    pub(super) comment: Option<usize>,
    /// A quote that starts a word, unlike an apostrophe, and is not closed.
    pub(super) open_quotation: Option<char>,
    pub(super) ends_in_backslash: bool,
    pub(super) has_heredoc: bool,
    needs_shell: bool,
    /// Where each `&&` is.
    ands: Vec<usize>,
}

pub(super) fn scan(line: &str) -> Scan {
    let mut scan = Scan::default();
    let (mut quote, mut previous, mut is_in_braces) = (None, ' ', false);
    let mut letters = line.char_indices().peekable();
    while let Some((at, letter)) = letters.next() {
        let next = letters.peek().map(|&(_, next)| next);
        let starts_word = matches!(previous, ' ' | '\t' | '&');
        scan.needs_shell |= letter.is_control() && letter != '\t';
        match (quote, letter) {
            (Some(open), _) if letter == open => (quote, scan.open_quotation) = (None, None),
            (Some('\''), _) => {}
            (_, '\\') => {
                let escaped = letters.next();
                scan.ends_in_backslash = escaped.is_none();
                scan.needs_shell |= escaped.is_none_or(|(_, letter)| letter.is_control());
            }
            (_, '`') => scan.needs_shell = true,
            (_, '$') => {
                let signs = if quote.is_some() { "_{(@*?#!$-" } else { "_{(@*?#!$-'\"" };
                scan.needs_shell |= next.is_some_and(|n| n.is_alphanumeric() || signs.contains(n));
            }
            (Some(_), _) => {}
            (None, '\'' | '"') => {
                quote = Some(letter);
                scan.open_quotation = quote.filter(|_| !previous.is_alphanumeric());
            }
            (None, '#') if starts_word => {
                scan.comment = Some(at);
                break;
            }
            (None, '&') if next == Some('&') => {
                letters.next();
                scan.ands.push(at);
            }
            (None, '|' | ';' | '&' | '<' | '>' | '(' | ')' | '*' | '?') => {
                scan.needs_shell = true;
                scan.has_heredoc |= letter == '<' && next == Some('<');
            }
            (None, '~') => scan.needs_shell |= starts_word || previous == '=',
            (None, '{' | '}' | ' ') => is_in_braces = letter == '{',
            (None, ',') => scan.needs_shell |= is_in_braces,
            (None, '.') => scan.needs_shell |= is_in_braces && previous == '.',
            (None, _) => {}
        }
        previous = letter;
    }
    scan.needs_shell |= quote.is_some();
    scan
}

/// Where a shell would be after the lines so far.
#[derive(Clone, Default)]
pub(super) struct Shell {
    cwd: Vec<String>,
    env: Vec<(String, String)>,
    /// Variables that are set, but that no program sees until they are exported.
    unexported: Vec<(String, String)>,
    /// A line such as `source` or `unset` changed the environment in a way that no step can hold.
    pub(super) is_env_unknown: bool,
    /// Why nothing can run from here on.
    pub(super) problem: Option<Reason>,
}

impl Shell {
    /// The programs that `code` starts. With a problem, they are only a guess.
    pub(super) fn read(&mut self, code: &str) -> Vec<Step> {
        let scan = scan(code);
        if scan.needs_shell {
            self.problem = Some(Reason::NeedsShell);
        }
        let starts = [0].into_iter().chain(scan.ands.iter().map(|at| at + "&&".len()));
        let ends = scan.ands.iter().copied().chain([code.len()]);
        starts.zip(ends).filter_map(|(start, end)| self.read_simple(&code[start..end])).collect()
    }

    fn read_simple(&mut self, code: &str) -> Option<Step> {
        let by_spaces = || code.split_whitespace().map(str::to_owned).collect();
        let mut argv = shlex::split(code).unwrap_or_else(by_spaces);
        let own_env: Vec<_> = argv.iter().map_while(|word| assignment(word)).collect();
        argv.drain(..own_env.len());
        self.is_env_unknown |= obscures_env(&argv);
        match argv.first().map(String::as_str) {
            None if own_env.is_empty() => self.problem = Some(Reason::NeedsShell),
            None => own_env.into_iter().for_each(|variable| self.assign(variable)),
            Some("cd" | "pushd") => self.enter(&argv[1..]),
            Some("popd") => self.problem = Some(Reason::NeedsShell),
            Some("export") => argv[1..].iter().for_each(|word| self.export(word)),
            Some(program) => {
                // `scripts/test` and `./scripts/test` are one command.
                if is_script(program) && !program.starts_with("./") {
                    argv[0].insert_str(0, "./");
                }
                let mut env = self.env.clone();
                own_env.into_iter().for_each(|variable| set(&mut env, variable));
                return Some(Step { argv, cwd: self.cwd.join("/"), env });
            }
        }
        let variables =
            self.env.iter().chain(&self.unexported).flat_map(|(name, value)| [name, value]);
        let bytes: usize = self.cwd.iter().chain(variables).map(|text| text.len() + 1).sum();
        if bytes > MAX_CARRIED_BYTES || self.env.len() > MAX_CARRIED_VARIABLES {
            *self = Self { problem: Some(Reason::TooLong), ..Self::default() };
        }
        None
    }

    fn assign(&mut self, variable: (String, String)) {
        let is_exported = self.env.iter().any(|(name, _)| *name == variable.0);
        set(if is_exported { &mut self.env } else { &mut self.unexported }, variable);
    }

    fn export(&mut self, word: &str) {
        let earlier = || self.unexported.iter().find(|(name, _)| name == word).cloned();
        if let Some(variable) = assignment(word).or_else(earlier) {
            self.unexported.retain(|(name, _)| *name != variable.0);
            set(&mut self.env, variable);
        }
    }

    fn enter(&mut self, arguments: &[String]) {
        let is_inside = match arguments {
            [path] => !path.starts_with('-') && descend(&mut self.cwd, path),
            _ => false,
        };
        if !is_inside {
            self.problem.get_or_insert(Reason::OutsideRoot);
        }
    }
}

/// A step can add variables, but cannot remove an inherited one or read them from a script.
fn obscures_env(argv: &[String]) -> bool {
    let [program, first, ..] = argv else { return false };
    match program.as_str() {
        "source" | "." => !words::VENV_ACTIVATORS.iter().any(|ending| first.ends_with(ending)),
        "export" => first.starts_with('-'),
        "set" => first == "-a",
        "unset" => true,
        _ => false,
    }
}

fn assignment(word: &str) -> Option<(String, String)> {
    let (name, value) = word.split_once('=')?;
    let is_name = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    is_name.then(|| (name.to_owned(), value.to_owned()))
}

fn set(env: &mut Vec<(String, String)>, variable: (String, String)) {
    env.retain(|(name, _)| *name != variable.0);
    env.push(variable);
}
