//! What all processes of one role share.

use std::io;
use std::sync::Arc;

use tokio::sync::OnceCell;

use super::authority::Authority;
use super::dial::DialCache;
use super::system_names::SystemNamesCache;
use super::trust_file::TrustFiles;
use crate::model::Variables;
use crate::model::network::HostList;
use crate::sandbox::ProcessSpec;
use crate::sys::lane::Lane;

pub(in crate::sandbox) struct Egress {
    pub(in crate::sandbox) list: Arc<HostList>,
    pub(in crate::sandbox) system_names: Arc<SystemNamesCache>,
    pub(super) dial_cache: Arc<DialCache>,
    /// Empty unless the list has secrets.
    trust: OnceCell<(Authority, TrustFiles)>,
}

impl Egress {
    pub(in crate::sandbox) fn new(list: Arc<HostList>) -> Self {
        let (system_names, dial_cache, trust) = Default::default();
        Self { list, system_names, dial_cache, trust }
    }

    /// The variables that make programs trust the gateway for the secrets' hosts.
    pub(in crate::sandbox) async fn trust_variables(
        &self,
        spec: &ProcessSpec,
    ) -> io::Result<Variables> {
        if self.list.secrets.is_empty() {
            return Ok(Variables::default());
        }
        let (list, dir) = (self.list.clone(), spec.trust_dir.clone());
        let lane = Lane::of(spec.tenant.as_str());
        let create = move || {
            let authority = Authority::for_secrets_of(&list).map_err(io::Error::other)?;
            let file = TrustFiles::new(&dir, authority.certificate());
            io::Result::Ok((authority, file))
        };
        let (_, file) = self.trust.get_or_try_init(async || lane.run(create).await?).await?;
        let kept = file.clone();
        lane.run(move || kept.write_if_missing()).await??;
        Ok(file.variables(&spec.env))
    }

    pub(super) fn authority(&self) -> Option<&Authority> {
        self.trust.get().map(|(authority, _)| authority)
    }
}
