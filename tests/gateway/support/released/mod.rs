//! Scratch projects that hold what the first release stored. `v1/README.md` says what that is.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Project;

const SECRET: &str = "a-public-test-secret-that-guards-nothing";

/// The flags for the role of the site that has every kind of tool.
pub const BUILDER: [&str; 6] =
    ["--config", "rappmcp.toml", "--tenant", "acme", "--role", "builder"];

fn fixture(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/gateway/support/released/v1").join(relative)
}

impl Project {
    /// Holds what `init` wrote, in a git checkout.
    pub fn released_init() -> Self {
        let project = Self::empty_checkout();
        project.restore("init");
        project
    }

    /// Holds the config that uses most keys, with its tools and its lock.
    pub fn released_site() -> Self {
        let project = Self::new().with_env("RELEASED_TEST_SECRET", SECRET);
        project.restore("site");
        for tenant in ["acme", "globex"] {
            fs::create_dir_all(project.path(&format!("../trees/{tenant}"))).unwrap();
        }
        project.keygen();
        project
    }

    /// Copies what a folder of fixtures holds into the scratch folder, the parent of `work/`.
    pub fn restore(&self, folder: &str) {
        let source = fixture(folder);
        let entries = walkdir::WalkDir::new(&source).into_iter().map(Result::unwrap);
        for file in entries.filter(|entry| entry.file_type().is_file()) {
            let relative = file.path().strip_prefix(&source).unwrap().display();
            self.write_bytes(&format!("../{relative}"), fs::read(file.path()).unwrap());
        }
    }

    /// A fixture's text, as if the release had run in this project.
    pub fn released(&self, relative: &str) -> String {
        let work = self.path("../work");
        let root = work.parent().unwrap().to_str().unwrap();
        fs::read_to_string(fixture(relative)).unwrap().replace("@ROOT@", root)
    }

    pub fn released_json(&self, relative: &str) -> Value {
        serde_json::from_str(&self.released(relative)).unwrap()
    }

    /// Replaces text that must be in the file.
    #[track_caller]
    pub fn edit(&self, relative: &str, old: &str, new: &str) {
        let text = self.read(relative);
        assert!(text.contains(old), "{old:?} is not in {relative}");
        self.write_bytes(relative, text.replace(old, new));
    }
}
