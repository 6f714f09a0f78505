//! Walks the Markdown, and gathers each piece of code that might be a command.

use std::mem;
use std::sync::Arc;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::mention::{Ban, Mention, Stance};
use super::prose::{self, Passage};
use super::{block, words};

/// An AGENTS.md, as [`parse`] read it for [`extract`](super::extract()).
#[derive(Debug, Clone)]
pub struct Document {
    pub(super) blocks: Vec<Snippet>,
    pub(super) spans: Vec<Snippet>,
}

/// Lines that one shell would read in order: a code block, or a single span.
#[derive(Debug, Clone)]
pub(super) struct Snippet {
    pub(super) heading: Option<Arc<str>>,
    pub(super) mentions: Vec<Mention>,
}

/// Reads `text` as CommonMark with tables. Any text is a document; a byte order mark and CRLF
/// change nothing.
#[must_use]
pub fn parse(text: &str) -> Document {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let breaks: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
    let mut walk = Walk::default();
    for (event, range) in Parser::new_ext(&text, Options::ENABLE_TABLES).into_offset_iter() {
        walk.visit(event, || 1 + breaks.partition_point(|&at| at < range.start));
    }
    Document { blocks: walk.blocks, spans: walk.spans }
}

#[derive(Default)]
struct Walk {
    blocks: Vec<Snippet>,
    spans: Vec<Snippet>,
    heading: Option<Arc<str>>,
    /// The level of the heading that forbids its section, such as "Never run".
    banned_section: Option<usize>,
    /// For each open list, whether its lead-in forbids its items.
    banned_lists: Vec<bool>,
    banned_columns: Vec<bool>,
    /// Those whose head is blank, or asks whether a row's command may be run.
    permission_columns: Vec<bool>,
    /// What the passage just before says of the list or block that follows it.
    lead_in: prose::LeadIn,
    /// Only code blocks have come since a lead-in that forbids them.
    is_in_banned_blocks: bool,
    passage: Passage,
    row: Vec<Passage>,
    code: Option<Code>,
}

struct Code {
    first_line: usize,
    /// In lower case.
    tag: String,
    text: String,
}

impl Walk {
    fn visit(&mut self, event: Event, line: impl Fn() -> usize) {
        self.is_in_banned_blocks &=
            self.code.is_some() || matches!(event, Event::Start(Tag::CodeBlock(_)));
        match event {
            Event::Text(text) => match &mut self.code {
                Some(code) => code.text.push_str(&text),
                None => self.passage.push_text(&text),
            },
            Event::Code(code) => self.passage.push_span(&code, line()),
            Event::SoftBreak | Event::HardBreak => self.passage.push_text(" "),
            Event::Start(Tag::CodeBlock(kind)) => {
                self.end_passage();
                let (first_line, tag) = match kind {
                    CodeBlockKind::Indented => (line(), String::new()),
                    CodeBlockKind::Fenced(info) => (line() + 1, tag_in(&info)),
                };
                self.code = Some(Code { first_line, tag, text: String::new() });
            }
            Event::End(TagEnd::CodeBlock) => self.end_code(),
            Event::Start(Tag::List(_)) => {
                self.end_passage();
                self.banned_lists.push(self.lead_in.bans);
            }
            Event::End(TagEnd::List(_)) => {
                self.banned_lists.pop();
            }
            Event::End(TagEnd::Item | TagEnd::Table) => {
                self.end_passage();
                self.lead_in = prose::LeadIn::default();
            }
            Event::Start(Tag::Paragraph | Tag::Heading { .. } | Tag::Table(_))
            | Event::End(TagEnd::Paragraph) => self.end_passage(),
            Event::End(TagEnd::Heading(level)) => self.end_heading(level as usize),
            Event::End(TagEnd::TableCell) => self.row.push(mem::take(&mut self.passage)),
            Event::End(TagEnd::TableHead) => {
                let asks = |cell: &Passage| {
                    let head = prose::words_of(cell.text());
                    head.is_empty() || words::PERMISSIONS.position(&head).is_some()
                };
                self.permission_columns = self.row.iter().map(asks).collect();
                let cells = self.row.drain(..);
                self.banned_columns = cells.map(|cell| cell.read(false).1.bans).collect();
            }
            Event::End(TagEnd::TableRow) => self.end_row(),
            _ => {}
        }
    }

    fn is_banned_here(&self) -> bool {
        self.banned_section.is_some() || self.banned_lists.last() == Some(&true)
    }

    fn end_passage(&mut self) {
        let passage = mem::take(&mut self.passage);
        if !passage.text().trim().is_empty() {
            let (mentions, lead_in) = passage.read(self.is_banned_here());
            self.lead_in = lead_in;
            self.add_spans(mentions);
        }
    }

    fn end_heading(&mut self, level: usize) {
        let passage = mem::take(&mut self.passage);
        let (mentions, lead_in) = passage.read(false);
        self.heading = Some(prose::summary(passage.text().chars()));
        self.banned_section.take_if(|banned| *banned >= level);
        if lead_in.bans {
            self.banned_section.get_or_insert(level);
        }
        self.lead_in = prose::LeadIn::default();
        self.add_spans(mentions);
    }

    fn end_row(&mut self) {
        let cells = mem::take(&mut self.row);
        let mut condemning: Vec<_> =
            cells.iter().map(|cell| prose::condemns(cell.text())).collect();
        let mut has_cross = false;
        for ((condemns, cell), &asks) in
            condemning.iter_mut().zip(&cells).zip(&self.permission_columns)
        {
            has_cross |= *condemns && is_about_another(cell, asks);
            *condemns &= !is_about_another(cell, asks);
        }
        let verdicts = condemning.iter().filter(|&&condemns| condemns).count();
        for (column, cell) in cells.iter().enumerate() {
            let is_banned = self.banned_columns.get(column) == Some(&true)
                || self.is_banned_here()
                || self.lead_in.bans;
            let (mut mentions, _) = cell.read(is_banned);
            let others = cells.iter().enumerate().filter(|&(other, _)| other != column);
            let others = others.flat_map(|(_, other)| other.text().chars().chain([' ']));
            let note = prose::note(prose::summary(others));
            for mention in &mut mentions {
                if cell.is_only_code() {
                    (mention.note, mention.is_beside_a_cross) = (note.clone(), has_cross);
                }
                if verdicts > usize::from(condemning[column]) && cell.is_only_code() {
                    mention.ban = mention.ban.max(Ban::Exact);
                }
            }
            self.add_spans(mentions);
        }
    }

    fn end_code(&mut self) {
        let lead_in = mem::take(&mut self.lead_in);
        self.is_in_banned_blocks |= lead_in.bans;
        let Some(Code { first_line, tag, text }) = self.code.take() else { return };
        let (stance, is_other) = match &*tag {
            "" => (Stance::Listed, false),
            tag if words::SHELL_TAGS.has(tag) => (Stance::Told, false),
            tag if words::OTHER_SHELL_TAGS.has(tag) => (Stance::Told, true),
            tag if words::TEXT_TAGS.has(tag) => (Stance::Listed, true),
            _ => return,
        };
        let mut mentions = block::read(&text, first_line, stance);
        mentions.iter_mut().for_each(|mention| mention.is_in_other_block = is_other);
        let is_banned =
            self.is_in_banned_blocks || (self.is_banned_here() && lead_in.sentence.is_empty());
        if is_banned {
            mentions.iter_mut().for_each(|mention| mention.ban = mention.ban.max(Ban::Exact));
        }
        if let [only] = &mut mentions[..]
            && only.note.text.is_empty()
            && lead_in.introduces
        {
            only.note = prose::note(lead_in.sentence);
        }
        self.blocks.push(Snippet { heading: self.heading.clone(), mentions });
    }

    fn add_spans(&mut self, mentions: Vec<Mention>) {
        for mut mention in mentions {
            block::take_comment(&mut mention);
            let heading = self.heading.clone();
            self.spans.push(Snippet { heading, mentions: vec![mention] });
        }
    }
}

fn tag_in(info: &str) -> String {
    info.split([' ', ',', '{']).next().filter(|tag| !tag.is_empty()).unwrap_or(info).to_lowercase()
}

/// Whether a ❌ in this cell is about its own command, or answers a question such as "Needs Docker?".
fn is_about_another(cell: &Passage, asks_permission: bool) -> bool {
    let words = prose::words_of(cell.text());
    let is_bare = words.iter().all(|it| it == "no" || !it.contains(char::is_alphanumeric));
    let has_cross = words.first().is_some_and(|first| !first.contains(char::is_alphanumeric));
    has_cross && (words.get(1).is_some_and(|it| it == "`") || is_bare && !asks_permission)
}
