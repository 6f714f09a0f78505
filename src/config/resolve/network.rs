//! From `network` and `secrets` to what a role may reach.

use std::str::FromStr;

use toml::Spanned;

use super::Resolver;
use super::outside::{Gathered, is_variable};
use crate::config::file::{NetworkEntry, NetworkSetting, RoleTable, SecretTable};
use crate::config::{Level, Sandbox};
use crate::model::names::RoleName;
use crate::model::network::{
    HostList, HostPattern, HostRule, OWN_SERVERS, STAND_IN_PREFIX, SecretRule,
};
use crate::model::{Key, Network, Variables};
use crate::sys::digest::sha256;
use crate::sys::os;

/// Each connection is compared with every entry.
const MAX_ENTRIES: usize = 1000;
const STAND_IN_DIGITS: usize = 32;

impl Resolver<'_, '_> {
    pub(super) fn network(
        &mut self,
        role: &RoleName,
        table: &RoleTable,
        secrets: Vec<SecretRule>,
    ) -> Network {
        let written = table.network.as_ref().map(Spanned::get_ref);
        let (mut ports, mut texts) = (Vec::new(), Vec::new());
        if let Some(NetworkSetting::List(entries)) = written {
            for entry in entries {
                match entry.get_ref() {
                    NetworkEntry::Port(port) => ports.push(port.get()),
                    NetworkEntry::Host(text) => {
                        texts.push(Spanned::new(entry.span(), text.clone()))
                    }
                }
            }
        }
        let span = table.network.as_ref().map(Spanned::span);
        if !ports.is_empty() && !texts.is_empty() {
            let why = "`network` lists hosts or ports, not both; give a host its port, as in \
                       \"db.example.com:5432\", or write \"*:5432\" for any host";
            self.report.add(span.clone(), why);
        }
        let is_unlisted = matches!(written, Some(NetworkSetting::All(true))) || !ports.is_empty();
        if is_unlisted && !secrets.is_empty() {
            let why = format!(
                "the role {role} has `secrets`, which need a list of hosts in `network`; list \
                 them, or write [\"*\"] for every public host"
            );
            self.report.add(span, why);
        }
        match written {
            _ if !texts.is_empty() || !secrets.is_empty() => {
                texts.retain(|text| !is_own_servers(text));
                let hosts = self.parse_each("network", &texts);
                let private_network = table.private_network.unwrap_or(false);
                let list = HostList { hosts, private_network, secrets, refuses_servers: false };
                Network::Hosts(list.into())
            }
            Some(NetworkSetting::List(_)) => Network::Ports(ports),
            Some(NetworkSetting::All(true)) => Network::Open,
            None if !self.has_tenants => Network::Open,
            Some(NetworkSetting::All(false)) | None => Network::Closed,
        }
    }

    /// Sets each secret's variable to its stand-in.
    pub(super) fn secrets(
        &mut self,
        role: &RoleName,
        table: &RoleTable,
        variables: &mut Variables,
        gathered: &mut Gathered,
    ) -> Vec<SecretRule> {
        let level = table.level.as_ref().map(|level| *level.get_ref());
        let unconfined = match (self.sandbox, level) {
            _ if !os::CAN_CONFINE => Some("the sandbox needs Linux"),
            (Sandbox::Off, _) => Some("`sandbox` is \"off\"; remove that key"),
            (_, Some(Level::Everything)) => {
                Some("its `level` is \"everything\"; use \"read-write\"")
            }
            _ => None,
        };
        if let Some((why, name)) = unconfined.zip(table.secrets.keys().next()) {
            let why = format!("the role {role} cannot keep `secrets` from its tools, since {why}");
            self.report.add(name.span(), why);
        }
        let rule = |(name, secret): (&Spanned<String>, &SecretTable)| {
            let rule = self.secret_rule(role, name, secret);
            let own_name = secret.file.is_none().then_some(name.get_ref().as_str());
            let from = secret.from.as_deref().or(own_name);
            variables.remove(&rule.name);
            if let Some(value) = self.fetch(name, from, secret.file.as_deref(), gathered) {
                if value.trim().contains(char::is_control) {
                    let why = format!("`{name}` cannot go in a header; its value must be one line");
                    self.report.add(name.span(), why);
                }
                let (prefix, stand_in) = (secret.prefix.as_deref(), rule.stand_in.clone());
                variables.set(&rule.name, format!("{}{stand_in}", prefix.unwrap_or_default()));
                gathered.keys.push(Key { stand_in, value: value.trim().into() });
            }
            rule
        };
        table.secrets.iter().map(rule).collect()
    }

    fn secret_rule(
        &mut self,
        role: &RoleName,
        name: &Spanned<String>,
        secret: &SecretTable,
    ) -> SecretRule {
        if !is_variable(name.get_ref()) || secret.prefix.iter().any(|it| it.contains('\0')) {
            let why = format!("`secrets`: {:?} cannot be set as a variable", name.get_ref());
            self.report.add(name.span(), why);
        }
        let written = secret.hosts.as_deref().unwrap_or_default();
        if written.is_empty() {
            let why = format!("the secret {name} needs `hosts`, as in [\"api.example.com\"]");
            self.report.add(name.span(), why);
        }
        let is_any = |rule: HostRule| rule.pattern == HostPattern::Any;
        for text in written {
            if is_own_servers(text) || text.get_ref().parse().is_ok_and(is_any) {
                let why = "`hosts`: a tool could send the secret to itself there; name each host";
                self.report.add(text.span(), why);
            }
        }
        // It is the same on every start, so that one that a tool has stored goes on working.
        let digest = sha256(format!("{}/{role}/{name}", self.paths.tenant));
        SecretRule {
            name: name.get_ref().clone(),
            stand_in: format!("{STAND_IN_PREFIX}{}", &digest[..STAND_IN_DIGITS]),
            hosts: self.parse_each("hosts", written),
            allow: secret.allow.as_ref().map(|rules| self.parse_each("allow", rules)),
        }
    }

    fn parse_each<T>(&mut self, key: &str, texts: &[Spanned<String>]) -> Vec<T>
    where
        T: FromStr<Err: std::fmt::Display>,
    {
        if let Some(extra) = texts.get(MAX_ENTRIES) {
            let why = format!("`{key}` can have {MAX_ENTRIES} entries at most; use `*` in some");
            self.report.add(extra.span(), why);
            return Vec::new();
        }
        let parse = |text: &Spanned<String>| {
            let report = |why| self.report.add(text.span(), format!("`{key}`: {why}"));
            text.get_ref().parse().map_err(report).ok()
        };
        texts.iter().filter_map(parse).collect()
    }
}

fn is_own_servers(text: &Spanned<String>) -> bool {
    text.get_ref().trim().eq_ignore_ascii_case(OWN_SERVERS)
}
