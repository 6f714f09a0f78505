//! Named pipes and scripts.

use std::os::unix::fs::PermissionsExt;
use std::{fs, thread};

use super::{Project, Run};

impl Project {
    pub fn script(&self, relative: &str, commands: &str) {
        self.write(relative, &format!("#!/bin/sh\n{commands}"));
        fs::set_permissions(self.path(relative), PermissionsExt::from_mode(0o755)).unwrap();
    }

    /// Makes a pipe that nothing writes to, in one step, whatever was there.
    pub fn pipe(&self, relative: &str) {
        Run::of(self.command("mkfifo").arg(self.path("../cache/pipe"))).success();
        fs::rename(self.path("../cache/pipe"), self.path(relative)).unwrap();
    }

    /// Makes a pipe whose first reader gets `text`, as from a password manager.
    pub fn pipe_with(&self, relative: &str, text: &str) {
        self.pipe(relative);
        let (path, text) = (self.path(relative), text.to_owned());
        thread::spawn(move || fs::write(path, text));
    }
}
