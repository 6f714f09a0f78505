//! `rappmcp trust`

use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::Context;
use clap::Args;

use super::output::print;
use crate::config::{Project, trust};

#[derive(Args)]
pub(super) struct Trust {
    /// Go on trusting what it held before, as on another branch
    #[arg(long)]
    keep: bool,
    /// Stop trusting it, or go on without one that has been deleted
    #[arg(long, conflicts_with = "keep")]
    forget: bool,
}

impl Trust {
    pub(super) fn run(self) -> anyhow::Result<ExitCode> {
        let project = Project::current();
        if self.forget {
            return forget(&project);
        }
        let config = project.nearest_config().with_context(|| {
            let wanted = project.config();
            format!(
                "there is no {}; run this in the config's folder, or run `rappmcp init`",
                wanted.display()
            )
        })?;
        let shown = config.display();
        trust::grant(&config, self.keep).with_context(|| format!("cannot trust {shown}"))?;
        print(format!("Trusted {shown} as it is now. Run this again after each edit."))?;
        Ok(ExitCode::SUCCESS)
    }
}

fn forget(project: &Project) -> anyhow::Result<ExitCode> {
    let mut records = project.trusted();
    records.retain(|it| !it.config.is_file());
    if records.is_empty() {
        records.extend(project.nearest_config().iter().flat_map(|config| trust::of(config)));
    }
    let configs: BTreeSet<_> = records.iter().map(|it| it.config.clone()).collect();
    records
        .into_iter()
        .try_for_each(|it| it.forget())
        .context("cannot remove a record of trust")?;
    configs.iter().try_for_each(|config| print(format!("Forgot {}.", config.display())))?;
    if configs.is_empty() {
        print("No config is trusted here.")?;
    }
    Ok(ExitCode::SUCCESS)
}
