//! Visits the worktree's files in the order of their names, less those that git ignores.

use std::fs::FileType;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use globset::{GlobBuilder, GlobMatcher};
use ignore::WalkBuilder;

use crate::backends::builtin::workspace::answer::with_note;
use crate::backends::builtin::workspace::call::{Context, Outcome};
use crate::backends::builtin::workspace::spelling::composed;
use crate::backends::builtin::workspace::worktree::{Worktree, require_regular};
use crate::executor::native::Excerpt;

pub(super) struct Walk {
    worktree: Arc<Worktree>,
    start: PathBuf,
    glob: Option<Glob>,
    unreadable: usize,
}

struct Glob {
    matcher: GlobMatcher,
    is_negated: bool,
}

impl Walk {
    /// `glob` comes with the name of its argument.
    pub(super) fn start(
        context: &Context,
        path: Option<String>,
        glob: Option<(&str, &str)>,
    ) -> Outcome<Self> {
        let worktree = Arc::new(Worktree::open(context)?);
        let start = worktree.resolve(&path.unwrap_or_default())?;
        (worktree.dir.metadata(&start))
            .and_then(|found| if found.is_dir() { Ok(()) } else { require_regular(&found) })
            .map_err(|error| worktree.failure("search", &start, &error))?;
        let compile = |(name, text)| {
            Glob::new(text, &worktree.root)
                .map_err(|error| format!("`{name}` is not a usable glob: {}", error.kind()))
        };
        Ok(Self { glob: glob.map(compile).transpose()?, worktree, start, unreadable: 0 })
    }

    /// Goes on while `each` says so. It gets dot files too, and links, which are not followed.
    pub(super) fn visit(
        &mut self,
        mut each: impl FnMut(&Worktree, &Path, FileType) -> io::Result<bool>,
    ) {
        let (worktree, root) = (self.worktree.clone(), &self.worktree.root);
        let in_checkout = root.ancestors().any(|folder| folder.join(".git").exists());
        let mut walk = WalkBuilder::new(root.join(&self.start).components().as_path());
        walk.hidden(false).ignore(false).git_global(false).require_git(in_checkout);
        walk.sort_by_file_name(Ord::cmp).filter_entry(move |entry| {
            let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            let path = entry.path().strip_prefix(&worktree.root);
            path.is_ok_and(|it| !worktree.leaves_out(it, is_folder))
        });
        for entry in walk.build() {
            let goes_on = entry.map_err(io::Error::other).and_then(|entry| {
                match (entry.path().strip_prefix(root), entry.file_type()) {
                    (Ok(path), Some(kind)) if !kind.is_dir() && self.wants(path) => {
                        each(&self.worktree, path, kind)
                    }
                    _ => Ok(true),
                }
            });
            match goes_on {
                Ok(true) => {}
                Ok(false) => break,
                Err(_) => self.unreadable += 1,
            }
        }
    }

    /// Models write a glob from the top of the worktree, and from `path` too.
    fn wants(&self, path: &Path) -> bool {
        let mut spellings = [path].into_iter().chain(path.strip_prefix(&self.start));
        self.glob.iter().all(|glob| {
            spellings.any(|it| glob.matcher.is_match(composed(&it.to_string_lossy())))
                != glob.is_negated
        })
    }

    pub(super) fn finish(self, text: Excerpt) -> Excerpt {
        match self.unreadable {
            0 => text,
            count => with_note(text, &format!("files or folders that could not be read: {count}")),
        }
    }
}

impl Glob {
    /// As in a .gitignore, one with no slash matches a name at any depth.
    fn new(text: &str, root: &Path) -> Result<Self, globset::Error> {
        let body = text.strip_prefix('!').unwrap_or(text);
        let mut whole = match body.trim_end_matches('/').contains('/') {
            true => {
                let inside = body.strip_prefix(&format!("{}/", root.display())).unwrap_or(body);
                inside.trim_start_matches("./").trim_start_matches('/').to_owned()
            }
            false => format!("**/{body}"),
        };
        whole.extend(body.ends_with('/').then_some("**"));
        let glob = GlobBuilder::new(&composed(&whole))
            .literal_separator(true)
            .empty_alternates(true)
            .build()?;
        Ok(Self { matcher: glob.compile_matcher(), is_negated: body != text })
    }
}
