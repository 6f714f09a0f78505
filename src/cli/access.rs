//! `rappmcp access`

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use bytesize::ByteSize;
use clap::Args;

use super::selection::Selection;
use super::table::{BAD, CAUTION, Cell, GOOD, HEADING, Screen, Table, printable};
use super::{EXIT_NO, piping, print, progress};
use crate::access::diff::{Change, Diff};
use crate::access::matrix::{Matrix, Roles, ToolAccess};
use crate::config::{Config, Options};
use crate::names::{RoleName, TenantName, ToolName, suggest};
use crate::watcher::Watcher;

const MAX_OLD_SIZE: ByteSize = ByteSize::mib(64);

const LEGEND: [(&str, &str); 3] = [
    ("ask", "a person approves each call"),
    ("rules", "the arguments must pass the role's rules"),
    ("*", "served only where SA_SERVER_URL is set"),
];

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
        check_names(&config, tenant, role)?;

        let (gateway, _) = chosen.open(config.seats().collect(), Watcher::idle()).await?;
        let snapshots = progress::every_seat(&gateway.catalog, &config).await;
        gateway.shut_down().await;
        let skipped = snapshots.iter().flat_map(|it| &it.diagnostics).map(ToString::to_string);
        skipped.collect::<BTreeSet<_>>().iter().for_each(|line| eprintln!("skipped {line}"));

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
                    tables(&matrix, config.has_tenants, screen)
                }
            })?;
            return Ok(ExitCode::SUCCESS);
        };
        old.narrow(tenant, role);
        let diff = Diff::between(&old, &matrix);
        print(match self.json {
            true => serde_json::to_string_pretty(&diff)?,
            false => changes(&diff, screen),
        })?;
        Ok(if diff.gained.is_empty() { ExitCode::SUCCESS } else { EXIT_NO.into() })
    }
}

fn read_old(path: &Path) -> anyhow::Result<Matrix> {
    Matrix::parse(&piping::read(path, MAX_OLD_SIZE)?).with_context(|| {
        format!("cannot compare with {}; write it with `rappmcp access --json`", path.display())
    })
}

fn check_names(config: &Config, tenant: Option<&str>, role: Option<&str>) -> anyhow::Result<()> {
    if let Some(name) = tenant {
        let hint = suggest(name, config.tenants.keys().map(TenantName::as_str));
        ensure!(config.tenants.contains_key(name), "there is no tenant {name:?}; {hint}");
    }
    if let Some(name) = role {
        let shown = config.tenants.iter().filter(|(it, _)| tenant.is_none_or(|t| t == it.as_str()));
        let roles: BTreeSet<_> =
            shown.flat_map(|(_, tenant)| tenant.roles.keys()).map(RoleName::as_str).collect();
        let hint = suggest(name, roles.iter().copied());
        ensure!(roles.contains(name), "there is no role {name:?}; {hint}");
    }
    Ok(())
}

fn tables(matrix: &Matrix, has_tenants: bool, screen: Screen) -> String {
    let mut paragraphs = Vec::new();
    for (tenant, roles) in &matrix.tenants {
        paragraphs.extend(has_tenants.then(|| screen.paint(HEADING, &format!("Tenant {tenant}"))));
        paragraphs.extend([table(roles, screen), delegations(roles, screen)]);
    }
    let roles = matrix.tenants.values().flat_map(Roles::values);
    let marks: BTreeSet<_> = roles.flat_map(|role| role.tools.values()).map(mark).collect();
    let legend = LEGEND.iter().filter(|(sign, _)| marks.iter().any(|mark| mark.contains(sign)));
    let legend = legend.map(|(sign, meaning)| screen.labelled(sign, 7, meaning));
    paragraphs.push(legend.collect::<Vec<_>>().join("\n"));
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    paragraphs.join("\n\n")
}

fn table(roles: &Roles, screen: Screen) -> String {
    let names: BTreeSet<_> = roles.values().flat_map(|role| role.tools.keys()).collect();
    if names.is_empty() {
        return "No tools.".to_owned();
    }
    let mut table = Table::new(["TOOL"].into_iter().chain(roles.keys().map(RoleName::as_str)));
    for name in names {
        let cells = roles.values().map(|role| match role.tools.get(name) {
            Some(tool) if tool.approval || !tool.rules.is_empty() => {
                Cell::new(&mark(tool), CAUTION)
            }
            Some(tool) => Cell::new(&mark(tool), GOOD),
            None => Cell::plain("-"),
        });
        table.add([Cell::plain(name.as_str())].into_iter().chain(cells));
    }
    table.split(screen)
}

fn mark(tool: &ToolAccess) -> String {
    let word = match (tool.rules.is_empty(), tool.approval) {
        (true, false) => "yes",
        (true, true) => "ask",
        (false, false) => "rules",
        (false, true) => "rules+ask",
    };
    format!("{word}{}", if tool.needs_orchestrator { "*" } else { "" })
}

fn delegations(roles: &Roles, screen: Screen) -> String {
    let mut lines = Vec::new();
    for (role, access) in roles {
        for (other, tools) in &access.reaches {
            let tools: Vec<_> = tools.iter().map(ToolName::as_str).collect();
            let added = if tools.is_empty() { "no tool".to_owned() } else { tools.join(", ") };
            lines.push(screen.labelled(
                "",
                2,
                &format!("{role} reaches {other}, which adds {added}"),
            ));
        }
    }
    if lines.is_empty() { String::new() } else { format!("By delegation:\n{}", lines.join("\n")) }
}

fn changes(Diff { gained, lost }: &Diff, screen: Screen) -> String {
    if gained.is_empty() && lost.is_empty() {
        return "No change in access.".to_owned();
    }
    let line = |sign, verb, style, Change { tenant, role, what }: &Change| {
        let who = match tenant.as_ref().zip(role.as_ref()) {
            Some((tenant, role)) if *tenant == TenantName::default() => role.to_string(),
            Some((tenant, role)) => format!("{tenant}/{role}"),
            None => "every role".to_owned(),
        };
        screen.paint(style, &printable(&format!("{sign} {who} {verb} {what}")))
    };
    let gains = gained.iter().map(|change| line("+", "gained", BAD, change));
    let losses = lost.iter().map(|change| line("-", "lost", GOOD, change));
    let total = format!("\n{} gained, {} lost.", gained.len(), lost.len());
    gains.chain(losses).chain([total]).collect::<Vec<_>>().join("\n")
}
