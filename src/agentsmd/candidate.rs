//! A mention, read as the programs that it would start.

use super::blanks::{self, Blank};
use super::extraction::{Command, Reason, Step};
use super::markdown::Snippet;
use super::mention::{Mention, Stance};
use super::options::Options;
use super::paths::is_script;
use super::shell::Shell;
use super::{evidence, rules, words};
use crate::sys::text::printable;

/// Bounds the work for one command, some of which grows faster than its length.
const MAX_COMMAND_BYTES: usize = 4096;

pub(super) struct Candidate<'a> {
    pub(super) mention: &'a Mention,
    pub(super) heading: Option<&'a str>,
    pub(super) is_span: bool,
    pub(super) steps: Vec<Step>,
    pub(super) blanks: Vec<Blank>,
    /// What rules it out whatever the options say.
    pub(super) obstacle: Option<Reason>,
}

pub(super) fn in_snippet<'a>(
    snippet: &'a Snippet,
    is_span: bool,
    options: &Options,
) -> impl Iterator<Item = Candidate<'a>> {
    let mut carried = Shell::default();
    snippet.mentions.iter().filter_map(move |mention| {
        let code = &mention.code[..mention.code.floor_char_boundary(MAX_COMMAND_BYTES)];
        let read = |code: &str| {
            let mut shell = carried.clone();
            (shell.read(code), shell)
        };
        let with_blanks = options.arguments.then(|| blanks::opened(code)).flatten();
        let with_blanks = with_blanks.and_then(|(opened, mut blanks)| {
            let (steps, shell) = read(&opened);
            let is_usable = !steps.is_empty() && blanks::choose_only_subjects(&steps, &mut blanks);
            is_usable.then_some(((steps, shell), blanks))
        });
        let ((steps, mut shell), blanks) = with_blanks.unwrap_or_else(|| (read(code), Vec::new()));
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
        let needs_shell = mention.is_fragment
            || shell.is_env_unknown
            || steps.iter().any(rules::starts_shell)
            || mention.is_in_other_block && code.contains(['\\', '%']);
        let is_outside = steps.iter().any(rules::is_script_outside);
        let obstacle = (needs_shell.then_some(Reason::NeedsShell))
            .or(shell.problem)
            .or(is_outside.then_some(Reason::OutsideRoot));
        let heading = snippet.heading.as_deref();
        Some(Candidate { mention, heading, is_span, steps, blanks, obstacle })
    })
}

impl Candidate<'_> {
    /// Whether a list or an option names it, so that it needs no other evidence.
    pub(super) fn is_known(&self, options: &Options) -> bool {
        self.steps.iter().any(|step| is_launched(step, options)) || self.is_listed(&options.include)
    }

    pub(super) fn looks_like_a_command(&self) -> bool {
        self.steps.iter().any(|it| evidence::looks_like_a_command(it, self.mention, self.is_span))
    }

    /// A span of one word is mostly the name of a program, not an instruction to run it.
    pub(super) fn is_command(&self) -> bool {
        let code = &self.mention.code;
        !self.is_span
            || code.contains(' ')
            || is_script(code)
            || (words::WORK_BARE.has(code) && !self.mention.is_in_passing)
    }

    /// Whether such a word is an entry in a list about work on the project.
    pub(super) fn is_offered_word(&self) -> bool {
        let Mention { code, stance, stands_alone, .. } = self.mention;
        words::WORK_BARE.has(code)
            && *stance >= Stance::Listed
            && *stands_alone
            && self.is_about_work()
    }

    /// Whether this mention does more than speak of the command.
    pub(super) fn is_an_offer(&self) -> bool {
        let Mention { code, stance, stands_alone, .. } = self.mention;
        let is_work = code.ends_with(".sh") || evidence::has_work(code);
        match stance {
            Stance::Described => false,
            Stance::Told => true,
            _ if !self.is_span || code.contains(' ') => true,
            // One word may be an entry in a list of files or of programs.
            Stance::Listed => {
                *stands_alone && (is_work || self.is_about_work() || !code.contains('/'))
            }
            Stance::Neutral => is_work,
        }
    }

    fn is_about_work(&self) -> bool {
        let prose = self.mention.note.text.split('`').step_by(2);
        prose.chain(self.heading).any(evidence::has_work)
    }

    pub(super) fn is_listed(&self, list: &[String]) -> bool {
        list.iter().any(|entry| entry.split_whitespace().eq(self.mention.code.split_whitespace()))
    }

    pub(super) fn text(&self) -> String {
        let code = &self.mention.code;
        printable(&code[..code.floor_char_boundary(MAX_COMMAND_BYTES)])
    }

    pub(super) fn command(&self, name: String) -> Command {
        let text = self.text();
        let note = Some(&*self.mention.note.text).filter(|note| !note.is_empty());
        let about = note.or(self.heading).unwrap_or_default().trim_end_matches(':');
        let folder = match &*self.steps[0].cwd {
            cwd if cwd.is_empty() || text.starts_with("cd ") => String::new(),
            cwd => format!(" in {cwd}"),
        };
        let description = format!("{about}\n\nRuns `{text}`{folder}.").trim_start().to_owned();
        let (steps, blanks) = (self.steps.clone(), self.blanks.clone());
        Command { name, description, text, line: self.mention.line, steps, blanks }
    }
}

pub(super) fn is_launched(step: &Step, options: &Options) -> bool {
    let program = &step.argv[0];
    words::LAUNCHERS.has(program) || options.launchers.contains(program) || is_script(program)
}
