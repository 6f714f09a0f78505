//! From `[servers.*]` to the [`Server`]s of one tenant.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use toml::Spanned;

use super::outside::Gathered;
use super::role::check_prefix;
use super::{Resolver, named};
use crate::config::file::{ConfigFile, ServerTable};
use crate::config::values::WebUrl;
use crate::config::{Endpoint, Server, ServerCommand, Version};
use crate::model::names::ServerName;
use crate::sys::digest::json_sha256;
use crate::sys::web;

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
        let (endpoint, written) = match (&table.command, &table.url) {
            (Some(command), None) => (self.command(command, table), json!(command.get_ref())),
            (None, Some(url)) => (self.url(name.get_ref(), url, table), json!(url.get_ref().1)),
            _ => {
                let message = format!("[servers.{name}] needs exactly one of `command` and `url`");
                self.report.add(name.span(), message);
                return None;
            }
        };
        let pass_env = table.pass_env.as_deref().unwrap_or_default();
        let mut variables = self.passed(pass_env);
        let mut gathered = Gathered::default();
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
            endpoint: endpoint?,
            sha256: json_sha256(written),
            variables,
            variable_names: set.chain(passed).chain(table.bearer_env.clone()).collect(),
            start_timeout: table.start_timeout.map_or(DEFAULT_START_TIMEOUT, |limit| limit.0),
        })
    }

    fn command(&mut self, command: &Spanned<Vec<String>>, table: &ServerTable) -> Option<Endpoint> {
        let check = || {
            if table.bearer_env.is_some() {
                return Err(
                    "`bearer_env` goes with `url`; for a command, use `pass_env`".to_owned()
                );
            }
            let [program, arguments @ ..] = command.get_ref().as_slice() else {
                return Err("`command` is empty; list a program and its arguments".to_owned());
            };
            if command.get_ref().iter().any(|word| word.contains('\0')) {
                return Err("`command` cannot hold a NUL character".to_owned());
            }
            Ok(Endpoint::Command(ServerCommand {
                program: self.paths.program(program)?,
                arguments: arguments.iter().map(|text| self.paths.argument(text)).collect(),
                idle_timeout: table.idle_timeout.map_or(DEFAULT_IDLE_TIMEOUT, |limit| limit.0),
                reads_own_installation: self.version >= Version::Two,
            }))
        };
        check().map_err(|why| self.report.add(command.span(), why)).ok()
    }

    fn url(
        &mut self,
        name: &ServerName,
        written: &Spanned<WebUrl>,
        table: &ServerTable,
    ) -> Option<Endpoint> {
        let (url, bearer_env) = (written.get_ref().0.clone(), table.bearer_env.clone());
        let mistake = if table.env.is_some() || table.pass_env.is_some() {
            "`env` and `pass_env` go with `command`; a URL gets a token through `bearer_env`"
        } else if table.idle_timeout.is_some() {
            "`idle_timeout` goes with `command`; a URL has no process to stop"
        } else if !url.username().is_empty() || url.password().is_some() {
            "`url` cannot hold a user or a password; name a variable with `bearer_env`"
        } else if bearer_env.as_deref() == Some("RAPPMCP_TOKEN") {
            "`bearer_env` cannot be the caller's own token; give the server a token of its own"
        } else {
            let warning = format!("[servers.{name}] sends its token unencrypted; use https://");
            let warning = Spanned::new(written.span(), warning);
            if bearer_env.is_some()
                && !web::is_private_channel(&url)
                && !self.warnings.contains(&warning)
            {
                self.warnings.push(warning);
            }
            return Some(Endpoint::Url { url, bearer_env });
        };
        self.report.add(written.span(), mistake);
        None
    }
}
