//! Passes on what git says went wrong, whether it failed or went on.

use std::fs;
use std::path::PathBuf;

use bytesize::ByteSize;

use super::command::{ALTERNATES, Ended, Git};
use crate::backends::builtin::workspace::answer::with_note;
use crate::executor::native::Excerpt;
use crate::sys::files;
use crate::sys::paths::real_path;

/// How the lines start in which git says that it passed over something.
const SIGNS_OF_LOSS: [&str; 3] = ["error: ", "warning: could not ", "warning: adding embedded "];
const MAX_NOTED_ERRORS: usize = 3;

impl Git<'_> {
    pub(super) fn keep_errors(&self, stderr: &str) {
        let errors =
            stderr.lines().filter(|it| SIGNS_OF_LOSS.iter().any(|sign| it.starts_with(sign)));
        // Git also says that it cannot read what is hidden.
        let errors =
            errors.filter(|it| self.context.hide.is_empty() || !it.ends_with("Permission denied"));
        self.errors.borrow_mut().extend(errors.take(MAX_NOTED_ERRORS).map(Into::into));
    }

    /// Adds the errors that git went on from, since its answer may lack something.
    pub(super) fn noted(&self, text: Excerpt) -> Excerpt {
        let errors = self.errors.take().into_iter().take(MAX_NOTED_ERRORS);
        let note = errors.collect::<Vec<_>>().join("; ");
        match note.is_empty() {
            true => text,
            false => with_note(text, &format!("git said: {note}{}", self.unreadable_alternates())),
        }
    }

    /// A sentence for each store that this clone borrows from and the role cannot read. A writer
    /// can name any folder there, so they are not granted by themselves.
    pub(super) fn unreadable_alternates(&self) -> String {
        let listed = files::read_text(&self.objects.join(ALTERNATES), ByteSize::kib(8));
        let listed = listed.iter().flat_map(|it| it.lines()).filter(|it| !it.starts_with('#'));
        let stores = listed.map(|store| real_path(&self.objects.join(store)));
        let is_closed = |store: &PathBuf| store.is_dir() && store.read_dir().is_err();
        let advice =
            |store| format!("\nThis clone borrows its objects; the role's `read` needs {store:?}.");
        stores.filter(is_closed).map(advice).collect()
    }

    /// For after a commit. Git drops these under a lock in the shared store, which a linked worktree
    /// may not make, and then gives the next commit the picked one's author.
    pub(super) fn end_picking(&self) {
        if self.errors.borrow_mut().extract_if(.., |it| it.contains("packed-refs.lock")).count() > 0
        {
            for name in ["CHERRY_PICK_HEAD", "REVERT_HEAD", "AUTO_MERGE"] {
                let _ = fs::remove_file(self.own_folder.join(name));
            }
        }
    }

    pub(super) fn complaint(
        &self,
        subcommand: &str,
        Ended { stdout, stderr, .. }: &Ended,
    ) -> String {
        let said = format!("git {subcommand} failed: {stderr}{}", String::from_utf8_lossy(stdout));
        format!("{}{}", said.trim_end(), self.unreadable_alternates())
    }
}
