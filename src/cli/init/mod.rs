//! `rappmcp init`

mod survey;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use clap::Args;
use toml::Value;

use self::survey::Survey;
use super::output::print;
use crate::backends::python::folder;
use crate::config::{FILE_NAME, trust};
use crate::model::names::is_name_character;
use crate::sys::digest::sha256;

const CONFIG: &str = include_str!("rappmcp.toml");
const FIRST_AGENT: &str = include_str!("hello_agent.py");
const DEFAULT_FOLDER: &str = "agents";
const USUAL_LIMITS: [&str; 3] = [
    r#"network = ["self"]  # only servers that a call starts itself; add hosts such as "pypi.org""#,
    r#"hide = [".env", ".env.*", "*.env", ".envrc", "!.env.example", "!.env.sample", "!.env.template"]"#,
    r#"max_output = "48KiB"  # about 12,000 tokens"#,
];

#[derive(Args)]
pub(super) struct Init {
    /// A folder of agents that you already have [default: a new agents/, with a first agent]
    path: Option<PathBuf>,
}

impl Init {
    pub(super) fn run(self) -> anyhow::Result<ExitCode> {
        let config = std::path::absolute(FILE_NAME)?;
        ensure!(
            !config.exists(),
            "{} already exists; edit it, or move it away first",
            config.display()
        );
        let folder = match self.path {
            Some(path) => require_agents(path)?,
            None => {
                let agent = Path::new(DEFAULT_FOLDER).join("hello_agent.py");
                let others = folder::list(DEFAULT_FOLDER.as_ref(), false).files.len();
                if others > usize::from(agent.exists()) {
                    print(format!(
                        "The agent files already in {DEFAULT_FOLDER}/ will be tools too; if they are not meant to be, change `folders`."
                    ))?;
                }
                fs::create_dir_all(DEFAULT_FOLDER)
                    .with_context(|| format!("cannot create {DEFAULT_FOLDER}"))?;
                if !agent.exists() {
                    create(&agent, FIRST_AGENT)?;
                }
                DEFAULT_FOLDER.into()
            }
        };
        let folder = folder.to_str().context("PATH must be valid Unicode to go in a config")?;
        let project = config.parent().unwrap_or(&config);
        let survey = Survey::of(project);
        let caches =
            survey.without_caches.iter().map(|(name, it)| format!("\nenv.{name} = {it:?}"));
        let text = CONFIG.replace("@AUDIT@", &audit_path(project).to_string());
        let text = text.replace("@CACHES@", &caches.collect::<String>());
        create(Path::new(FILE_NAME), &text.replace("@SHARED@", &shared_keys(folder, &survey)))?;
        trust::grant(&config, false).context("cannot record the new config as trusted")?;
        print("Next: rappmcp tools --role reviewer")?;
        Ok(ExitCode::SUCCESS)
    }
}

fn require_agents(path: PathBuf) -> anyhow::Result<PathBuf> {
    let shown = path.display();
    ensure!(path.exists(), "{shown} does not exist; create it, or leave PATH out");
    let advice = match path.extension().and_then(|it| it.to_str()) {
        _ if path.is_dir() => return Ok(path),
        Some("py") => return Ok(path),
        Some("json" | "jsonc" | "toml") => {
            "then add a client's servers with `rappmcp import FILE --write`"
        }
        Some("md") => "which serves the commands of an AGENTS.md by itself",
        _ => "or name your agents",
    };
    bail!(
        "{shown} is neither a folder of agents nor a Python file; run `rappmcp init` alone, {advice}"
    )
}

/// Projects of one name each get a file of their own.
fn audit_path(project: &Path) -> Value {
    let name = project.file_name().unwrap_or_default().to_string_lossy();
    let name: String = name.chars().filter(|&it| is_name_character(it)).take(40).collect();
    let digest = sha256(project.as_os_str().as_encoded_bytes());
    format!("~/.rappmcp/audit/{name}-{}.jsonl", &digest[..6]).into()
}

/// The lines that both roles have.
fn shared_keys(folder: &str, survey: &Survey) -> String {
    let list = |items: &[String]| Value::from(items.to_vec());
    let mut lines = vec![format!(
        "folders = {}  # each *_agent.py file here is a tool",
        list(&[folder.to_owned()])
    )];
    lines.push(match (survey.has_commands, &survey.unavailable[..]) {
        (false, _) => r#"# commands = [{ path = "AGENTS.md", arguments = true }]"#.to_owned(),
        (true, []) => r#"commands = [{ path = "AGENTS.md", arguments = true }]"#.to_owned(),
        (true, names) => format!(
            "# What is excluded needs a program that is not installed here.\n\
             commands = [{{ path = \"AGENTS.md\", arguments = true, exclude = {} }}]",
            list(names)
        ),
    });
    lines.extend(USUAL_LIMITS.map(Into::into));
    if !survey.path.is_empty() || !survey.read.is_empty() {
        lines.push("# The project's toolchain, as this machine has it. `rappmcp run --explain` finds more.".into());
    }
    let grants = [("path", &survey.path), ("read", &survey.read)].into_iter();
    lines.extend(
        grants.filter(|it| !it.1.is_empty()).map(|(key, it)| format!("{key} = {}", list(it))),
    );
    lines.extend(
        survey.variables.iter().map(|(name, it)| format!("env.{name} = {}", Value::from(&**it))),
    );
    lines.join("\n")
}

fn create(path: &Path, text: &str) -> anyhow::Result<()> {
    File::create_new(path)
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))?;
    Ok(print(format!("Wrote {}", path.display()))?)
}
