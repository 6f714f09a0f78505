//! `rappmcp init`

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::Args;

use super::output::print;
use crate::config::{FILE_NAME, trust};

const CONFIG: &str = include_str!("init/rappmcp.toml");
const FIRST_AGENT: &str = include_str!("init/hello_agent.py");
const DEFAULT_FOLDER: &str = "agents";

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
            Some(path) => {
                ensure!(
                    path.exists(),
                    "{} does not exist; create it, or leave PATH out",
                    path.display()
                );
                path
            }
            None => {
                let agent = Path::new(DEFAULT_FOLDER).join("hello_agent.py");
                fs::create_dir_all(DEFAULT_FOLDER)
                    .with_context(|| format!("cannot create {DEFAULT_FOLDER}"))?;
                if !agent.exists() {
                    create(&agent, FIRST_AGENT)?;
                }
                DEFAULT_FOLDER.into()
            }
        };
        let folder = folder.to_str().context("PATH must be valid Unicode to go in a config")?;
        let folders = format!("[{}]", toml::Value::from(folder));
        create(Path::new(FILE_NAME), &CONFIG.replace(r#"["agents"]"#, &folders))?;
        trust::grant(&config).context("cannot record the new config as trusted")?;
        print("Next: rappmcp tools --role reviewer")?;
        Ok(ExitCode::SUCCESS)
    }
}

fn create(path: &Path, text: &str) -> anyhow::Result<()> {
    File::create_new(path)
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))?;
    Ok(print(format!("Wrote {}", path.display()))?)
}
