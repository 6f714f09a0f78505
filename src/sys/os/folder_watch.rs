//! Says which folders have gained or lost a name, without looking at each.
//!
//! Unlike the catalog's watcher it is asked, and so has every change that came before the question.

pub(crate) use self::platform::FolderWatch;

#[cfg(target_os = "linux")]
mod platform {
    use std::collections::{BTreeSet, HashMap};
    use std::path::{Path, PathBuf};

    use nix::errno::Errno;
    use nix::sys::inotify::{AddWatchFlags as Events, InitFlags, Inotify, WatchDescriptor};
    use nix::sys::statfs::{self, FsType, statfs};

    /// On any other, such as a network's or a virtual machine's, not every change is announced.
    const LOCAL: [FsType; 6] = [
        statfs::BTRFS_SUPER_MAGIC,
        statfs::EXT4_SUPER_MAGIC,
        statfs::F2FS_SUPER_MAGIC,
        statfs::OVERLAYFS_SUPER_MAGIC,
        statfs::TMPFS_MAGIC,
        FsType(0x5846_5342), // XFS
    ];
    /// All of the user's programs share the limit on watches, and editors need many.
    const SHARE_OF_LIMIT: usize = 4;

    pub(crate) struct FolderWatch {
        /// Gone only while it is dropped.
        inotify: Option<Inotify>,
        folders: HashMap<WatchDescriptor, PathBuf>,
        most: usize,
    }

    impl FolderWatch {
        pub(crate) fn new() -> Option<Self> {
            let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok()?;
            let most = limit.trim().parse::<usize>().ok()? / SHARE_OF_LIMIT;
            let inotify = Inotify::init(InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK).ok()?;
            Some(Self { inotify: Some(inotify), folders: HashMap::new(), most })
        }

        /// Whether its changes will be told from now on.
        pub(crate) fn add(&mut self, folder: &Path) -> bool {
            let names = Events::IN_CREATE | Events::IN_DELETE | Events::IN_MOVE;
            let wanted = names | Events::IN_ONLYDIR | Events::IN_DONT_FOLLOW;
            let is_possible = self.folders.len() < self.most
                && statfs(folder).is_ok_and(|it| LOCAL.contains(&it.filesystem_type()));
            let inotify = self.inotify.as_ref().filter(|_| is_possible);
            let watch = inotify.and_then(|inotify| inotify.add_watch(folder, wanted).ok());
            // A second name for a watched folder is its new one, unless a mount shows it twice.
            let Some(watch) = watch else { return false };
            let is_twice = |other: &PathBuf| other != folder && same_folder(other, folder);
            if self.folders.get(&watch).is_some_and(is_twice) {
                return false;
            }
            self.folders.insert(watch, folder.to_owned());
            true
        }

        /// Those that have changed since the last time; `None` if the kernel has lost count.
        pub(crate) fn changed(&mut self) -> Option<BTreeSet<PathBuf>> {
            let mut changed = BTreeSet::new();
            loop {
                let events = match self.inotify.as_ref()?.read_events() {
                    Err(Errno::EAGAIN) => return Some(changed),
                    events => events.ok()?,
                };
                for event in events {
                    if event.mask.contains(Events::IN_Q_OVERFLOW) {
                        return None;
                    } else if event.mask.contains(Events::IN_IGNORED) {
                        changed.extend(self.folders.remove(&event.wd));
                    } else {
                        changed.extend(self.folders.get(&event.wd).cloned());
                    }
                }
            }
        }
    }

    impl Drop for FolderWatch {
        /// Closing it takes the kernel several milliseconds.
        fn drop(&mut self) {
            let inotify = self.inotify.take();
            let _ = std::thread::Builder::new().spawn(|| drop(inotify));
        }
    }

    fn same_folder(one: &Path, other: &Path) -> bool {
        let id = super::super::FileId::of;
        id(one) == id(other)
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use std::collections::BTreeSet;
    use std::path::{Path, PathBuf};

    pub(crate) enum FolderWatch {}

    impl FolderWatch {
        pub(crate) fn new() -> Option<Self> {
            None
        }

        pub(crate) fn add(&mut self, _: &Path) -> bool {
            match *self {}
        }

        pub(crate) fn changed(&mut self) -> Option<BTreeSet<PathBuf>> {
            match *self {}
        }
    }
}
