//! A project that is a git checkout with no config, served by the stock roles.

use super::{Client, Era, Project, Run};

impl Project {
    /// A checkout of `main` with no commits, whose user has a global git identity.
    pub fn empty_checkout() -> Self {
        let project = Self::new();
        let identity = "[user]\nname = Global Name\nemail = global@example.com\n";
        project.write("../home/.gitconfig", identity);
        project.git(&["init", "--initial-branch=main"]);
        project
    }

    /// A checkout whose one commit, `First`, holds `a.txt`.
    pub fn checkout() -> Self {
        let project = Self::empty_checkout();
        project.write("a.txt", "one");
        project.commit_all("First");
        project
    }

    pub fn commit_all(&self, message: &str) {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--message", message]);
    }

    pub fn git_says(&self, args: &[&str]) -> String {
        Run::of(self.command("git").args(args)).success().to_owned()
    }

    pub fn serve_stock(&self, role: &str) -> Client {
        self.connect(&["serve", "--role", role])
    }

    /// Starts the gateway as an orchestrator does, with nothing but variables.
    pub fn serve_in(&self, worktree: &str, role: &str) -> Client {
        let mut gateway = self.rappmcp(&["serve"]);
        gateway.env("SA_ROLE", role).env("SA_WORKTREE", self.path(worktree));
        Client::connect(&mut gateway, Era::Legacy)
    }
}
