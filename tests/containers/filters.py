"""A seccomp filter that answers as Docker's default does on x86-64, with no capabilities.

Docker lists the calls that it allows. This lists the rest, which is far shorter.
"""

import errno
import os
import socket
from collections.abc import Iterable
from typing import Any

NEED_A_CAPABILITY = """
    acct bpf chroot clock_settime delete_module fanotify_init finit_module fsconfig fsmount fsopen
    fspick get_mempolicy init_module ioperm iopl kcmp lookup_dcookie lsm_get_self_attr
    lsm_list_modules lsm_set_self_attr mbind mount mount_setattr move_mount open_by_handle_at
    open_tree perf_event_open pidfd_getfd process_madvise quotactl quotactl_fd reboot set_mempolicy
    set_mempolicy_home_node setdomainname sethostname setns settimeofday syslog umount2 unshare
    vhangup
""".split()
NEVER_ALLOWED = """
    _sysctl add_key afs_syscall create_module get_kernel_syms getpmsg io_uring_enter
    io_uring_register io_uring_setup kexec_file_load kexec_load keyctl migrate_pages move_pages
    nfsservctl pivot_root putpmsg query_module request_key security swapoff swapon sysfs tuxcall
    uselib userfaultfd ustat vserver
""".split()
# CLONE_NEWNS, and CLONE_NEWCGROUP to CLONE_NEWNET.
NAMESPACES = [1 << bit for bit in (17, *range(25, 31))]
# Docker allows five personalities. This refuses the one that debuggers ask for.
NO_RANDOM_ADDRESSES = 0x40000

LANDLOCK = ["landlock_create_ruleset", "landlock_add_rule", "landlock_restrict_self"]
TRACING = ["ptrace", "process_vm_readv", "process_vm_writev"]


def refuse(names: Iterable[str], code: int = errno.EPERM, **first_argument: Any) -> dict[str, Any]:
    conditions = [{"index": 0, **first_argument}] if first_argument else []
    return {"names": list(names), "action": "SCMP_ACT_ERRNO", "errnoRet": code, "args": conditions}


def like_dockers(also_refused: Iterable[str] = ()) -> dict[str, Any]:
    assert os.uname().machine == "x86_64", "this filter is for x86-64"
    families = (socket.AF_ALG, socket.AF_VSOCK)
    rules = [
        refuse([*NEED_A_CAPABILITY, *NEVER_ALLOWED, *also_refused]),
        refuse(["clone3"], errno.ENOSYS),
        refuse(["personality"], op="SCMP_CMP_EQ", value=NO_RANDOM_ADDRESSES),
        *(refuse(["clone"], op="SCMP_CMP_MASKED_EQ", value=it, valueTwo=it) for it in NAMESPACES),
        *(refuse(["socket"], op="SCMP_CMP_EQ", value=family) for family in families),
    ]
    return {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": rules}
