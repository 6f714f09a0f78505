//! A scratch folder to run the binary in, cut off from the developer's own home and settings.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use tempfile::TempDir;

use super::kernel::{ABI_VARIABLE, landlock_abi};
use super::{Agent, Client, Era, Run, dedent, slowness};

const AMBIENT_PREFIXES: [&str; 3] = ["SA_", "RAPPMCP_", "GIT_"];

/// The interpreter behind `python3`. A version manager's shim is slow and needs the real HOME.
pub fn python() -> &'static str {
    static PYTHON: LazyLock<String> = LazyLock::new(|| {
        let mut command = Command::new(if cfg!(windows) { "python" } else { "python3" });
        command.args(["-c", "import sys; print(sys.executable)"]);
        Run::of(&mut command).success().trim().to_owned()
    });
    &PYTHON
}

/// Commands run in `work/`, which relative paths start from. Its siblings are `home/`, `config/`,
/// `cache/` and `data/`.
pub struct Project {
    root: PathBuf,
    variables: Vec<(String, String)>,
    pub era: Era,
    _scratch: TempDir,
}

impl Project {
    pub fn new() -> Self {
        let scratch = TempDir::new().unwrap();
        let root = dunce::canonicalize(scratch.path()).unwrap();
        for folder in ["work", "home", "config", "cache", "data"] {
            fs::create_dir(root.join(folder)).unwrap();
        }
        Self { root, variables: Vec::new(), era: Era::Legacy, _scratch: scratch }
    }

    /// Sets a variable for every command run from now on.
    pub fn with_env(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Imitates a kernel with that version of Landlock, unless this one is older still.
    pub fn with_abi(self, abi: i32) -> Self {
        self.with_env(ABI_VARIABLE, &abi.min(landlock_abi()).to_string())
    }

    pub fn with_era(mut self, era: Era) -> Self {
        self.era = era;
        self
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        let native = |path: &str| path.replace('/', std::path::MAIN_SEPARATOR_STR);
        match relative.strip_prefix("../") {
            Some(sibling) => self.root.join(native(sibling)),
            None => self.root.join("work").join(native(relative)),
        }
    }

    /// A file in the data folder of the role, or shared state, named `state`.
    pub fn data(&self, state: &str, name: &str) -> PathBuf {
        self.path(&format!("../data/tenants/default/{state}/data/{name}"))
    }

    /// Writes `text` without its common indentation.
    pub fn write(&self, relative: &str, text: &str) {
        self.write_bytes(relative, dedent(text));
    }

    pub fn write_bytes(&self, relative: &str, bytes: impl AsRef<[u8]>) {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    /// Replaces a file in one step, as editors that save by renaming do.
    pub fn replace(&self, relative: &str, text: &str) {
        self.write("../cache/draft", text);
        fs::rename(self.path("../cache/draft"), self.path(relative)).unwrap();
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    pub fn agent(&self, folder: &str, agent: Agent) {
        self.write(&format!("{folder}/{}", agent.file_name()), &agent.source());
    }

    pub fn config(&self, toml: &str) {
        self.replace("rappmcp.toml", toml);
    }

    /// Writes a config whose one role, `dev`, has `agents/` and these further settings.
    pub fn dev_role(&self, settings: &str) {
        fs::create_dir_all(self.path("agents")).unwrap();
        let settings = dedent(settings);
        self.config(&format!("[roles.dev]\nfolders = ['agents']\n{settings}"));
    }

    /// Serves `agents` as the role `dev`, with these further settings.
    pub fn serve_dev(&self, settings: &str, agents: impl IntoIterator<Item = Agent>) -> Client {
        for agent in agents {
            self.agent("agents", agent);
        }
        self.dev_role(settings);
        self.serve("dev")
    }

    pub fn serve(&self, role: &str) -> Client {
        self.connect(&["serve", "--config", "rappmcp.toml", "--role", role])
    }

    /// To a client that can be asked questions.
    pub fn serve_asking(&self, role: &str) -> Client {
        let mut serve = self.rappmcp(&["serve", "--config", "rappmcp.toml", "--role", role]);
        let modes = serde_json::json!({"elicitation": {"form": {}, "url": {}}});
        Client::connect_with(&mut serve, self.era, modes)
    }

    pub fn connect(&self, args: &[&str]) -> Client {
        Client::connect(&mut self.rappmcp(args), self.era)
    }

    pub fn run(&self, args: &[&str]) -> Run {
        Run::of(&mut self.rappmcp(args))
    }

    /// Runs `tools --json` with further arguments.
    pub fn tools(&self, args: &[&str]) -> Run {
        Run::of(self.rappmcp(&["tools", "--json"]).args(args))
    }

    pub fn tools_of(&self, role: &str) -> Run {
        self.tools(&["--config", "rappmcp.toml", "--role", role])
    }

    pub fn git(&self, args: &[&str]) {
        let mut git = self.command("git");
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]);
        Run::of(git.args(args)).success();
    }

    pub fn rappmcp(&self, args: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_rappmcp"));
        command.args(args);
        command
    }

    /// Any program, in this project's folder and environment.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            if AMBIENT_PREFIXES.iter().any(|start| text.starts_with(start)) && text != ABI_VARIABLE
            {
                command.env_remove(&name);
            }
        }
        command
            .current_dir(self.root.join("work"))
            .env("HOME", self.root.join("home"))
            .env("USERPROFILE", self.root.join("home"))
            .env("XDG_CONFIG_HOME", self.root.join("config"))
            .env("XDG_CACHE_HOME", self.root.join("cache"))
            .env("RAPPMCP_DATA_DIR", self.root.join("data"))
            .env("RAPPMCP_OFFLINE", "1")
            .env("RAPPMCP_PYTHON", python())
            .envs((slowness() > 1).then(|| ("RAPPMCP_SCAN_TIMEOUT", (10 * slowness()).to_string())))
            .envs(self.variables.iter().cloned());
        command
    }

    /// Makes a virtual environment that alone can import `module`.
    pub fn venv_with(&self, relative: &str, module: &str) {
        let create = ["-m", "venv", "--without-pip", relative];
        Run::of(self.command(python()).args(create)).success();
        let locate = ["-c", "import site; print(site.getsitepackages()[0])"];
        let interpreter = self.path(relative).join("bin/python");
        let located = Run::of(self.command(interpreter).args(locate));
        let packages = Path::new(located.success().trim());
        fs::write(packages.join(format!("{module}.py")), "").unwrap();
    }
}
