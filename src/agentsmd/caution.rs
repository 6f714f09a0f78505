//! The reasons to leave out a command that has a name already. They come after the names, so that
//! leaving one out renames no other.

use super::evidence::has_work;
use super::extraction::{Reason, Step};
use super::mention::Mention;
use super::options::Options;
use super::{prose, signs, words};

/// How many words may lie between "start" and "server".
const REACH: usize = 4;

pub(super) fn against(mention: &Mention, steps: &[Step], options: &Options) -> Option<Reason> {
    let note = if mention.note.is_shared { "" } else { &mention.note.text };
    // A note quotes commands, whose words have their own rules.
    let said = prose::words_of(&note.split('`').step_by(2).collect::<Vec<_>>().join("`"));
    let any = |rule: fn(&Step) -> bool| steps.iter().any(rule);
    let is_work = any(|step| step.argv.iter().any(|word| has_work(word)));
    let first_word = said.iter().find(|word| word.contains(char::is_alphabetic));
    let says_it_ends = words::SIGNS_OF_ENDING.position(&said).is_some()
        || first_word.is_some_and(|it| !words::STARTING_VERBS.has(it)) && has_work(note);
    // A guess must not take a tool from a config of version 1.
    let may_guess = !options.launchers_only;
    Some(if mention.is_discouraged || affirms(&said, &words::RESERVED_FOR_PEOPLE) {
        Reason::Forbidden
    } else if may_guess && any(signs::has_made_up_name) {
        Reason::Placeholder
    } else if any(signs::lacks_its_files) {
        Reason::Incomplete
    } else if any(signs::is_a_version) {
        Reason::Mentioned
    } else if any(signs::stays_open)
        || !is_work && !any(signs::detaches) && says_it_stays_open(&said)
    {
        Reason::LongRunning
    } else if any(signs::destroys) || !is_work && affirms(&said, &words::HARMS) {
        Reason::Risky
    } else if may_guess && any(signs::runs_the_product) && !says_it_ends {
        Reason::LongRunning
    } else if may_guess && any(signs::changes_the_machine) {
        Reason::OutsideRoot
    } else {
        return None;
    })
}

fn affirms(said: &[String], list: &words::Words) -> bool {
    let is_turned = |before: &[String]| {
        before
            .iter()
            .rev()
            .take(REACH)
            .any(|it| words::REVERSALS.has(it) || words::OCCASIONS.has(it))
    };
    list.position(said).is_some_and(|at| !is_turned(&said[..at]))
}

fn says_it_stays_open(said: &[String]) -> bool {
    let starts = |(at, word): (usize, &String)| {
        words::STARTING_VERBS.has(word)
            && words::SERVICES.position(&said[at..said.len().min(at + REACH + 1)]).is_some()
    };
    let is_about_work = said.iter().any(|word| words::CHECKS.has(word));
    affirms(said, &words::SIGNS_OF_STAYING) || !is_about_work && said.iter().enumerate().any(starts)
}
