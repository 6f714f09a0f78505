//! The manual's pages, read as a Markdown renderer reads them.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

#[derive(Default)]
pub struct Page {
    /// Relative to the repository.
    pub path: PathBuf,
    pub anchors: Vec<String>,
    pub links: Vec<String>,
    pub blocks: Vec<Block>,
    pub tables: Vec<Table>,
}

pub struct Block {
    /// `FILE:LINE`
    pub place: String,
    /// The anchor of the heading above it.
    pub section: String,
    /// The last code span since the block before, which names a file that the reader is to save.
    pub lead: String,
    pub language: String,
    pub text: String,
}

pub struct Table {
    /// The anchor of the heading above it.
    pub section: String,
    /// The first is the head.
    pub rows: Vec<Vec<Cell>>,
}

#[derive(Default)]
pub struct Cell {
    pub text: String,
    pub code: Vec<String>,
}

/// The README, AGENTS.md and all of `docs/`.
pub fn pages() -> Vec<Page> {
    let docs = walkdir::WalkDir::new(repository().join("docs")).into_iter();
    let docs = docs.map(|entry| entry.unwrap().path().strip_prefix(repository()).unwrap().into());
    let paths = ["README.md", "AGENTS.md"].map(PathBuf::from).into_iter().chain(docs);
    paths.filter(|path| path.extension().is_some_and(|it| it == "md")).map(Page::read).collect()
}

impl Page {
    pub fn read(path: impl Into<PathBuf>) -> Self {
        let mut page = Self { path: path.into(), ..Self::default() };
        let source = fs::read_to_string(repository().join(&page.path)).unwrap();
        // What the innermost heading, block or cell has held so far.
        let mut held = Cell::default();
        let mut lead = String::new();
        for (event, span) in Parser::new_ext(&source, Options::ENABLE_TABLES).into_offset_iter() {
            match event {
                Event::Start(Tag::Heading { .. } | Tag::TableCell | Tag::CodeBlock(_)) => {
                    held = Cell::default();
                    if let Event::Start(Tag::CodeBlock(kind)) = event {
                        let line = source[..span.start].matches('\n').count() + 1;
                        page.open_block(kind, line, std::mem::take(&mut lead));
                    }
                }
                Event::Text(text) => held.text.push_str(&text),
                Event::Code(code) => {
                    held.text.push_str(&code);
                    held.code.push(code.to_string());
                    lead = code.to_string();
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string());
                }
                Event::Start(Tag::Table(_)) => {
                    page.tables.push(Table { section: page.section(), rows: Vec::new() });
                }
                Event::Start(Tag::TableHead | Tag::TableRow) => page.rows().push(Vec::new()),
                Event::End(TagEnd::TableCell) => {
                    page.rows().last_mut().unwrap().push(std::mem::take(&mut held));
                }
                Event::End(TagEnd::CodeBlock) => {
                    page.blocks.last_mut().unwrap().text = std::mem::take(&mut held.text);
                }
                Event::End(TagEnd::Heading(_)) => page.add_anchor(&held.text),
                _ => {}
            }
        }
        page
    }

    fn open_block(&mut self, kind: CodeBlockKind, line: usize, lead: String) {
        let language = match kind {
            CodeBlockKind::Fenced(info) => info.split(' ').next().unwrap().to_lowercase(),
            CodeBlockKind::Indented => String::new(),
        };
        let place = format!("{}:{line}", self.path.display());
        let section = self.section();
        self.blocks.push(Block { place, section, lead, language, text: String::new() });
    }

    fn section(&self) -> String {
        self.anchors.last().cloned().unwrap_or_default()
    }

    fn rows(&mut self) -> &mut Vec<Vec<Cell>> {
        &mut self.tables.last_mut().unwrap().rows
    }

    /// As GitHub does: punctuation goes, and a repeated heading gets a number.
    fn add_anchor(&mut self, heading: &str) {
        let mut plain = heading.to_lowercase().replace(' ', "-");
        plain.retain(|it| it.is_alphanumeric() || "-_".contains(it));
        let numbered = (1..).map(|number| format!("{plain}-{number}"));
        let free =
            [plain.clone()].into_iter().chain(numbered).find(|it| !self.anchors.contains(it));
        self.anchors.extend(free);
    }
}
