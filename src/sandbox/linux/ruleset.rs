//! The Landlock rules: files, ports, signals and local sockets.

use std::os::fd::OwnedFd;
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, NetPort, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat2};

use super::since;
use crate::model::Network;
use crate::sandbox::confinement::SYSTEM_READ;
use crate::sandbox::{Confinement, Files};

const HARMLESS_DEVICES: [&str; 3] = ["/dev/null", "/dev/zero", "/dev/full"];
const DNS_PORT: u16 = 53;
/// Stands for whichever local port the kernel picks.
const ANY_PORT: u16 = 0;

pub(super) fn is_needed(confinement: &Confinement, abi: i32) -> bool {
    // Any ruleset also keeps a process from tracing the gateway, and reaching out through it.
    let is_brokered = confinement.network.host_list().is_some();
    (confinement.files.is_some() || is_brokered) && abi >= since::FILES
        || limits_ports(confinement, abi)
}

/// Under a host list no port is allowed, since only the broker connects and binds.
fn limits_ports(confinement: &Confinement, abi: i32) -> bool {
    matches!(confinement.network, Network::Ports(_) | Network::Hosts(_)) && abi >= since::TCP
}

pub(super) fn build(confinement: &Confinement, abi: i32) -> Result<Option<OwnedFd>, RulesetError> {
    if !is_needed(confinement, abi) {
        return Ok(None);
    }
    let version = ABI::from(abi);
    let mut ruleset = Ruleset::default();
    if confinement.files.is_some() {
        ruleset = ruleset.handle_access(AccessFs::from_all(version))?;
        if abi >= since::SIGNALS {
            ruleset = ruleset.scope(Scope::from_all(version))?;
        }
    }
    if limits_ports(confinement, abi) {
        ruleset = ruleset.handle_access(AccessNet::from_all(version))?;
    } else if confinement.files.is_none() {
        // A ruleset must handle something.
        ruleset = ruleset.handle_access(AccessFs::MakeBlock)?;
    }
    let mut ruleset = ruleset.create()?;
    if let Some(files) = &confinement.files {
        ruleset = allow_files(ruleset, files, abi)?;
    }
    if let Network::Ports(ports) = &confinement.network
        && limits_ports(confinement, abi)
    {
        ruleset = allow_ports(ruleset, ports, abi)?;
    }
    Ok(ruleset.into())
}

fn allow_files(
    mut ruleset: RulesetCreated,
    files: &Files,
    abi: i32,
) -> Result<RulesetCreated, RulesetError> {
    let version = ABI::from(abi);
    let (read, all) = (AccessFs::from_read(version), AccessFs::from_all(version));
    let read = read & !AccessFs::ResolveUnix;
    let system = SYSTEM_READ.iter().map(Path::new).chain(files.programs.iter().map(AsRef::as_ref));
    ruleset = ruleset
        .add_rules(path_beneath_rules(system.chain([Path::new("/proc/self/exe")]), read))?
        .add_rules(path_beneath_rules(HARMLESS_DEVICES, all))?;
    if files.shared_memory {
        // Enough for semaphores, but not for listing what others keep there.
        let mut plain_files =
            AccessFs::MakeReg | AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::RemoveFile;
        plain_files.set(AccessFs::Truncate, abi >= since::TRUNCATION);
        ruleset = ruleset.add_rules(path_beneath_rules(["/dev/shm"], plain_files))?;
    }
    let grants = files
        .read
        .iter()
        .map(|path| (path, read))
        .chain(files.write.iter().map(|path| (path, all)));
    ruleset.add_rules(
        grants
            .filter_map(|(path, access)| exact_rule(path, access, version))
            .map(Ok::<_, RulesetError>),
    )
}

/// Follows no link, since whoever can write near a granted path could aim one anywhere.
fn exact_rule(
    path: &Path,
    access: BitFlags<AccessFs>,
    version: ABI,
) -> Option<PathBeneath<OwnedFd>> {
    let how = OpenHow::new()
        .flags(OFlag::O_PATH | OFlag::O_CLOEXEC)
        .resolve(ResolveFlag::RESOLVE_NO_SYMLINKS);
    let access = if path.is_dir() { access } else { access & AccessFs::from_file(version) };
    Some(PathBeneath::new(openat2(AT_FDCWD, path, how).ok()?, access))
}

fn allow_ports(
    mut ruleset: RulesetCreated,
    ports: &[u16],
    abi: i32,
) -> Result<RulesetCreated, RulesetError> {
    for &port in ports.iter().chain(&[DNS_PORT]) {
        ruleset = ruleset.add_rule(NetPort::new(port, AccessNet::ConnectTcp))?;
    }
    if abi >= since::UDP {
        ruleset = ruleset
            .add_rule(NetPort::new(DNS_PORT, AccessNet::ConnectSendUdp))?
            .add_rule(NetPort::new(ANY_PORT, AccessNet::BindUdp))?;
    }
    Ok(ruleset)
}
