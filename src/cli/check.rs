//! `rappmcp check`

use std::process::ExitCode;

use clap::Args;

use super::arguments::narrowed;
use super::output::{EXIT_NO, print};
use super::progress;
use super::selection::Selection;
use crate::config::{Options, Problems};
use crate::executor::Executor;
use crate::inspect::check::{self, Report};

#[derive(Args)]
pub(super) struct Check {
    /// Exit 1 on a warning too
    #[arg(long)]
    strict: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: Selection,
}

impl Check {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let report = report(self.selection).await?;
        if self.json {
            print(format!("{:#}", report.to_json(self.strict)))?;
        } else {
            print(&report)?;
        }
        Ok(if report.passes(self.strict) { ExitCode::SUCCESS } else { ExitCode::from(EXIT_NO) })
    }
}

async fn report(selection: Selection) -> anyhow::Result<Report> {
    let (role, tenant) = (selection.role.clone(), selection.tenant.clone());
    let has_token = selection.token_file.is_some();
    let chosen = match selection.choose(Options::default()) {
        Ok(chosen) => chosen,
        // A misspelt key may be a lost limit, so no agent runs under what is left of the config.
        Err(error) => return Ok(Report::of_unusable(error.downcast::<Problems>()?)),
    };
    let tenant_roles = if has_token {
        vec![chosen.identify().await?.1.tenant_role.clone()]
    } else {
        // Only flags narrow it: a variable left over in a shell must not make a check pass.
        let left = narrowed(&chosen.config, tenant.as_deref(), role.as_deref())?;
        if let Some(tenant) = tenant.filter(|_| left.is_empty()) {
            anyhow::bail!("the tenant {tenant:?} has no role to check; give it `roles`");
        }
        left
    };
    let executor = Executor::new(chosen.base_class.file.clone());
    let scan_timeout = chosen.scan_timeout();
    let config = &chosen.config;
    Ok(check::run(config, tenant_roles, executor.into(), scan_timeout, progress::scanned).await)
}
