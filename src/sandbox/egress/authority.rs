//! Lets the gateway stand in for the hosts of a role's secrets. Its key is only ever in memory.

use std::collections::HashMap;
use std::error::Error;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::{Arc, Mutex};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, CidrSubnet, DnType,
    ExtendedKeyUsagePurpose, GeneralSubtree, IsCa, KeyPair, KeyUsagePurpose, NameConstraints,
    SanType,
};
use rustls::ServerConfig;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};

use super::tls::{HTTP_1, crypto};
use crate::model::network::{Host, HostList, HostPattern};
use crate::sys::sync::lock;

/// A wildcard has no end of hosts.
const MAX_KEPT_CERTIFICATES: usize = 256;

pub(super) struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    issued: Mutex<HashMap<Host, Arc<ServerConfig>>>,
}

impl Authority {
    pub(super) fn for_secrets_of(list: &HostList) -> Result<Self, rcgen::Error> {
        let mut params = named("rappmcp gateway");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        params.name_constraints = Some(constraints(list));
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;
        Ok(Self { issuer, issued: Mutex::default() })
    }

    pub(super) fn certificate(&self) -> &CertificateDer<'static> {
        self.issuer.der()
    }

    pub(super) fn acting_as(
        &self,
        host: &Host,
    ) -> Result<Arc<ServerConfig>, Box<dyn Error + Send + Sync>> {
        let mut issued = lock(&self.issued);
        if let Some(config) = issued.get(host) {
            return Ok(config.clone());
        }
        let mut params = named("rappmcp stand-in");
        for host in with_synonyms(host) {
            params.subject_alt_names.push(match host {
                Host::Name(name) => SanType::DnsName(name.try_into()?),
                Host::Address(address) => SanType::IpAddress(address),
            });
        }
        // Python 3.13 insists on these.
        params.use_authority_key_identifier_extension = true;
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let key = KeyPair::generate()?;
        let chain = vec![params.signed_by(&key, &self.issuer)?.into()];
        let mut config = ServerConfig::builder_with_provider(crypto())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
        config.alpn_protocols = vec![HTTP_1.to_vec()];
        config.send_tls13_tickets = 0;
        if issued.len() >= MAX_KEPT_CERTIFICATES {
            issued.clear();
        }
        Ok(issued.entry(host.clone()).or_insert(config.into()).clone())
    }
}

/// Valid from long ago until long hence, so that no clock matters.
fn named(name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params
}

fn with_synonyms(host: &Host) -> Vec<Host> {
    let own = Host::LOOPBACK.map(Host::from).into_iter().chain([Host::localhost()]);
    if Host::localhost().is_same_as(host) { own.collect() } else { vec![host.clone()] }
}

fn constraints(list: &HostList) -> NameConstraints {
    let subnet = |address: IpAddr, bits| {
        GeneralSubtree::IpAddress(CidrSubnet::from_addr_prefix(address, bits))
    };
    let rules = list.secrets.iter().flat_map(|secret| &secret.hosts);
    let hosts = rules.flat_map(|rule| match &rule.pattern {
        HostPattern::Exact(host) => with_synonyms(host),
        HostPattern::Beneath(parent) => vec![Host::Name(parent.clone())],
        HostPattern::Any => Vec::new(),
    });
    let subtree = |host| match host {
        Host::Name(name) => GeneralSubtree::DnsName(name),
        Host::Address(address) => subnet(address, if address.is_ipv4() { 32 } else { 128 }),
    };
    // A kind of name that is not mentioned would be unconstrained, so each has a harmless entry.
    let nowhere = [
        Host::Name("invalid".to_owned()),
        Host::Address(Ipv4Addr::UNSPECIFIED.into()),
        Host::Address(Ipv6Addr::UNSPECIFIED.into()),
    ];
    let permitted_subtrees = hosts.chain(nowhere).map(subtree).collect();
    NameConstraints { permitted_subtrees, excluded_subtrees: Vec::new() }
}
