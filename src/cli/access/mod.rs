//! `rappmcp access`

mod text;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use bytesize::ByteSize;
use clap::Args;

use super::arguments::narrowed;
use super::output::{EXIT_NO, print};
use super::screen::Screen;
use super::selection::Selection;
use super::{notes, piping, progress};
use crate::config::Options;
use crate::inspect::access::diff::Diff;
use crate::inspect::access::matrix::Matrix;
use crate::sys::watcher::Watcher;

const MAX_OLD_SIZE: ByteSize = ByteSize::mib(64);

#[derive(Args)]
#[command(
    mut_arg("role", |arg| arg.help("Show only this role")),
    mut_arg("tenant", |arg| arg.help("Show only this tenant")),
    mut_arg("token_file", |arg| arg.hide(true))
)]
pub(super) struct Access {
    /// List what changed since this output of --json, and exit 1 on a gain ("-" is standard input)
    #[arg(long, value_name = "OLD.json")]
    diff: Option<PathBuf>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: Selection,
}

impl Access {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        ensure!(
            self.selection.token_file.is_none(),
            "`access` shows whole roles; for one token, use `rappmcp tools --token-file`"
        );
        let old = self.diff.as_deref().map(read_old).transpose()?;
        // Only flags narrow the report: a stray SA_ROLE must not hide a gain.
        let (tenant, role) = (self.selection.tenant.clone(), self.selection.role.clone());
        let (tenant, role) = (tenant.as_deref(), role.as_deref());
        let mut chosen = self.selection.choose(Options::default())?;
        let config = chosen.config.clone();
        narrowed(&config, tenant, role)?;

        let (gateway, _) = chosen.open(config.tenant_roles().collect(), Watcher::idle()).await?;
        let snapshots = progress::every_role(&gateway.catalog, &config).await;
        gateway.shut_down().await;
        notes::report_skipped(&snapshots);

        let mut matrix = Matrix::of(&config, &snapshots);
        matrix.narrow(tenant, role);
        let screen = Screen::of_stdout();
        let Some(mut old) = old else {
            print(match self.json {
                true => serde_json::to_string_pretty(&matrix)?,
                false => {
                    // The lines on delegation already tell what the reached roles add.
                    for roles in matrix.tenants.values_mut() {
                        roles.retain(|name, _| role.is_none_or(|role| role == name.as_str()));
                    }
                    text::tables(&matrix, config.has_tenants, screen)
                }
            })?;
            return Ok(ExitCode::SUCCESS);
        };
        old.narrow(tenant, role);
        let diff = Diff::between(&old, &matrix);
        print(match self.json {
            true => serde_json::to_string_pretty(&diff)?,
            false => text::changes(&diff, screen),
        })?;
        Ok(if diff.gained.is_empty() { ExitCode::SUCCESS } else { EXIT_NO.into() })
    }
}

fn read_old(path: &Path) -> anyhow::Result<Matrix> {
    Matrix::parse(&piping::read(path, MAX_OLD_SIZE)?).with_context(|| {
        format!("cannot compare with {}; write it with `rappmcp access --json`", path.display())
    })
}
