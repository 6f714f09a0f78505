//! The Landlock rules for files. Landlock has no rule that denies, so all that lies beside a hidden
//! path is granted in place of the folder that holds it.

use std::fs;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};

use landlock::{ABI, Access, AccessFs, BitFlags, PathBeneath, RulesetCreated, RulesetCreatedAttr};
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::stat::SFlag;

use super::handle::{self, Handle};
use super::{Setting, since};
use crate::sandbox::confinement::SHARED_MEMORY;
use crate::sandbox::hidden::holds_any;
use crate::sandbox::{Files, system};
use crate::sys::paths::is_within_any;
use crate::sys::paths::real_path;

/// The first makes a pseudo-terminal. The second is a process's own, which a call has only if it
/// made one.
pub(super) const TERMINALS: [&str; 2] = ["/dev/ptmx", "/dev/tty"];

type Rights = BitFlags<AccessFs>;

struct Rules<'a> {
    ruleset: &'a mut RulesetCreated,
    setting: &'a Setting<'a>,
    read: Rights,
    all: Rights,
}

pub(super) fn allow(
    ruleset: &mut RulesetCreated,
    files: &Files,
    is_brokered: bool,
    setting: &Setting<'_>,
) -> io::Result<()> {
    let version = ABI::from(setting.abi);
    let read = AccessFs::from_read(version) & !AccessFs::ResolveUnix;
    let all = AccessFs::from_all(version);
    let mut rules = Rules { ruleset, setting, read, all };

    let programs = files.programs.iter().map(PathBuf::as_path);
    for path in system::readable().map(|it| -> &Path { it }).chain(programs) {
        match setting.hidden.is_empty() {
            true => rules.add_if_there(handle::following(path), read)?,
            false => rules.allow_reading(&real_path(path))?,
        }
    }
    rules.add_if_there(handle::following("/proc/self/exe".as_ref()), read)?;
    let terminals = TERMINALS.iter().filter(|_| is_brokered || !setting.streams.is_empty());
    for device in system::HARMLESS_DEVICES.iter().chain(terminals) {
        rules.add_if_there(handle::following(device.as_ref()), all)?;
    }
    if files.shared_memory {
        // Enough for semaphores, but not for listing what others keep there.
        let mut plain_files =
            AccessFs::MakeReg | AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::RemoveFile;
        plain_files.set(AccessFs::Truncate, setting.abi >= since::TRUNCATION);
        rules.add_if_there(handle::following(SHARED_MEMORY.as_ref()), plain_files)?;
    }
    setting.streams.iter().for_each(|&stream| rules.allow_reopening(stream));
    for folder in &files.listed {
        rules.add_if_there(handle::exactly(folder), AccessFs::ReadDir.into())?;
    }
    files.read.iter().try_for_each(|path| rules.allow_reading(path))?;
    files.write.iter().try_for_each(|path| rules.add_if_there(handle::exactly(path), all))
}

impl Rules<'_> {
    fn allow_reading(&mut self, path: &Path) -> io::Result<()> {
        match is_within_any(path, &self.setting.hidden) {
            true => Ok(()),
            false => self.allow_around_hidden(handle::exactly(path), path),
        }
    }

    fn allow_around_hidden(&mut self, found: nix::Result<Handle>, path: &Path) -> io::Result<()> {
        if !holds_any(path, &self.setting.hidden) {
            return self.add_if_there(found, self.read);
        }
        let Some(folder) = there(found)?.filter(|it| it.is(SFlag::S_IFDIR)) else { return Ok(()) };
        self.add(&folder, AccessFs::ReadDir.into())?;
        for entry in fs::read_dir(path)? {
            let name = entry?.file_name();
            let path = path.join(&name);
            if !self.setting.hidden.contains(&path) {
                self.allow_around_hidden(folder.child(&name), &path)?;
            }
        }
        Ok(())
    }

    /// For `/dev/stdout` and the like. A pipe needs no rule, and can have none.
    fn allow_reopening(&mut self, stream: BorrowedFd<'_>) {
        let flags = fcntl(stream, FcntlArg::F_GETFL).map(OFlag::from_bits_retain);
        let rights = match flags.map(|flags| flags & (OFlag::O_ACCMODE | OFlag::O_APPEND)) {
            Ok(OFlag::O_RDONLY) => AccessFs::ReadFile.into(),
            Ok(OFlag::O_RDWR) => self.all & !AccessFs::Execute,
            _ => self.all & (AccessFs::WriteFile | AccessFs::Truncate),
        };
        let file = stream.try_clone_to_owned().ok().and_then(|it| Handle::of(it).ok());
        if let Some(file) = file.filter(|it| it.is(SFlag::S_IFREG) || it.is(SFlag::S_IFCHR)) {
            let _ = self.add(&file, rights & !AccessFs::ResolveUnix);
        }
    }

    fn add_if_there(&mut self, found: nix::Result<Handle>, rights: Rights) -> io::Result<()> {
        there(found)?.map_or(Ok(()), |file| self.add(&file, rights))
    }

    fn add(&mut self, file: &Handle, mut rights: Rights) -> io::Result<()> {
        if !file.is(SFlag::S_IFDIR) {
            rights &= AccessFs::from_file(ABI::from(self.setting.abi));
        }
        let rule = PathBeneath::new(file.as_fd(), rights);
        (&mut *self.ruleset).add_rule(rule).map(drop).map_err(io::Error::other)
    }
}

/// What is missing, closed or a link grants nothing. Any other failure must not pass for that.
fn there(found: nix::Result<Handle>) -> io::Result<Option<Handle>> {
    use nix::errno::Errno::{EMFILE, ENFILE, ENOMEM, ENOSYS};
    match found {
        Err(errno @ (EMFILE | ENFILE | ENOMEM | ENOSYS)) => {
            Err(io::Error::other(format!("cannot open a path that the role is granted: {errno}")))
        }
        found => Ok(found.ok().filter(|file| !file.is(SFlag::S_IFLNK))),
    }
}
