//! From a document's mentions to named commands, and a report of the rest.

use std::collections::HashSet;

use super::candidate::{self, Candidate};
use super::extraction::{Command, Extraction, Reason, Skipped, Step};
use super::judge::{Judge, Verdict};
use super::markdown::Document;
use super::naming;
use super::options::Options;

/// Finds the commands in `document` that can run as they stand, and names them.
#[must_use]
pub fn extract(document: &Document, options: &Options) -> Extraction {
    judged(&candidates(document, options).collect::<Vec<_>>(), options)
}

/// `None`, at little cost, if more than `limit` mentions start with a launcher, or ten times as
/// many look like commands.
pub(crate) fn extract_at_most(
    limit: usize,
    document: &Document,
    options: &Options,
) -> Option<Extraction> {
    let (mut all, mut known) = (Vec::new(), 0);
    for one in candidates(document, options) {
        known += usize::from(one.is_known(options) && !one.mention.is_in_other_block);
        all.push(one);
        if known > limit || all.len() > 10 * limit {
            return None;
        }
    }
    Some(judged(&all, options))
}

fn candidates<'a>(
    document: &'a Document,
    options: &Options,
) -> impl Iterator<Item = Candidate<'a>> {
    let blocks = document.blocks.iter().flat_map(|it| candidate::in_snippet(it, false, options));
    let spans = document.spans.iter().flat_map(|it| candidate::in_snippet(it, true, options));
    blocks.chain(spans).filter(|one| one.is_known(options) || one.looks_like_a_command())
}

fn judged(all: &[Candidate<'_>], options: &Options) -> Extraction {
    let judge = Judge::new(all, options);
    let is_judged = |one: &&Candidate| {
        let is_other = !one.is_known(options);
        one.is_command() || one.is_listed(&options.include) || one.is_offered_word() || is_other
    };
    let verdicts: Vec<_> = all.iter().filter(is_judged).map(|it| (it, judge.verdict(it))).collect();
    let with = |wanted| verdicts.iter().filter(move |it| it.1 == wanted).map(|it| it.0);

    // Names are settled before the overrides, so that an override never moves one.
    let (mut seen, mut taken) = (HashSet::new(), HashSet::new());
    let mut commands = named(with(Verdict::NamedFirst), true, &mut seen, &mut taken);
    let mut others = Vec::new();
    if !options.include.is_empty() {
        let runnable = verdicts
            .iter()
            .map(|it| it.0)
            .filter(|one| one.obstacle.is_none() && one.is_known(options) && one.blanks.is_empty());
        others = named(runnable, false, &mut seen.clone(), &mut taken.clone());
        let included = chosen(&others, all, &options.include);
        others.retain(|other| included.contains(&other.steps));
        seen.extend(others.iter().map(|other| &other.steps[..]));
        taken.extend(others.iter().map(|other| other.name.clone()));
    }
    commands.extend(named(with(Verdict::NamedLater), true, &mut seen, &mut taken));
    let included = chosen(&commands, all, &options.include);
    commands.retain(|it| judge.caution(&it.steps).is_none() || included.contains(&it.steps));
    commands.extend(others);
    let excluded = chosen(&commands, all, &options.exclude);
    commands.retain(|command| !excluded.contains(&command.steps));

    let offered: HashSet<_> = commands.iter().map(|command| &command.steps).collect();
    let skip = |&(one, verdict): &(&Candidate, Verdict)| {
        let reason = match verdict {
            Verdict::Skipped(reason) => reason,
            _ => judge.caution(&one.steps).unwrap_or(Reason::Excluded),
        };
        let is_left_out = one.obstacle.is_some() || !offered.contains(&one.steps);
        is_left_out.then(|| Skipped { line: one.mention.line, text: one.text(), reason })
    };
    let mut skipped: Vec<_> = verdicts.iter().filter_map(skip).collect();
    skipped.sort_by_key(|skip| skip.line);
    Extraction { commands, skipped }
}

/// One command for each candidate whose steps are not yet `seen`.
fn named<'s, 'a: 's>(
    candidates: impl Iterator<Item = &'a Candidate<'a>>,
    uses_headings: bool,
    seen: &mut HashSet<&'s [Step]>,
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
