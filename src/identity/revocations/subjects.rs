//! Subjects who are shut out, whatever tokens they hold or get.
//!
//! Replicas merge records by copying what is missing, so none can be changed or deleted. Each act
//! adds the next record of a numbered series instead, and a series of odd length means shut out.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{NotRevoked, RECORD_VERSION, Records, entry};
use crate::cluster::CurrentStore;
use crate::config::Config;
use crate::identity::{AuthError, Caller, Token};
use crate::model::names::TenantName;
use crate::sys::digest::json_sha256;
use crate::sys::lane::{Lane, Stalled};
use crate::sys::time;

const MAX_SUBJECT_BYTES: usize = 1024;

/// With no issuer or no tenant, it holds for every one.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct ShutOut {
    pub(crate) subject: String,
    pub(crate) issuer: Option<String>,
    pub(crate) tenant: Option<TenantName>,
}

/// What a record says, for people and for lists.
#[derive(Serialize, Deserialize)]
pub(crate) struct SubjectRecord {
    version: u32,
    pub(crate) of: ShutOut,
    pub(crate) number: usize,
    pub(crate) time: String,
    pub(crate) by: String,
}

impl SubjectRecord {
    pub(crate) fn shuts_out(&self) -> bool {
        self.number.is_multiple_of(2)
    }
}

impl ShutOut {
    pub(crate) fn check(&self, config: &Config) -> Result<(), String> {
        let Self { subject, issuer, .. } = self;
        if subject.is_empty()
            || subject.len() > MAX_SUBJECT_BYTES
            || subject.contains(char::is_control)
        {
            return Err(format!(
                "a subject is 1 to {MAX_SUBJECT_BYTES} bytes of text, exactly as in the token's `sub`"
            ));
        }
        match issuer.as_ref().filter(|named| !issuers(config).any(|it| it == *named)) {
            None => Ok(()),
            Some(_) => {
                Err("that is no issuer of this gateway; give the token's `iss`, or none".into())
            }
        }
    }

    pub(crate) fn id(&self) -> String {
        self.record(0)
    }

    /// Itself, and all that differ by naming one of `issuers` or `tenants` where it names none.
    fn and_narrower(&self, issuers: &[&str], tenants: &[&TenantName]) -> Vec<Self> {
        let others = issuers.iter().filter(|_| self.issuer.is_none()).map(|&it| Some(it.into()));
        let issuers = [self.issuer.clone()].into_iter().chain(others);
        let with_tenants = |issuer: Option<String>| {
            let others =
                tenants.iter().filter(|_| self.tenant.is_none()).map(|&it| Some(it.clone()));
            let tenants = [self.tenant.clone()].into_iter().chain(others);
            tenants.map(move |tenant| Self { tenant, issuer: issuer.clone(), ..self.clone() })
        };
        issuers.flat_map(with_tenants).collect()
    }

    fn record(&self, number: usize) -> String {
        json_sha256(json!(["subject", self.subject, self.issuer, self.tenant, number]))
    }
}

/// Exists once a subject of this name has been shut out anywhere, so most requests look no further.
pub(super) fn marker(subject: &str) -> String {
    json_sha256(json!(["subject", subject]))
}

pub(super) async fn apply(
    records: &Records,
    config: &Config,
    token: &mut Token,
) -> Result<(), AuthError> {
    let tenants = Vec::from_iter(token.granted_roles(config).map(|it| &it.tenant));
    let found = in_force(records, &token.subject, &token.issuer, &tenants).await?;
    let is_out =
        |tenant| found.iter().any(|it| it.tenant.as_ref().is_none_or(|only| only == tenant));
    if !found.is_empty() && tenants.into_iter().all(is_out) {
        return Err(AuthError::invalid("its subject has been revoked"));
    }
    token
        .tenant_roles
        .retain(|held| found.iter().all(|it| it.tenant.as_ref() != Some(&held.tenant)));
    Ok(())
}

/// False while that cannot be told.
pub(crate) async fn covers(config: &Config, store: &CurrentStore, caller: &Caller) -> bool {
    let (records, tenant) = (Records::of(config, store), [&caller.tenant_role.tenant]);
    let Some(issuer) = &caller.issuer else { return false };
    records.exist(&[marker(&caller.subject)]).await.is_ok_and(|found| found[0])
        && in_force(&records, &caller.subject, issuer, &tenant).await.is_ok_and(|it| !it.is_empty())
}

pub(crate) async fn shut_out(
    config: &Config,
    store: &CurrentStore,
    whom: &ShutOut,
    by: &str,
) -> Result<(), NotRevoked> {
    let (records, only) = (Records::of(config, store), std::slice::from_ref(whom));
    // With Redis down, this machine's files still take it.
    let known = match lengths(&records, only).await {
        Err(_) => lengths(&Records { dir: records.dir.clone(), store: None }, only).await,
        known => known,
    };
    // One that holds already is written again, since it may not have reached Redis.
    let number = known.map_err(|why| NotRevoked::Unknown(why.to_string()))?[0] & !1;
    let marker = entry(marker(&whom.subject), &json!({ "version": RECORD_VERSION }));
    records.write(vec![marker, act(whom, number, by)]).await
}

/// Lifts `whom` and all that are narrower, and says how many of those held.
pub(crate) async fn restore(
    config: &Config,
    store: &CurrentStore,
    whom: &ShutOut,
    by: &str,
) -> Result<usize, NotRevoked> {
    let records = Records::of(config, store);
    let all =
        whom.and_narrower(&Vec::from_iter(issuers(config)), &Vec::from_iter(config.tenants.keys()));
    let known =
        lengths(&records, &all).await.map_err(|why| NotRevoked::Unknown(why.to_string()))?;
    let held = all.iter().zip(known).filter(|(_, length)| length % 2 == 1);
    let acts = Vec::from_iter(held.map(|(it, length)| act(it, length, by)));
    let count = acts.len();
    records.write(acts).await.map(|()| count)
}

/// Whether restoring `whom` leaves them shut out, by an act for every issuer or every tenant.
pub(crate) async fn is_held_more_widely(
    config: &Config,
    store: &CurrentStore,
    whom: &ShutOut,
) -> Result<bool, AuthError> {
    let widest = ShutOut { subject: whom.subject.clone(), issuer: None, tenant: None };
    let all =
        widest.and_narrower(whom.issuer.as_deref().as_slice(), whom.tenant.as_ref().as_slice());
    Ok(lengths(&Records::of(config, store), &all).await?.iter().any(|length| length % 2 == 1))
}

/// The last act of each series in this machine's files.
pub(crate) async fn latest(config: &Config) -> Result<Vec<SubjectRecord>, Stalled> {
    let dir = config.revocations_dir();
    // A lane of its own, since every check of a token may need the other.
    Lane::of("the list of revocations").run(move || read_latest(&dir)).await
}

fn read_latest(dir: &Path) -> Vec<SubjectRecord> {
    let files = fs::read_dir(dir).into_iter().flatten().flatten();
    let acts = files.filter_map(|it| serde_json::from_slice(&fs::read(it.path()).ok()?).ok());
    let mut acts: Vec<SubjectRecord> = acts.collect();
    acts.sort_by_key(|act| act.number);
    let latest: HashMap<_, _> = acts.into_iter().map(|act| (act.of.clone(), act)).collect();
    latest.into_values().collect()
}

async fn in_force(
    records: &Records,
    subject: &str,
    issuer: &str,
    tenants: &[&TenantName],
) -> Result<Vec<ShutOut>, AuthError> {
    let widest = ShutOut { subject: subject.to_owned(), issuer: None, tenant: None };
    let all = widest.and_narrower(&[issuer], tenants);
    let known = lengths(records, &all).await?;
    Ok(all
        .into_iter()
        .zip(known)
        .filter_map(|(it, length)| (length % 2 == 1).then_some(it))
        .collect())
}

/// All series are followed in step, so that each step is one question to Redis.
async fn lengths(records: &Records, all: &[ShutOut]) -> Result<Vec<usize>, AuthError> {
    let (mut lengths, mut open) = (vec![0; all.len()], Vec::from_iter(0..all.len()));
    while !open.is_empty() {
        let next = Vec::from_iter(open.iter().map(|&at| all[at].record(lengths[at])));
        let mut found = records.exist(&next).await?.into_iter();
        open.retain(|_| found.next() == Some(true));
        open.iter().for_each(|&at| lengths[at] += 1);
    }
    Ok(lengths)
}

fn act(of: &ShutOut, number: usize, by: &str) -> super::Entry {
    let (version, time, by) = (RECORD_VERSION, time::now(), by.to_owned());
    entry(of.record(number), &SubjectRecord { version, of: of.clone(), number, time, by })
}

fn issuers(config: &Config) -> impl Iterator<Item = &str> {
    let outside = config.auth.issuers.iter().map(|issuer| issuer.name.as_str());
    outside.chain([crate::identity::own_name(config)])
}
