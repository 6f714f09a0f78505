//! From `[servers.*]` to the [`Server`]s of one tenant.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use toml::Spanned;

use super::outside::Gathered;
use super::role::check_prefix;
use super::{Resolver, named, remote};
use crate::config::file::{ConfigFile, OutsideTable, ServerTable, TextOr};
use crate::config::paths::Expander;
use crate::config::{Concealed, Endpoint, Server, ServerCommand, Version};
use crate::model::names::ServerName;
use crate::sys::digest::json_sha256;

/// `npx` and `uvx` may have a package to download first.
const DEFAULT_START_TIMEOUT: Duration = Duration::from_secs(60);
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(600);

impl Resolver<'_, '_> {
    /// Comes before a tenant's roles, since a server's variables are the tenant's.
    pub(super) fn resolve_servers(&mut self, file: &ConfigFile) {
        let resolve = |(name, table): (&Spanned<ServerName>, _)| {
            let server = self.server(name, table).map(Arc::new);
            (name.get_ref().clone(), server.map(|server| Spanned::new(name.span(), server)))
        };
        self.servers = file.servers.iter().map(resolve).collect();
    }

    pub(super) fn servers_named(
        &mut self,
        names: &[Spanned<ServerName>],
    ) -> Vec<Spanned<Arc<Server>>> {
        named::pick("servers", names, &self.servers, self.report)
    }

    fn server(&mut self, name: &Spanned<ServerName>, table: &ServerTable) -> Option<Server> {
        if let Some(prefix) = &table.prefix
            && let Err(why) = check_prefix(prefix.get_ref())
        {
            self.report.add(prefix.span(), why);
        }
        let mut gathered = Gathered::default();
        let (endpoint, written) = match (&table.command, &table.url) {
            (Some(command), None) => {
                let (words, cwd) = (command.get_ref(), table.cwd.as_ref().map(Spanned::get_ref));
                let written = cwd.map_or_else(|| json!(words), |cwd| json!([words, cwd]));
                (self.command(command, table, &mut gathered), written)
            }
            (None, Some(url)) => {
                (self.remote(name.get_ref(), url, table, &mut gathered), json!(url.get_ref()))
            }
            _ => {
                let message = format!("[servers.{name}] needs exactly one of `command` and `url`");
                self.report.add(name.span(), message);
                return None;
            }
        };
        let pass_env = table.pass_env.as_deref().unwrap_or_default();
        let mut variables = self.passed(pass_env);
        self.set_variables(table.env.as_ref(), &mut variables, &mut gathered);
        gathered.name_after(name.get_ref());
        self.servers_values.insert(name.get_ref().clone(), gathered);
        let bearer = table.bearer_env.iter();
        variables.extend(bearer.filter_map(|name| Some((name, self.passable.get(name)?))));
        let set = table.env.iter().flatten().map(|(name, _)| name.get_ref().clone());
        let passed = pass_env.iter().map(|pattern| pattern.as_str().to_owned());
        Some(Server {
            name: name.get_ref().clone(),
            prefix: table.prefix.clone().map(Spanned::into_inner).unwrap_or_default(),
            renamed: table.tools.clone(),
            instructions: table.instructions,
            elicitation: table.elicitation,
            endpoint: endpoint?,
            sha256: json_sha256(written),
            credentials_sha256: remote::credentials_sha256(table),
            variables,
            pass_env: pass_env.to_vec(),
            variable_names: set.chain(passed).chain(table.bearer_env.clone()).collect(),
            start_timeout: table.start_timeout.map_or(DEFAULT_START_TIMEOUT, |limit| limit.0),
        })
    }

    fn command(
        &mut self,
        command: &Spanned<Vec<TextOr<OutsideTable>>>,
        table: &ServerTable,
        gathered: &mut Gathered,
    ) -> Option<Endpoint> {
        let program = program_of(command.get_ref(), table).and_then(|it| self.paths.program(it));
        let program = program.map_err(|why| self.report.add(command.span(), why)).ok()?;
        let cwd = table.cwd.as_ref().and_then(|text| self.expand(text, Expander::place));
        let argument = |(index, word): (usize, &TextOr<OutsideTable>)| {
            let name = Spanned::new(command.span(), format!("command[{index}]"));
            let parts = match word {
                TextOr::Text(text) => self.paths.argument(text),
                TextOr::Table(_) => vec![self.text_or_outside(&name, word, gathered)?],
            };
            Some(parts.into_iter().map(Concealed).collect())
        };
        let arguments: Vec<_> =
            command.get_ref().iter().enumerate().skip(1).map(argument).collect();
        let Some(arguments) = arguments.into_iter().collect() else {
            return Some(Endpoint::Incomplete);
        };
        Some(Endpoint::Command(ServerCommand {
            program,
            arguments,
            cwd,
            idle_timeout: table.idle_timeout.map_or(DEFAULT_IDLE_TIMEOUT, |limit| limit.0),
            reads_own_installation: self.version >= Version::Two,
        }))
    }
}

fn program_of<'a>(
    words: &'a [TextOr<OutsideTable>],
    table: &ServerTable,
) -> Result<&'a str, String> {
    let has_nul = |word: &_| matches!(word, TextOr::Text(text) if text.contains('\0'));
    Err(match words.first() {
        _ if table.bearer_env.is_some() => {
            "`bearer_env` goes with `url`; for a command, use `pass_env`"
        }
        _ if table.headers.is_some() || table.oauth().is_some() => {
            "`headers` and `oauth` go with `url`; for a command, use `env`"
        }
        _ if words.iter().any(has_nul) => "`command` cannot hold a NUL character",
        None => "`command` is empty; list a program and its arguments",
        Some(TextOr::Table(_)) => "`command` must start with the program's name, in quotes",
        Some(TextOr::Text(program)) => return Ok(program),
    }
    .to_owned())
}
