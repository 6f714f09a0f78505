//! `rappmcp sync`

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Once;

use clap::Args;

use super::output::print;
use super::selection::Selection;
use crate::backends::python::environments::Environments;
use crate::backends::python::environments::build::{Builder, Built, wanted};
use crate::config::{Lock, Options, Sandbox};
use crate::executor::Executor;
use crate::sys::os::CAN_CONFINE;
use crate::sys::text::printable;

#[derive(Args)]
pub(super) struct Sync {
    /// An agent file or a folder of them
    path: Option<PathBuf>,
    /// Choose the newest versions again, whatever is installed or locked
    #[arg(long)]
    upgrade: bool,
    #[command(flatten)]
    selection: Selection,
}

impl Sync {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let options = Options { path: self.path, ignore_lock: true, ..Options::default() };
        let config = self.selection.choose(options)?.config;
        let lock = config.path.as_deref().map(Lock::path_beside).filter(|it| it.exists());
        let lock = lock.map(|path| Lock::read(&path)).transpose().map_err(anyhow::Error::msg)?;
        let locked = lock.map(|lock| lock.pins());
        let mut known = locked.clone().filter(|_| !self.upgrade).unwrap_or_default();

        let (wanted, mut failures) = wanted(&config);
        failures.iter().for_each(|failure| eprintln!("rappmcp: {}", printable(failure)));
        if wanted.is_empty() && failures.is_empty() {
            print("Nothing to build: no folder has `dependencies`, and no file a PEP 723 header.")?;
        } else if config.sandbox == Sandbox::Off || !CAN_CONFINE {
            tracing::warn!("packages are installed with no sandbox");
        }
        let (environments, executor) = (&Environments::of(&config), &Executor::new(None));
        let builder =
            Builder { environments, executor, sandbox: config.sandbox, said_gaps: Once::new() };
        for ((needs, _), (python, asker)) in wanted {
            let name = needs.to_string();
            let in_use = || environments.pins(&needs, &python).filter(|_| !self.upgrade);
            match builder.build(&needs, &python, known.get(&name).cloned().or_else(in_use)).await {
                Ok(Built { pins, is_new }) => {
                    let state = if is_new { "Built" } else { "Up to date" };
                    print(format!("{state}: {} ({} pinned)", printable(&name), pins.len()))?;
                    known.insert(name, pins);
                }
                Err(error) => {
                    let text = format!("cannot build {name} for {}: {error:#}", asker.display());
                    eprintln!(
                        "rappmcp: {}",
                        text.lines().map(printable).collect::<Vec<_>>().join("\n")
                    );
                    failures.push(text);
                }
            }
        }
        executor.shut_down().await;
        if locked.is_some_and(|locked| known.iter().any(|(name, it)| locked.get(name) != Some(it)))
        {
            print("rappmcp.lock does not pin these versions yet; run `rappmcp lock`.")?;
        }
        Ok(if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
