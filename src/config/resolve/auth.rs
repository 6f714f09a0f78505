//! Loads the keys and checks the issuers.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::path::Path;

use bytesize::ByteSize;

use super::{Resolver, read_input};
use crate::config::file::{ConfigFile, IssuerTable};
use crate::config::hosting::MappedRole;
use crate::config::keys::{SigningKey, VerifyingKey};
use crate::config::values::{OneOrMore, WebUrl};
use crate::config::{Auth, Issuer, IssuerKeys, IssuerTenants, KeySetPlace};
use crate::model::names::{RoleName, TenantName, suggest};
use crate::sys::{ambient, web};

const MAX_KEY_FILE: ByteSize = ByteSize::kib(64);
const NO_TENANT: &str = "tenants exist, so say which its tokens act in: `tenant`, `tenant_claim` \
                         with `tenant_map`, or TENANT/ROLE or */ROLE throughout `role_map`";

impl Resolver<'_, '_> {
    pub(super) fn auth(&mut self, file: &ConfigFile) -> Auth {
        let mut auth = Auth::default();
        if let Some(listed) = &file.auth.key_file {
            for text in &listed.get_ref().0 {
                let loaded = self.paths.fixed(text).and_then(|path| {
                    auth.keys.push(self.read_key(&path, SigningKey::from_pem)?);
                    auth.key_files.push(path);
                    Ok(())
                });
                loaded.unwrap_or_else(|why| self.report.add(listed.span(), why));
            }
        }
        for table in &file.auth.issuers {
            match self.issuer(table.get_ref(), file, &mut auth) {
                Ok(issuer) => auth.issuers.push(issuer),
                Err(why) => self
                    .report
                    .add(table.span(), format!("issuer {:?}: {why}", table.get_ref().issuer)),
            }
        }
        auth
    }

    fn read_key<K>(
        &mut self,
        path: &Path,
        parse: fn(&str) -> Result<K, &'static str>,
    ) -> Result<K, String> {
        let text =
            read_input(path, &mut self.inputs, || self.patience.read_text(path, MAX_KEY_FILE));
        let text = text.map_err(|error| {
            format!("{error}; `rappmcp token keygen --out FILE` makes a signing key")
        });
        text.hash(&mut self.fingerprint);
        text.and_then(|text| Ok(parse(&text)?))
            .map_err(|why| format!("cannot use the key {}: {why}", path.display()))
    }

    fn issuer(
        &mut self,
        table: &IssuerTable,
        file: &ConfigFile,
        auth: &mut Auth,
    ) -> Result<Issuer, String> {
        if auth.issuers.iter().any(|other| other.name == table.issuer) {
            return Err("it is listed twice; merge the two tables".to_owned());
        }
        let keys = match (&table.jwks_url, &table.public_key_file, &table.secret_env) {
            (None, None, None) => {
                IssuerKeys::Published(KeySetPlace::Discovered(safe_url(&table.issuer.parse()?)?))
            }
            (Some(url), None, None) => IssuerKeys::Published(KeySetPlace::At(safe_url(url)?)),
            (None, Some(text), None) => {
                let path = self.paths.fixed(text)?;
                auth.public_key_files.push(path.clone());
                IssuerKeys::Fixed(self.read_key(&path, VerifyingKey::from_pem)?)
            }
            (None, None, Some(name)) => {
                auth.secret_variables.push(name.clone());
                let key = ambient::variable(name)
                    .ok_or("it is not set".to_owned())
                    .and_then(|secret| VerifyingKey::from_secret(&secret));
                IssuerKeys::Fixed(
                    key.map_err(|why| format!("cannot use the secret in {name}: {why}"))?,
                )
            }
            _ => {
                return Err(
                    "give only one of `jwks_url`, `public_key_file` and `secret_env`".to_owned()
                );
            }
        };
        let tenants = tenants(table, file)?;
        let mapped = |(claimed, roles): (&String, &OneOrMore)| {
            let roles = roles.0.iter().map(|text| mapped_roles(text, &tenants, file));
            Ok((claimed.clone(), roles.collect::<Result<Vec<_>, String>>()?.concat()))
        };
        let role_map = table.role_map.as_ref().map(|map| map.iter().map(mapped).collect());
        let role_map = role_map.transpose().map_err(|why: String| format!("`role_map`: {why}"))?;
        if role_map.is_none() && matches!(tenants, IssuerTenants::ByRoleMap) {
            return Err(NO_TENANT.to_owned());
        }
        auth.secret_variables.extend(table.console_secret_env.clone());
        if table.console_secret_env.is_some() && table.console_client_id.is_none() {
            return Err("`console_secret_env` needs a `console_client_id`".to_owned());
        }
        let secret = |name: &String| {
            let unset = || format!("{name} is not set; put the console's client secret in it");
            ambient::variable(name).map(Into::into).ok_or_else(unset)
        };
        Ok(Issuer {
            name: table.issuer.clone(),
            keys,
            audience: table.audience.0.clone(),
            role_claim: table
                .role_claim
                .clone()
                .map_or_else(|| vec!["role".to_owned()], |path| path.0),
            role_map,
            tenants,
            claims: table.claims.clone(),
            console_client_id: table.console_client_id.clone(),
            console_secret: table.console_secret_env.as_ref().map(secret).transpose()?,
        })
    }
}

fn tenants(table: &IssuerTable, file: &ConfigFile) -> Result<IssuerTenants, String> {
    let mut named = table.tenant.iter().chain(table.tenant_map.iter().flat_map(BTreeMap::values));
    named.try_for_each(|tenant| known_tenant(tenant.as_str(), file).map(drop))?;
    match (table.tenant.clone(), table.tenant_claim.clone(), table.tenant_map.clone()) {
        (Some(tenant), None, None) => Ok(IssuerTenants::One(tenant)),
        (None, Some(claim), Some(map)) => Ok(IssuerTenants::ByClaim { claim: claim.0, map }),
        (None, None, None) if file.tenants.is_empty() => {
            Ok(IssuerTenants::One(TenantName::default()))
        }
        (None, None, None) => Ok(IssuerTenants::ByRoleMap),
        _ => Err("give either `tenant`, or both `tenant_claim` and `tenant_map`".to_owned()),
    }
}

fn mapped_roles(
    text: &str,
    tenants: &IssuerTenants,
    file: &ConfigFile,
) -> Result<Vec<MappedRole>, String> {
    let (tenant, role) =
        text.split_once('/').map_or((None, text), |(tenant, role)| (Some(tenant), role));
    let Some((role, _)) = file.roles.get_key_value(role) else {
        let hint = suggest(role, file.roles.keys().map(RoleName::as_str));
        return Err(format!("there is no role `{role}`; {hint}"));
    };
    let places = match (tenant, tenants) {
        (None, IssuerTenants::ByRoleMap) => return Err(NO_TENANT.to_owned()),
        (Some("*"), IssuerTenants::ByRoleMap) => file.tenants.keys().cloned().map(Some).collect(),
        (None | Some("*"), _) => vec![None],
        (Some(named), _) => match (known_tenant(named, file)?, tenants) {
            (named, IssuerTenants::One(only)) if named != *only => {
                return Err(format!(
                    "it names a tenant other than `{only}`; remove `tenant` or that entry"
                ));
            }
            (named, _) => vec![Some(named)],
        },
    };
    Ok(places.into_iter().map(|tenant| (tenant, role.clone())).collect())
}

fn known_tenant(name: &str, file: &ConfigFile) -> Result<TenantName, String> {
    let default = file.tenants.is_empty().then(TenantName::default);
    let known = || file.tenants.keys().chain(&default);
    let found = known().find(|tenant| tenant.as_str() == name).cloned();
    found.ok_or_else(|| {
        format!("there is no tenant `{name}`; {}", suggest(name, known().map(TenantName::as_str)))
    })
}

fn safe_url(WebUrl(url, text): &WebUrl) -> Result<String, String> {
    web::is_private_channel(url)
        .then(|| text.clone())
        .ok_or_else(|| "keys can be fetched only over https, or from loopback".to_owned())
}
