//! Decides which mentions become tools.

use std::collections::HashSet;

use super::extraction::{Command, Extraction, Reason, Skipped, Step};
use super::markdown::{Document, Snippet};
use super::marked::Marked;
use super::mention::Mention;
use super::options::Options;
use super::paths::is_script;
use super::shell::Shell;
use super::{naming, rules, words};
use crate::sys::text::printable;

/// Bounds the work for one command, some of which grows faster than its length.
const MAX_COMMAND_BYTES: usize = 4096;

struct Candidate<'a> {
    mention: &'a Mention,
    heading: Option<&'a str>,
    is_span: bool,
    steps: Vec<Step>,
    /// What rules it out whatever the options say.
    obstacle: Option<Reason>,
}

/// Finds the commands in `document` that can run as they stand, and names them.
#[must_use]
pub fn extract(document: &Document, options: &Options) -> Extraction {
    judged(known(document, options).collect(), options)
}

/// `None`, at little cost, if more than `limit` mentions look like commands.
pub(crate) fn extract_at_most(
    limit: usize,
    document: &Document,
    options: &Options,
) -> Option<Extraction> {
    let all: Vec<_> = known(document, options).take(limit + 1).collect();
    (all.len() <= limit).then(|| judged(all, options))
}

fn known<'a>(document: &'a Document, options: &Options) -> impl Iterator<Item = Candidate<'a>> {
    let blocks = document.blocks.iter().flat_map(|block| candidates(block, false));
    let spans = document.spans.iter().flat_map(|span| candidates(span, true));
    blocks.chain(spans).filter(|one| one.is_known(options) || one.is_listed(&options.include))
}

fn judged(all: Vec<Candidate<'_>>, options: &Options) -> Extraction {
    let judge = Judge::new(&all, options);
    let verdicts: Vec<_> = all
        .iter()
        .filter(|one| one.is_command() || one.is_listed(&options.include))
        .map(|one| (one, judge.reason(one)))
        .collect();

    // Names are settled before the overrides, so that an override never moves one.
    let (mut seen, mut taken) = (HashSet::new(), HashSet::new());
    let accepted = verdicts.iter().filter(|(_, reason)| reason.is_none());
    let mut commands = named(accepted.map(|(one, _)| *one), true, &mut seen, &mut taken);
    if !options.include.is_empty() {
        let runnable = verdicts.iter().map(|(one, _)| *one).filter(|one| one.obstacle.is_none());
        let others = named(runnable, false, &mut seen, &mut taken);
        let included = chosen(&others, &all, &options.include);
        commands.extend(others.into_iter().filter(|other| included.contains(&other.steps)));
    }
    let excluded = chosen(&commands, &all, &options.exclude);
    commands.retain(|command| !excluded.contains(&command.steps));

    let offered: HashSet<_> = commands.iter().map(|command| &command.steps).collect();
    let mut skipped: Vec<_> = verdicts
        .iter()
        .filter(|(one, _)| one.obstacle.is_some() || !offered.contains(&one.steps))
        .map(|(one, reason)| Skipped {
            line: one.mention.line,
            text: one.text(),
            reason: reason.unwrap_or(Reason::Excluded),
        })
        .collect();
    skipped.sort_by_key(|skip| skip.line);
    Extraction { commands, skipped }
}

fn candidates(snippet: &Snippet, is_span: bool) -> impl Iterator<Item = Candidate<'_>> {
    let mut carried = Shell::default();
    snippet.mentions.iter().filter_map(move |mention| {
        let code = &mention.code[..mention.code.floor_char_boundary(MAX_COMMAND_BYTES)];
        let mut shell = carried.clone();
        let steps = shell.read(code);
        if code.len() < mention.code.len() {
            shell.problem = Some(Reason::TooLong);
        }
        if steps.is_empty() {
            if rules::has_placeholder(code) {
                shell.problem = Some(Reason::Placeholder);
            }
            carried = shell;
            return None;
        }
        carried.is_env_unknown = shell.is_env_unknown;
        let needs_shell =
            mention.is_fragment || shell.is_env_unknown || steps.iter().any(rules::starts_shell);
        let is_outside = steps.iter().any(rules::is_script_outside);
        let obstacle = (needs_shell.then_some(Reason::NeedsShell))
            .or(shell.problem)
            .or(is_outside.then_some(Reason::OutsideRoot));
        Some(Candidate { mention, heading: snippet.heading.as_deref(), is_span, steps, obstacle })
    })
}

impl Candidate<'_> {
    fn is_known(&self, options: &Options) -> bool {
        self.steps.iter().any(|step| is_launched(step, options))
    }

    /// A span of one word is mostly the name of a program, not an instruction to run it.
    fn is_command(&self) -> bool {
        let code = &self.mention.code;
        !self.is_span
            || code.contains(' ')
            || is_script(code)
            || (words::WORK_BARE.has(code) && !self.mention.is_in_passing)
    }

    fn is_listed(&self, list: &[String]) -> bool {
        list.iter().any(|entry| entry.split_whitespace().eq(self.mention.code.split_whitespace()))
    }

    fn text(&self) -> String {
        let code = &self.mention.code;
        printable(&code[..code.floor_char_boundary(MAX_COMMAND_BYTES)])
    }

    fn command(&self, name: String) -> Command {
        let text = self.text();
        let note = Some(&*self.mention.note.text).filter(|note| !note.is_empty());
        let about = note.or(self.heading).unwrap_or_default().trim_end_matches(':');
        let folder = match &*self.steps[0].cwd {
            cwd if cwd.is_empty() || text.starts_with("cd ") => String::new(),
            cwd => format!(" in {cwd}"),
        };
        let description = format!("{about}\n\nRuns `{text}`{folder}.").trim_start().to_owned();
        Command { name, description, text, line: self.mention.line, steps: self.steps.clone() }
    }
}

fn is_launched(step: &Step, options: &Options) -> bool {
    let program = &step.argv[0];
    words::LAUNCHERS.has(program) || options.launchers.contains(program) || is_script(program)
}

/// One command for each candidate whose steps are not yet `seen`.
fn named<'a>(
    candidates: impl Iterator<Item = &'a Candidate<'a>>,
    uses_headings: bool,
    seen: &mut HashSet<&'a [Step]>,
    taken: &mut HashSet<String>,
) -> Vec<Command> {
    let mut headings = HashSet::new();
    let mut commands = Vec::new();
    for one in candidates.filter(|one| seen.insert(&one.steps)) {
        let heading = one.heading.filter(|_| uses_headings).and_then(naming::of_heading);
        let name = heading.filter(|name| headings.insert(name.clone()));
        commands.push(one.command(name.unwrap_or_default()));
    }
    naming::assign(&mut commands, taken);
    commands
}

/// The steps of what `list` names, by tool name or by the text of any mention.
fn chosen(commands: &[Command], all: &[Candidate], list: &[String]) -> HashSet<Vec<Step>> {
    let by_name = commands.iter().filter(|one| list.contains(&one.name)).map(|one| &one.steps);
    let by_text = all.iter().filter(|one| one.is_listed(list)).map(|one| &one.steps);
    by_name.chain(by_text).cloned().collect()
}

/// Knows what the whole file says, since one mention can rule out all the others.
struct Judge<'a> {
    options: &'a Options,
    forbidden: Marked<'a>,
    endless: Marked<'a>,
}

impl<'a> Judge<'a> {
    fn new(all: &'a [Candidate], options: &'a Options) -> Self {
        let (mut forbidden, mut endless) = (Marked::default(), Marked::default());
        for one in all {
            forbidden.add_banned(one.mention.ban, &one.steps);
            if one.mention.note.says_endless && one.is_command() {
                endless.add(&one.steps);
            }
        }
        Self { options, forbidden, endless }
    }

    fn reason(&self, one: &Candidate) -> Option<Reason> {
        let any = |rule: fn(&Step) -> bool| one.steps.iter().any(rule);
        Some(if self.forbidden.covers(&one.steps) {
            Reason::Forbidden
        } else if rules::has_placeholder(&one.text()) {
            Reason::Placeholder
        } else if let Some(obstacle) = one.obstacle.filter(|&it| it != Reason::OutsideRoot) {
            obstacle
        } else if !one.steps.iter().all(|step| is_launched(step, self.options)) {
            Reason::UnknownProgram
        } else if let Some(obstacle) = one.obstacle {
            obstacle
        } else if any(rules::is_incomplete) {
            Reason::Incomplete
        } else if any(rules::is_endless) || self.endless.covers(&one.steps) {
            Reason::LongRunning
        } else if any(rules::is_risky) {
            Reason::Risky
        } else if self.options.strict && !has_strict_heading(one) {
            Reason::Strict
        } else {
            return None;
        })
    }
}

fn has_strict_heading(one: &Candidate) -> bool {
    one.heading.map(str::to_lowercase).map_or(!one.is_span, |heading| {
        words::STRICT_HEADINGS.iter().any(|word| heading.contains(word))
    })
}
