//! `rappmcp trust`

use std::process::ExitCode;

use anyhow::{Context, ensure};

use super::output::print;
use crate::config::{Location, trust};

pub(super) fn run() -> anyhow::Result<ExitCode> {
    let config = Location::in_project();
    let shown = config.display();
    ensure!(
        config.is_file(),
        "there is no {shown}; run this in the config's folder, or run `rappmcp init`"
    );
    trust::grant(&config).with_context(|| format!("cannot trust {shown}"))?;
    print(format!("Trusted {shown} as it is now. Run this again after each edit."))?;
    Ok(ExitCode::SUCCESS)
}
