//! Fetches values from variables and files, and works out what is masked.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;
use std::path::Path;

use bytesize::ByteSize;
use regex::bytes::{Regex, RegexBuilder};
use toml::Spanned;

use super::{Resolver, read_input};
use crate::config::file::{ConfigFile, OutsideTable, Redaction, RoleTable, TextOr};
use crate::config::{Outside, ValueSource};
use crate::model::call_variables::CALLER_TOKEN;
use crate::model::names::ServerName;
use crate::model::{Key, Secrets, Variables};

/// Linux passes on no variable of twice this.
const MAX_VALUE: ByteSize = ByteSize::kib(64);
const MAX_COMPILED_PATTERN_BYTES: usize = 1 << 20;

/// What has been fetched for a role or a server so far.
#[derive(Clone, Default)]
pub(super) struct Gathered {
    values: Vec<String>,
    pub(super) keys: Vec<Key>,
    origins: BTreeMap<String, ValueSource>,
    unset: Vec<Spanned<String>>,
    pub(super) problems: Vec<Spanned<String>>,
}

impl Gathered {
    pub(super) fn add(&mut self, other: Self) {
        self.values.extend(other.values);
        self.keys.extend(other.keys);
        self.origins.extend(other.origins);
        self.unset.extend(other.unset);
        self.problems.extend(other.problems);
    }

    pub(super) fn name_after(&mut self, server: &ServerName) {
        let origins = std::mem::take(&mut self.origins).into_iter();
        self.origins = origins.map(|(name, origin)| (format!("{server}.{name}"), origin)).collect();
    }
}

pub(super) fn is_variable(name: &str) -> bool {
    !name.is_empty() && !name.contains(['=', '\0'])
}

/// The variables that any value in `file` comes from.
pub(super) fn variables(file: &ConfigFile) -> impl Iterator<Item = &str> {
    let of_roles = file.role_tables().flat_map(|role| &role.env).flat_map(BTreeMap::values);
    let of_servers = file.servers.values().flat_map(|server| server.values_from_outside());
    let webhook = file.approvals.webhook.iter().map(Spanned::get_ref);
    let tables = of_roles.chain(webhook).filter_map(TextOr::table).chain(of_servers);
    let in_env = tables.filter_map(|table| table.from.as_deref());
    let secrets = file.role_tables().flat_map(|role| &role.secrets);
    let secrets = secrets.filter(|(_, secret)| secret.file.is_none());
    in_env.chain(secrets.map(|(name, secret)| secret.from.as_deref().unwrap_or(name.get_ref())))
}

impl Resolver<'_, '_> {
    /// The value of `name` with its prefix, unless it is missing.
    pub(super) fn text_or_outside(
        &mut self,
        name: &Spanned<String>,
        value: &TextOr<OutsideTable>,
        gathered: &mut Gathered,
    ) -> Option<String> {
        let table = match value {
            TextOr::Text(text) => return Some(text.clone()),
            TextOr::Table(table) => table,
        };
        let value = self.fetch(name, table.from.as_deref(), table.file.as_deref(), gathered)?;
        let text = format!("{}{value}", table.prefix);
        gathered.values.push(value);
        Some(text)
    }

    pub(super) fn fetch(
        &mut self,
        name: &Spanned<String>,
        from: Option<&str>,
        file: Option<&str>,
        gathered: &mut Gathered,
    ) -> Option<String> {
        let about = |why: &str| Spanned::new(name.span(), format!("`{name}`: {why}"));
        let origin = match (from, file) {
            (Some(from), None) => source_variable(from).map_err(str::to_owned),
            (None, Some(file)) => self.paths.fixed(file).map(ValueSource::File),
            _ => Err("it needs exactly one of `from` and `file`".to_owned()),
        };
        let origin = origin.map_err(|why| gathered.problems.push(about(&why))).ok()?;
        let value = match &origin {
            ValueSource::File(path) => {
                self.read_value(path).map_err(|why| gathered.problems.push(about(&why))).ok()
            }
            ValueSource::Variable(variable) => {
                let value = self.passable.get(variable).and_then(|value| value.to_str());
                let value = value.filter(|value| !value.trim().is_empty());
                if value.is_none() {
                    let fix = match self.has_tenants {
                        true => "add it to the tenant's `env_file`",
                        false => "set it where the gateway runs",
                    };
                    let why = format!("{variable} is not set, so tools go without it; {fix}");
                    gathered.unset.push(about(&why));
                }
                value.map(str::to_owned)
            }
        };
        gathered.origins.insert(name.get_ref().clone(), origin);
        value
    }

    fn read_value(&mut self, path: &Path) -> Result<String, String> {
        let read = || {
            let text =
                read_input(path, &mut self.inputs, || self.patience.read_text(path, MAX_VALUE));
            let path = path.display();
            match text.as_deref().map(|text| text.trim_end_matches(['\r', '\n'])) {
                Ok(text) if text.trim().is_empty() => {
                    Err(format!("{path} is empty; put the value in it"))
                }
                Ok(text) if text.contains('\0') => {
                    Err(format!("{path} holds a NUL character; save the value as UTF-8 text"))
                }
                Ok(text) => Ok(text.to_owned()),
                Err(error) => Err(format!("cannot read {path}: {error}")),
            }
        };
        let value = self.value_files.entry(path.into()).or_insert_with(read).clone();
        value.hash(&mut self.fingerprint);
        value
    }

    /// `variables` are the role's own, which `redact` may name.
    pub(super) fn settle(
        &mut self,
        gathered: Gathered,
        table: &RoleTable,
        variables: &Variables,
    ) -> Outside {
        let Gathered { mut values, keys, origins, mut unset, problems } = gathered;
        problems.iter().for_each(|problem| self.report.add(problem.span(), problem));
        let (mut patterns, mut redact) = (Vec::new(), BTreeSet::new());
        for entry in &table.redact {
            match entry.get_ref() {
                TextOr::Text(name) if !is_plain_name(name) => self.report.add(
                    entry.span(),
                    "`redact` takes a variable's name, or a table such as { pattern = 'AKIA\\w+' }",
                ),
                TextOr::Text(name) => {
                    let servers = table.servers.iter().flatten();
                    let servers = servers.filter_map(|it| self.servers.get(it.get_ref())?.as_ref());
                    let places = servers.map(|server| &server.get_ref().variables);
                    let places = places.chain([variables, &self.passable]);
                    let found: Vec<_> = places.filter_map(|it| it.get(name)?.to_str()).collect();
                    if found.is_empty() {
                        let why = format!(
                            "`redact`: {name} is not set, so nothing is masked for it; set it, or \
                             describe the value with a `pattern`"
                        );
                        unset.push(Spanned::new(entry.span(), why));
                    }
                    // A secret's variable holds only its stand-in.
                    let found = found.into_iter();
                    let found =
                        found.filter(|it| !keys.iter().any(|key| it.ends_with(&key.stand_in)));
                    values.extend(found.map(str::to_owned));
                    redact.insert(name.clone());
                }
                TextOr::Table(Redaction { pattern }) => {
                    let report = |why| self.report.add(entry.span(), format!("`redact`: {why}"));
                    patterns.extend(compile(pattern).map_err(report));
                    redact.insert(format!("/{pattern}/"));
                }
            }
        }
        let secrets = Secrets::redacting(values.iter().map(String::as_str), patterns, keys);
        Outside { secrets, origins, redact, unset }
    }
}

/// What else is written there may be the value itself, and must not be repeated.
fn is_plain_name(name: &str) -> bool {
    !name.starts_with(|it: char| it.is_ascii_digit())
        && !name.is_empty()
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
}

fn source_variable(name: &str) -> Result<ValueSource, &'static str> {
    match name {
        CALLER_TOKEN => Err("`from` cannot be the caller's own token"),
        _ if is_plain_name(name) => Ok(ValueSource::Variable(name.to_owned())),
        _ => Err("`from` takes a variable's name, with no `$`, as in from = \"API_TOKEN\""),
    }
}

fn compile(pattern: &str) -> Result<Regex, String> {
    match RegexBuilder::new(pattern).size_limit(MAX_COMPILED_PATTERN_BYTES).build() {
        Ok(regex) if regex.is_match(b"") => {
            Err("this pattern matches empty text; make it need a character".to_owned())
        }
        Ok(regex) => Ok(regex),
        Err(error) => {
            // The lines before the last draw the pattern, which may hold part of a secret.
            let error = error.to_string();
            let why = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            Err(format!("this is not a usable regular expression: {why}"))
        }
    }
}
